"""Loading a saved model of either task."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeAlias

from bnnoise.model.regression_model import RegressionModel
from bnnoise.model.saving import load_parts
from bnnoise.model.table_model import TableModel
from bnnoise.model.trust import Trust, add_import_paths

AnyModel: TypeAlias = TableModel | RegressionModel


def load_model(
    folder: str | Path = "model",
    *,
    trusted: Collection[str] = (),
    network: Callable[..., Any] | None = None,
    config_dir: str | Path | None = None,
) -> AnyModel:
    """Load a model that a model's `save` or `bnnoise fit` wrote.

    Nothing is unpickled, and nothing in the files is run as code. A network or a classifier of your
    own needs its code, which is imported only if you name it.

    Parameters
    ----------
    folder : str or Path, default='model'
        The folder that holds `model.json` and `arrays.safetensors`.
    trusted : collection of str, default=()
        The dotted names of the code that may be imported, such as `"nets.SmallNet"` or
        `"sklearn.tree._tree.Tree"`. Only a network or a classifier of your own needs any. The error
        lists the names that are needed.
    network : callable, default=None
        The `network` that the model was fitted with, in place of its name. This is the way to load
        one that cannot be imported, such as a lambda or a notebook's class.
    config_dir : str or Path, default=None
        A folder that holds your modules, or lies beside them. Both are added to `sys.path`.

    Returns
    -------
    TableModel or RegressionModel
        The model, ready to predict.

    Raises
    ------
    InputError
        If the folder has no model, or if the model is damaged, comes from a newer version of
        bnnoise, or needs code that is not trusted, cannot be imported, or has changed.
    """
    if config_dir is not None:
        add_import_paths(config_dir)
    names = frozenset([trusted] if isinstance(trusted, str) else trusted)
    return load_parts(Path(folder).expanduser(), model_of, Trust(names, network))


def model_of(**parts: Any) -> AnyModel:
    """Return the model that has these fields."""
    return TableModel(**parts) if "classes" in parts else RegressionModel(**parts)
