"""`python -m src.report` is `bnnoise report`."""

import sys

from bnnoise.cli import main

if __name__ == "__main__":
    sys.exit(main(["report", *sys.argv[1:]]))
