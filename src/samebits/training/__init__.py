"""The log of a training run, with no torch in it. docs/training-log.md describes it.

`format` has its files. `recording` writes them from what a `journal` saw. `auditing` checks them
with neither NumPy nor a compiler, and has `replaying` run their steps again.
"""
