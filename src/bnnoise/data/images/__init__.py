"""Images as features: as pixels of one small size, or as a pretrained model's embeddings.

`reading.py` is the place to start. It finds the table's column of images (`column.py`), decodes
each once (`decoding.py`) and keeps only a small copy and a digest (`scanning.py`). `collection.py`
is what a `Dataset` keeps in order to show them.
"""
