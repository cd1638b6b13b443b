"""The statistics of a numeric target: its errors, its predictive distribution and its raters."""
