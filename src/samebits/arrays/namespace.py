"""The array library's public names, which `samebits` loads when the first is used."""

from samebits.arrays.compiling import *  # noqa: F403
from samebits.arrays.elementwise import *  # noqa: F403
from samebits.arrays.functions import *  # noqa: F403
