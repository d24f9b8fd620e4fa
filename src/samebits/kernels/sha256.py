"""SHA-256 on the device: of one message, or of each piece of some arrays."""

from samebits.dtypes import UINT32
from samebits.kernels.boxes import ceil_div
from samebits.kernels.kernel import kernel
from samebits.kernels.program import ALIGNMENT_WORDS, Argument, Program, Tensor, Window
from samebits.reference.integer import PIECE_BYTES

# A block costs the compressing invocation about 13 loop iterations.
_BLOCKS_AT_ONCE = 2048

_SOURCES = 6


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


def sha256_pieces(program: Program, *arrays: Tensor) -> Tensor:
    most = (program.binding_words - ALIGNMENT_WORDS) * 4 // PIECE_BYTES * PIECE_BYTES
    runs = [
        (x, start, min(most, x.size * x.dtype.itemsize - start))
        for x in arrays
        for start in range(0, x.size * x.dtype.itemsize, most)
    ]
    counts = [ceil_div(length, PIECE_BYTES) for _, _, length in runs]
    out = program.empty((sum(counts), 8), UINT32, "sha256")
    hashing, done = kernel("integer/sha256_pieces.wgsl"), 0
    for first in range(0, len(runs), _SOURCES):
        sources: dict[str, Argument] = {}
        for at in range(_SOURCES):
            x, start, length = runs[first + at] if first + at < len(runs) else (out, 0, 0)
            sources[f"source_{at}"] = Window(x, start // 4, ceil_div(start + length, 4))
            sources[f"bytes_{at}"] = length
        count = sum(counts[first : first + _SOURCES])
        digests = Window(out, 8 * done, 8 * (done + count))
        program.launch(hashing, [ceil_div(count, hashing.threads)], **sources, out=digests)
        done += count
    return out
