import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import requests

ROOT = Path(__file__).parents[1]
BNNOISE = [sys.executable, "-m", "bnnoise"]
BLOBS = ["data.path=blobs.csv", "data.target=label"]
PLUGINS = ["--config-dir", str(ROOT / "tests" / "plugins")]
HOSTILE = "=1+1 <script>alert(1)</script> $\\bad{ & 50% #_é|"


def blobs(rows=240, classes=2, distance=5.0, seed=0, shares=None):
    """Normal clouds whose centres lie `distance` apart, with a column of random colours."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(classes, rows, p=shares)
    points = rng.normal(size=(rows, max(3, classes)))
    points[np.arange(rows), labels] += distance / np.sqrt(2)
    frame = pd.DataFrame(points.round(4)).add_prefix("x")
    frame["colour"] = rng.choice(["red", "green", "blue"], rows)
    return frame.assign(label=[f"c{label}" for label in labels])


def need(name, found):
    """Skips a test whose program is not installed, except where no test may skip."""
    if not found:
        refuse = pytest.fail if os.environ.get("BNNOISE_NO_SKIPS") else pytest.skip
        refuse(f"{name} is not installed")
    return found


def cli(*arguments, **options):
    command = [*BNNOISE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=400, **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


@contextmanager
def background(command, **options):
    """A process whose whole group is killed at the end."""
    # A shell's background jobs ignore Ctrl-C, and would hand that down.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    process = subprocess.Popen(command, start_new_session=True, text=True, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def serving(command, port, **options):
    url = f"http://127.0.0.1:{port}"

    def healthy():
        assert process.poll() is None, "the server stopped"
        with suppress(requests.RequestException):
            return requests.get(f"{url}/health", timeout=2).ok

    with background(command, **options) as process:
        wait_for(healthy)
        yield url


def figures_by_run(store):
    """Each finished run's figures. A list, so that a doubled run shows."""
    return sorted(
        (run.params["method"], run.params["noise.rate"], run.params["seed"], run.metrics["nll"])
        for run in store.runs("bnnoise")
        if run.status == "FINISHED"
    )


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def without_privileges(command):
    """The command, bound by files' permissions even if root runs it."""
    if os.geteuid():
        return command
    return [need("setpriv", shutil.which("setpriv")), "--bounding-set=-dac_override", *command]


def crowd(truth, rates, per_row=3, seed=0):
    """Answers in long form, from annotators who each pick another class at their own rate."""
    rng = np.random.default_rng(seed)
    classes, codes = np.unique(truth, return_inverse=True)
    who = np.argsort(rng.random((len(truth), len(rates))), axis=1)[:, :per_row].ravel()
    rows = np.repeat(np.arange(len(truth)), per_row)
    moved = (rng.random(len(who)) < np.array(rates)[who]) * rng.integers(1, len(classes), len(who))
    labels = classes[(codes[rows] + moved) % len(classes)]
    return pd.DataFrame({"row": rows + 1, "annotator": [f"a{n}" for n in who], "label": labels})


VOCABULARIES = {
    "English": ("the a we it was very today", "refund invoice charged", "crash error frozen"),
    "Hindi": ("यह वह और बहुत आज था हम", "पैसा कीमत भुगतान", "पीसा कामत भिगतान"),
    "Chinese": ("我们 今天 非常 这个 已经 还是 然后", "退款 发票 收费", "崩溃 错误 卡住"),
}


def messages(rows=200, language="English", seed=0):
    """Texts of two classes, told apart by two of their seven words."""
    rng = np.random.default_rng(seed)
    common, *typical = (words.split() for words in VOCABULARIES[language])
    labels, space = rng.integers(2, size=rows), "" if language == "Chinese" else " "
    words = ([*rng.choice(common, 5), *rng.choice(typical[label], 2)] for label in labels)
    texts = [space.join(rng.permutation(each)) for each in words]
    return pd.DataFrame({"message": texts, "label": np.array(["bill", "bug"])[labels]})


def exhaustively(cases, always):
    """Parameters of which `make test` runs only those that `always` picks."""
    return [
        pytest.param(each, marks=() if always(each) else pytest.mark.exhaustive) for each in cases
    ]
