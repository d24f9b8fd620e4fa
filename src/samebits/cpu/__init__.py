"""The compiled CPU: a graph's steps as machine code. See docs/cpu.md.

Importing it loads no compiler. The first kernel that is asked for does.
"""

from samebits.cpu.machine import description
from samebits.cpu.modes import default_modes
from samebits.cpu.steps import evaluator, kernel_of

__all__ = ["default_modes", "description", "evaluator", "kernel_of"]
