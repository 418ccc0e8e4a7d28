"""The provider under programs that know nothing of it, on the system's OpenSSL and on ours."""

import pytest
from prerequisites import needs_x86_64, system_program

from tls import installed
from tls.bench.compare_handshakes import openssl_timer
from tls.installed import STOCK
from tls.tests.provider.support import (
    nginx,
    openssl_client,
    openssl_server,
    our_server,
    run,
)

PYTHON_CLIENT = """
import socket, ssl, sys
context = ssl.create_default_context(cafile=sys.argv[1])
connection = socket.create_connection(("127.0.0.1", sys.argv[2]))
with context.wrap_socket(connection, server_hostname="localhost") as tls:
    tls.sendall(b"GET /bytes/10 HTTP/1.1\\r\\nHost: localhost\\r\\n\\r\\n")
    print(tls.recv(12).decode())
"""


@pytest.fixture(params=["system", "bundled"])
def openssl(request):
    return system_program("openssl") if request.param == "system" else installed.OPENSSL


def curl(folder, port, *flags, env):
    target = ["--resolve", f"localhost:{port}:127.0.0.1", f"https://localhost:{port}/bytes/10"]
    options = ["--silent", "--show-error", "--fail", "--noproxy", "*", "--cacert", folder / "root.pem"]
    return run(system_program("curl"), *options, *flags, *target, env=env, errors="replace").stdout


def test_nginx_serves_the_hybrid_to_stock_openssl(certificates, provider, tmp_path):
    folder = certificates("Ed25519")
    with nginx(folder, tmp_path, provider.env) as port:
        output = openssl_client(installed.OPENSSL, folder, port)
    assert "Negotiated TLS1.3 group: X25519MLKEM768" in output
    assert "200 OK" in output
    done = provider.operations()
    assert done["X25519MLKEM768 encapsulate"] == done["ED25519 sign"] == 1


@pytest.mark.parametrize("protocol", ["1.2", "1.3"])
def test_nginx_still_serves_x25519(protocol, certificates, provider, tmp_path):
    folder = certificates("RSA-2048")
    with nginx(folder, tmp_path, provider.env) as port:
        assert (
            curl(folder, port, "--tls-max", protocol, "--curves", "X25519", env=STOCK)
            == f"TLSv{protocol} X25519"
        )
    assert provider.operations()["X25519 derive"] == 1


@pytest.mark.parametrize("group", ["X25519MLKEM768", "X25519"])
def test_curl_fetches_from_stock_code(group, certificates, provider):
    folder = certificates("Ed25519")
    with our_server(folder, "--provider", "openssl", "--group", group) as server:
        curl(folder, server.port, env=provider.env)
    done = provider.operations()
    assert done["X25519 derive" if group == "X25519" else "X25519MLKEM768 decapsulate"] == 1
    assert done["ED25519 verify"] == 3


def test_python_fetches_with_the_hybrid_from_stock_code(certificates, provider):
    folder = certificates("Ed25519")
    with our_server(folder, "--provider", "openssl", "--group", "X25519MLKEM768") as server:
        result = run(
            system_program("python3"), "-c", PYTHON_CLIENT, folder / "root.pem", server.port, env=provider.env
        )
    assert result.stdout == "HTTP/1.1 200\n"
    assert provider.operations()["X25519MLKEM768 decapsulate"] == 1


@pytest.mark.parametrize("our_side", ["client", "server"])
@pytest.mark.parametrize(
    ("signature", "flags"),
    [
        ("Ed25519", "-tls1_2"),
        ("RSA-2048", "-tls1_2 -groups P-256"),
        ("ECDSA-P256", "-tls1_3 -groups X448 -ciphersuites TLS_CHACHA20_POLY1305_SHA256"),
        ("Ed25519", "-tls1_3 -groups ffdhe2048 -ciphersuites TLS_AES_256_GCM_SHA384"),
    ],
)
def test_other_connections_work_as_before(
    openssl, our_side, signature, flags, certificates, provider, tmp_path
):
    folder = certificates(signature)
    client_env, server_env = (provider.env, STOCK) if our_side == "client" else (STOCK, provider.env)
    session = tmp_path / "session"
    with openssl_server(openssl, folder, "-www", *flags.split(), env=server_env) as port:
        first = openssl_client(openssl, folder, port, *flags.split(), "-sess_out", session, env=client_env)
        second = openssl_client(openssl, folder, port, *flags.split(), "-sess_in", session, env=client_env)
    assert "HTTP/1.0 200 ok" in first
    assert "Reused, TLS" in second


def check_key_files(openssl, algorithm, provider, folder):
    def both(*arguments):
        ours = run(openssl, *arguments, env=provider.env, cwd=folder).stdout
        assert ours == run(openssl, *arguments, cwd=folder).stdout
        return ours

    run(openssl, "genpkey", "-algorithm", algorithm, "-out", "key.pem", env=provider.env, cwd=folder)
    assert provider.operations()[f"{algorithm} generate"] == 1
    assert both("pkey", "-in", "key.pem") == (folder / "key.pem").read_text()
    assert "Key is valid" in both("pkey", "-in", "key.pem", "-check", "-text")
    (folder / "public.pem").write_text(both("pkey", "-in", "key.pem", "-pubout"))
    assert "pub:" in both("pkey", "-pubin", "-in", "public.pem", "-pubcheck", "-text").replace("ek:", "pub:")
    locked = ["-aes128", "-pass", "pass:secret", "-out", "locked.pem"]
    run(openssl, "genpkey", "-algorithm", algorithm, *locked, env=provider.env, cwd=folder)
    assert "PRIVATE KEY" in both("pkey", "-in", "locked.pem", "-passin", "pass:secret")


@pytest.mark.parametrize("algorithm", ["X25519", "ED25519"])
def test_key_files_are_the_same(openssl, algorithm, provider, tmp_path):
    check_key_files(openssl, algorithm, provider, tmp_path)


@pytest.mark.parametrize("signature", ["RSA-2048", "ECDSA-P256", "Ed25519"])
@pytest.mark.parametrize("form", ["PEM", "DER"])
def test_public_keys_of_unknown_type_are_still_read(
    openssl, signature, form, certificates, provider, tmp_path
):
    private, public = certificates(signature) / "key.pem", tmp_path / "public"
    run(openssl, "pkey", "-in", private, "-pubout", "-outform", form, "-out", public)
    read = run(openssl, "pkey", "-pubin", "-inform", form, "-in", public, env=provider.env)
    assert read.stdout == run(openssl, "pkey", "-in", private, "-pubout").stdout


@pytest.mark.parametrize("algorithm", ["ML-KEM-768", "ML-DSA-44"])
def test_post_quantum_key_files_are_the_same(algorithm, provider, tmp_path):
    check_key_files(installed.OPENSSL, algorithm, provider, tmp_path)


@pytest.mark.parametrize("form", ["seed-only", "priv-only", "seed-priv"])
def test_every_form_of_ml_dsa_key_signs_through_liboqs(form, provider, tmp_path):
    key, signature = tmp_path / "key.pem", tmp_path / "signature"
    run(
        installed.OPENSSL,
        "genpkey",
        "-algorithm",
        "ML-DSA-65",
        "-provparam",
        f"ml-dsa.output_formats={form}",
        "-out",
        key,
    )
    run(installed.OPENSSL, "pkeyutl", "-sign", "-inkey", key, "-in", key, "-out", signature, env=provider.env)
    run(installed.OPENSSL, "pkeyutl", "-verify", "-inkey", key, "-in", key, "-sigfile", signature)
    assert provider.operations()["ML-DSA-65 sign"] == 1


def check_certificate_authority(openssl, algorithm, provider, folder):
    def ours(command):
        return run(openssl, *command.split(), env=provider.env, cwd=folder).stdout

    authority = "-subj /CN=ca -addext basicConstraints=CA:true"
    ours(f"req -x509 -newkey {algorithm} -noenc -keyout ca.key -out ca.pem {authority}")
    ours(f"req -new -newkey {algorithm} -noenc -keyout leaf.key -out leaf.csr -subj /CN=leaf")
    ours("x509 -req -in leaf.csr -CA ca.pem -CAkey ca.key -out leaf.pem")
    assert ours("verify -check_ss_sig -CAfile ca.pem leaf.pem") == "leaf.pem: OK\n"
    run(openssl, "verify", "-check_ss_sig", "-CAfile", "ca.pem", "leaf.pem", cwd=folder)
    text = ["x509", "-in", "leaf.pem", "-text", "-pubkey"]
    assert ours(" ".join(text)) == run(openssl, *text, cwd=folder).stdout
    ours("pkcs12 -export -inkey leaf.key -in leaf.pem -passout pass: -out leaf.p12")
    assert (folder / "leaf.key").read_text() in ours("pkcs12 -in leaf.p12 -passin pass: -noenc")
    assert provider.operations()[f"{algorithm} sign"] == 3


def test_req_and_x509_work_with_ed25519(openssl, provider, tmp_path):
    check_certificate_authority(openssl, "ED25519", provider, tmp_path)


def test_req_x509_and_cms_work_with_ml_dsa(provider, tmp_path):
    check_certificate_authority(installed.OPENSSL, "ML-DSA-44", provider, tmp_path)
    sign = "cms -sign -nodetach -md sha512 -in leaf.csr -signer leaf.pem -inkey leaf.key -out signed"
    run(installed.OPENSSL, *sign.split(), env=provider.env, cwd=tmp_path)
    for env in (STOCK, provider.env):
        run(installed.OPENSSL, "cms", "-verify", "-in", "signed", "-CAfile", "ca.pem", env=env, cwd=tmp_path)


def test_pkeyutl_gives_the_same_signature_and_secret(openssl, provider, tmp_path):
    for name, algorithm in [("signer", "ED25519"), ("own", "X25519"), ("peer", "X25519")]:
        run(openssl, "genpkey", "-algorithm", algorithm, "-out", name, cwd=tmp_path)
    run(openssl, "pkey", "-in", "peer", "-pubout", "-out", "peer.pub", cwd=tmp_path)
    for command in ("-sign -rawin -inkey signer -in peer", "-derive -inkey own -peerkey peer.pub"):
        ours, stock = (
            run(openssl, "pkeyutl", "-hexdump", *command.split(), env=env, cwd=tmp_path)
            for env in (provider.env, STOCK)
        )
        assert ours.stdout == stock.stdout != ""
    assert provider.operations() == {"ED25519 sign": 1, "X25519 derive": 1}


def test_it_reports_its_back_ends(openssl, provider):
    listing = run(
        openssl, "list", "-providers", "-verbose", env=provider.env | {"LB25519_BACKEND": "portable"}
    )
    assert "build info: curve back end portable, liboqs 0." in listing.stdout


@pytest.mark.parametrize("cipher", ["ECDHE-RSA-AES128-SHA256", "ECDHE-RSA-AES256-SHA"])
def test_records_of_tls_1_2_pass_through_our_hmac(openssl, cipher, certificates, provider):
    """Without encrypt-then-MAC, libssl has HMAC hide the length of a record's padding."""
    folder, flags = certificates("RSA-2048"), ["-tls1_2", "-no_etm", "-cipher", cipher]
    with openssl_server(openssl, folder, "-www", *flags, env=provider.env) as port:
        assert "200 ok" in openssl_client(openssl, folder, port, *flags)


def test_a_random_generator_can_run_on_our_hmac(openssl, tmp_path):
    (tmp_path / "cnf").write_text(
        f"openssl_conf = all\n[all]\nproviders = providers\nalg_section = algorithms\nrandom = random\n"
        f"[providers]\ndefault = stock\nlastbyte = ours\n[stock]\nactivate = 1\n"
        f"[ours]\nmodule = {installed.PROVIDER}\nactivate = 1\n"
        f"[algorithms]\ndefault_properties = ?provider=lastbyte\n"
        "[random]\nrandom = HMAC-DRBG\ndigest = SHA2-256\n"
    )
    env = {"OPENSSL_CONF": str(tmp_path / "cnf")}
    assert len({run(openssl, "genpkey", "-algorithm", "X25519", env=env).stdout for _ in range(2)}) == 2


@needs_x86_64
def test_a_cpu_without_avx_512_or_sha_instructions_agrees_with_stock(certificates, provider):
    folder, qemu = certificates("ML-DSA-44"), [system_program("qemu-x86_64"), "-cpu", "Haswell"]
    with our_server(folder, "--provider", "openssl") as server:
        target = [f"https://localhost:{server.port}/bytes/10", "--connect", f"127.0.0.1:{server.port}"]
        run(*qemu, installed.CLIENT, *target, "--ca", folder / "root.pem", env=provider.env)
    assert provider.operations()["ML-DSA-44 verify"] == 3


def test_it_exports_one_symbol_and_needs_only_openssl_3_0():
    symbols = run(system_program("nm"), "--dynamic", installed.PROVIDER).stdout.splitlines()
    assert [line.split()[-1] for line in symbols if not line.startswith(" ")] == ["OSSL_provider_init"]
    assert {line.partition("@")[2] for line in symbols if "@OPENSSL" in line} == {"OPENSSL_3.0.0"}


def test_the_setup_module_brings_no_libcrypto_into_a_program():
    symbols = run(system_program("nm"), "--dynamic", installed.PROVIDER.with_name("lastbyte-setup.so")).stdout
    assert " T OPENSSL_init\n" in symbols
    assert "@OPENSSL" not in symbols


def test_a_trace_that_cannot_be_written_is_named(provider, tmp_path):
    env = provider.env | STOCK | {"LASTBYTE_PROVIDER_TRACE": str(tmp_path / "missing/trace")}
    result = run(installed.OPENSSL, "list", "-providers", "-provider", "lastbyte", env=env, check=False)
    assert result.returncode == 1
    assert "LASTBYTE_PROVIDER_TRACE" in result.stderr


def test_the_benchmark_skips_no_work(certificates, provider):
    run(openssl_timer(), certificates("ML-DSA-44"), "X25519MLKEM768", env=provider.env, input="5\n")
    done = provider.operations()
    assert [done[f"X25519MLKEM768 {step}"] for step in ("generate", "encapsulate", "decapsulate")] == [
        5,
        5,
        5,
    ]
    assert (done["ML-DSA-44 sign"], done["ML-DSA-44 verify"]) == (5, 5 * 3)
