"""Predicting each column from the others, and weighing the ways in which a cell can be wrong."""
