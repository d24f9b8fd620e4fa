"""`Log`: a signed record of a training run, of which anyone can replay any step."""

import json
import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np
import torch
from torch.optim.lr_scheduler import LRScheduler
from torch.optim.optimizer import register_optimizer_step_pre_hook

from samebits.arrays.array import Array, store
from samebits.dtypes import NAMES
from samebits.errors import InputError
from samebits.evidence.signing.keys import signing_key
from samebits.reference.shapes import whole
from samebits.torch import faults, resuming
from samebits.torch.recording import backend, recorder
from samebits.torch.state import named, philox_state, settled
from samebits.torch.storage import Tensor, is_ours, type_of
from samebits.torch.transfers import from_numpy
from samebits.training.format.log import Log as Written
from samebits.training.format.state import PHILOX, STEP_COUNTS, Form
from samebits.training.writing import Writer, last_state

_Path = str | os.PathLike[str]


class Log:
    """Writes the folder `path` while its `with` block runs. See docs/training-log.md.

    `key` is an ed25519 private key's file, by default the user's own. `batches` is True to store
    the values that come from the host, False to keep only their hashes, or another folder for
    them. `also` has other things with a `state_dict`, such as a scheduler. With `resume`, a log
    that is there is continued from its last checkpoint, and all of these are restored.
    """

    def __init__(
        self,
        path: _Path,
        model: Any,
        optimizer: Any = None,
        *,
        checkpoint_every: int = 100,
        key: _Path | None = None,
        batches: bool | _Path = True,
        also: Iterable[Any] = (),
        resume: bool = False,
    ) -> None:
        if not isinstance(model, torch.nn.Module):
            raise InputError(f"a log takes a torch.nn.Module, not this {type(model).__name__}")
        if optimizer is not None and not hasattr(optimizer, "param_groups"):
            cause = f"a log takes one optimiser, not this {type(optimizer).__name__}"
            raise InputError(f"{cause}; a scheduler or a second optimiser goes in `also`")
        if not isinstance(batches, bool | str | os.PathLike):
            raise InputError(f"`batches` is True, False or a folder's path, not {batches!r:.80}")
        self.path = Path(path).expanduser().absolute()
        self._model, self._optimizer = model, optimizer
        self._also: list[Any] = [also] if hasattr(also, "state_dict") else list(also)
        for each in self._also:
            if not hasattr(each, "state_dict") or not hasattr(each, "load_state_dict"):
                raise InputError(f"`also` takes things with a state_dict, not {each!r:.80}")
        self._every, self._resume = whole("checkpoint_every", checkpoint_every, 1), resume
        self._key = None if key is None else Path(key)
        self._batches = self.path if batches else None
        if not isinstance(batches, bool):
            self._batches = Path(batches).expanduser().absolute()
        self._writer: Writer | None = None
        self._stepped: set[Any] = set()
        self._is_due = False

    @property
    def steps(self) -> int:
        """How many steps the log has. A loop that resumes starts from this."""
        return self._opened().step

    @property
    def digest(self) -> str:
        """The Merkle root of the state after the last step, in hex."""
        with recorder.lock:
            return self._opened().last_root()

    def __enter__(self) -> Self:
        if _lacks_scheduler(self._optimizer, self._also):
            cause = "the optimiser has a scheduler that is not in `also`"
            warnings.warn(f"{cause}, so resuming this log would start it again", stacklevel=2)
        with recorder.lock:
            self._journal = backend()
            writer = Writer(self.path, self._journal, signing_key(self._key), self._batches)
            self._tensors()
            try:
                if earlier := writer.open(resume=self._resume):
                    self._restore(earlier)
                    writer.resume(earlier, self._state())
                else:
                    writer.add(self._state())
                    self._seal(writer)
            except BaseException:
                writer.close()
                raise
            self._writer = writer
        self._hook = register_optimizer_step_pre_hook(lambda each, *_: self._stepped.add(each))
        return self

    def step(self, loss: Tensor | None = None) -> None:
        """Ends a step: all that has changed the state since the last. Call it last in the loop."""
        writer = self._opened()
        if loss is not None:
            if not (isinstance(loss, torch.Tensor) and is_ours(loss) and loss.numel() == 1):
                cure = "pass the tensor itself, and not its .item(), so that a replay can check it"
                raise InputError(f"a loss is one number on the device samebits: {cure}")
            loss = loss.detach() if loss.dtype == torch.float32 else loss.detach().float()
        with recorder.lock:
            state = self._state()
            writer.add(state, None if loss is None else settled([loss])[0].reshape(()))
            self._stepped.clear()
            if self._is_due or writer.step % self._every == 0:
                self._is_due = False
                self._seal(writer)

    def checkpoint(self) -> None:
        """Writes and signs a checkpoint of the last step, or of this one if it is under way."""
        with recorder.lock:
            self._is_due = self._is_under_way()
            if not self._is_due:
                self._seal(self._opened())

    def __exit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        """Only a block that ends by itself signs the end."""
        writer = self._opened()
        with recorder.lock:
            try:
                if kind is None:
                    if self._is_under_way():
                        self.step()
                    self._seal(writer, finished=True)
            finally:
                self._hook.remove()
                self._stepped.clear()
                writer.close()

    def _opened(self) -> Writer:
        if self._writer is None:
            raise InputError("a log is opened by `with sbt.Log(...) as log:`")
        return self._writer

    def _is_under_way(self) -> bool:
        """An optimiser is then ahead of the last step, and a seal of both could not be resumed."""
        weights = set(map(id, self._model.parameters()))
        groups = (group for each in self._stepped for group in each.param_groups)
        return any(id(x) in weights for group in groups for x in group["params"])

    def _tensors(self) -> dict[str, Tensor]:
        tensors = named(self._model, self._optimizer) | {PHILOX: philox_state()}
        for name, x in tensors.items():
            if not is_ours(x) and not _is_count(name, x):
                cure = 'build the model under `with torch.device("samebits")`, or move it there'
                raise InputError(f"{name} is on the device {x.device}; {cure}")
        for at, each in enumerate(self._also):
            found = resuming.tensors_in(each.state_dict(), f"also.{at}")
            tensors |= {name: x for name, x in found if is_ours(x)}
        return tensors

    def _state(self) -> dict[str, Array]:
        if backend() is not self._journal:
            raise InputError("the device cannot be changed while a log is open")
        tensors = self._tensors()
        ours = {name: x for name, x in tensors.items() if is_ours(x)}
        state = dict(zip(ours, settled(ours.values()), strict=True))
        if counts := [tensors[name].item() for name in sorted(tensors.keys() - ours.keys())]:
            state[STEP_COUNTS] = store(np.array(counts, np.float32), self._journal, shared=False)
        return state

    def _seal(self, writer: Writer, *, finished: bool = False) -> None:
        faults.report()
        names = {id(x): name for name, x in named(self._model, self._optimizer).items()}
        rest = {
            "optimizer": self._optimizer and resuming.plain(self._optimizer.state_dict(), names),
            "also": [
                resuming.plain(each.state_dict(), {}, f"also.{at}")
                for at, each in enumerate(self._also)
            ],
            "cpu": resuming.plain(torch.get_rng_state(), {}),
        }
        writer.seal(json.dumps(rest, separators=(",", ":")), finished=finished)

    def _restore(self, earlier: Written) -> None:
        table, rest = earlier.wiring(earlier.chain.last).table, earlier.chain.seals[-1].resume
        own, saved = named(self._model) | {PHILOX: philox_state()}, json.loads(rest)
        for name in sorted(own.keys() | {name for name in table if name.startswith("model.")}):
            x = own.get(name)
            here = "absent" if x is None else Form(NAMES[type_of(x.dtype)], tuple(x.shape))
            if here != (there := table.get(name, "absent")):
                raise InputError(f"{self.path}: {name} is {there} in the log, and {here} here")
        if (not saved["optimizer"], len(saved["also"])) != (not self._optimizer, len(self._also)):
            raise InputError(f"{self.path}: resume with the same optimiser, and the same `also`")
        tensors = {name: from_numpy(values.copy()) for name, values in last_state(earlier)}
        if self._optimizer:
            theirs = resuming.restored(saved["optimizer"], tensors)
            if cause := resuming.misfit(self._optimizer, theirs):
                raise InputError(f"{self.path}: resume with the same optimiser: {cause}")
            resuming.load_optimizer(self._optimizer, theirs)
        with torch.no_grad():
            for name, x in own.items():
                x.copy_(tensors.pop(name))
        for each, state in zip(self._also, saved["also"], strict=True):
            each.load_state_dict(resuming.restored(state, tensors))
        torch.set_rng_state(resuming.restored(saved["cpu"], {}))


def _lacks_scheduler(optimizer: Any, also: list[Any]) -> bool:
    """A scheduler leaves `initial_lr` in its optimiser."""
    is_scheduled = optimizer and any("initial_lr" in group for group in optimizer.param_groups)
    return bool(is_scheduled) and not any(isinstance(each, LRScheduler) for each in also)


def _is_count(name: str, x: Tensor) -> bool:
    """An optimiser keeps such single numbers on the CPU, whatever the device."""
    return name.startswith("optimizer.") and x.is_cpu and x.numel() == 1
