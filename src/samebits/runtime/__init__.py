"""Devices: where arrays' words live, and graphs run.

On an adapter, `gpu` has the kernels lower a graph to a program, `selftest` tries its modules,
`executable` binds it to blocks from `memory`, and `stream` batches the dispatches.
"""
