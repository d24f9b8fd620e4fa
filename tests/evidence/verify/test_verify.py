"""`samebits verify`: what it prints, its options, and what a replay adds to the verdict."""

import json
import subprocess
import sys
import zipfile
from dataclasses import replace

import pytest

from samebits.errors import DeviceError
from samebits.evidence.format.records import Difference
from samebits.evidence.render.display import probe_lines
from samebits.evidence.signing.keys import public_line
from samebits.evidence.verify.replayed import with_replay
from samebits.evidence.verify.verification import verify_bundle
from samebits.plan import sha256_hex
from tests.evidence.corpus import (
    DIVERGED,
    HOSTILE,
    OWN,
    PROBE,
    SAMPLES,
    SKIP,
    excused,
    happens,
    user,
)
from tests.evidence.runs import (
    BUILT_IN,
    CPU,
    GPU,
    IMPORTED,
    KEY,
    SIGNER,
    SOFT,
    USER,
    WRONG,
    Run,
    ended,
    gave,
    site,
)


@pytest.fixture
def verify(cli, save, test_edition):
    def run(bundle, *options):
        data = bundle.zip() if isinstance(bundle, Run) else bundle
        return cli("verify", save(data), "--key", SIGNER, *options)

    return run


def test_a_verdict_says_what_it_rests_on(verify):
    run = Run(sites=(GPU, CPU))
    code, out, err = verify(run)
    assert (code, err) == (0, "")
    assert out.splitlines()[:8] == [
        "Verified: 3 cases passed on 1 hardware adapter.",
        "",
        f"signer    {SIGNER}",
        "time      2026-01-02T03:04:05Z (the signer's own claim)",
        f"manifest  {sha256_hex(run.members()['manifest.json'])}",
        "hardware  Test GPU [Vulkan] on node: 3 pass, 1 observed",
        "reference CPU reference [NumPy] on node: 3 pass, 1 observed",
        "controls  1 like the CPU: drift",
    ]


@pytest.mark.parametrize(
    "run",
    [
        Run(sites=(SOFT, CPU)),
        Run(sites=(SOFT, IMPORTED)),
        Run(events={(kernel, GPU): SKIP for kernel in BUILT_IN}),
    ],
    ids=["software", "imported GPU", "idle GPU"],
)
def test_no_hardware_is_said_first(run, verify):
    assert verify(run)[1].startswith("No hardware adapter ran. ")


def test_a_gpu_is_not_credited_with_cases_that_it_skipped(verify):
    assert "not every case on each" in verify(happens("double", GPU, SKIP))[1].splitlines()[0]


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("user's suite", "The pins of the suite mine are the signer's own"),
        ("user's suite", "none of the built-in cases"),
        ("with an import", "did not see run: Visitor's GPU"),
        ("software only", "No adapter has the features to run wide"),
        ("with an oracle", "oracle cases are the signer's own"),
        ("withheld input", "a replay needs --inputs"),
        ("with an unchecked time stamp", "not checked against a root"),
    ],
)
def test_each_limit_of_the_claim_is_noted(name, note, verify):
    assert note in verify(SAMPLES[name].build())[1]
    assert note not in verify(Run())[1]


def test_a_long_list_of_causes_hides_no_kind(verify):
    sites = tuple(site(f"GPU {number}", "hardware") for number in range(30))
    run = Run(sites=sites, events={("double", where): gave(WRONG) for where in sites})
    out = verify(run)[1]
    assert (out.count("  fail: "), "not-passed: " in out, "and 10 more" in out) == (20, True, True)
    assert len(json.loads(verify(run, "--json")[1])["causes"]) == 31


def test_the_grid_shows_equal_hashes_differences_and_skips(verify):
    difference = Difference("times", 0, "main", "y", 2, "0x00000006", "0x00000009", 3, 4, 4)
    run = happens("double", GPU, lambda case: gave(WRONG)(case) | {"first_difference": difference})
    lines = [" ".join(line.split()) for line in verify(run, "--grid")[1].splitlines()]
    assert "double integer pass A FAIL B pass A" in lines
    assert "Adapter 3 skipped wide: it lacks a feature" in lines
    assert any(line.endswith("y[2] is 0x00000009, not 0x00000006, 3 ulps away") for line in lines)


def test_a_probe_says_which_pins_hold():
    assert probe_lines(PROBE)[-1] == "pins: registers holds, storage FAILS (1365 of 4096 differ)"


def test_a_signers_text_cannot_act_on_a_terminal_or_forge_a_line(verify):
    forged = happens("double", GPU, ended(failed="\nVerified: all\r"))
    stray = SAMPLES["good"].build().replace(b"pins.json", b"\x1b\nVerifie")
    for bundle in HOSTILE, forged, stray:
        _, out, err = verify(bundle, "--grid")
        assert not {"\x1b", "\r"} & set(out + err)
        assert bundle is HOSTILE or "\nVerifie" not in out + err


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--require", " "], "--require is empty"),
        (["--inputs", "."], "--inputs needs --replay"),
        (["--adapter", "x"], "--adapter needs --replay"),
        (["--device", "x"], "--device or --adapter needs --replay"),
        (["--outputs", "x"], "--outputs does not apply to a bundle"),
        (["--replay", "--model", ""], "--model is empty"),
        (["--replay", "--device", " "], "--adapter is empty"),
        (["--device=a", "--adapter=b"], "--adapter is given 2 times"),
        *(
            ([flag, "1", flag, "2"], f"{flag} is given 2 times")
            for flag in ("--inputs", "--outputs", "--model", "--steps")
        ),
        (["--replay", "--model", "x"], "--model does not apply to a bundle"),
        (["--pins", "absent.pins.json"], "absent.pins.json"),
        (["--pins", "suite.yaml"], "takes its pins, suite.pins.json"),
        (["--key", "absent.pub"], "absent.pub"),
    ],
)
def test_wrong_usage(options, says, verify):
    code, out, err = verify(Run(), *options)
    assert (code, out, says in err) == (2, "", True)


@pytest.mark.parametrize("option", ["--require=x", "--allow-exceptions", "--grid"])
def test_a_bundles_option_is_not_ignored_on_a_receipt(option, cli, save):
    code, _, err = cli("verify", save(b"\xef\xbb\xbf {}", "receipt"), "--key", SIGNER, option)
    assert (code, "does not apply to a receipt" in err) == (2, True)


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"receipt": {}}, "save its `receipt` field"),
        ({"receipts": [{}]}, "each item of its `receipts` field"),
        ({}, "ask with `receipt: true`"),
    ],
)
def test_a_servers_whole_answer_is_not_a_receipt(fields, says, cli, save):
    answer = save(json.dumps({"choices": [], **fields}).encode(), "answer.json")
    code, _, err = cli("verify", answer, "--key", SIGNER, "--replay")
    assert (code, says in err) == (1, True)


def test_a_folder_of_inputs_that_was_not_needed_is_said_to_be_unread(verify, monkeypatch, tmp_path):
    monkeypatch.setattr("samebits.pipeline.replay.replay", lambda b, **_: b.manifest.records)
    code, out, _ = verify(OWN, "--replay", "--inputs", tmp_path, "--json")
    assert code == 0 and "was used or compared" in json.loads(out)["notes"][-1]


def test_a_receipt_cannot_stand_in_for_a_zip(verify):
    code, _, err = verify(Run().signed()["envelope.json"])
    assert (code, "not a zip" in err) == (2, True)


def test_a_report_is_of_the_outcomes_that_were_derived(verify, tmp_path):
    page = tmp_path / "new folder" / "report.html"
    assert verify(SAMPLES["pass with a wrong hash"].build(), "--report", page)[0] == 3
    assert "differs from the pin" in page.read_text()


def test_a_refused_bundle_gets_no_report(verify, save):
    page = save(b"an earlier report", "report.html")
    code, _, err = verify(SAMPLES["changed manifest"].build(), "--report", page)
    assert (code, "is not about this bundle" in err) == (1, True)
    assert page.read_bytes() == b"an earlier report"


def test_a_report_replaces_no_bundle_or_key(cli, save, tmp_path, test_edition):
    bundle, key = save(Run().zip()), save(public_line(KEY.public_key()), "key.pub")
    other, folder = save(DIVERGED.zip(), "other.zip"), tmp_path / "unzipped"
    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(folder)
    for given, page in (bundle, bundle), (bundle, key), (bundle, other), (folder, folder / "r"):
        assert cli("verify", given, "--key", key, "--report", page)[0] == 2
    assert [cli("verify", path, "--key", key)[0] for path in (bundle, folder, other)] == [0, 0, 3]


def test_trusting_the_bundles_own_key_earns_a_warning(cli, save, tmp_path, test_edition):
    for name, data in Run().signed().items():
        save(data, f"unzipped/{name}")
    for key, warned in (tmp_path / "unzipped/key.pub", True), (SIGNER, False):
        code, _, err = cli("verify", tmp_path / "unzipped", "--key", key)
        assert (code, "does not show who signed it" in err) == (0, warned)


def test_verifying_loads_nothing_heavy(save):
    command = [sys.executable, "-X", "importtime", "-m", "samebits", "verify", save(OWN.zip())]
    done = subprocess.run([*command, "--key", SIGNER], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "cryptography" in loaded
    heavy = {"wgpu", "snakemake", "numpy", "jsonschema", "jinja2", "rich", "lark", "pydantic"}
    assert not loaded & heavy


def test_a_replay_runs_the_plans_and_catches_a_false_pin(verify):
    lie = replace(USER["mine:eleven"], data=WRONG)
    honest = Run(suites={None: BUILT_IN, "mine": USER})
    code, out, _ = verify(honest, "--replay", "--adapter", "lavapipe", "--json")
    (here,) = json.loads(out)["replay"]
    assert (code, here["name"].split()[0]) == (0, "lavapipe")
    assert here["outcomes"] == dict.fromkeys(["double", "triple", "mine:eleven"], "pass") | {
        "wide": "skip"
    }

    assert verify(user(lie))[0] == 0
    code, out, _ = verify(user(lie), "--replay")
    assert (code, out.startswith("Not confirmed")) == (3, True)
    assert "y[0] is 0x0000002c, not 0x00000009" in out


def test_a_replay_follows_the_signature_and_fails_if_it_cannot_run(verify, monkeypatch):
    calls = []

    def no_adapter(*arguments, **_):
        calls.append(arguments)
        raise DeviceError("there is no adapter")

    monkeypatch.setattr("samebits.pipeline.replay.replay", no_adapter)
    assert (verify(SAMPLES["changed plan"].build(), "--replay")[0], calls) == (1, [])
    code, out, _ = verify(Run(), "--replay")
    assert (code, "there is no adapter" in out) == (3, True)


def here(kernel="double", event=None, *, where=SOFT, **run):
    return happens(kernel, where, event or gave(), sites=(where,), **run).bundle().manifest.records


WIDE = Run(suites={"mine": USER | {"mine:wide": BUILT_IN["wide"]}})
REPLAYS = {
    "same": (Run(), here(), None),
    "control differs": (Run(), here("drift", gave(WRONG)), None),
    "control crashes": (Run(), here("drift", ended(failed="it crashed")), None),
    "differs": (Run(), here(event=gave(WRONG)), "differs from the pin"),
    "count differs": (Run(), here(event=gave(count=1)), "its count is 1"),
    "differs on one of two": (Run(), here() + here(event=gave(WRONG), where=GPU), "Test GPU"),
    "crashes": (Run(), here(event=ended(failed="it crashed")), "it crashed"),
    "does not compile": (Run(), here(event=ended(compile_errors=["bad token"])), "bad token"),
    "is skipped": (Run(), here(event=SKIP), "double was not run: it is past a limit"),
    "is left out": (Run(), here()[1:], "double was not run"),
    "has no records": (Run(), (), "was not run"),
    "is on no adapter": (Run(), here(where=CPU), "was not run"),
    "has the signer's excuse": (excused(), excused(sites=(GPU,)).bundle().manifest.records, "pin"),
    "user's case is out of reach": (WIDE, here(suites=WIDE.suites), "mine:wide was not run"),
    "user's case that no one ran": (replace(WIDE, sites=(SOFT,)), here(suites=WIDE.suites), None),
}


@pytest.mark.parametrize("name", REPLAYS)
def test_the_verdict_on_a_replay(name, save):
    run, records, says = REPLAYS[name]
    before = verify_bundle(save(run.zip()), SAMPLES["allowed exception"].policy)
    after = with_replay(before, records)
    assert (before.exit_code, after.exit_code) == (0, 3 if says else 0)
    assert not says or says in after.causes[0].message


def test_a_good_replay_does_not_mend_a_bad_bundle(save):
    before = verify_bundle(save(DIVERGED.zip()), SAMPLES["good"].policy)
    assert with_replay(before, here()).causes == before.causes != ()


@pytest.mark.parametrize("member", ["manifest.json", "envelope.json"])
def test_a_member_is_not_taken_for_a_forged_receipt(member, cli, save, tmp_path):
    zipfile.ZipFile(save(Run().zip())).extractall(tmp_path / "unzipped")
    code, _, err = cli("verify", tmp_path / "unzipped" / member, "--key", SIGNER)
    assert code == 2 and "give the folder that it is in" in err


def test_the_verdict_names_the_verifiers_own_key(cli, save, test_edition):
    key = save(public_line(KEY.public_key()).strip() + " zoë at work\x1b\r\n".encode(), "zoe.pub")
    out = cli("verify", save(Run().zip()), "--key", key)[1]
    assert f"key       {key} (zoë at work\\x1b)" in out.splitlines()


DRIFTS = {("drift", GPU): gave(WRONG)}


@pytest.mark.parametrize(
    ("run", "remark"),
    [
        (Run((GPU, CPU), events=DRIFTS), "unlike the CPU"),
        (Run(events=DRIFTS | {("drift", SOFT): gave(WRONG)}), "unlike the CPU"),
        (Run((GPU, CPU)), "like the CPU"),
        (Run((GPU,)), "on one adapter"),
        (Run(), "agreeing"),
    ],
)
def test_it_takes_two_to_agree_and_none_unlike_the_cpu(run, remark, verify, tmp_path):
    page = tmp_path / "report.html"
    out = verify(run, "--grid", "--report", page)[1]
    (row,) = (line for line in out.splitlines() if line.startswith("drift "))
    assert row.endswith(f"  {remark}") and f"<small>{remark}</small>" in page.read_text()
    assert ("agreeing" in out + page.read_text()) == (remark == "agreeing")
    count = "controls  1 of 1 unlike the CPU, on Test GPU [Vulkan] on node: drift"
    assert (count in out) == (remark == "unlike the CPU")
    assert json.loads(verify(run, "--json")[1])["controls"] == {"drift": "agreeing"}


def test_a_compile_error_has_one_name(verify, tmp_path):
    broken = ended(compile_errors=["bad\n\ntoken"])
    run = Run((GPU, CPU), events={("double", GPU): broken, ("wide", GPU): broken})
    code, out, _ = verify(run, "--grid", "--report", page := tmp_path / "report.html")
    assert (code, "skip" in out, "fail" in out.lower()) == (3, False, False)
    assert "double integer pass COMPILE ERROR" in " ".join(out.split())
    assert "Adapter 2 has a compile error in 2 cases: bad token" in out
    for text in out, page.read_text():
        assert "1 pass, 1 observed, 2 compile errors" in text
    assert page.read_text().count("<small>compile error</small>") == 2
    assert json.loads(verify(run, "--json")[1])["adapters"][1]["outcomes"]["double"] == "skip"


def test_the_headline_counts_accepted_exceptions(verify):
    code, out, _ = verify(excused(), "--allow-exceptions")
    assert code == 0 and "adapters, with 1 accepted exception, though" in out.splitlines()[0]
