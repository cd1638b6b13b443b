"""The command `bnnoise check`, run from a clone as `python -m src.check`."""

import sys

from bnnoise.cli import main

if __name__ == "__main__":
    sys.exit(main(["check", *sys.argv[1:]]))
