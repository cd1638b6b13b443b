# The dense ReLU network. Its settings are the method's own, such as method.hidden.
