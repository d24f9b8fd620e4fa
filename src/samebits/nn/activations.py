"""The elementwise functions of `sb.nn`. `make repin` writes their types, in activations.pyi."""

from samebits.arrays.declared import functions_of

globals().update(_functions := functions_of("nn"))
__all__ = list(_functions)
