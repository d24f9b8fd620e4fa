"""`torch.samebits`, which is to this device what `torch.cuda` is to CUDA."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

from samebits.dtypes import UINT8
from samebits.torch import faults, generator
from samebits.torch.recording import backend, recorder
from samebits.torch.storage import Tensor
from samebits.torch.transfers import to_numpy

# torch keeps the random state across a recomputation only for a device that says this.
_initialized = True


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    return True


def _is_in_bad_fork() -> bool:
    return False


def device_count() -> int:
    return 1


def current_device() -> int:
    return 0


def set_device(device: Any) -> None:
    """There is only one."""


def device(device: Any) -> AbstractContextManager[None]:
    return nullcontext()


def get_device_name(device: Any = None) -> str:
    return backend().name


def get_amp_supported_dtype() -> list[Any]:
    """None, so `torch.autocast` warns and stays off."""
    return []


def synchronize(device: Any = None) -> None:
    """Runs the calls that wait, and returns when they are done."""
    with recorder.lock:
        recorder.flush()
        backend().synchronize()
        faults.report()


def empty_cache() -> None:
    backend().trim()


def manual_seed(seed: int) -> None:
    generator.seed(int(seed))


manual_seed_all = manual_seed


def get_rng_state(device: Any = None) -> Tensor:
    """Philox's key and counter, as 24 bytes on the CPU."""
    return torch.from_numpy(to_numpy(generator.STATE).view(UINT8))


def set_rng_state(new_state: Tensor, device: Any = None) -> None:
    if (new_state.dtype, new_state.shape) != (torch.uint8, (generator.STATE.nbytes,)):
        raise RuntimeError("samebits' random state is the 24 bytes that get_rng_state gives")
    generator.set_state(to_numpy(new_state).tobytes())
