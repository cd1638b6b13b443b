import os

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)

import shutil

import pytest
from hypothesis import settings
from tests.helpers import blobs, need

from bnnoise.cli import main
from bnnoise.parallel import use_one_thread
from bnnoise.tracking.store import Store

use_one_thread()
settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    store = Store(f"sqlite:///{tmp_path_factory.mktemp('empty')}/mlflow.db")
    store.open()
    return store.database


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A working folder with a small table, `blobs.csv`."""
    monkeypatch.chdir(tmp_path)
    blobs().to_csv("blobs.csv", index=False)
    return tmp_path


@pytest.fixture
def store(folder, empty_database):
    """Copying an empty store is seconds quicker than making one."""
    (folder / "mlruns").mkdir()
    shutil.copy(empty_database, folder / "mlruns")
    return Store()


@pytest.fixture
def command(capsys):
    """Runs a command in this process, and returns its status and all that it printed."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def browser():
    """A page in a real browser, which lists its `errors` and its `requests`."""
    from playwright.sync_api import sync_playwright

    program = need("Chromium", shutil.which("chromium") or shutil.which("google-chrome"))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        page.errors, page.requests_made = [], []
        page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("request", lambda request: page.requests_made.append(request.url))
        yield page
