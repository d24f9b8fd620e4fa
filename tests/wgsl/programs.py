"""Seeded random programs of WGSL that are valid, end, and have no race or stray index.

Every expression holds a value known only at run time, so no compiler can reject it as a constant.
"""

import random
import re

import numpy as np

from tests.wgsl.kernels import plan_of

SIZE, GROUPS, INPUTS, OUTPUTS = 8, 3, 8, 12
EDGES = (0, 1, 2, 7, 31, 32, 33, 255, 0x7FFFFFFF, 0x80000000, 0x80000001, 0xFFFFFFFE, 0xFFFFFFFF)
BITS = (
    "countOneBits countLeadingZeros countTrailingZeros firstLeadingBit firstTrailingBit reverseBits"
)

# A type is a scalar's name and a number of components.
U32, I32, BOOL = ("u32", 1), ("i32", 1), ("bool", 1)
NUMBERS = [U32, I32] * 3 + [(scalar, n) for scalar in ("u32", "i32") for n in (2, 3, 4)]
TYPES = [*NUMBERS, BOOL, BOOL, ("bool", 3)]

HEAD = f"""
struct Inner {{ a: vec3u, b: i32, c: array<vec2i, 2> }}
struct Outer {{ first: u32, inner: Inner, rest: array<u32, 3> }}
alias Word = u32;
const TABLE = array(3u, 0x80000000u, 11u, 0xFFFFFFFFu);
override SALT: u32 = 1u;
@group(0) @binding(0) var<storage, ACCESS> src: array<Word>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<private> base: u32;
var<private> trail: u32;
var<private> record: Outer;
var<workgroup> board: array<u32, {SIZE}>;

fn mix_in(word: u32) -> u32 {{
  trail = (trail ^ (trail >> 15u)) * 0x9E3779B1u + word;
  return word;
}}
"""

# SwiftShader gets some operations wrong on a vector that it knows to be zero (docs/drivers.md).
FIRST_RECORD = """
let seen = vec4(src[base], src[base + 1], src[base + 2], src[base + 3]);
let signed = vec4i(seen);
trail = seen.w;
record.inner = Inner(seen.wzy, signed.y, array(signed.xz, signed.wy));
record = Outer(seen.x, record.inner, array(seen.y, seen.z, seen.x));"""


FLOATS = [("f32", n) for n in (1, 1, 1, 1, 2, 2, 3, 4)]
FLOAT_EDGES = (
    *(0, 1, 0x7FFFFF, 0x800000, 0x0D000000, 0x1FFFFFFF, 0x3F000000, 0x3F800000, 0x3FC00000),
    *(0x4F000000, 0x5F800000, 0x7F7FFFFF, 0x7F800000, 0x7FC00000, 0x7F800123),
)
LITERALS = ("0.1", "3.0", "1.0", "0.0", "-2.5f", "(1 / 3.0)", "0x1.8p-20", "7", "GAIN", "sin(1.0)")
COSTLY = "exp exp2 log log2 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh inverseSqrt"
CHEAP = "abs sign floor ceil trunc round fract saturate sqrt degrees quantizeToF16"

# Each tally starts at zero, takes updates of one family, and is read after a barrier.
FLOAT_HEAD = """
override GAIN = 0.3;
var<workgroup> tallies: array<atomic<u32>, 4>;
var<workgroup> least: atomic<i32>;
"""
UPDATES = (
    "atomicAdd(&tallies[0], $U);",
    "atomicSub(&tallies[0], $U);",
    "_ = atomicXor(&tallies[1], $U);",
    "atomicMax(&tallies[2 + base / 8 % 2], $U);",
    "atomicMin(&least, $I);",
)


def spelt(kind):
    return kind[0] if kind[1] == 1 else f"vec{kind[1]}<{kind[0]}>"


def random_plan(seed, *, hazards):
    """Without `hazards`, it avoids what OpenGL is known to get wrong."""
    rng = random.Random(seed)
    source = _Writer(rng, hazards).module().replace("ACCESS", "read" if hazards else "read_write")
    count = SIZE * GROUPS
    src = [rng.choice((rng.choice(EDGES), rng.getrandbits(32))) for _ in range(count * INPUTS)]
    return plan_of(source, src, count * OUTPUTS, GROUPS, {"SALT": rng.getrandbits(31)})


def random_float_plan(seed):
    """With floats and atomics too, and with nothing avoided that hardening should write around."""
    rng = random.Random(f"floats {seed}")
    source = FLOAT_HEAD + _FloatWriter(rng, True).module().replace("ACCESS", "read")

    def word(at):
        if at % INPUTS < INPUTS // 2:
            return rng.choice((rng.choice(EDGES), rng.getrandbits(32)))
        edge = rng.choice(FLOAT_EDGES) | rng.getrandbits(1) << 31
        return edge if rng.random() < 0.15 else np.float32(rng.gauss(0, 2)).view("u4")

    count, constants = SIZE * GROUPS, {"SALT": rng.getrandbits(31), "GAIN": rng.random()}
    return plan_of(
        source, list(map(word, range(count * INPUTS))), count * OUTPUTS, GROUPS, constants
    )


class _Writer:
    types = TYPES

    def __init__(self, rng, hazards):
        self.rng, self.pick, self.hazards = rng, rng.choice, hazards
        self.names = 0
        self.functions = []
        self.scope = []  # (text, type, whether it can be assigned to)
        self.arrays = []
        self.result = None

    def name(self):
        self.names += 1
        return f"n{self.names}"

    def module(self):
        functions = "".join(self.function() for _ in range(self.rng.randint(1, 3)))
        self.scope, self.arrays, self.result = [], [], None
        lines = [f"base = id.x * {INPUTS}u;", FIRST_RECORD, *(self.declaration() for _ in range(3))]
        for _ in range(2):
            lines += [self.statement(2, "") for _ in range(4)]
            lines += [f"board[i] = {self.value(U32, 2)};", "workgroupBarrier();"]
            lines += [
                f"_ = mix_in(board[{self.index(SIZE)}]);",
                *self.ordered(),
                "workgroupBarrier();",
            ]
        lines += [f"_ = mix_in({self.folded(text, kind)});" for text, kind, _ in self.scope]
        words = [
            self.folded(self.value(k, 3), k) for k in self.rng.choices(self.types, k=OUTPUTS - 1)
        ]
        lines += [f"dst[id.x * {OUTPUTS}u + {k}u] = {w};" for k, w in enumerate([*words, "trail"])]
        inputs = "@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) i: u32"
        body = "\n".join(lines)
        return (
            f"{HEAD}{functions}@compute @workgroup_size({SIZE})\nfn main({inputs}) {{\n{body}\n}}"
        )

    def ordered(self):
        """Statements for between two barriers."""
        return []

    def folded(self, text, kind):
        words = f"{spelt(('u32', kind[1]))}({text})"
        weights = ", ".join(("1u", "3u", "5u", "7u")[: kind[1]])
        return words if kind[1] == 1 else f"dot({words}, vec{kind[1]}({weights}))"

    def function(self):
        name, given, self.result = self.name(), self.pick(self.types), self.pick(self.types)
        pointed = self.pick([None, U32, I32])
        self.scope, self.arrays = [("p", given, False)], []
        parameters = f"p: {spelt(given)}"
        if pointed:
            self.scope.append(("(*q)", pointed, True))
            parameters += f", q: ptr<function, {spelt(pointed)}>"
        body = "\n".join(self.statement(2, "") for _ in range(3))
        body += f"\nreturn {self.value(self.result, 2)};"
        self.functions.append((name, given, pointed, self.result))
        return f"fn {name}({parameters}) -> {spelt(self.result)} {{\n{body}\n}}\n"

    def declaration(self):
        name, kind, form = self.name(), self.pick(self.types), self.rng.randrange(5)
        if form == 0:
            text = f"var {name} = array({', '.join(self.value(kind, 1) for _ in range(3))});"
            self.arrays.append((name, kind))
        elif form == 1 and self.arrays:
            array, kind = self.pick(self.arrays)
            text = f"let {name} = &{array}[{self.index(3)}];"
            self.scope.append((f"(*{name})", kind, True))
        else:
            keyword = self.pick(("var", "var", "let"))
            text = f"{keyword} {name}: {spelt(kind)} = {self.value(kind, 2)};"
            self.scope.append((name, kind, keyword == "var"))
        return text

    def block(self, depth, jumps):
        outer = self.scope[:], self.arrays[:]
        lines = [self.statement(depth, jumps) for _ in range(self.rng.randint(1, 3))]
        self.scope, self.arrays = outer
        return "\n".join(["{", *lines, "}"])

    def statement(self, depth, jumps):
        """`jumps` has the keywords that may stand here."""
        form, name = self.rng.randrange(12 if depth else 6), self.name()
        leaving = jumps.split() + ([f"return {self.value(self.result, 1)}"] if self.result else [])
        if form == 0:
            return self.declaration()
        if form == 1 and leaving:
            return f"if {self.value(BOOL, 2)} {{ {self.pick(leaving)}; }}"
        if form == 2:
            return f"_ = mix_in({self.value(U32, 2)});"
        if form < 6:
            return self.assignment()

        def inner(more=""):
            return self.block(depth - 1, f"{jumps} {more}")

        if form < 8:
            tail = self.pick(("", "else", "else if"))
            tail += f" {self.value(BOOL, 1)}" if tail == "else if" else ""
            return f"if {self.value(BOOL, 2)} {inner()} {tail} {inner() if tail else ''}"
        if form == 8:
            labels = self.rng.sample(["case 0", "case 1, 3", "case 4, default"], 3)
            clauses = "\n".join(f"{label}: {inner('break')}" for label in labels)
            return f"switch {self.value(self.pick((U32, I32)), 1)} & 7 {{\n{clauses}\n}}"
        bound, body = self.index(4), inner("break continue")
        if form == 9:
            return f"for (var {name} = 0u; {name} < {bound}; {name}++) {body}"
        if form == 10:
            return f"var {name} = {bound}; while {name} > 0 {{ {name}--; {body} }}"
        ending = f"continuing {{ {self.assignment()} {name} += 1; break if {name} > 3; }}"
        return f"var {name} = {bound}; loop {{ {body} {ending} }}"

    def assignment(self):
        target, kind = self.place()
        if kind[1] > 1 and self.rng.random() < 0.3:
            part = self.pick((f".{self.pick('xyzw'[: kind[1]])}", f"[{self.index(kind[1])}]"))
            target, kind = target + part, (kind[0], 1)
        signs = {"bool": ("", "&", "|"), "f32": ("", *"+-*/")}
        sign = self.pick(signs.get(kind[0], ("", "", *"+-*&|^")))
        return f"{target} {sign}= {self.value(kind, 2)};"

    def place(self):
        places = [(text, kind) for text, kind, writable in self.scope if writable] * 2
        places += [(f"{name}[@3]", kind) for name, kind in self.arrays]
        places += [("record.inner.a", ("u32", 3)), ("record.inner.b", I32)]
        places += [("record.inner.c[@2]", ("i32", 2)), ("record.rest[@3]", U32)]
        text, kind = self.pick(places)
        return (f"{text[:-3]}{self.index(int(text[-2]))}]" if "@" in text else text), kind

    def index(self, length):
        return f"({self.leaf(U32, indexed=False)} % {length}u)"

    def leaf(self, kind, indexed=True):
        text, found = self.pick(self.scope)[:2] if self.scope else ("", None)
        if found != kind and indexed:
            text, found = self.place()
        if found == kind:
            return text
        if found and found[0] == kind[0] and found[1] > 1:
            return f"{text}.{''.join(self.rng.choices('xyzw'[: found[1]], k=kind[1]))}"
        if kind[1] > 1:
            parts = [self.leaf((kind[0], 1)) for _ in range(self.pick((1, kind[1])))]
            return f"{spelt(kind)}({', '.join(parts)})"
        word = f"src[base + {self.rng.randrange(INPUTS)}u]"
        return {"u32": word, "i32": f"bitcast<i32>({word})", "bool": f"({word} < 99u)"}[kind[0]]

    def value(self, kind, depth):
        if not depth:
            return self.leaf(kind)
        calls = [f for f in self.functions if f[3] == kind]
        if calls and self.rng.random() < 0.2:
            name, given, pointed, _ = self.pick(calls)
            own = [t for t, k, writable in self.scope if writable and k == pointed]
            own = [text for text in own if self.can_pass(text)]
            if own or not pointed:
                pointer = f", &{self.pick(own)}" if pointed else ""
                return f"{name}({self.value(given, depth - 1)}{pointer})"
        form = self.pick(self.truths(kind) if kind[0] == "bool" else self.numbers(kind))
        return self.filled(form, kind, depth)

    def can_pass(self, text):
        return not text.startswith("(*n")  # wgpu would crash.

    def filled(self, form, kind, depth):
        other, width = (self.pick(("u32", "i32")), kind[1]), self.pick((2, 3, 4))
        kinds = {
            "x": kind,
            "s": (kind[0], 1),
            "v": (kind[0], width),
            "o": other,
            "n": ("u32", kind[1]),
            "b": ("bool", kind[1]),
            "U": U32,
            "B": BOOL,
            "Q": ("u32", 4),
            "J": ("i32", 4),
            "I": I32,
            "i": ("i32", kind[1]),
            "f": ("f32", kind[1]),
            **{str(count): ("f32", count) for count in (1, 2, 3, 4)},
        }
        first, *rest = form.split("$")
        return first + "".join(self.value(kinds[part[0]], depth - 1) + part[1:] for part in rest)

    def truths(self, kind):
        forms = [f"($o {sign} $o)" for sign in ("<", "<=", ">", ">=", "==", "!=")]
        forms += ["(!$x)", "($x & $x)", "($x | $x)", "($x != $x)", f"{spelt(kind)}($o & $o)"]
        return forms + (["($x && $x)", "($x || $x)", "all($v)", "any($v)"] if kind == BOOL else [])

    def numbers(self, kind):
        name, unsigned = spelt(kind), spelt(("u32", kind[1]))
        literal = self.pick(EDGES) - (2**31 if kind[0] == "i32" else 0)
        mask = "" if self.hazards else f" & {unsigned}(31)"
        divisor = "$x" if self.hazards else f"(($x & {name}(0xFFFF)) + 1)"
        forms = [f"($x {sign} $x)" for sign in "+-*&|^"] * 2
        forms += [f"($x {sign} {name}({literal}))" for sign in self.rng.sample("+-*&|^", 2)]
        forms += [f"($x << ($n{mask}))", f"($x >> ($n{mask}))", f"($x / {divisor})", "($s * $x)"]
        forms += [f"{function}($x)" for function in self.rng.sample(BITS.split(), 3)]
        forms += ["(~$x)", "min($x, $x)", "max($x, $x)", "select($x, $x, $b)", "select($x, $x, $B)"]
        forms += [f"{name}($o)", f"{name}($b)", f"bitcast<{name}>($o)"]
        forms += ["extractBits($x, $U & 63, $U & 63)", "insertBits($x, $x, $U & 63, $U & 63)"]
        forms += ["dot($v, $v)"] if kind[1] == 1 else []
        forms += ["clamp($x, $x, $x)", "abs($x)", "($x % $x)"] if self.hazards else []
        forms += ["(- $x)", "abs($x)", "sign($x)"] if kind[0] == "i32" else [f"($x % {divisor})"]
        packs = ["pack4xU8($Q)", "pack4xI8($J)", "pack4xU8Clamp($Q)", "pack4xI8Clamp($J)"]
        packs = packs if self.hazards else [f"mix_in({pack})" for pack in packs]
        return forms + {
            U32: [*packs, "dot4U8Packed($U, $U)", "mix_in($x)", "TABLE[$x & 3]", "($x + SALT)"],
            I32: ["dot4I8Packed($U, $U)"],
            ("u32", 4): ["unpack4xU8($U)"],
            ("i32", 4): ["unpack4xI8($U)"],
        }.get(kind, [])


class _FloatWriter(_Writer):
    types = TYPES + FLOATS * 2

    def can_pass(self, text):
        return True

    def ordered(self):
        loads = "atomicLoad(&tallies[i % 4]) ^ u32(atomicLoad(&least))"
        return [f"_ = mix_in({loads});"]

    def folded(self, text, kind):
        bits = f"bitcast<{spelt(('u32', kind[1]))}>({text})" if kind[0] == "f32" else text
        return super().folded(bits, kind)

    def statement(self, depth, jumps):
        """Only the entry point updates a tally, so that none is updated between the barriers."""
        if self.result is None and self.rng.random() < 0.15:
            return self.filled(self.pick(UPDATES), U32, 1)
        return super().statement(depth, jumps)

    def leaf(self, kind, indexed=True):
        if kind != ("f32", 1):
            return super().leaf(kind, indexed)
        named = [text + ".y" * (k[1] > 1) for text, k, _ in self.scope if k[0] == "f32"]
        fresh = f"bitcast<f32>(src[base + {self.rng.randrange(INPUTS // 2, INPUTS)}u])"
        return self.pick([fresh, fresh, *named[-2:]])

    def truths(self, kind):
        compared = [f"($f {sign} $f)" for sign in ("<", "<=", ">", ">=", "==", "!=")]
        return super().truths(kind) + compared

    def numbers(self, kind):
        name = spelt(kind)
        if kind[0] != "f32":
            packs = [f"pack4x8{self.pick('su')}norm($4)", "pack2x16float($2)"] * (kind == U32)
            return [*super().numbers(kind), f"{name}($f)", f"{name}($f * 100)", *packs]
        forms = [f"($x {sign} $x)" for sign in "+-*+-*/"]
        forms += [f"($x {sign} {self.pick(LITERALS)})" for sign in "+*"]
        forms += [f"({self.pick(LITERALS)} - $x)", "($s * $x)", "(- $x)", "($x * $x + $x)"]
        forms += [f"{function}($x)" for function in self.rng.sample(CHEAP.split(), 3)]
        forms += ["min($x, $x)", "max($x, $x)", "select($x, $x, $b)", f"{name}($o)", f"{name}($b)"]
        rare = ["($x % $x)", "clamp($x, $x, $x)", "mix($x, $x, $s)", "fma($x, $x, $x)"]
        rare += ["step($x, $x)", "ldexp($x, $i % 160)", "frexp($x).fract", "modf($x).fract"]
        if kind[1] == 1:
            forms += [f"{self.pick(COSTLY.split())}($x)", "dot($v, $v)", "length($v)"]
            rare += ["pow($x, $x)", "atan2($x, $x)", "smoothstep($x, $x, $x)", "distance($2, $2)"]
        rare += {
            2: ["(mat2x2($x, $x) * $x)", "($x * transpose(mat2x2f($x, $x)))", "normalize($x)"],
            3: ["cross($x, $x)", "reflect($x, $x)", "(mat2x3($x, $x) * $2)"],
            4: ["unpack4x8snorm($U)"],
        }.get(kind[1], [])
        return forms + self.rng.sample(rare, 3)


# Short, and with most of the language in it, for `mutated` to work on.
SEED_PROGRAM = """
requires pointer_composite_access;
diagnostic(off, derivative_uniformity);
alias Word = u32;
struct Inner { @size(8) a: i32, @align(16) b: vec3<u32> }
struct Input { n: Word, inner: Inner, rest: array<u32> }
const K = array(1, 2, 3);
const_assert K[1] == 2;
@id(3) override SIZE: u32 = 4;
override ON = true;
@group(0) @binding(0) var<storage, read> src: Input;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<workgroup> tile: array<u32, SIZE>;
var<private> seen: vec2i = vec2(1, -1);
@must_use fn twice(p: ptr<function, Inner>, by: u32) -> u32 {
  p.b.y <<= by & 31u;
  (*p).a--;
  return p.b[by % 3] * 2;
}
@compute @workgroup_size(SIZE, 1)
fn main(@builtin(local_invocation_index) i: u32, @builtin(workgroup_id) g: vec3u) {
  var own = src.inner;
  let p = &tile[i];
  *p = twice(&own, i) + arrayLength(&src.rest);
  workgroupBarrier();
  var x = select(tile[3 - i], 0xFFu, !ON || i > 2);
  for (var k = 0; k < K[2]; k++) {
    switch k { case 0, 5: { continue; } default { x ^= u32(seen.yx.x / -2); } }
  }
  loop {
    if x < 9 { break; } else if any(own.b == vec3(7)) { x -= 1; } else { _ = bitcast<i32>(~x); }
    continuing { x = extractBits(x, 1, 8); break if x == 20; }
  }
  while workgroupUniformLoad(&tile[0]) == 1 && g.x > 5 { return; }
  dst[4 * g.x + i] = clamp(x, 1, 99) + src.rest[i];
}
"""

_TOKEN = re.compile(r"\w+|\s+|<<=|[-+*/%&|^<>=!]=|&&|\|\||<<|>>|\+\+|--|->|.")
_KINDS = (r"\d\w*", r"\w+", r"[-+*/%&|^<>=!~]+")
_STRANGERS = (
    "0 32 0u 1i 4294967296 9223372036854775807 1.0 1e9 true bool i32 vec2 vec4u array ptr function "
    "uniform private let var const override discard abs min dot all _ & * - % >> = /* // \0 é ∑ @"
)


def mutated(source, rng):
    """With a token or two dropped, doubled, moved, or changed for another, often of its kind."""
    tokens = _TOKEN.findall(source)
    others = [token for token in tokens if token.strip()] + 2 * _STRANGERS.split(" ")
    for _ in range(rng.choice((1, 1, 2))):
        at = rng.choice([k for k, token in enumerate(tokens) if token.strip()])
        token, form = tokens[at], rng.randrange(10)
        kind = next((k for k in _KINDS if re.fullmatch(k, token)), None)
        if form < 7 and kind:
            tokens[at] = rng.choice([other for other in others if re.fullmatch(kind, other)])
        else:
            tokens[at] = rng.choice(("", f"{token} {token}", f"{token} {rng.choice(others)} "))
    return "".join(tokens)
