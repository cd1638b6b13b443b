"""`python -m src.train` is `bnnoise train`."""

import sys

from bnnoise.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
