"""The Python in the README and in the library's pages runs as it is written."""

import re

import pytest

from samebits.resources import ROOT

# The others' Python needs a model, or a bundle of the reader's.
NOT_THE_LIBRARY = {
    "serving.md",
    "language-model.md",
    "onnx.md",
    "receipts.md",
    "verifying.md",
    "tutorial.md",
}
PAGES = [
    f"docs/{page.name}"
    for page in sorted((ROOT / "docs").glob("*.md"))
    if page.name not in NOT_THE_LIBRARY and "```python" in page.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("page", ["README.md", *PAGES])
def test_the_python_blocks_run(page, tmp_path, monkeypatch):
    text = (ROOT / page).read_text(encoding="utf-8")
    blocks = list(re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    assert blocks
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in blocks:
        padding = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(padding + block[1], ROOT / page, "exec"), names)
