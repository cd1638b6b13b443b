"""A user's classifier as bytes, written by skops, which loads only the types that are trusted.

skops does not know torch's tensors. So it is given a copy of the classifier in which a
`StoredTensor` stands in for each, and copying what it has loaded turns those back.
"""

import copy
import io
import pickle
import sys
from dataclasses import dataclass
from typing import Any

from bnnoise.errors import InputError
from bnnoise.model.trust import Trust, importing_own_code


@dataclass
class StoredTensor:
    """A tensor in safetensors' format, or a `role` that one can stand for.

    Saved models name this class, so it must not move.
    """

    content: bytes
    role: str
    device: str

    @classmethod
    def of(cls, thing: Any) -> "StoredTensor":
        """Store a tensor, a parameter, a random generator or a data type."""
        import torch
        from safetensors.torch import save

        if isinstance(thing, torch.Generator):
            tensor, role = thing.get_state(), "generator"
        elif isinstance(thing, torch.dtype):
            tensor, role = torch.zeros(1, dtype=thing), "dtype"
        else:
            tensor = thing
            role = "parameter" if isinstance(thing, torch.nn.Parameter) else "tensor"
        content = save({"values": tensor.detach().cpu().contiguous()})
        return cls(content, role, str(getattr(thing, "device", "cpu")))

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        import torch
        from safetensors.torch import load

        tensor = load(self.content)["values"]
        device = self.device if torch.accelerator.is_available() else "cpu"
        match self.role:
            case "generator":
                return torch.Generator(device).set_state(tensor)
            case "dtype":
                return tensor.dtype
            case "parameter":
                return torch.nn.Parameter(tensor.to(device), requires_grad=False)
        return tensor.to(device)


_STORED_TENSOR = f"{__name__}.{StoredTensor.__name__}"


class _TorchFinder(pickle.Pickler):
    """Finds what to put in place of torch's objects, by their ids.

    A pickler is the standard way to visit all that an object holds. Its output is thrown away.
    """

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.replacements: dict[int, Any] = {}
        # An id stays unique only while its object lives.
        self._found: list[Any] = []

    def persistent_id(self, thing: Any) -> int | None:
        torch = sys.modules.get("torch")
        if torch is None:
            return None
        # These serve only training, and a data loader would put the training rows in the file.
        of_training = torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler
        if isinstance(thing, (*of_training, torch.utils.data.DataLoader)):
            self.replacements[id(thing)] = None
        elif isinstance(thing, torch.Tensor | torch.Generator | torch.dtype):
            self.replacements[id(thing)] = StoredTensor.of(thing)
        else:
            return None
        self._found.append(thing)
        return id(thing)


def dump_classifier(classifier: Any) -> tuple[bytes, bool]:
    """Return a fitted classifier's bytes, and whether it holds any of torch's objects."""
    import skops.io

    try:
        finder = _TorchFinder()
        finder.dump(classifier)
        has_torch = bool(finder.replacements)
        stored = copy.deepcopy(classifier, finder.replacements) if has_torch else classifier
        return skops.io.dumps(stored), has_torch
    except Exception as error:
        raise InputError(
            f"A {type(classifier).__name__} cannot be saved without pickle: {error}. Keep only "
            "arrays, tensors, and objects of importable classes in its attributes, or give your "
            "torch module to a bundled method as its network."
        ) from error


def load_classifier(content: bytes, trust: Trust) -> Any:
    """Undo `dump_classifier`, if all types that skops does not know are trusted."""
    import skops.io

    unknown = set(skops.io.get_untrusted_types(data=content))
    trust.require(unknown - {_STORED_TENSOR}, "a classifier")
    with importing_own_code():
        classifier = skops.io.loads(content, trusted=sorted(unknown))
    return copy.deepcopy(classifier) if _STORED_TENSOR in unknown else classifier
