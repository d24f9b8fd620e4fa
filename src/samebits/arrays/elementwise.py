"""The elementwise functions of `sb`. `make repin` writes their types, in elementwise.pyi."""

from samebits.arrays.declared import functions_of

globals().update(_functions := functions_of(""))
__all__ = list(_functions)
