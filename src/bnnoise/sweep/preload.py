"""Imported only by the process that workers fork from. See `process.preloading`."""

import gc
import os
from contextlib import suppress
from importlib import import_module
from pkgutil import resolve_name

from bnnoise.sweep.process import PRELOADED_METHODS

gc.disable()
for module in (
    "bnnoise.sweep.worker",
    "matplotlib.backends.backend_agg",
    "mlflow.store.tracking.sqlalchemy_workspace_store",
):
    import_module(module)
for target in os.environ.get(PRELOADED_METHODS, "").split():
    # The command reports a method that does not load.
    with suppress(Exception):
        import_module(resolve_name(target).engine)
gc.freeze()
gc.enable()
