"""Label noise and feature noise."""
