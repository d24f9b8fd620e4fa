"""`samebits gate`."""

from samebits.gate.checking import PASSED, run_gate
from samebits.terminal import progress


def command() -> None:
    """Check the pins, the references and the WGSL on the CPU. Needs no GPU, driver or key."""
    run_gate(progress)
    print(PASSED)
