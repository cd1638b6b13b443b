"""Notes for a report whose runs were made by different versions of the code."""

from collections import Counter

from bnnoise.plural import counted
from bnnoise.report.series import DENSE
from bnnoise.study.result import StoredRun
from bnnoise.study.revisions import are_several_versions, shared_part

_COMPUTING = ("torch", "torchbnn", "pymc", "pytensor", "numpy", "scikit-learn")


def version_notes(runs: list[StoredRun]) -> list[str]:
    """Return a sentence for each method, shared code or library whose version varies."""
    by_method: dict[str, list[StoredRun]] = {}
    for run in runs:
        by_method.setdefault(_variant(run.params), []).append(run)
    notes = []
    for method, own in by_method.items():
        if are_several_versions([run.code for run in own], [run.data_hash for run in own]):
            codes = Counter(run.code for run in own)
            listed = ", ".join(f"{code} ({counted(count, 'run')})" for code, count in codes.items())
            notes.append(
                f"{method} ran with {len(codes)} versions of its code, which are never averaged: "
                f"{listed}. Repeat its sweep to bring all of its runs up to date."
            )
    if len({shared_part(run.code) for run in runs if run.code_parts is not None}) > 1:
        notes.append(
            "The code that splits, corrupts, encodes and scores changed between these runs, so "
            "methods may not have been given the same rows. See the column code in runs.csv."
        )
    for library in _COMPUTING:
        used = {run.versions[library] for run in runs if library in run.versions}
        if len(used) > 1:
            notes.append(f"These runs used {library} {' and '.join(sorted(used))}.")
    return notes


def _variant(params: dict[str, str]) -> str:
    """Name a method with the choices that add to its code, and so are no new version of it."""
    choices = []
    if params.get("network", DENSE) != DENSE:
        choices.append(f"network={params['network']}")
    if params.get("method.loss") == "flips":
        choices.append("loss=flips")
    if params.get("method.calibration", "none").lower() != "none":
        choices.append(f"calibration={params['method.calibration']}")
    if params.get("data.task") == "regression":
        choices.append("a numeric target")
    return f"{params['method']} with {' and '.join(choices)}" if choices else params["method"]
