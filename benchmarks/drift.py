"""Flies the flock of examples/flock on every adapter, hardened and not, and draws how they part.

    python -m benchmarks.drift FOLDER [--adapter TEXT] [--draw FILE.svg]

Each adapter's flights are kept in FOLDER, and the picture has all that are there, so that several
machines can add to it. It exits 1 unless every hardened flight ends at the example's pin.
"""

import argparse
import re
import sys
from contextlib import closing
from dataclasses import replace
from html import escape
from pathlib import Path

import numpy as np

from samebits.cases.user import load_suite
from samebits.errors import Unsupported
from samebits.plan import Buffer, Plan, sha256_hex
from samebits.resources import ROOT
from samebits.runners.isolated import IsolatedRunner, list_adapters, matching

EXAMPLE = ROOT / "examples" / "flock"
COLOURS = ("#1a7f37", "#cf222e", "#0969da", "#9a6700", "#8250df", "#bf3989")
SIDE, GAP = 200, 20


def flight(runner: IsolatedRunner, plan: Plan) -> np.ndarray:
    """The birds after each step, which is given a buffer of its own."""
    (birds, _), step = plan.buffers, plan.dispatches[0]
    names = ["birds", *map(str, range(len(plan.dispatches)))]
    steps = [
        replace(
            step, bindings=tuple(replace(b, buffer=names[k + b.binding]) for b in step.bindings)
        )
        for k in range(len(plan.dispatches))
    ]
    buffers = (birds, *(Buffer(name, birds.size) for name in names[1:]))
    data = runner.run(replace(plan, buffers=buffers, dispatches=tuple(steps)), names)
    return np.array([np.frombuffer(data[name], "<f4").reshape(-1, 4) for name in names])


def apart(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The mean distance between a bird and itself in the other flight, at each step."""
    way = a[..., :2].astype(float) - b[..., :2]
    return np.linalg.norm(way - np.round(way), axis=-1).mean(axis=-1)


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = "#1f2328") -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{escape(words)}</text>'


def panel(x: int, title: str, flocks: list[np.ndarray]) -> list[str]:
    """Each adapter's birds are rings of a size and colour, so birds that agree make a target."""
    parts = [text(x + SIDE / 2, 22, title, "middle")]
    parts.append(f'<rect x="{x}" y="32" width="{SIDE}" height="{SIDE}" stroke="#d0d7de"/>')
    for k, flock in enumerate(flocks):
        parts.append(f'<g stroke="{COLOURS[k]}" stroke-width="1.1">')
        for across, up in flock[:, :2] * (SIDE - 12) + 6:
            parts.append(
                f'<circle cx="{x + across:.1f}" cy="{32 + up:.1f}" r="{1 + 1.3 * k:.1f}"/>'
            )
        parts.append("</g>")
    return parts


def picture(flights: dict[str, dict[str, np.ndarray]]) -> str:
    """Of adapters whose unhardened flights are the same, one is drawn, and all are named."""
    alike: dict[bytes, list[str]] = {}
    for name, own in flights.items():
        alike.setdefault(own["unhardened"].tobytes(), []).append(name)
    shown = [flights[names[0]] for names in alike.values()]
    views = [("unhardened", 100), ("unhardened", 250), ("unhardened", 1000), ("auto", 1000)]
    parts, width = [], 4 * (SIDE + GAP) + GAP
    for k, (case, step) in enumerate(views):
        title = f"{'Hardened' if case == 'auto' else 'As written'}, step {step}"
        parts += panel(GAP + k * (SIDE + GAP), title, [own[case][step] for own in shown])
    left, top, right, bottom = 70, 290, width - GAP - 10, 450
    parts.append(text(GAP, top - 18, "As written: a bird's mean distance from its hardened self"))
    for power in range(0, -10, -3):
        y = top - power / 9 * (bottom - top)
        parts.append(f'<path d="M{left} {y:.0f}H{right}" stroke="#d0d7de"/>')
        parts.append(text(left - 8, y + 4, f"1e{power}" if power else "1", "end"))
    for step in range(0, 1001, 200):
        x = left + step / 1000 * (right - left)
        parts.append(text(x, bottom + 18, str(step or "step 0"), "middle"))
    for k, (own, names) in enumerate(zip(shown, alike.values(), strict=True)):
        powers = np.log10(np.maximum(apart(own["unhardened"], own["soft"])[::4], 1e-9))
        xs, ys = np.linspace(left, right, len(powers)), top - powers / 9 * (bottom - top)
        points = " ".join(f"{x:.0f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
        parts.append(f'<polyline points="{points}" stroke="{COLOURS[k]}" stroke-width="1.5"/>')
        parts.append(text(left, bottom + 46 + 18 * k, f"● {'; '.join(names)}", colour=COLOURS[k]))
    size = f'viewBox="0 0 {width} {bottom + 44 + 18 * len(shown)}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13"'
    ground = '<rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join([f'{head} fill="none">', ground, *parts, "</svg>", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--adapter", action="append", default=[])
    parser.add_argument("--draw", type=Path)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    suite = load_suite(EXAMPLE)
    plans = {name.partition(":")[2]: case.plan for name, case in suite.cases.items()}
    for adapter in matching(list_adapters(browser=True), options.adapter):
        try:
            with closing(IsolatedRunner(adapter)) as runner:
                flown = {name: flight(runner, plan) for name, plan in plans.items()}
        except Unsupported as error:
            print(f"{adapter.name}: {error}", file=sys.stderr)
            continue
        file = options.folder / re.sub(r"\W+", "-", adapter.name)
        np.savez_compressed(file, **flown, name=adapter.name)
    kept = [dict(np.load(file)) for file in sorted(options.folder.glob("*.npz"))]
    flights = {str(own.pop("name")): own for own in kept}
    pin, wrong = suite.recorded.cases["flock:soft"].output.sha256, False
    for name, own in flights.items():
        digests = {case: sha256_hex(birds[-1].tobytes()) for case, birds in own.items()}
        print(name, *(f"{case} {digest[:12]}" for case, digest in digests.items()), sep="  ")
        wrong |= not digests["soft"] == digests["auto"] == pin
    if options.draw:
        options.draw.write_text(picture(flights), encoding="utf-8")
    sys.exit(wrong)


if __name__ == "__main__":
    main()
