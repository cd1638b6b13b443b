"""The figures of each revision. `python -m tests.released.revisions` records those of new ones.

It never replaces a recorded figure, so it cannot make a test pass whose revision has not changed.
Words given as arguments choose the cases that hold one of them.
"""

import json
import re
import sys
import tempfile
from contextlib import chdir

from tests.released import runs

LATER = runs.HERE / "later_figures.json"
RELEASED = json.loads((runs.PINS / "figures.json").read_text())
CASES = [*RELEASED, *runs.GROUPED_FLIPS_SWEEPS, runs.quick("coteaching", "data.group=patient")]
_MODULE_METHODS = ["mcd", "bbb", "laplace", "ensemble", "swag", "sgmcmc", "coteaching"]
CASES += [runs.quick(method, "network=resnet", "network.width=8") for method in _MODULE_METHODS]
_AS_NUMBERS = "data.target=x0", "data.task=regression", "noise.type=labels"
CASES += [
    runs.quick(method, *_AS_NUMBERS, f"method.likelihood={likelihood}")
    for method, likelihood in {
        "mcd": "mixture",
        "bbb": "gaussian",
        "laplace": "heteroscedastic",
        "swag": "student",
        "sgmcmc": "gaussian",
        "boosting": "mixture",
        "vi": "mixture",
    }.items()
]
CASES.append(" ".join(["method=noise_aware", *_AS_NUMBERS]))


def code_and_figures(case):
    figures = runs.figures_of(case)
    return runs.logged_runs()[0].data.tags["bnnoise.code_hash"], figures


def recorded_figures(case):
    """By code. Version 0.3.0 had revision 2 of three methods, and revision 1 of all else."""
    recorded = json.loads(LATER.read_text()).get(case, {})
    if case in RELEASED:
        second = re.match(r"method=(laplace|noise_aware|nuts)\b", case)
        recorded[f"r1+{second[1]}.2" if second else "r1"] = RELEASED[case]
    return recorded


if __name__ == "__main__":
    later, words = json.loads(LATER.read_text()), sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for case in CASES:
            if words and not any(word in case for word in words):
                continue
            code, figures = code_and_figures(case)
            if code not in recorded_figures(case):
                rounded = {name: float(f"{value:.8g}") for name, value in figures.items()}
                later.setdefault(case, {})[code] = rounded | {"arithmetic": runs.arithmetic()}
    LATER.write_text(json.dumps(later, indent=1) + "\n")
