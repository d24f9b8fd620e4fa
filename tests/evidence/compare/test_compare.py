"""`samebits compare`: many signers' bundles in one grid."""

import json
from dataclasses import replace

import pytest

from samebits.cli.compare import rewrite
from samebits.evidence.render.display import grid_lines
from samebits.evidence.render.hardware import END, START
from samebits.evidence.signing.keys import public_line
from samebits.pins import Pins
from tests.evidence.corpus import (
    DIVERGED,
    DOUBLE,
    HOSTILE,
    OWN,
    PROBE,
    SAMPLES,
    before_signing,
    built_in,
    excused,
    happens,
    user,
)
from tests.evidence.runs import (
    BUILT_IN,
    CPU,
    EDITIONS,
    GPU,
    IMPORTED,
    KEY,
    OTHER_KEY,
    OTHER_SIGNER,
    SIGNER,
    SOFT,
    WRONG,
    Run,
    ended,
    gave,
    pins_of,
    site,
    times,
)

LATER = "2026-06-01T00:00:00Z"
APPLE = site("Other GPU", "hardware", backend="Metal", host="laptop")
THEIRS = Run(sites=(APPLE, SOFT), key=OTHER_KEY, time=LATER)
UPDATED = site("Test GPU", "hardware", driver="2.0", features=GPU.adapter.features)


@pytest.fixture
def compare(cli, save, test_edition):
    """Compares runs, or zips' bytes, under both keys. It gives the exit code and stdout."""

    def run(*bundles, options=()):
        zips = (b.zip() if isinstance(b, Run) else b for b in bundles)
        paths = [save(data, f"run {n}/evidence.zip") for n, data in enumerate(zips)]
        code, out, _ = cli("compare", *paths, "--key", SIGNER, "--key", OTHER_SIGNER, *options)
        return code, out

    return run


@pytest.fixture
def result(compare):
    def run(*bundles):
        code, out = compare(*bundles, options=["--json"])
        document = json.loads(out)
        assert code == document["exitCode"]
        return document

    return run


def test_one_grid_with_who_signed_what(compare):
    code, out = compare(THEIRS, Run())
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert (code, lines[0]) == (
        0,
        "Verified: 2 bundles from 2 signers, on 2 hardware and 1 software adapters.",
    )
    at = lines.index("3 Test rasteriser [Vulkan], 1.0, software")
    assert lines[at + 1 : at + 3] == [
        f"signed by {SIGNER} in bundle 1",
        f"signed by {OTHER_SIGNER} in bundle 2",
    ]
    assert "case contract 1 2 3 4" in lines
    assert "wide integer skip pass skip pass" in lines
    assert "drift control A A A A agreeing" in lines


def test_a_control_is_classified_across_bundles(result):
    alone = happens("drift", APPLE, gave(WRONG), sites=(APPLE,))
    document = result(Run(), alone)
    assert [bundle["controls"] for bundle in document["bundles"]] == [{"drift": "agreeing"}] * 2
    assert (document["exitCode"], document["controls"]) == (0, {"drift": "divergent"})


def test_a_pass_does_not_hide_another_signers_fail(compare, result):
    for bundles in (DIVERGED, Run(time=LATER)), (Run(), replace(DIVERGED, time=LATER)):
        document = result(*bundles)
        assert (document["exitCode"], document["adapters"][0]["outcomes"]["double"]) == (3, "fail")
        assert "FAIL" in compare(*bundles)[1]


def test_a_compile_error_is_never_a_quiet_skip(compare, save):
    readme = save(f"{START}{END}".encode(), "README.md")
    broken = happens("double", GPU, ended(compile_errors=["bad token"]))
    code, out = compare(broken, Run(time=LATER), options=["--readme", readme])
    assert (code, "double integer COMPILE ERROR pass pass" in " ".join(out.split())) == (3, True)
    assert "| 1 pass, **1 compile error** |" in readme.read_text()
    assert "double: compile error -> pass" in out


def test_it_opens_with_where_the_adapters_differ(compare):
    events = {("drift", GPU): gave(WRONG), ("triple", SOFT): gave(WRONG)}
    assert compare(Run(events=events))[1].splitlines()[2:5] == [
        "Where they differ",
        "  2  Test rasteriser [Vulkan] has 1 fail: triple",
        "  1  Test GPU [Vulkan] has 1 of 1 control unlike the CPU: drift",
    ]
    assert "1 control gave differing bytes: drift" in compare(Run((GPU, SOFT), events=events))[1]
    assert "differ" not in compare(Run(), THEIRS)[1]


def test_the_headline_counts_the_first_list_and_the_exceptions(compare):
    code, out = compare(excused(sites=(GPU, SOFT, IMPORTED, CPU)), options=["--allow-exceptions"])
    headline, *parts = out.split("\n\n")
    assert code == 0
    assert headline.endswith("on 1 hardware and 1 software adapters, with 1 accepted exception.")
    counted, others = (part for part in parts if "in bundle 1" in part)
    assert (counted.count("signed by"), "Test GPU" in counted) == (2, True)
    assert others.startswith("Also in the grid") and "Visitor" in others and "CPU" in others


def test_bundles_with_no_case_in_common_are_not_said_to_agree(result):
    assert result(Run(), THEIRS, OWN)["headline"].endswith(
        "with 1 bundle that shares no case with another."
    )
    assert "2 bundles that share no case" in result(Run(), OWN)["headline"]
    assert "share" not in result(Run(), THEIRS)["headline"] + result(OWN)["headline"]


def test_two_pins_for_one_name_are_pointed_out_though_the_plans_differ(compare):
    code, out = compare(OWN, replace(user(DOUBLE), key=OTHER_KEY))
    assert (code, out.splitlines()[0].endswith("pins that differ between bundles.")) == (0, True)
    rows = [line for line in out.splitlines() if line.startswith("mine:eleven @")]
    assert [row.endswith("pins differ") for row in rows] == [True, True]


@pytest.mark.parametrize(
    "name",
    [
        "changed manifest",
        "truncated by half",
        "plan that copies the answer",
        "false classification",
    ],
)
def test_a_bad_bundle_is_named_and_left_out(name, result, compare):
    sample = SAMPLES[name]
    document = result(THEIRS, sample.build())
    assert document["exitCode"] == sample.exit_code
    assert [a["name"] for a in document["adapters"]] == [APPLE.adapter.name, SOFT.adapter.name]
    out = compare(THEIRS, sample.build())[1]
    assert "1 of 2 bundles failed" in out.splitlines()[0]
    assert sample.says in out


def test_without_a_key_nothing_is_trusted(cli, save):
    code, out, _ = cli("compare", save(Run().zip()))
    assert (code, SIGNER in out, "Test GPU" in out) == (1, True, False)


def test_bundles_that_each_match_their_own_pins_can_conflict(result):
    document = result(user(DOUBLE), replace(user(replace(DOUBLE, data=WRONG)), key=OTHER_KEY))
    assert [bundle["exitCode"] for bundle in document["bundles"]] == [0, 0]
    assert (document["exitCode"], document["causes"][0]["code"]) == (3, "conflict")
    assert len(document["adapters"][0]["outcomes"]) == 2


def test_new_plans_share_a_row_unless_they_are_controls(result, monkeypatch):
    tuned = {name: replace(case, plan=times(1, case.data)) for name, case in BUILT_IN.items()}
    monkeypatch.setattr(Pins, "editions", EDITIONS | {"next": pins_of(None, tuned)})
    document = result(Run(), happens("drift", GPU, gave(WRONG), sites=(GPU,), suites={None: tuned}))
    rows = [label.partition(" @")[0] for label in document["adapters"][0]["outcomes"]]
    assert rows == ["double", "drift", "drift", "triple", "wide"]
    assert set(document["controls"].values()) == {"agreeing"}
    assert document["changes"][0]["differences"] == [
        "4 cases ran another plan: double, drift, triple, wide"
    ]


def test_an_import_has_a_column_of_its_own(result):
    twin = replace(GPU, adapter=replace(GPU.adapter, substrate="imported"), host="lab")
    document = result(Run(sites=(GPU,)), Run(sites=(SOFT, twin)))
    assert [a["substrate"] for a in document["adapters"]] == ["hardware", "software", "imported"]


def test_a_bundle_given_twice_counts_once(result):
    assert result(Run(), Run())["headline"].startswith("Verified: 1 bundle from 1 signer")


def test_a_good_bundle_does_not_hide_a_bad_one_with_its_manifest(result):
    pins = built_in(double=replace(DOUBLE, data=WRONG)).members()["pins.json"]
    good, bad = Run().zip(), before_signing("pins.json", lambda _: pins)()
    assert (result(good, bad)["exitCode"], result(bad, good)["exitCode"]) == (3, 3)


def test_many_processes_give_what_one_does(result, monkeypatch):
    bad = SAMPLES["changed manifest"].build()
    bundles = [DIVERGED, bad, *(Run(sites=(replace(GPU, host=f"h{n}"),)) for n in range(14))]
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    alone = result(*bundles)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    assert result(*bundles) == alone
    assert (alone["exitCode"], len(alone["bundles"])) == (1, 15)


def test_no_hardware_is_said_first(result):
    assert result(Run(sites=(SOFT, IMPORTED)))["headline"].startswith("No hardware adapter ran.")


def test_a_driver_update_shows_what_it_changed(result, compare):
    before = Run(extras={"probes": {GPU: PROBE}})
    after = Run(
        sites=(UPDATED, SOFT, CPU),
        events={("double", UPDATED): gave(WRONG), ("drift", UPDATED): gave(again=WRONG)},
        extras={"probes": {UPDATED: replace(PROBE, fuses=False, ulps={"exp": 3})}},
        time=LATER,
    )
    right, wrong = (DOUBLE.result(data).sha256[:12] for data in (DOUBLE.data, WRONG))
    drift = BUILT_IN["drift"].result().sha256[:12]
    (change,) = result(after, before)["changes"]
    assert change["differences"] == [
        "driver: 1.0 -> 2.0",
        "probe fuses: True -> False",
        "probe ulps exp: 2 -> 3",
        f"double: pass {right} -> fail {wrong}",
        f"drift: observed {drift} -> observed, differing from run to run",
    ]
    assert "Changed: Test GPU [Vulkan], from bundle 1 to bundle 2" in compare(after, before)[1]


def test_a_version_in_a_devices_name_is_its_drivers(result):
    old = site("llvmpipe (LLVM 15.0.6, 256 bits)", "software", driver="Mesa 22")
    new = site("llvmpipe (LLVM 21.1.0, 256 bits)", "software", driver="Mesa 26", host="elsewhere")
    (change,) = result(Run(sites=(old,)), Run(sites=(new,), time=LATER))["changes"]
    assert change["differences"][-1] == "no result changed, of 4 cases in both runs"


def test_two_hosts_are_not_a_change(result):
    fleet = Run(sites=(GPU, replace(UPDATED, host="other")))
    assert result(fleet, replace(fleet, time=LATER))["changes"] == []


def test_a_long_or_wide_name_moves_no_column():
    row = [[record] for record in Run().bundle().manifest.cases["double"].values()]
    head, *lines = grid_lines({"short": row, "long" * 20: row, "宽宽宽": row}, width=80)
    assert lines[1] == "long" * 20
    columns = [line.replace("宽", "xx").index("pass") for line in lines if "pass" in line]
    assert columns == [head.index("1")] * 3


def test_a_wide_grid_is_cut_into_blocks():
    records = Run().bundle().manifest.cases["double"].values()
    lines = list(grid_lines({"double": [[record] for record in records] * 40}, width=80))
    assert max(map(len, lines)) <= 80
    numbers = [word for line in lines if line.startswith("case") for word in line.split()[2:]]
    assert numbers == [str(number) for number in range(1, 121)]


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("a b --key k l --json c", "a b --key k --key l --json c"),
        ("--key k a b", "--key k a b"),
        ("--report r --key k a b", "--report r --key k a b"),
        ("--json a --key k l --report r", "--json a --key k --key l --report r"),
        ("a --key=k b", "a --key=k b"),
        ("a --key k -- b", "a --key k -- b"),
    ],
)
def test_which_words_are_keys(given, meant):
    assert rewrite(given.split()) == meant.split()


def test_one_option_takes_many_keys_and_a_key_among_bundles_is_none(cli, save, test_edition):
    ours, theirs = save(Run().zip(), "ours.zip"), save(THEIRS.zip(), "theirs.zip")
    mine = save(public_line(KEY.public_key()), "mine.pub")
    stray = save(public_line(OTHER_KEY.public_key()), "stray.pub")
    assert cli("compare", ours, theirs, "--key", mine, stray)[0] == 0
    assert cli("compare", "--key", mine, stray, theirs)[0] == 1


def test_patterns_that_no_shell_expanded(cli, save, test_edition, tmp_path):
    for name, run in ("ours", Run()), ("theirs", THEIRS):
        save(run.zip(), f"[all]/{name}/evidence.zip")
        save(public_line(run.key.public_key()), f"[all]/{name}/key.pub")
    each = tmp_path / "[all]" / "*"
    code, out, _ = cli("compare", each / "evidence.zip", "--key", each / "key.pub")
    assert (code, "2 bundles from 2 signers" in out) == (0, True)
    assert cli("compare", each / "*", "--key", SIGNER)[0] == 1
    assert cli("compare", each / "absent.zip", "--key", SIGNER)[0] == 2

    assert cli("verify", tmp_path / "*/our?/*.zip", "--key", each / "key.pub")[0] == 0
    code, _, err = cli("verify", each / "evidence.zip", "--key", SIGNER)
    assert (code, "matches 2 files" in err) == (2, True)


def test_the_readme_table(compare, save):
    outside = "\ufeff# é\r\n", "\r\nmore\r\n"
    readme = save(f"{outside[0]}{START}\r\nold\r\n{END}{outside[1]}".encode(), "README.md")
    drifted = Run(events={("drift", GPU): gave(WRONG), ("triple", SOFT): gave(WRONG)})
    assert compare(drifted, options=["--readme", readme])[0] == 3
    text = readme.read_bytes().decode()
    assert (text.partition(START)[0], text.partition(END)[2]) == outside
    link = "[run 0](run%200/evidence.zip)"
    assert text.split("\r\n")[5:10] == [
        rf"| Test GPU \[Vulkan\] | 1.0 | hardware | 2 pass | 1 pass | 1 of 1 | {link} |",
        rf"| Test rasteriser \[Vulkan\] | 1.0 | software | 1 pass, 1 skip | **1 fail** | 0 of 1 | {link} |",  # noqa: E501
        rf"| CPU reference \[NumPy\] | 1.0 | reference | 2 pass | 1 pass |  | {link} |",
        r"| macOS \[Metal\] |  |  | not measured | not measured | not measured |  |",
        r"| Windows \[D3D12\] |  |  | not measured | not measured | not measured |  |",
    ]

    compare(drifted, THEIRS, options=["--readme", readme])
    assert ("macOS" in readme.read_text(), "Windows" in readme.read_text()) == (False, True)


def test_a_readme_is_kept_from_a_bad_bundle_and_needs_its_markers(compare, save):
    readme = save(text := f"{START}\nold\n{END}\n".encode(), "README.md")
    for name in "changed manifest", "plan that copies the answer":
        assert compare(THEIRS, SAMPLES[name].build(), options=["--readme", readme])[0]
        assert readme.read_bytes() == text
    readme.write_text(f"{END}\n{START}\n")
    assert compare(Run(), options=["--readme", readme])[0] == 2


def test_a_signers_text_stays_text(compare, save, tmp_path):
    readme, page = save(f"{START}{END}".encode(), "README.md"), tmp_path / "page.html"
    piped = Run(sites=(site(f"a | b {END}", "hardware"),))
    code, out = compare(HOSTILE, piped, options=["--readme", readme, "--report", page])
    assert (code, "\x1b" in out) == (0, False)
    for text in readme.read_text(), page.read_text():
        assert "&lt;script&gt;" in text
        assert "<script" not in text
    assert readme.read_text().count(END) == 1
    assert r"a \| b" in readme.read_text()


def test_the_page_has_the_grid_the_signers_the_refusals_and_the_changes(compare, tmp_path):
    after = happens("double", UPDATED, gave(WRONG), sites=(UPDATED,), time=LATER)
    bundles = Run(), THEIRS, after, SAMPLES["missing plan"].build()
    assert compare(*bundles, options=["--report", tmp_path / "page.html"])[0] == 1
    page = (tmp_path / "page.html").read_text()
    facts = "2 of 4", SIGNER, OTHER_SIGNER, "Other GPU", "triple", "is missing", "1.0 -&gt; 2.0"
    assert [fact for fact in facts if fact not in page] == []


@pytest.mark.parametrize("name", ["changed manifest", "plan that copies the answer"])
def test_a_grid_of_passes_is_not_the_last_word_after_a_bad_bundle(name, compare):
    *_, headline, cause = compare(THEIRS, SAMPLES[name].build())[1].splitlines()
    assert headline == "Not verified: 1 of 2 bundles failed."
    assert "run 1" in cause


def test_nothing_is_said_of_the_hardware_in_bundles_that_were_not_read(result):
    assert result(Run().zip()[:-9])["headline"] == "Not verified: 1 of 1 bundle failed."
