"""One module a method. torch and PyMC load only once a method is fitted."""
