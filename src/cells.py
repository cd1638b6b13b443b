"""The command `bnnoise cells`, run from a clone as `python -m src.cells`."""

import sys

from bnnoise.cli import main

if __name__ == "__main__":
    sys.exit(main(["cells", *sys.argv[1:]]))
