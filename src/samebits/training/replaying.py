"""Has a subprocess run stretches of a log again, and compares each step with what was signed."""

import time
from collections.abc import Iterator, Sequence

from samebits.errors import DeviceError, SamebitsError
from samebits.runners.worker import Worker
from samebits.terminal import progress
from samebits.training import stepping
from samebits.training.format.chain import float_of
from samebits.training.format.files import BATCHES
from samebits.training.format.log import Log
from samebits.training.format.replays import LONGEST_TEXT, Replayed
from samebits.training.format.state import Form

# For one step, with any compiling; and for the subprocess to start.
STEP_SECONDS = 600.0

_SECONDS_BETWEEN_REPORTS = 10


def replay(
    log: Log, stretches: Sequence[range], device: str = "auto", seconds: float = STEP_SECONDS
) -> Iterator[Replayed]:
    """A stretch ends at its first fault. If that is the device's, the next has a new subprocess."""
    replayer, total = None, sum(map(len, stretches))
    done, reported = 0, time.monotonic()
    try:
        for stretch in stretches:
            agreed, fault, is_lost = 0, None, False
            try:
                replayer = replayer or _Replayer(log, device, seconds)
                replayer.start(stretch.start)
                for step in stretch:
                    replayer.confirm(step)
                    agreed += 1
                    if time.monotonic() > reported + _SECONDS_BETWEEN_REPORTS:
                        progress(f"replayed {done + agreed} of {total} steps")
                        reported = time.monotonic()
            except SamebitsError as error:
                verb = "" if isinstance(error, _Differs) else "it cannot be replayed: "
                fault = f"step {stretch.start + agreed}: {verb}{error}"[:LONGEST_TEXT]
                is_lost = isinstance(error, DeviceError)
            name = replayer.name if replayer else None
            if is_lost and replayer:
                replayer.close()
                replayer = None
            done += len(stretch)
            yield Replayed(stretch[0], stretch[-1], agreed, name, fault)
    finally:
        if replayer:
            replayer.close()


class _Differs(SamebitsError):
    pass


class _Replayer:
    def __init__(self, log: Log, device: str, seconds: float) -> None:
        self._log, self._seconds, self._next = log, seconds, -1
        self._where = log.folder.absolute(), device
        self._sent: dict[tuple[str, Form], int] = {}
        self._worker = Worker()
        try:
            self.name = self._worker.call(STEP_SECONDS, stepping.device_name, *self._where)
        except BaseException:
            self.close()
            raise

    def start(self, step: int) -> None:
        """After the step before, the state is there already."""
        if step != self._next:
            self._next, self._sent = -1, {}
            checkpoint = self._log.checkpoint(step - 1) if step else None
            root = self._worker.call(STEP_SECONDS, stepping.restore, *self._where, checkpoint)
            if checkpoint and root != self._log.chain.steps[step - 1].root:
                raise _Differs(f"{checkpoint.name} is not the state that was signed")

    def confirm(self, step: int) -> None:
        self._next = -1
        signed, host = self._log.chain.steps[step], list[bytes | int]()
        keys = list(zip(signed.host, self._log.wiring(step).host, strict=True))
        for number, (place, key) in enumerate(zip(self._log.places(step), keys, strict=True)):
            value = self._sent[key] if key in self._sent else self._log.value(place, number)
            if value is None:
                cure = f"--inputs names a folder that has its {BATCHES}"
                raise SamebitsError(f"its values from the host are withheld; {cure}")
            host.append(value)
        call, self._sent = self._worker.call, {key: number for number, key in enumerate(keys)}
        root, loss = call(self._seconds, stepping.advance, *self._where, signed.graph, host)
        if loss and signed.loss and loss != signed.loss:
            here, there = (f"{float_of(bits):.9g}" for bits in (loss, signed.loss))
            raise _Differs(f"its loss is {here} ({loss}) here, not {there} ({signed.loss})")
        if (root, loss) != (signed.root, signed.loss):
            cause = f"its graph gives the root {root[:16]}, not {signed.root[:16]}"
            raise _Differs(f"the state that was signed is not the one that it leads to: {cause}")
        self._next = step + 1

    def close(self) -> None:
        self._worker.close()
