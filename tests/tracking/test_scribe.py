import os
import subprocess
import sys
from pathlib import Path

import psutil
from tests.helpers import BLOBS, PLUGINS, alive, background, wait_for

from bnnoise.tracking import scribe
from bnnoise.tracking.store import Store


def test_the_scribe_writes_and_the_caller_takes_over_when_it_dies(store, command, monkeypatch):
    train = ["train", *PLUGINS, *BLOBS, "method=centroids"]
    before = set(psutil.Process().children())
    with scribe.scribing(for_workers=True):
        with monkeypatch.context() as patch:
            patch.delattr(Store, "client")
            assert command(*train)[0] == 0
        (process,) = set(psutil.Process().children()) - before
        process.kill()
        assert command(*train, "seed=1")[0] == 0
    assert scribe.address is None
    runs = store.runs("bnnoise")
    assert [run.status for run in runs] == ["FINISHED"] * 2
    assert all(store.client.list_artifacts(run.run_id) for run in runs)


def test_the_scribe_is_private_and_ends_with_a_killed_command():
    program = (
        "from bnnoise.tracking import scribe\n"
        "with scribe.scribing(): print(scribe.address, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with background([sys.executable, "-c", program], **pipes) as process:
        folder = Path(process.stdout.readline().strip()).parent
        assert os.stat(folder).st_mode & 0o777 == 0o700
        (child,) = psutil.Process(process.pid).children()
    wait_for(lambda: not alive(child.pid), 30)
    assert not folder.exists()
