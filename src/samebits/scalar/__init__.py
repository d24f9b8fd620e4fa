"""Scalar functions: written once, then evaluated in NumPy, emitted as WGSL or compiled for the CPU.

A definition is a Python function over `values`. Calling it builds `terms`, a `Function` lists
those in order, and each back end has one line for each operation of `terms.OPERATIONS`.
"""
