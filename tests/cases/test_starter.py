"""The workflow that `init` writes installs this copy of samebits, or fails and says what to set."""

import json
import subprocess

import pytest
import yaml

GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc123", "requested_revision": "main"}}
WHEEL = {"archive_info": {"hashes": {"sha256": "00ff"}}}


@pytest.mark.parametrize(
    ("url", "more", "source"),
    [
        ("https://example.org/s.git", GIT, "git+https://example.org/s.git@abc123"),
        ("https://me:p@ss@example.org:8443/s", GIT, "git+https://example.org:8443/s@abc123"),
        ("https://token@example.org/s", GIT, "git+https://example.org/s@abc123"),
        ("ssh://git:pass@example.org/s", GIT, "git+ssh://git@example.org/s@abc123"),
        (
            "https://example.org/s",
            GIT | {"subdirectory": "a/b"},
            "git+https://example.org/s@abc123#subdirectory=a/b",
        ),
        ("https://example.org/s.whl", WHEEL, "https://example.org/s.whl#sha256=00ff"),
        ('https://example.org/"${{x}}', {}, "https://example.org/%22%24%7B%7Bx%7D%7D"),
        ("https://example.org/s.whl?token=pass", WHEEL, None),
        ("file:///home/me/samebits", {"dir_info": {"editable": True}}, None),
        ("file://server/share/samebits", GIT, None),
        (None, {}, None),
    ],
)
def test_the_workflow_installs_from_where_this_copy_came(
    cli, tmp_path, monkeypatch, url, more, source
):
    (installed := tmp_path / "site" / "samebits-0.dist-info").mkdir(parents=True)
    if url:
        (installed / "direct_url.json").write_text(json.dumps({"url": url} | more))
    monkeypatch.syspath_prepend(installed.parent)
    code, _, err = cli("init", tmp_path)
    assert code == 0 and ("until you set SAMEBITS" in err) == (source is None)

    workflow = yaml.safe_load((tmp_path / ".github/workflows/samebits.yml").read_bytes())
    commands = [step.get("run", "") for step in workflow["jobs"]["check"]["steps"]]
    (install,) = [command for command in commands if command.startswith("pip install")]
    script = f'pip() {{ printf %s "$2"; }}; {install}'
    step = subprocess.run(["/bin/sh", "-c", script], env=workflow["env"], capture_output=True)
    if source:
        assert step.stdout.decode() == f"samebits @ {source}"
    else:
        assert step.returncode and b"SAMEBITS: set it" in step.stderr
