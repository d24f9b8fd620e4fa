"""The WGSL language: its parser, its checks, its interpreter, and the hardening of shaders.

The kernels that we write in it are elsewhere, in the `wgsl/` folder at the project's root.
"""

from samebits.wgsl.findings import Finding, Place, Rejected
from samebits.wgsl.rules import check_subset

__all__ = ["Finding", "Place", "Rejected", "check_subset"]
