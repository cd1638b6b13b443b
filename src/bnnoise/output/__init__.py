"""Figures, pages and spreadsheets in which text from users stays text."""
