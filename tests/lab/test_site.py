"""The server and the export, which need no browser."""

import json
import random
import re
import threading
from http.client import HTTPConnection

import pytest

from samebits.errors import InputError
from samebits.evidence.render.report.page import render_report
from samebits.evidence.verify.verification import verify_bundle
from samebits.lab.server import LabServer
from samebits.lab.site import build_site, export_site
from samebits.plan import Plan
from tests.evidence.corpus import SAMPLES
from tests.lab.pages import suite_of
from tests.pipeline.cases import case, kernel

SITE = build_site([suite_of(case())])


@pytest.fixture(scope="module")
def server():
    with LabServer(SITE) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def ask(server, path, method="GET", **headers):
    connection = HTTPConnection(*server.server_address)
    connection.request(method, path, headers=headers)
    with connection.getresponse() as response:
        return response.status, response.read()


def test_it_serves_the_two_pages_and_nothing_else(server):
    assert server.server_address[0] == "127.0.0.1"
    assert ask(server, "/") == ask(server, "/index.html?x") == (200, SITE["index.html"])
    assert ask(server, "/verify.html", Host="localhost:1") == (200, SITE["verify.html"])
    assert ask(server, "/../pyproject.toml")[0] == 404
    assert ask(server, "/", "POST")[0] == 501


def test_it_answers_to_no_other_name(server):
    assert ask(server, "/", Host="example.invalid")[0] == 403


def test_a_port_that_is_taken_is_named(server):
    with pytest.raises(InputError, match=f"port {server.server_port}: .*--port"):
        LabServer(SITE, server.server_port)


def test_an_export_replaces_only_an_export(tmp_path):
    export_site(SITE, folder := tmp_path / "new" / "sité")
    export_site(SITE, folder)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == SITE

    (tmp_path / "verify.html").write_text("mine")
    with pytest.raises(InputError, match="did not write this file"):
        export_site(SITE, tmp_path)
    with pytest.raises(InputError, match="name a folder"):
        export_site(SITE, tmp_path / "verify.html")
    assert (tmp_path / "verify.html").read_text() == "mine"
    assert not (tmp_path / "index.html").exists()


def test_an_export_replaces_no_report_and_no_folder(tmp_path):
    (bundle := tmp_path / "evidence.zip").write_bytes(SAMPLES["good"].build())
    report = render_report(verify_bundle(bundle, SAMPLES["good"].policy)).encode()
    (tmp_path / "index.html").write_bytes(report)
    (tmp_path / "other" / "verify.html").mkdir(parents=True)
    for folder in tmp_path, tmp_path / "other":
        with pytest.raises(InputError, match="did not write this file"):
            export_site(SITE, folder)
    assert (tmp_path / "index.html").read_bytes() == report


def test_a_large_page_is_warned_of_and_one_too_large_is_refused(cli, tmp_path, monkeypatch):
    data = "@group(0) @binding(1) var<storage> data: array<u32>;"
    (tmp_path / "k.wgsl").write_text(data + kernel("out[i] = data[i];"))
    (tmp_path / "data.bin").write_bytes(random.Random(0).randbytes(2**20))
    (suite := tmp_path / "suite.yaml").write_text(
        "cases: [{name: k, wgsl: k.wgsl, workgroups: [1], "
        "buffers: [{output: 256}, {file: data.bin}]}]"
    )
    assert cli("pin", suite)[0] == 0
    assert "warning" not in cli("lab", suite, "--export", tmp_path / "small")[2]

    monkeypatch.setattr("samebits.cli.lab.LARGE_PAGE", 2**20)
    code, _, err = cli("lab", suite, "--export", tmp_path / "large")
    assert (code, "the lab's page has 1 MiB" in err) == (0, True)

    monkeypatch.setattr("samebits.lab.site.LARGEST_DATA", 2**20)
    code, _, err = cli("lab", suite, "--export", tmp_path / "huge")
    assert (code, "cannot open" in err, (tmp_path / "huge").exists()) == (2, True, False)


def test_a_users_suite_is_exported_with_the_plan_that_is_pinned(cli, tmp_path):
    (tmp_path / "squares.wgsl").write_text(kernel("out[i] = i * i;"))
    suite = tmp_path / "suite.yaml"
    suite.write_text(
        "cases: [{name: squares, wgsl: squares.wgsl, workgroups: [1], buffers: [{output: 256}]}]"
    )
    assert cli("pin", suite)[0] == 0
    code, out, _ = cli("lab", suite, "--export", tmp_path / "site")
    assert (code, out.splitlines()) == (0, [str(tmp_path / "site" / name) for name in SITE])

    page = (tmp_path / "site" / "index.html").read_text()
    (own,) = json.loads(re.search('id="setup">(.*)</script>', page)[1])["cases"]
    (pins,) = (json.loads(path.read_text()) for path in tmp_path.glob("*.pins.json"))
    plan = Plan.from_document(own["plan"], lambda _: kernel("out[i] = i * i;").encode())
    assert plan.sha256 == pins["cases"][own["kernel"]]["planSha256"]


def test_an_export_takes_no_port(cli, tmp_path):
    code, _, err = cli("lab", "--export", tmp_path, "--port", 8000)
    assert (code, "--port" in err, list(tmp_path.iterdir())) == (2, True, [])
