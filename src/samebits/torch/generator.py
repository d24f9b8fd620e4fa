"""The device's one stream of random values: Philox, with its key and counter in a tensor."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from samebits.arrays.array import cast
from samebits.dtypes import UINT32
from samebits.torch.recording import Value, recorder
from samebits.torch.storage import tensor_of
from samebits.torch.tracing import current, read, write

# Two words of key, and four of counter. The counter's upper half counts the calls that have drawn.
STATE = tensor_of(np.zeros(6, UINT32))


def set_state(data: bytes) -> None:
    with recorder.lock:
        STATE.untyped_storage().value = Value.of(np.frombuffer(data, "<u4").astype(UINT32))


def seed(number: int) -> None:
    set_state((number % 2**64).to_bytes(STATE.nbytes, "little"))


def stream() -> dict[str, Any]:
    """While a call is traced: the `key` and the `counter` of a stream that is its own."""
    tensor = current().borrow(STATE)
    state, (low, high) = read(tensor), np.eye(6, dtype=UINT32)[4:]
    write(tensor, state + low + cast(state[4] > 2**32 - 2, UINT32) * high)
    return {"key": state[:2], "counter": state[2:]}


@contextmanager
def following(generator: Any) -> Iterator[None]:
    """Draws by a key that one of torch's generators gives, and leaves the device's own alone."""
    low, high = torch.randint(2**32, (2,), generator=generator, device="cpu").tolist()
    with recorder.lock:
        storage = STATE.untyped_storage()
        own = storage.value
        seed(high << 32 | low)
        try:
            yield
        finally:
            storage.value = own


seed(torch.initial_seed())
