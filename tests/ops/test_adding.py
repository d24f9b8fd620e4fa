"""CONTRIBUTING's new function really is one declaration, and moves no other's plan."""

import re
import subprocess
import sys

from samebits.resources import ROOT

SCRIPT = """
import sys
import numpy as np
import samebits as sb
from samebits.ops import scalar
scalar.__path__.append(sys.argv[1])

from samebits.cases.builtin import builtin_cases
from samebits.pins import Pins
from tools.declarations import written

x = np.float32([-2, 0.1, 1e-14, 7e12, np.nan])
with np.errstate(all="ignore"):
    for device in ("reference", "cpu", "lavapipe", sb.device("swift", arithmetic="soft")):
        assert sb.digest(sb.cube(sb.asarray(x, device=device))) == sb.digest(x * x * x)
pinned = {name: pin.plan_sha256 for name, pin in Pins().current.cases.items()}
print(*[case.name for case in builtin_cases() if pinned.get(case.name) != case.plan.sha256])
print(*sorted(file.name for file, text in written().items() if "cube(x" in text))
"""


def test_the_example_gives_a_function_its_cases_and_its_entry(tmp_path):
    page = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")
    (declaration,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (tmp_path / "powers_of_ours.py").write_text(declaration, encoding="utf-8")
    said = subprocess.check_output([sys.executable, "-c", SCRIPT, tmp_path], cwd=ROOT, text=True)
    assert said.splitlines() == [
        "cube-edges/soft cube-edges/auto",
        "elementwise.md elementwise.pyi",
    ]
