import shutil
from contextlib import ExitStack
from functools import cached_property
from threading import Thread

import pytest
from tests.helpers import free_port, need
from tests.review.window import Window

from bnnoise.review.server import make_server
from bnnoise.review.session import Session

SCREENS = {"desktop": {"width": 1280, "height": 720}, "phone": {"width": 390, "height": 720}}


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    program = need("Chromium", shutil.which("chromium") or shutil.which("google-chrome"))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(params=SCREENS)
def screen(request):
    return request.param


class Site:
    """A review's server in this process, and windows on its page."""

    def __init__(self, chromium, screen, folder, cleanup):
        self.chromium, self.screen, self.folder, self.cleanup = chromium, screen, folder, cleanup
        self.server, self.windows = None, []
        cleanup.callback(self.stop)

    @cached_property
    def port(self):
        """Chosen only when it is needed, or another process could take it in the meantime."""
        return free_port()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/"

    def serve(self, audit, reviewer=""):
        self.stop()
        self.session = Session(audit, self.folder, reviewer)
        self.server = make_server(self.session, self.port)
        self.thread = Thread(target=self.server.serve_forever, args=[0.01], daemon=True)
        self.thread.start()

    def stop(self):
        if self.server:
            self.server.shutdown()
            # The thread closes the socket too, and the port is free only once it has.
            self.thread.join()
            self.server.server_close()
            self.server = None

    def visit(self, url=None):
        """A window in a browser that has not been here before."""
        context = self.chromium.new_context(viewport=SCREENS[self.screen])
        self.cleanup.callback(context.close)
        window = Window(context.new_page())
        self.windows.append(window)
        window.visit(url or self.url)
        return window

    def open(self, name="", goal="measure"):
        window = self.visit()
        window.start(name, goal)
        return window

    def saved(self, reviewer=""):
        """That reviewer's answers by row, as the names of classes. A skip is `None`."""
        classes = self.session.audit.dataset.classes
        names = dict(enumerate(classes)) | {None: None, "wrong": "wrong"}
        total = self.session.history(reviewer)["total"]
        pages = (self.session.history(reviewer, start) for start in range(0, total, 20))
        return {item["row"]: names[item["answer"]] for page in pages for item in page["items"]}


@pytest.fixture
def site(chromium, screen, tmp_path):
    with ExitStack() as cleanup:
        site = Site(chromium, screen, tmp_path / "audit", cleanup)
        site.folder.mkdir()
        yield site
        # A request that the server refuses is logged too, and the tests check those themselves.
        errors = [error for window in site.windows for error in window.errors]
        assert [error for error in errors if "Failed to load resource" not in error] == []
