"""Folders, zip bombs and random damage."""

import os
import random
import tracemalloc
import zipfile
import zlib

import pytest

from samebits.evidence.format import archive
from samebits.evidence.format.causes import Rejected
from samebits.evidence.format.unpacking import CHUNK
from samebits.evidence.verify.verification import verify_bundle
from tests.evidence.corpus import BLOB, SAMPLES, packed_as, zipped
from tests.evidence.runs import Run

POLICY = SAMPLES["good"].policy


@pytest.fixture
def folder(save, tmp_path):
    with zipfile.ZipFile(save(Run().zip())) as bundle:
        bundle.extractall(tmp_path / "déjà vu")
    return tmp_path / "déjà vu"


def rejection(path):
    with pytest.raises(Rejected) as raised:
        verify_bundle(path, POLICY)
    return raised.value


def test_a_folder_verifies_as_its_zip_does(folder, tmp_path):
    verification = verify_bundle(folder, POLICY)
    assert verification.exit_code == 0
    assert verification == verify_bundle(tmp_path / "evidence.zip", POLICY)


def _link(folder):
    (folder / BLOB).rename(folder.parent / "outside")
    (folder / BLOB).symlink_to(folder.parent / "outside")


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda folder: (folder / BLOB).write_bytes(bytes(16)), "changed-member"),
        (lambda folder: (folder / BLOB).unlink(), "missing-member"),
        (lambda folder: (folder / "blobs" / ".hidden").touch(), "added-member"),
        (lambda folder: (folder / "blobs" / "deeper").mkdir(), "added-member"),
        (lambda folder: os.mkfifo(folder / "timestamp.tsr"), "malformed"),
        (lambda folder: os.truncate(folder / BLOB, archive.LARGEST_BUNDLE), "over-limit"),
        (_link, "malformed"),
    ],
)
def test_a_spoilt_folder_is_refused(spoil, code, folder):
    spoil(folder)
    assert rejection(folder).code == code


def test_a_runs_folder_points_to_the_zip_in_it(save):
    error = rejection(save(Run().zip(), "run/evidence.zip").parent)
    assert (error.exit_code, "give the evidence.zip in it" in error.message) == (2, True)


def test_a_missing_file_is_unreadable(tmp_path):
    assert rejection(tmp_path / "absent.zip").exit_code == 2


def test_the_limits_admit_their_own_values():
    archive.check_limits([("blobs/a", 1)] * archive.MOST_MEMBERS)
    archive.check_limits([("blobs/a", archive.LARGEST_BUNDLE)])
    archive.check_limits([("manifest.json", archive.LARGEST_TEXT)])


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("size", [0, CHUNK - 1, CHUNK, 2 * CHUNK + 1])
def test_a_member_of_many_chunks_is_read_whole(method, size, save):
    members = {"blobs/zeros": bytes(size), "blobs/noise": random.Random(0).randbytes(size)}
    with archive.open_archive(save(zipped(members.items(), method))) as opened:
        assert all(opened.read(name) == data for name, data in members.items())


def _bomb(name, size=2**25):
    return zipped((Run().signed() | {name: bytes(size)}).items())


def _bomb_that_claims_to_be_small():
    bomb = zlib.compress(bytes(2**25), wbits=-zlib.MAX_WBITS)
    return packed_as(BLOB, zipfile.ZIP_DEFLATED, lambda _: bomb)()


def _directory_that_claims_to_be_short():
    data = bytearray(zipped(((str(n), b"") for n in range(15_000)), zipfile.ZIP_STORED))
    data[-14:-10] = b"\1\0\1\0"
    return data


@pytest.mark.parametrize(
    ("build", "code"),
    [
        (lambda: _bomb(BLOB), "changed-member"),
        (lambda: _bomb("blobs/more"), "added-member"),
        (lambda: _bomb("manifest.json"), "over-limit"),
        (_bomb_that_claims_to_be_small, "changed-member"),
        (_directory_that_claims_to_be_short, "over-limit"),
    ],
)
def test_a_bomb_is_refused_in_little_memory(build, code, save):
    path = save(build())
    verify_bundle(save(Run().zip(), "warm.zip"), POLICY)
    tracemalloc.start()
    try:
        assert rejection(path).code == code
        assert tracemalloc.get_traced_memory()[1] < 6 * 2**20
    finally:
        tracemalloc.stop()


def test_no_damage_to_a_zip_crashes_or_changes_what_is_verified(save):
    whole, rng = Run().zip(), random.Random(0)
    expected, directory = verify_bundle(save(whole), POLICY), whole.index(b"PK\1\2")
    refusals = 0
    for _ in range(400):
        data = bytearray(whole)
        at = rng.randrange(rng.choice([0, directory, len(whole) - 22]), len(whole))
        data[at] = rng.choice([0, 255, data[at] ^ 1 << rng.randrange(8)])
        try:
            assert verify_bundle(save(data), POLICY) == expected
        except Rejected:
            refusals += 1
    assert refusals > 200
