"""A model in use: fitted on a raw table, saved without pickle, and predicting raw rows."""
