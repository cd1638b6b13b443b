import shutil
import tarfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def study(tmp_path, monkeypatch):
    """A working folder as version 0.1.0 left it: table.csv, mine/, mlruns/, reports/ and audit/.

    It holds `method=mcd,vi,nearest,tree noise.rate=0,0.2 draws=10` on the table, that sweep's
    report, and an audit with `--id ref --sample-size 40`, with its sheet filled in.
    """
    with tarfile.open(HERE / "study.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    shutil.copytree(HERE / "mine", tmp_path / "mine")
    monkeypatch.chdir(tmp_path)
    return tmp_path
