"""`python -m tests.released.same_figures` vouches that edited modules give the same figures.

It lists each bundled module that a run's identity covers under its present digest. Name a module
whose figures did change as an argument, and its runs will repeat.
"""

import json
import sys

from bnnoise.configs import method_targets
from bnnoise.study.code import SAME_FIGURES, covered


def digests():
    modules = covered(["bnnoise.study.run", *method_targets().values()])
    return {name: source.digest[:12] for name, source in modules.items()}


if __name__ == "__main__":
    listed, now, changed = json.loads(SAME_FIGURES.read_text()), digests(), sys.argv[1:]
    if unknown := set(changed) - set(now):
        sys.exit(f"No run depends on {', '.join(unknown)}.")
    # A module that is new was split from others, and counts as nothing by itself.
    lines = [
        f'"{name}": {json.dumps([d, d if name in changed else listed.get(name, [d, ""])[1]])}'
        for name, d in now.items()
    ]
    SAME_FIGURES.write_text("{\n  " + ",\n  ".join(lines) + "\n}\n")
