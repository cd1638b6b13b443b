"""Wrong cells as users meet them: the result, its files, and the corrections that they accept."""
