"""The built package, away from the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pandas as pd
from tests.helpers import ROOT


def test_a_wheel_from_a_git_url_runs_the_users_own_methods(tmp_path):
    source, home, work = (tmp_path / name for name in ("source", "home", "work"))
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
    shutil.copytree(ROOT / "tests/plugins", work / "mine")
    sweep = ["train", "-m", "--config-dir", "mine", "method=centroids,forest"]
    for arguments in (sweep, ["report"]):
        subprocess.run([home / "bin/bnnoise", *arguments], cwd=work, check=True)
    runs = pd.read_csv(work / "reports/runs.csv").set_index("method")
    assert (runs["accuracy"] > 0.85).to_dict() == {"centroids": True, "forest": True}
    assert runs["probability_sd"].isna().to_dict() == {"centroids": False, "forest": True}
