"""Writing whole or not at all must not cost the user a link, a pipe or a device."""

import os

import pytest

from samebits.atomic import write_atomically, write_output
from tests.evidence.runs import SIGNER, Run


def test_a_pipe_is_written_to_and_kept(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_output(pipe, b"page")
        assert (reader.read(), pipe.is_fifo()) == (b"page", True)


@pytest.mark.parametrize("command", ["verify", "compare"])
def test_a_report_is_written_through_a_link(command, cli, save, tmp_path, test_edition):
    target = save(b"old", "target")
    (link := tmp_path / "link").symlink_to(target)
    assert cli(command, save(Run().zip()), "--key", SIGNER, "--report", link)[0] == 0
    assert link.is_symlink() and b"<h1>Verified" in target.read_bytes()


def test_a_link_that_the_user_did_not_name_is_never_followed(save, tmp_path):
    target = save(b"a key", "target")
    (link := tmp_path / "suite.pins.json").symlink_to(target)
    write_atomically(link, b"pins")
    assert (target.read_bytes(), link.read_bytes()) == (b"a key", b"pins")
