# The bundled UCI Mushroom table, on which the paper works.
path: null
