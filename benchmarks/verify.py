"""Times `samebits verify` and `samebits compare` on a real bundle, beside Python's own zip test.

    python benchmarks/verify.py results/published/NAME/evidence.zip

Each time is of a whole process, from its start to its exit: by the clock, and in CPU time over all
cores. The bundles that are compared are copies of the one given, each with its own hosts and
signed by its own key.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from dataclasses import replace
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from samebits.evidence.format.bundle import MANIFEST, PUBLIC_KEY, Bundle
from samebits.evidence.signing.keys import fingerprint, parse_public_key
from samebits.evidence.signing.sign import sign_members, zip_members
from samebits.evidence.verify.verification import Policy, verify_bundle


def seconds(*arguments: object) -> tuple[float, float]:
    """How long `python -m ARGUMENTS` takes, by the clock and on the CPU."""
    start, used = time.perf_counter(), cpu_seconds()
    command = [sys.executable, "-m", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start, cpu_seconds() - used


def cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def write_copies(bundle: Bundle, folder: Path, count: int) -> list[str]:
    """Writes the copies, and returns the fingerprints of their keys."""
    members, manifest, keys = bundle.members(), bundle.manifest, []
    for number in range(count):
        records = (
            replace(r, site=replace(r.site, host=f"{r.site.host}-{number}"))
            for r in manifest.records
        )
        probes = {(key, f"{host}-{number}"): p for (key, host), p in manifest.probes.items()}
        members[MANIFEST] = replace(manifest, records=tuple(records), probes=probes).to_bytes()
        key = Ed25519PrivateKey.generate()
        (folder / f"{number}.zip").write_bytes(zip_members(sign_members(members, key)))
        keys.append(fingerprint(key.public_key()))
    return keys


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--copies", type=int, default=100)
    options = parser.parse_args()
    path = options.bundle
    with zipfile.ZipFile(path) as archive:
        key = fingerprint(parse_public_key(archive.read(PUBLIC_KEY), PUBLIC_KEY))
    bundle = verify_bundle(path, Policy(frozenset({key}))).bundle
    print(f"{len(bundle.manifest.records)} records, {path.stat().st_size / 1e6:.1f} MB zipped")

    rounds = [
        (*seconds("samebits", "verify", path, "--key", key), *seconds("zipfile", "-t", path))
        for _ in range(9)
    ]
    clock, cpu, _, peer = map(statistics.median, zip(*rounds, strict=True))
    ratio = f"{cpu / peer:.1f} times that of `python -m zipfile -t`"
    print(f"verify, median of 9: {clock:.2f} s; {cpu:.2f} s of CPU, {ratio}")

    with tempfile.TemporaryDirectory() as name:
        keys = write_copies(bundle, folder := Path(name), options.copies)
        zips, page = sorted(folder.iterdir()), folder / "page.html"
        clock, total = seconds("samebits", "compare", *zips, "--key", *keys, "--report", page)
    ratio = f"{total / cpu:.0f} times that of one verify"
    print(f"compare, {options.copies} bundles: {clock:.1f} s; {total:.1f} s of CPU, {ratio}")


if __name__ == "__main__":
    main()
