"""A run's identity covers the code that can change its figures, and no other."""

import json
import shutil
import subprocess
import sys
from pkgutil import resolve_name

import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from tests.helpers import ROOT
from tests.released.same_figures import digests

from bnnoise import MLP, Encoder
from bnnoise.configs import method_targets
from bnnoise.study import sources
from bnnoise.study.code import SAME_FIGURES, code_of

ALL = set(method_targets())
NETWORKS = {"mcd", "bbb", "mlp", "ensemble", "laplace", "noise_aware"}
NETWORKS |= {"stack", "swag", "sgmcmc", "hypernet", "coteaching"}


def test_edits_to_bundled_modules_were_vouched_for():
    """If this fails, see "Editing code that runs depend on" in docs/development.md."""
    listed, now = json.loads(SAME_FIGURES.read_text()), digests()
    assert {name: now.get(name) for name in listed} == {k: v[0] for k, v in listed.items()}


def test_only_the_methods_whose_sampler_changed_differ_from_the_first_release():
    codes = {name: str(code_of(resolve_name(path)())) for name, path in method_targets().items()}
    same = {name for name, code in codes.items() if code == "0.1.0"}
    assert same >= {"mcd", "bbb", "vi", "mlp", "ensemble", "boosting", "vi_fullrank"}
    assert not same & {"nuts", "noise_aware", "laplace"}


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy of bnnoise's source, which identities are read from."""
    copy = shutil.copytree(ROOT / "src/bnnoise", tmp_path / "bnnoise")
    monkeypatch.setattr(sys.modules["bnnoise"].__spec__, "submodule_search_locations", [str(copy)])
    yield copy
    sources.forget()


def codes():
    sources.forget()
    return {name: str(code_of(resolve_name(path)())) for name, path in method_targets().items()}


@pytest.mark.parametrize(
    ("file", "old", "new", "repeated"),
    [
        ("report/plots.py", "import numpy", "x = 1\nimport numpy", set()),
        ("study/artifacts.py", "20_000", "10_000", set()),
        ("methods/mcd.py", "import numpy as np", "# A comment.\n\nimport numpy  as np", set()),
        ("methods/mcd.py", "Monte Carlo dropout", "MC dropout", set()),
        ("methods/mcd.py", "rows: int,", "rows: float,", set()),
        ("methods/mcd.py", "#0072B2", "#123456", set()),
        ("methods/neural/training.py", "Training diverged.", "It diverged.", set()),
        ("methods/bbb.py", "self.kl_weight /", "2 * self.kl_weight /", {"bbb"}),
        ("methods/neural/training.py", "= 1e-3", "= 2e-3", NETWORKS),
        ("noise/labels.py", "= 1.5", "= 2.5", ALL),
        ("data/coding.py", "= 10.0", "= 5.0", ALL),
    ],
)
def test_which_methods_an_edit_repeats(package, file, old, new, repeated):
    before, text = codes(), (package / file).read_text()
    assert old in text
    (package / file).write_text(text.replace(old, new))
    assert {name for name, code in codes().items() if code != before[name]} == repeated


def test_libraries_count_only_where_they_are_the_method():
    assert list(code_of(RandomForestClassifier()).own) == ["scikit-learn"]
    assert list(code_of(make_pipeline(Encoder(), MLP())).own) == ["scikit-learn"]
    assert code_of(MLP()).parts == {}


def test_the_users_imports_are_followed_however_they_are_written(tmp_path, monkeypatch):
    files = {
        "mine/__init__.py": "",
        "mine/method.py": "import numpy, bnnoise as b\nfrom . import near\ndef f():\n"
        "    import far.deep\n    b.MCDropout, import_module('late')",
        "mine/near.py": "from bnnoise.audit.classifier import NoiseAware\nfrom .broken import *",
        "mine/broken.py": "def (",
        "mine/unused.py": "",
        "far/deep.py": "if __name__ == '__main__':\n    import mine.unused",
        "late.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    found = sources.reachable(["mine.method.Class"], lambda module: True)
    own = {name for name in found if not sources.is_bundled(name)}
    assert own == {"mine", "mine.method", "mine.near", "mine.broken", "far.deep", "late"}
    assert {"bnnoise.methods.mcd", "bnnoise.methods.noise_aware"} <= set(found)
    assert "mine" not in sys.modules


def test_a_new_method_is_one_module_and_one_config_file(tmp_path):
    for name in ("src", "conf"):
        shutil.copytree(ROOT / name, tmp_path / name)
    own = (ROOT / "tests/released/mine/nearest.py").read_text()
    (tmp_path / "src/bnnoise/methods/nearest.py").write_text(own)
    (tmp_path / "conf/method/nearest.yaml").write_text("_target_: bnnoise.methods.nearest.Nearest")
    code = """if True:
        from bnnoise import *
        from bnnoise.methods.registry import listings
        from bnnoise.study.code import code_of
        print(list(listings())[-1], *code_of(Nearest()).parts, code_of(MLP()))
    """
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path / "src", text=True)
    assert printed.split() == ["nearest", "bnnoise.methods.nearest", "0.1.0"]
