"""What the PyMC methods share: one softmax regression and the ways to fit it."""
