"""The array library. Its public names are those of the top-level package.

`functions` and `array` check arguments and name an operation; a `Device` computes it. On an
adapter, `gpu` has the kernels build a program for the shapes, `executable` binds it to blocks from
`memory`, and `stream` batches the dispatches.
"""
