"""Keys as `ssh-keygen` and `openssl` make them, and as people then save them."""

import stat
import subprocess

import pytest

from samebits.errors import InputError
from samebits.evidence.signing import keys
from tests.evidence.corpus import SMALL_KEYS
from tests.evidence.runs import SIGNER, key_of


def run(*command):
    return subprocess.run(command, capture_output=True, check=True).stdout


def openssl_key(path, *options):
    run("openssl", "genpkey", "-out", path, *options)
    return path


def ssh_key(path, kind="ed25519", passphrase=""):
    run("ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-a", "1", "-C", "zoë@x y", "-f", path)
    return path


def test_the_fingerprint_is_that_of_ssh_keygen(tmp_path):
    path = ssh_key(tmp_path / "key")
    expected = run("ssh-keygen", "-l", "-f", f"{path}.pub").split()[1].decode()
    assert keys.fingerprint(keys.load_private_key(path).public_key()) == expected
    assert keys.trusted_fingerprint(f"{path}.pub") == expected
    assert (
        keys.trusted_fingerprint(expected) == keys.trusted_fingerprint(f"{expected}=") == expected
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", ["OpenSSH", "PEM"])
def test_a_bom_and_crlf_change_nothing(form, encoding, tmp_path):
    private, public = tmp_path / "clé 1", tmp_path / "clé 1.pub"
    if form == "PEM":
        openssl_key(private, "-algorithm", "ed25519")
        run("openssl", "pkey", "-in", private, "-pubout", "-out", public)
    else:
        ssh_key(private)
    expected = keys.trusted_fingerprint(public)
    for path in private, public:
        path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
    assert keys.trusted_fingerprint(public) == expected
    assert keys.fingerprint(keys.load_private_key(private).public_key()) == expected


UNFIT = {
    "missing": (lambda p: p, "cannot read"),
    "encrypted OpenSSH": (lambda p: ssh_key(p, passphrase="secret"), "encrypted"),
    "encrypted PEM": (
        lambda p: openssl_key(p, "-algorithm", "ed25519", "-aes128", "-pass", "pass:secret"),
        "encrypted",
    ),
    "ECDSA": (lambda p: ssh_key(p, "ecdsa"), "not an ed25519 key"),
    "Ed448": (lambda p: openssl_key(p, "-algorithm", "ed448"), "not an ed25519 key"),
    "public": (lambda p: ssh_key(p).with_suffix(".pub"), "but a public one"),
    "no key": (lambda p: p.write_text("a") and p, "not a private key in"),
}


@pytest.mark.parametrize("name", UNFIT)
def test_an_unfit_signing_key_is_named(name, tmp_path):
    make, cause = UNFIT[name]
    with pytest.raises(InputError, match=cause) as raised:
        keys.signing_key(make(tmp_path / "key"))
    assert str(tmp_path / "key") in str(raised.value)


def test_an_unfit_trusted_key_is_named(tmp_path, save):
    one = ssh_key(tmp_path / "one").with_suffix(".pub").read_bytes()
    unfit = {
        tmp_path / "one": "this is a private key",
        ssh_key(tmp_path / "other", "ecdsa").with_suffix(".pub"): "not an ed25519 key",
        save(b"", "empty"): "not a public key",
        save(one + one, "two"): "more than one key",
        tmp_path / "absent": "cannot read",
        SIGNER[:-1]: "43 characters",
        "SHA256:": "43 characters",
        "": "--key is empty",
    }
    for key, cause in unfit.items():
        with pytest.raises(InputError, match=cause):
            keys.trusted_fingerprint(key)


def test_the_first_use_makes_a_private_key_and_says_where(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    path = tmp_path / "samebits" / "key"
    first = keys.fingerprint(keys.signing_key(None).public_key())
    assert str(path) in capsys.readouterr().err
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert keys.trusted_fingerprint(path.with_suffix(".pub")) == first
    assert keys.fingerprint(keys.signing_key(None).public_key()) == first
    assert not capsys.readouterr().err


def test_a_pasted_line_is_a_key(tmp_path):
    public = ssh_key(tmp_path / "key").with_suffix(".pub")
    assert keys.trusted_key(public.read_text("utf-8")) == (keys.trusted_fingerprint(public), None)
    with pytest.raises(InputError, match="small order"):
        keys.trusted_key(keys.public_line(SMALL_KEYS[0]).decode())


def test_a_signers_own_key_is_named_by_its_public_file_or_not_at_all(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert keys.own_key(None).name == str(tmp_path / "samebits" / "key.pub")
    path, public = ssh_key(tmp_path / "key"), tmp_path / "key.pub"
    signer = keys.trusted_fingerprint(public)
    assert keys.own_key(path) == (signer, f"{public} (zoë@x y)")
    public.write_bytes(keys.public_line(key_of("another").public_key()))
    assert keys.own_key(path) == (signer, None)
    public.unlink()
    assert keys.own_key(path) == (signer, None)


def test_a_key_of_small_order_cannot_be_trusted(save):
    for key in SMALL_KEYS:
        with pytest.raises(InputError, match=r"weak\.pub: this key is of small order"):
            keys.trusted_fingerprint(save(keys.public_line(key), "weak.pub"))
    assert not any(keys.has_small_order(key_of(str(n)).public_key()) for n in range(200))


def test_on_windows_the_key_is_under_dot_config_unless_it_has_one_already(tmp_path, monkeypatch):
    monkeypatch.delenv("XDG_CONFIG_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("APPDATA", str(tmp_path / "Roaming"))
    made = keys.fingerprint(keys.signing_key(None).public_key())
    assert keys.trusted_fingerprint("~/.config/samebits/key.pub") == made

    (tmp_path / "Roaming").mkdir()
    (tmp_path / ".config/samebits").rename(tmp_path / "Roaming/samebits")
    assert keys.fingerprint(keys.signing_key(None).public_key()) == made
