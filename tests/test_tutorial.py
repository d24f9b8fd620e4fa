"""The tutorial, followed as a reader would: each command is run, and each edit is made."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from samebits.resources import ROOT

TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")


def steps(page):
    """Each block to act on, with its language and the lines of output that are shown after it."""
    blocks = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page)
    for (language, text), (after, shown) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
        if language != "text":
            yield language, text, shown.splitlines() if after == "text" else []


def edit(folder, diff):
    old, new = (line[1:] for line in diff.splitlines())
    (kernel,) = folder.glob("*.wgsl")
    text = kernel.read_text(encoding="utf-8")
    assert old in text
    kernel.write_text(text.replace(old, new), encoding="utf-8")


def follow(page_steps, folder):
    env = os.environ | {"HOME": str(folder)}
    env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env["PATH"]])
    env.pop("XDG_CONFIG_HOME")
    for language, text, shown in page_steps:
        if language == "diff":
            edit(folder, text)
            continue
        program = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}[language]
        done = subprocess.run(
            [*program, text], cwd=folder, env=env, capture_output=True, encoding="utf-8"
        )
        output = done.stderr + done.stdout
        refused = any(line.startswith("error:") for line in shown)
        assert done.returncode == (1 if refused else 0), text + output
        lines = iter(output.splitlines())
        for line in shown:
            pattern = ".*".join(map(re.escape, line.split("…")))
            assert any(re.fullmatch(pattern, printed) for printed in lines), f"{line}\n{output}"
        folder = folder.joinpath(*re.findall(r"(?m)^cd (.+)", text))


def test_the_tutorial_works_as_it_is_written(tmp_path):
    install, *rest = steps(TUTORIAL)
    assert "pip install" in install[1], "only the step that made this Python is left out"
    shutil.copytree(ROOT / "results" / "published", tmp_path / "results" / "published")
    follow(rest, tmp_path)
    assert len(list(tmp_path.glob("my-kernels/results/*/evidence.zip"))) == 1


@pytest.mark.parametrize(
    ("command", "shown"),
    [("false", ""), ("echo a", "b"), ("echo a; echo b", "b\na"), ("echo error: a", "error: …")],
)
def test_a_step_that_goes_otherwise_is_seen(tmp_path, command, shown):
    with pytest.raises(AssertionError):
        follow(steps(f"```sh\n{command}\n```\n```text\n{shown}\n```\n"), tmp_path)
