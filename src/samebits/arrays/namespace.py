"""The array library's public names, which `samebits` loads when the first is used."""

from samebits.arrays.casting import *  # noqa: F403
from samebits.arrays.clipping import *  # noqa: F403
from samebits.arrays.compiling import *  # noqa: F403
from samebits.arrays.constants import *  # noqa: F403
from samebits.arrays.creation import *  # noqa: F403
from samebits.arrays.elementwise import *  # noqa: F403
from samebits.arrays.functions import *  # noqa: F403
from samebits.arrays.manipulation import *  # noqa: F403
from samebits.arrays.products import *  # noqa: F403
from samebits.arrays.random import *  # noqa: F403
from samebits.arrays.reductions import *  # noqa: F403
from samebits.arrays.sets import *  # noqa: F403
from samebits.arrays.sorting import *  # noqa: F403
