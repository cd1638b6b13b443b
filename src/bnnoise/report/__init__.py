"""Stored runs in; tables, statistics, figures and a page out."""
