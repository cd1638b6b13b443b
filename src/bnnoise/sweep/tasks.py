"""Fits a run's config to its task, which only the table shows unless `data.task` is given."""

from typing import Any

from bnnoise.data.task import Task
from bnnoise.errors import ForOtherTask
from bnnoise.methods.config_files import method_targets, regressor_target
from bnnoise.noise.corruption import LABEL_MODELS
from bnnoise.study.settings import Settings
from bnnoise.sweep.composition import NOT_FOR_THIS_TASK

AS_REGRESSION = "data.task=regression"
_IF_QUANTITIES = f"If the target holds quantities, add {AS_REGRESSION} (or --task regression)."


def for_task(config: dict[str, Any]) -> dict[str, Any]:
    """Drop the method's keys that are for the other task, and name a bundled method's regressor."""
    method, data = config.get("method"), config.get("data")
    if not isinstance(method, dict) or not isinstance(data, dict):
        return config
    method = {key: value for key, value in method.items() if value != NOT_FOR_THIS_TASK}
    bundled = {target: name for name, target in method_targets().items()}
    name = bundled.get(str(method.get("_target_")))
    if name and data.get("task") == Task.REGRESSION:
        method["_target_"] = regressor_target(name)
        if "loss" in method:
            raise ForOtherTask(
                "method.loss is for classes, and the target holds numbers. Against gross errors, "
                "use method.likelihood=mixture."
            )
    elif name and "likelihood" in method:
        raise ForOtherTask(f"method.likelihood is for numbers, and not classes. {_IF_QUANTITIES}")
    return config | {"method": method}


def check_task(settings: Settings, method_task: Task) -> None:
    """Refuse the settings that have no meaning under the run's task."""
    task, noise = settings.data.chosen_task, settings.noise
    hint = _IF_QUANTITIES if task is Task.CLASSIFICATION else ""
    unusable = {f"The {method_task.estimator} {settings.method.name}": method_task is not task}
    is_own_noise = settings.own_noise is not None and settings.own_noise.corrupts == "labels"
    if noise.labels not in LABEL_MODELS[task] and not is_own_noise:
        unusable[f"noise.labels={noise.labels}"] = True
        hint = f"Choose one of {', '.join(LABEL_MODELS[task])}. {hint}"
    if task is Task.REGRESSION:
        unusable |= {
            "noise.matrix": noise.matrix is not None,
            "noise.class_rates": noise.class_rates is not None,
            "data.ood_classes": bool(settings.data.ood_classes),
            "method.calibration=temperature": settings.method.calibration == "temperature",
            "protocol=paper": settings.protocol == "paper",
            "objective=validation_accuracy": settings.objective == "validation_accuracy",
        }
    else:
        unusable["objective=validation_rmse"] = settings.objective == "validation_rmse"
    if refused := [what for what, is_given in unusable.items() if is_given]:
        raise ForOtherTask(
            f"{refused[0]} has no meaning for a target of {task.targets}. {hint}".strip()
        )
