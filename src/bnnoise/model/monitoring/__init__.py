"""A model in use: comparing a new batch of rows with the table that the model learnt from."""
