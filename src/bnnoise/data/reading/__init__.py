"""From a file as people save it to typed columns."""
