"""Wrong cells that show in how they are written, or beside the rows with the same key."""
