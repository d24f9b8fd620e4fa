"""SHA-256 of a message on the device."""

from samebits.dtypes import UINT32
from samebits.kernels.kernel import kernel
from samebits.kernels.program import ALIGNMENT_WORDS, Program, Tensor, Window

# A block costs the compressing invocation about 13 loop iterations.
_BLOCKS_AT_ONCE = 2048


def sha256_record(program: Program, words: Tensor, length: int) -> Tensor:
    """K4's nine words for the first `length` bytes of `words`: the block count, then the digest."""
    out = program.empty((9,), UINT32, "sha256")
    blocks = (length + 8) // 64 + 1
    step = min(_BLOCKS_AT_ONCE, (program.binding_words - ALIGNMENT_WORDS) // 16)
    for first in range(0, blocks, step):
        count = min(step, blocks - first)
        left = length - 64 * first
        program.launch(
            kernel("integer/sha256.wgsl"),
            [1],
            bit_length=divmod(8 * length, 2**32),
            blocks=count,
            bytes=min(max(left, 0), 64 * count),
            marked=left >= 0,
            resumed=first > 0,
            suspended=first + count < blocks,
            message=Window(words, 16 * first, min(16 * (first + count), words.size)),
            out=out,
        )
    return out
