"""The QR that orthogonal initialisation needs, and the solver that its gradient does."""

from samebits.arrays import namespace as sb
from samebits.arrays.array import Array
from samebits.torch.operators.declaring import operator


@operator("linalg_qr")
def _qr(x: Array, mode: str) -> tuple[Array, Array]:
    """By Householder's reflections, with LAPACK's signs."""
    height, mirrors = x.shape[-2], []
    rows = sb.arange(height)[:, None]

    def reflected(x: Array, normal: Array, factor: Array) -> Array:
        return x - factor * normal * sb.sum(normal * x, -2, keepdims=True)

    for at in range(min(x.shape[-2:])):
        head = x[..., at : at + 1, at : at + 1]
        below = sb.where(rows > at, x[..., at : at + 1], 0.0)
        rest = sb.sum(below * below, -2, keepdims=True)
        length = sb.copysign(sb.sqrt(head * head + rest), head)
        normal = sb.where(rest > 0, below / (head + length), 0.0)
        normal = sb.where(sb.equal(rows, at), 1.0, normal)
        mirrors.append((normal, sb.where(rest > 0, (head + length) / length, 0.0)))
        x = reflected(x, *mirrors[-1])
    width = height if mode == "complete" else len(mirrors)
    q = sb.eye(height, width)
    for mirror in reversed(mirrors):
        q = reflected(q, *mirror)
    return q, sb.triu(x[..., :width, :])


@operator("linalg_solve_triangular")
def _solve(
    a: Array, x: Array, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Array:
    """By substitution: each unknown in turn is taken out of the equations that remain."""
    if not left:
        return _solve(a.mT, x.mT, upper=not upper, unitriangular=unitriangular).mT
    rows = sb.arange(a.shape[-1])[:, None]
    for at in range(a.shape[-1])[:: -1 if upper else 1]:
        column, known = a[..., at : at + 1], x[..., at : at + 1, :]
        known = known if unitriangular else known / column[..., at : at + 1, :]
        others = sb.where(rows < at if upper else rows > at, x - column * known, x)
        x = sb.where(sb.equal(rows, at), known, others)
    return x
