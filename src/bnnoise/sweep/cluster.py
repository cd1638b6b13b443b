"""Hydra's submitit launcher gives up at the first dead job, and never cancels. This mends both."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import submitit
from hydra.core.utils import JobReturn, JobStatus
from submitit.core.utils import UncompletedJobError


class JobDied(Exception):
    """The job's process ended without a result."""


class _Awaited:
    """A submitted job whose death is a result like any other."""

    def __init__(self, job: Any) -> None:
        self.job, self.over = job, False

    def results(self) -> list[JobReturn]:
        try:
            results = self.job.results()
        except UncompletedJobError as error:
            died = JobDied(str(error).strip().partition("\n")[0])
            results = [JobReturn(status=JobStatus.FAILED, _return_value=died)]
        self.over = True
        return results


@contextmanager
def whole_arrays() -> Iterator[None]:
    """A launch waits for all its jobs, or, if it is interrupted, cancels those that are left."""
    submitted: list[_Awaited] = []
    submit = submitit.AutoExecutor.map_array

    def map_array(*arguments: Any) -> list[_Awaited]:
        submitted[:] = map(_Awaited, submit(*arguments))
        return submitted

    try:
        with patch.object(submitit.AutoExecutor, "map_array", map_array):
            yield
    finally:
        for each in reversed(submitted):
            if not each.over:
                each.job.cancel(check=False)
