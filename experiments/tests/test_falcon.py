import ssl

import pytest
from served import connect

from lastbyte.experiments.certs import files, keys, mtc_format, openssl
from lastbyte.experiments.certs.issue import issue
from lastbyte.experiments.running.prepare import prepare_arms
from lastbyte.schema.arm import Arm
from lastbyte.schema.errors import InputError


def written(folder, **settings):
    files.write(issue(Arm.parse(settings)), folder)
    return folder


@pytest.mark.parametrize("level", ["signature", "intermediate_signature", "root_signature"])
def test_falcon_works_at_any_level(level, tmp_path):
    levels = dict.fromkeys(["signature", "intermediate_signature", "root_signature"], "Ed25519")
    levels[level] = "Falcon-512"
    report = connect(written(tmp_path, **levels), *["--falcon"] * (level != "root_signature"))
    assert (report["status"], report["signature"]) == ("ok", levels["signature"])


def test_a_changed_signature_is_refused(tmp_path):
    chain = written(tmp_path, signature="Falcon-512", chain_length=1) / "chain.pem"
    der = bytearray(ssl.PEM_cert_to_DER_cert(chain.read_text()))
    der[-300] ^= 1
    chain.write_bytes(mtc_format.as_pem(der))
    assert connect(tmp_path)["error"] == "certificate signature failure"


def test_only_a_client_that_asks_for_falcon_offers_it(tmp_path):
    written(tmp_path, signature="Ed25519")
    stock, ours, falcon = (
        connect(tmp_path, "--group=X25519", option)["hello_bytes"]
        for option in ("--provider=openssl", "--provider=lastbyte", "--falcon")
    )
    assert (ours, falcon) == (stock, stock + 2)


def test_a_chain_is_mirrored_or_sent_as_it_is(tmp_path):
    chain = written(tmp_path, plan="falcon") / "chain.pem"
    mirror = issue(Arm.parse({"like": chain})).server
    own = issue(Arm.parse({"chain_file": chain, "key_file": tmp_path / "key.pem"})).server
    assert (mirror.signature, mirror.chain_bytes) == ("Falcon-512", own.chain_bytes)


def test_a_key_whose_halves_differ_is_refused():
    one, other = (
        openssl.run(
            "pkey", "-outform", "der", stdin=keys.key_for("Falcon-512", owner).private_pem, falcon=True
        )
        for owner in ("one", "other")
    )
    assert openssl.run("pkey", "-inform", "der", stdin=one, falcon=True)
    with pytest.raises(openssl.OpenSSLError):
        openssl.run("pkey", "-inform", "der", stdin=one[:-897] + other[-897:], falcon=True)


def test_a_key_that_should_be_encrypted_is_not_written_in_the_clear():
    with pytest.raises(openssl.OpenSSLError):
        openssl.run("genpkey", "-algorithm", "Falcon-512", "-aes128", "-pass", "pass:secret", falcon=True)


def test_stock_openssl_is_refused_before_the_run():
    with pytest.raises(InputError, match="stock OpenSSL has no Falcon"):
        prepare_arms({"arm": Arm.parse({"signature": "Falcon", "provider": "openssl"})}, print)
