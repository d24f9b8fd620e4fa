"""The files of a training log. docs/log-format.md describes them. Nothing here loads NumPy."""
