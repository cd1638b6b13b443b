"""How many labels are wrong, and which: cross-fitting, the noise posterior, the review."""
