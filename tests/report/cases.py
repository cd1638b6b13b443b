"""Made-up stored runs, and a LaTeX compiler that complains of whatever does not fit a page."""

import re
import shutil
import subprocess
import uuid

from tests.helpers import need

from bnnoise.report.runs import RATE, collect, studies
from bnnoise.study.result import StoredRun

MUSHROOM = {"data.name": "mushroom", "protocol": "paper", "data.path": "None"}
MUSHROOM |= {"data.train_size": "None", "noise.labels": "uniform", "noise.features": "cells"}
MUSHROOM |= {"noise.label_rate": "None", "noise.feature_rate": "None"}
CURVES = {"rows": [30, 30], "confidence": [18, 27], "correct": [20, 28], "rejection": [0.9] * 10}


def run(method, rate, score, seed=0, kind="labels", spread=0.1, status="FINISHED", at=0, **more):
    """`more` are settings, and `logged` among them has further metrics."""
    metrics = {"accuracy": score, "label_sd": spread, "ece": 0.1, "fit_seconds": 1.0}
    if method != "mlp":
        metrics |= {"probability_sd": spread, "aleatoric": 0.2, "epistemic": 0.1}
    metrics |= more.pop("logged", {})
    params = {"method": method, "noise.type": kind, "noise.rate": str(float(rate))}
    params = {"data.name": "t", "protocol": "fair", "seed": str(seed)} | params | more
    return StoredRun(uuid.uuid4().hex, status, at, params["data.name"], params, metrics, CURVES)


def study(runs):
    (only,) = studies(collect(runs), RATE)
    return only


def misfits(tables, folder, points=10):
    """Compile some tables' LaTeX in an article, and return the log's lines on what sticks out."""
    pdflatex = need("pdflatex", shutil.which("pdflatex"))
    start = rf"\documentclass[{points}pt]{{article}}\usepackage{{booktabs}}\begin{{document}}"
    body = [table + r"\clearpage" for table in tables]
    (folder / "all.tex").write_text("\n".join([start, *body, r"\end{document}"]))
    command = [pdflatex, "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-1500:]
    assert int(re.search(r"\((\d+) page", result.stdout)[1]) >= len(tables)
    return re.findall(r"Overfull.*|Float too large.*|Missing character.*", result.stdout)
