"""The softmax and the norms of `sb.nn`: a workgroup for each block, or for several short rows."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from samebits.dtypes import FLOAT32, UINT32
from samebits.kernels.boxes import View, boxes, ceil_div
from samebits.kernels.including import Included, kernel_with
from samebits.kernels.kernel import Kernel, float_bits
from samebits.kernels.program import MAX_WORKGROUPS, Program, Tensor
from samebits.reference.folding import BLOCK, Steps

# As `nn/rows.wgsl` and `nn/norm.wgsl` have them.
_EACH, _FACTS = 16, 4
_SOFTMAX_FINISH, _NORM_FINISH = 2, 3
_CENTRED, _WEIGHTED, _BIASED, _MOMENTS, _DIRECT = 1, 2, 4, 8, 16

# With no more rows than this, each has a workgroup and tries `nn/rms.wgsl`.
_FEW_ROWS = 128


def softmax(steps: Steps, program: Program, x: Tensor, *, log: bool) -> Tensor:
    kernel = partial(_kernel, program, "softmax", steps, "term scale share log_scale log_share")
    out = program.empty(x.shape, FLOAT32, "softmax")
    _Rows(program, kernel, x, log, {}, _SOFTMAX_FINISH).run([0, 1], out)
    return out


def norm(
    steps: Steps,
    program: Program,
    x: Tensor,
    *vectors: Tensor,
    centred: bool,
    biased: bool,
    eps: float,
) -> Tensor:
    weight = vectors[0] if len(vectors) > biased else None
    mode = _CENTRED * centred | _WEIGHTED * bool(weight) | _BIASED * biased
    few = x.shape[-1] <= BLOCK and x.size <= _FEW_ROWS * x.shape[-1]
    if mode == _WEIGHTED and few and 2**-60 <= eps <= 1:
        mode |= _DIRECT
    out = program.empty(x.shape, FLOAT32, "norm")
    rows = _norm_rows(steps, program, x, mode, eps, weight, vectors[-1] if biased else None)
    rows.run([0, 1, 2] if centred else [0, 2], out)
    return out


def moments(steps: Steps, program: Program, x: Tensor, *, centred: bool) -> Tensor:
    out = program.empty((*x.shape[:-1], 2), FLOAT32, "moments")
    rows = _norm_rows(steps, program, x, _MOMENTS | _CENTRED * centred)
    rows.run([0, 1, 2] if centred else [0, 2], out)
    return out


def _kernel(program: Program, file: str, steps: Steps, names: str, words: int) -> Kernel:
    functions = tuple(Included(name, getattr(steps, name)) for name in names.split())
    sizes = {"THREADS": BLOCK // _EACH, "EACH": _EACH, "WORDS": words, "ITEMS": _EACH // words}
    files = ["nn/quads.wgsl" if words == 4 else "nn/singles.wgsl", f"nn/{file}.wgsl"]
    files[1:1] = ["nn/rms.wgsl"] * ((file, words) == ("norm", 4))
    return kernel_with(program.arithmetic, *files, functions=functions, **sizes)


def _norm_rows(
    steps: Steps,
    program: Program,
    x: Tensor,
    mode: int,
    eps: float = 0,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
) -> "_Rows":
    kernel = partial(_kernel, program, "norm", steps, "rescaled average factors moments")
    views = {"firsts": View(x, (x.shape[-1], 0))}
    for name, vector in (("weight", weight), ("bias", bias)):
        if vector:
            views[name] = View(vector, (0, BLOCK), min(vector.size, BLOCK))
    finish = None if mode & _MOMENTS else _NORM_FINISH
    return _Rows(program, kernel, x, mode, views, finish, float_bits(abs(eps)))


def _blocks(x: Tensor) -> View:
    """As rows of blocks."""
    return View(x, (x.shape[-1], BLOCK), min(x.shape[-1], BLOCK))


@dataclass
class _Rows:
    program: Program
    kernel: Callable[[int], Kernel]
    x: Tensor
    mode: int
    views: Mapping[str, View]
    finish: int | None
    eps: int = 0

    def run(self, stages: list[int], out: Tensor) -> None:
        """Without a `finish`, the last stage writes a few words for each row."""
        results, finish = _blocks(out), self.finish
        if self.x.shape[-1] <= BLOCK:
            self._launch(self.x, 0, finish or stages[-1], results, None)
            return
        rows = self.x.size // self.x.shape[-1]
        saved = View(self.program.empty((rows, _FACTS), UINT32, "facts"), (_FACTS, 0), _FACTS)
        for stage in stages:
            source = self.x
            while (blocks := ceil_div(source.shape[-1], BLOCK)) > 1:
                totals = self.program.empty((rows, blocks), UINT32, "totals")
                self._launch(source, stage, stage, View(totals, (blocks, 1)), saved, totalling=True)
                source = totals
            self._launch(source, stage, stage, None if finish else results, saved)
        if finish:
            self._launch(self.x, finish, finish, results, saved)

    def _launch(
        self,
        source: Tensor,
        first: int,
        last: int,
        out: View | None,
        saved: View | None,
        totalling: bool = False,
    ) -> None:
        width, is_soft = source.shape[-1], self.program.arithmetic == "soft"
        starts = [x.start for x in (source, *(view.tensor for view in self.views.values()))]
        pinned = self.program.arithmetic in ("auto", "pinned")
        in_quads = source is self.x and pinned and math.gcd(width, *starts) % 4 == 0
        kernel = self.kernel(4 if in_quads else 1)
        # `soft` has the most to do for each value, and so it spreads a row as widely as it can.
        each, threads = 1 if is_soft else _EACH, kernel.threads
        lanes_log2 = (min(ceil_div(width, each), threads) - 1).bit_length()
        if self.mode & _DIRECT:
            lanes_log2 = threads.bit_length() - 1
        together = threads >> lanes_log2
        views = {"x": _blocks(source), "out": None, "sums": None, "saved": saved, **self.views}
        views["out" if last == self.finish else "sums"] = out
        # However narrow the program's bindings are, one must hold a block.
        limits = Program(binding_words=max(self.program.binding_words, 2 * BLOCK))
        shape, most = (source.size // width, ceil_div(width, BLOCK)), MAX_WORKGROUPS
        for box in boxes(limits, shape, (most * together, most), list(views.values())):
            rows, blocks = box.extents
            windows = {name: box.window(view) for name, view in views.items()}
            self.program.launch(
                kernel,
                [blocks, ceil_div(rows, together)],
                first=first,
                last=last,
                joining=source is not self.x,
                partial=totalling,
                saving=bool(saved) and not totalling,
                rows=rows,
                width=min(width - box.starts[1] * BLOCK, blocks * BLOCK),
                lanes_log2=lanes_log2,
                x_stride=width,
                out_stride=out.strides[0] if out else 0,
                mode=self.mode,
                count=float_bits(self.x.shape[-1]),
                eps=self.eps,
                firsts_stride=self.x.shape[-1],
                **dict.fromkeys(("firsts_at", "weight_at", "bias_at"), 0),
                **{"weight": None, "bias": None} | windows,
            )
