"""`Audit.cells` is a table, and in version 0.3.0 it was a method. This class serves as both."""

from collections.abc import Callable
from typing import Any, ClassVar

import pandas as pd


class CallableTable(pd.DataFrame):
    """A DataFrame that passes a call on to `method`. Tables derived from it are plain ones."""

    _metadata: ClassVar[list[str]] = ["method"]
    method: Callable[..., Any]

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        """Call the method."""
        return self.method(*args, **keywords)

    def __reduce__(self) -> Any:
        return pd.DataFrame, (pd.DataFrame(self),)
