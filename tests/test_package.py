"""The built package, away from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pandas as pd
import pytest
from tests.helpers import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A new environment, with a wheel that was built from a git URL."""
    tmp_path = tmp_path_factory.mktemp("package")
    source, home = tmp_path / "source", tmp_path / "home"
    for name in ("src", "conf"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], [*author, "commit", "-m", "Test"]):
        subprocess.run(["git", *step], cwd=source, check=True, capture_output=True)
    pip, offline = [sys.executable, "-m", "pip"], ["--no-deps", "--no-index", "--quiet"]
    build = ["wheel", "--no-build-isolation", "--no-cache-dir", f"git+{source.as_uri()}"]
    subprocess.run([*pip, *build, *offline], cwd=tmp_path, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    tops = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {top for top in tops if not top.endswith(".dist-info")} == {"bnnoise"}

    venv.create(home)
    subprocess.run([*pip, "--python", home / "bin/python", "install", wheel, *offline], check=True)
    # The libraries come from this environment; the path does not bring its bnnoise along.
    (next(home.glob("lib/*/site-packages")) / "rest.pth").write_text(sysconfig.get_path("purelib"))
    return home


def test_the_wheel_runs_the_users_own_parts(home, tmp_path):
    shutil.copytree(ROOT / "tests/plugins", tmp_path / "mine")
    sweep = ["train", "-m", "--config-dir", "mine", "method=centroids,forest"]
    own = ["+noise=first", "noise.type=labels", "noise.rate=0.02", "metrics=[misses]"]
    search = ["train", "-m", "data=iris", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=2"]
    search += ["method=boosting", "method.leaves=range(2,30)", "hydra.launcher.n_jobs=1"]
    for arguments in (sweep + own, ["report", "--metric", "misses"], search):
        subprocess.run([home / "bin/bnnoise", *arguments], cwd=tmp_path, check=True)
    runs = pd.read_csv(tmp_path / "reports/runs.csv").set_index("method")
    assert (runs["accuracy"] > 0.85).to_dict() == {"centroids": True, "forest": True}
    assert runs["misses"].to_numpy() == pytest.approx(10 * (1 - runs["accuracy"]))
    assert "method.leaves" in (tmp_path / "mlruns/hydra/optimization_results.yaml").read_text()
    assert runs["probability_sd"].isna().to_dict() == {"centroids": False, "forest": True}


def test_the_wheel_follows_the_how_to_from_a_network_to_the_standard_table(home, store, folder):
    page = (ROOT / "docs/how-to/use-your-own-network.md").read_text()
    *files, commands = re.findall(r"(?s)```(?:python|yaml|sh)\n(.*?)```", page)
    assert len("".join([*files, commands]).splitlines()) <= 25
    for content in files:
        path = folder / content.splitlines()[0].removeprefix("# ")
        path.parent.mkdir(exist_ok=True)
        path.write_text(content)
    # Fewer epochs and rows keep the test short.
    commands = commands.replace(" seed=", " method.epochs=2 data.train_size=600 draws=10 seed=")
    environment = os.environ | {"PATH": f"{home / 'bin'}:{os.environ['PATH']}", "PYTHONPATH": ""}
    said = subprocess.check_output(
        ["sh", "-ec", commands], cwd=folder, env=environment, stderr=subprocess.STDOUT, text=True
    )
    assert said.count(" s, with loss=flips") == 6
    table = pd.read_csv(folder / "reports/tables/digits-fair-metrics.csv")
    shown = re.findall(r"(?m)^\| (\S+ \(conv.*?\))", page)
    assert len(shown) == 6 and set(table["name"]) == set(shown) and set(table["seeds"]) == {2}
    assert table.query("metric == 'accuracy'")["mean"].min() > 0.5
    assert r"\textbf" in (folder / "reports/tables/digits-fair-metrics.tex").read_text()
