"""Posterior predictions and their metrics."""
