"""Reading a table in parts, so that a large file is never in memory whole."""

from collections.abc import Iterator
from dataclasses import replace

from bnnoise.data.io import sources
from bnnoise.data.io.bundles import is_bundle
from bnnoise.data.io.delimited import delimited_parts
from bnnoise.data.io.own_files import without_guards
from bnnoise.data.io.sources import Source
from bnnoise.data.raw_table import RawTable
from bnnoise.data.read_options import ReadOptions
from bnnoise.errors import InputError

CHUNK_CELLS, CHUNK_ROWS = 2_000_000, 50_000
# A cell of an image or an array stands for thousands of numbers.
_CHUNK_IMAGES = 2000


def read_chunks(
    source: Source, options: ReadOptions, most_rows: int | None = None
) -> Iterator[RawTable]:
    """Yield a table in chunks of rows.

    Delimited text and Parquet are read part by part. Other sources are read whole, and then cut.
    """
    rows, path = 0, sources.source_file(source)
    for part in _parts(source, options):
        size = max(1, min(most_rows or CHUNK_ROWS, CHUNK_CELLS // max(1, len(part.columns))))
        if options.image is not None or part.arrays:
            size = min(size, _CHUNK_IMAGES)
        folder = part.folder or (path and path.parent)
        for start in range(0, part.rows, size):
            chunk = slice(start, start + size)
            cut = {name: each[chunk].reset_index(drop=True) for name, each in part.columns.items()}
            yield replace(part, columns=cut, folder=folder)
        rows += part.rows
    if not rows:
        raise InputError("The table has no rows. Check that it was saved or exported whole.")


def _parts(source: Source, options: ReadOptions) -> Iterator[RawTable]:
    path = sources.source_file(source)
    if path and is_bundle(path):
        yield sources.read_source(source, options)
    elif path and sources.is_parquet(path):
        with sources.explain_file_errors(path):
            yield from sources.parquet_parts(path, CHUNK_ROWS)
    elif path and sources.is_delimited(path):
        with sources.explain_file_errors(path):
            yield from map(without_guards, delimited_parts(path, options, CHUNK_CELLS))
    else:
        yield sources.read_source(source, options)
