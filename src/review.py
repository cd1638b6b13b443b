"""`python -m src.review` is `bnnoise review`."""

import sys

from bnnoise.cli import main

if __name__ == "__main__":
    sys.exit(main(["review", *sys.argv[1:]]))
