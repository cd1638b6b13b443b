"""Real commands and real workers, killed and raced."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import matplotlib
import psutil
import pytest
from tests.helpers import BLOBS, BNNOISE, PLUGINS, alive, background, cli, figures_by_run, wait_for

from bnnoise.tracking.store import Store

pytestmark = pytest.mark.slow

SWEEP = ["train", "-m", *PLUGINS, *BLOBS, "method=centroids", "noise.rate=0,0.2"]
TWO, ONE = "hydra.launcher.n_jobs=2", "hydra.launcher.n_jobs=1"


def test_kills_lose_and_double_nothing(folder, command, monkeypatch):
    monkeypatch.setenv("MPLCONFIGDIR", matplotlib.get_cachedir())
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    sweep = [*SWEEP, "method.mishap=wait", "seed=0,1"]
    # The first kill falls while MLflow's tables are being made.
    with background([*BNNOISE, *sweep, TWO]):
        wait_for(lambda: any(folder.glob("cache/bnnoise/*/*.db")))
    for sent in (signal.SIGINT, signal.SIGKILL):
        with background([*BNNOISE, *sweep, TWO], stderr=subprocess.PIPE) as process:
            wait_for(lambda: len(list(folder.glob("waiting-*"))) == 2)
            # Ctrl-C reaches the whole group. The kill hits the command alone.
            (os.killpg if sent == signal.SIGINT else os.kill)(process.pid, sent)
            assert process.wait(60) == (130 if sent == signal.SIGINT else -sent)
            for note in folder.glob("waiting-*"):
                wait_for(lambda note=note: not alive(int(note.name.split("-")[1])), 20)
                note.unlink()
            assert "Traceback" not in process.stderr.read()
    assert [run.status for run in Store().runs("bnnoise")] == ["KILLED"] * 2 + ["RUNNING"] * 2
    (folder / "go").touch()
    assert command(*sweep, ONE)[0] == 0
    assert [run.status for run in Store().runs("bnnoise")] == ["KILLED"] * 4 + ["FINISHED"] * 4


def test_a_reader_that_leaves_stops_a_sweep_in_one_line_and_loses_nothing(folder, store, command):
    sweep = [*SWEEP, "noise.rate=0", "method.mishap=wait,outlive"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with background([*BNNOISE, *sweep, TWO], **pipes) as process:
        wait_for(lambda: any(folder.glob("waiting-*")))
        process.stdout.close()
        # One run ends well before the other, so the progress thread finds the pipe closed.
        (folder / "go").touch()
        (folder / "died").touch()
        said = process.stderr.read()
        assert said.count("\n") == 1 and "nothing reads the output" in said, said
        assert process.wait() == 141
    assert command(*sweep, ONE)[0] == 0
    states = [run.status for run in store.runs("bnnoise")]
    assert [state for state in states if state != "KILLED"] == ["FINISHED"] * 2


def test_dead_workers_stop_nothing(store):
    result = cli(*SWEEP, "noise.rate=0", "method.mishap=die_once,none,die", TWO)
    assert result.returncode == 1
    assert "2 finished, 0 skipped, 1 failed" in result.stdout
    assert "its worker died" in result.stderr
    assert "RUNNING" not in {run.status for run in store.runs("bnnoise")}
    assert len(figures_by_run(store)) == 2


def test_first_starts_at_once_share_the_runs(folder):
    with ExitStack() as stack:
        commands = [stack.enter_context(background([*BNNOISE, *SWEEP, ONE])) for _ in range(3)]
        assert [process.wait(300) for process in commands] == [0, 0, 0]
    assert [run.status for run in Store().runs("bnnoise")] == ["FINISHED"] * 2


def test_a_real_sweep_into_a_report_with_any_number_of_workers(store, folder, command):
    sweep = ["train", "-m", "method=mcd,bbb,vi", "noise.rate=0,0.3", "data.train_size=300"]
    sweep += ["protocol=fair", "draws=10"]
    result = cli(*sweep, TWO)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("\nfinished ") == 6
    in_parallel = figures_by_run(store)
    assert command(*sweep, ONE, "rerun=true")[0] == 0
    assert figures_by_run(store) == sorted(in_parallel * 2)

    status, printed = command("report", "--spread", "probability_sd")
    assert status == 0
    assert "Left out 6 older" in printed
    for run in store.runs("bnnoise"):
        assert (
            f"{100 * run.metrics['accuracy']:.2f} ± {run.metrics['probability_sd']:.2f}" in printed
        )
    header = (folder / "reports/runs.csv").read_text().splitlines()[0]
    assert header.startswith("run_id,data,protocol,method,noise_type,noise_rate,seed,")
    figures = [path.stem for path in folder.glob("reports/figures/*.pdf")]
    assert len([name for name in figures if "-uncertainty-" not in name]) == 8
    assert "mushroom-fair-uncertainty-risk-coverage" in figures


@pytest.mark.parametrize(
    "module", ["bnnoise.study.run", "bnnoise.methods.mcd", "bnnoise.methods.vi"]
)
def test_heavy_libraries_load_only_when_needed(module):
    code = f"import sys, {module}; print({{'torch', 'pymc', 'mlflow', 'hydra'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_finished_sweep_and_its_report_load_no_heavy_library(store, command):
    sweep = ["train", "-m", *BLOBS, "method=mcd,vi"]
    assert command(*sweep, ONE)[0] == 0
    for arguments, said in (([*sweep, TWO], "2 skipped"), (["report"], "2 finished")):
        # Every process of the command lists its imports.
        result = cli(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
        assert said in result.stdout
        assert loaded & {"torch", "pymc", "mlflow", "pandas"} == {"pandas"}


def test_forked_workers_can_be_killed_and_interrupted(store):
    sweep = [*BNNOISE, "train", "-m", *BLOBS, "seed=0,1", "method.validation=0", TWO]

    def statuses():
        return sorted(run.status for run in store.logged("1"))

    with background([*sweep, "method.epochs=1000000"], stderr=subprocess.PIPE) as process:
        wait_for(lambda: statuses() == ["RUNNING"] * 2)
        command = psutil.Process(process.pid)
        forks = [each for each in command.children() if each.cmdline() == command.cmdline()]
        assert len(forks) == 2
        forks[0].kill()
        wait_for(lambda: statuses() == ["KILLED", "RUNNING", "RUNNING"])
        family = command.children()
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 130
        wait_for(lambda: not any(alive(each.pid) for each in family), 20)
        assert "Traceback" not in process.stderr.read()
    assert statuses() == ["KILLED"] * 3
