"""From noisy labels to the chance of each true class. docs/audit.md numbers the steps.

Arrays are by class and row, where numpy reduces quickly. Probabilities of several models are by
model, class and row.
"""
