"""The operations that scalar functions are made of. Each gives a 32-bit word or a truth value."""

from typing import NamedTuple

# Each operation's operands and result: `w` is a word and `b` a truth value. A float is its bits.
OPERATIONS = {
    # Leaves. `number` is the constant itself, or says which input word or which literal. A literal
    # is one word for all elements, and the position is the element's row-major index.
    "constant": "->w",
    "input": "->w",
    "literal": "->w",
    "position": "->w",
    # Integers wrap. Shifts take the amount's low five bits, and a quotient by 0 is the dividend.
    **dict.fromkeys(("add", "subtract", "multiply", "quotient", "and", "or", "xor"), "ww->w"),
    **dict.fromkeys(("shift_left", "shift_right", "shift_right_signed"), "ww->w"),
    "leading_zeros": "w->w",
    **dict.fromkeys(("equal", "less", "less_signed"), "ww->b"),
    "both": "bb->b",
    "either": "bb->b",
    "not": "b->b",
    "select": "bww->w",
    # IEEE 754's, to nearest even. A NaN that they give is 0x7FC00000.
    **dict.fromkeys(("f_add", "f_subtract", "f_multiply", "f_divide"), "ww->w"),
    **dict.fromkeys(("f_negate", "f_sqrt"), "w->w"),
    **dict.fromkeys(("f_equal", "f_less"), "ww->b"),
    # For zeros and normal values alone: below 2^31 to an integer, and up to 2^24 from one.
    **dict.fromkeys(("f_floor", "f_to_int", "f_from_int"), "w->w"),
}


class Term:
    """One operation on other terms. `unguarded` is the promise that `values.unguarded` explains."""

    __slots__ = ("args", "number", "op", "unguarded")

    def __init__(self, op: str, *args: "Term", number: int = 0, unguarded: bool = False) -> None:
        self.op, self.args, self.number, self.unguarded = op, args, number, unguarded


class Step(NamedTuple):
    """A term in a list, whose `args` are the places of earlier steps."""

    op: str
    args: tuple[int, ...] = ()
    number: int = 0
    unguarded: bool = False


def constant(word: int) -> Term:
    return Term("constant", number=word % 2**32)
