"""The guard of the revisions: a figure may move only if its run's code does.

If a case fails, and the change of its figures is meant, raise the `revision` of its method, or the
one in study/revisions.py that covers the change. Then run `python -m tests.released.revisions`.
"""

import re

import pytest
from tests.helpers import exhaustively
from tests.released import revisions, runs

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shared_folder(tmp_path_factory):
    """The cases share a store, since making one takes longer than most of them."""
    return tmp_path_factory.mktemp("figures")


@pytest.mark.parametrize(
    "case",
    exhaustively(
        revisions.CASES, re.compile(r"method=(mcd|bbb|vi) (?!.*(loss|network|group)=)").match
    ),
)
def test_a_run_gives_the_figures_of_its_revision(shared_folder, monkeypatch, case):
    monkeypatch.chdir(shared_folder)
    code, figures = revisions.code_and_figures(case)
    recorded = revisions.recorded_figures(case)
    assert code in recorded, "This revision is new. Run: python -m tests.released.revisions"
    runs.assert_same_figures(case, figures, recorded[code])
