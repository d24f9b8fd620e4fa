"""The Python in the README and in the library's guide runs as it is written."""

import re

import pytest

from samebits.resources import ROOT


@pytest.mark.parametrize("page", ["README.md", "docs/library.md"])
def test_the_python_blocks_run(page, tmp_path, monkeypatch):
    text = (ROOT / page).read_text(encoding="utf-8")
    blocks = list(re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    assert any("sb.digest" in block[1] for block in blocks)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in blocks:
        padding = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(padding + block[1], ROOT / page, "exec"), names)
