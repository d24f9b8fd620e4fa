"""A user's own suite: its file, its check against the specification, and its pins."""

from samebits.cases.user.checking import check_suite
from samebits.cases.user.data import held_data, read_data
from samebits.cases.user.loading import load_suite
from samebits.cases.user.pinning import pin_suite
from samebits.cases.user.writing import write_suite

__all__ = ["check_suite", "held_data", "load_suite", "pin_suite", "read_data", "write_suite"]
