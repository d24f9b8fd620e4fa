"""The integer subset of WGSL: its parser, its checks and its interpreter."""

from samebits.subset.findings import Finding, Place, Rejected
from samebits.subset.rules import check_subset

__all__ = ["Finding", "Place", "Rejected", "check_subset"]
