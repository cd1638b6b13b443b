"""A device that is misspelt or absent is refused before any training."""

import pytest
import torch

from bnnoise import InputError, MCDropout
from bnnoise.methods.neural.method import NoSuchDevice, check_device
from bnnoise.sweep.composition import Composer
from bnnoise.sweep.instantiation import make_settings
from bnnoise.sweep.plan import check_devices


def in_python(device):
    MCDropout(device=device).fit([[0], [1]], [0, 1])


def in_a_sweep(device):
    check_devices(make_settings(Composer([]).config([f"device='{device}'"])))


def in_a_sweeps_method(device):
    check_devices(make_settings(Composer([]).config(["method=mcd", f"+method.device='{device}'"])))


everywhere = pytest.mark.parametrize("use", [in_python, in_a_sweep, in_a_sweeps_method])


@everywhere
@pytest.mark.parametrize("device", ["cuda:01", "cuda:", "cuda:-1", "cuda:٣", "cuda:0 ", "gpu", ""])
def test_a_malformed_device_is_refused(use, device):
    with pytest.raises(InputError, match=r"device=.* is not valid\. Use cpu, cuda, or"):
        use(device)


@everywhere
@pytest.mark.parametrize("number", [torch.cuda.device_count(), 128, 255, 256, 2**64])
def test_an_absent_gpu_is_refused(use, number):
    with pytest.raises(NoSuchDevice, match=f"cuda:{number}, but .* no such GPU"):
        use(f"cuda:{number}")


def test_a_machine_with_two_gpus_has_those_two(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    for device in ("cpu", "cuda", "cuda:0", "cuda:1"):
        check_device(device)
    for device in ("cuda:2", "cuda:256", "cuda:257"):
        with pytest.raises(NoSuchDevice):
            check_device(device)
