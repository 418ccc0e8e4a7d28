"""`lastbyte env` under the machine's nginx, curl, openssl and Python, with policies of our own."""

import functools
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from prerequisites import system_program

from lastbyte.experiments import native
from tls.installed import STOCK
from tls.peers.certificates import issue
from tls.peers.nginx import upgraded_nginx
from tls.tests.provider.support import ROOT, nginx, openssl_client, openssl_server, run

LASTBYTE = Path(sys.executable).with_name("lastbyte")
MANUAL = (ROOT / "docs/provider.md").read_text()
HYBRID = "X25519MLKEM768"
PYTHON_CLIENT = """
import socket, ssl, sys
context = ssl.create_default_context(cafile=sys.argv[1])
context.wrap_socket(socket.create_connection(("127.0.0.1", sys.argv[2])), server_hostname="localhost")
"""
WITH_LEGACY = "providers = p\n[p]\ndefault = on\nlegacy = on\n[on]\nactivate = 1\n"


def tls_policy(*lines):
    return "ssl_conf = contexts\n[contexts]\nsystem_default = policy\n[policy]\n" + "\n".join(lines)


def evaluated(*flags, env):
    """The variables of a shell that has run the documented line."""
    script = 'lines=$("$0" env "$@") && eval "$lines" && exec env -0'
    printed = run("sh", "-c", script, LASTBYTE, *flags, env=env, errors="surrogateescape").stdout
    return dict(each.split("=", 1) for each in printed.split("\0") if each)


class Setups:
    """Environments for a policy, which is the text that follows the heading of the section of modules."""

    def __init__(self, temporary):
        self.temporary = temporary
        self.before, self.after = functools.cache(self._before), functools.cache(self._after)

    def _before(self, policy="", section="some_name"):
        folder = self.temporary.mktemp("policy")
        (folder / "system.cnf").write_text(
            f"openssl_conf = {section}\nconfig_diagnostics = 1\n[{section}]\n{policy}\n"
        )
        return {"OPENSSL_CONF": str(folder / "system.cnf"), "XDG_STATE_HOME": str(folder)}

    def _after(self, way, policy=""):
        if way != "ready file":
            return evaluated(*way.split()[1:], env=self.before(policy))
        original = Path(self.before(policy, "openssl_init")["OPENSSL_CONF"])
        ready = original.with_name("ready.cnf")
        ready.write_text(
            native.PROVIDER.with_suffix(".cnf").read_text().replace("/etc/ssl/openssl.cnf", str(original))
        )
        return {"OPENSSL_CONF": str(ready), "OPENSSL_MODULES": str(native.PROVIDER.parent)}


@pytest.fixture(scope="module")
def setups(tmp_path_factory):
    return Setups(tmp_path_factory)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return functools.cache(lambda signature: issue(signature, tmp_path_factory.mktemp(signature)))


@pytest.fixture(params=["env", "env --bundled", "ready file"])
def way(request):
    return request.param


@pytest.fixture
def openssl():
    return system_program("openssl")


def curl(folder, port, *flags, env):
    options = ["--silent", "--noproxy", "*", "--cacert", folder / "root.pem", f"https://127.0.0.1:{port}/"]
    return run(system_program("curl"), *options, *flags, env=env, check=False)


def connects(folder, port, env):
    """Whether curl and openssl do."""
    command = [system_program("openssl"), "s_client", "-connect", f"127.0.0.1:{port}"]
    return [curl(folder, port, env=env).returncode == 0, run(*command, env=env, check=False).returncode == 0]


def group_of(output):
    return re.search(r"(?:Negotiated TLS1.3 group|Temp Key): (?:ECDH, )?([^<,\s]+)", output)[1]


def test_nginx_curl_and_python_use_our_hybrid(way, setups, certificates, tmp_path):
    folder, trace = certificates("Ed25519"), tmp_path / "trace"
    env = setups.after(way) | {"LASTBYTE_PROVIDER_TRACE": str(trace)}
    with nginx(folder, tmp_path, env) as port:
        assert curl(folder, port, env=env).stdout.startswith("TLSv1.3")
        run(system_program("python3"), "-c", PYTHON_CLIENT, folder / "root.pem", port, env=env)
    assert [trace.read_text().count(f"{HYBRID} {step}") for step in ("encapsulate", "decapsulate")] == [2, 2]


def test_on_our_openssl_they_use_ml_dsa(setups, certificates, tmp_path):
    folder, trace = certificates("ML-DSA-44"), tmp_path / "trace"
    env = setups.after("env --bundled") | {"LASTBYTE_PROVIDER_TRACE": str(trace)}
    with nginx(folder, tmp_path, env) as port:
        assert curl(folder, port, env=env).stdout.startswith("TLSv1.3")
        run(system_program("python3"), "-c", PYTHON_CLIENT, folder / "root.pem", port, env=env)
    assert trace.read_text().count("ML-DSA-44 sign") == 2


@pytest.mark.parametrize(
    "signature", ["RSA-2048", "RSA-PSS", "ECDSA-P256", "ECDSA-P384", "ECDSA-P521", "Ed25519", "Ed448"]
)
@pytest.mark.parametrize("way", ["env", "env --bundled"])
def test_every_key_type_works_in_both_versions_of_tls(
    way, signature, setups, certificates, openssl, tmp_path
):
    folder, env = certificates(signature), setups.after(way)
    with nginx(folder, tmp_path, env) as port:
        for version, client in [("1.2", env), ("1.3", env), ("1.2", STOCK), ("1.3", STOCK)]:
            assert curl(folder, port, "--tls-max", version, env=client).stdout.startswith(f"TLSv{version} ")
    # Here the client offers the hybrid to a server that knows it, but must settle on TLS 1.2.
    with openssl_server(openssl, folder, "-www", "-tls1_2", env=env) as port:
        assert curl(folder, port, env=env).returncode == 0


@pytest.mark.parametrize(
    ("policy", "allowed", "forbidden"),
    [
        ("MinProtocol = TLSv1.3", "-tls1_3", "-tls1_2"),
        ("MaxProtocol = TLSv1.2", "-tls1_2", "-tls1_3"),
        ("CipherString = AESGCM", "-tls1_2", "-tls1_2 -cipher CHACHA20"),
        ("Ciphersuites = TLS_AES_256_GCM_SHA384", "", "-ciphersuites TLS_AES_128_GCM_SHA256"),
        ("SignatureAlgorithms = rsa_pss_rsae_sha384", "", "-sigalgs rsa_pss_rsae_sha256"),
        ("Groups = P-384", "-groups P-384", f"-tls1_3 -groups X25519:{HYBRID}"),
        ("Groups = P-256\n2.curves = P-384:x25519", "-groups P-384", "-tls1_3 -groups P-256"),
        (
            "MinProtocol = TLSv1\nCipherString = ALL:@SECLEVEL=0",
            "-tls1 -cipher ALL:@SECLEVEL=0",
            "-tls1_2 -cipher NULL:@SECLEVEL=0",
        ),
    ],
)
def test_the_policy_allows_and_forbids_what_it_did(way, policy, allowed, forbidden, setups, certificates):
    folder, policy = certificates("RSA-2048"), tls_policy(policy)
    for flags, expected in [(allowed, True), (forbidden, False)]:
        with openssl_server(native.OPENSSL, folder, "-www", *flags.split()) as port:
            before = connects(folder, port, setups.before(policy))
            assert expected in before
            assert connects(folder, port, setups.after(way, policy)) == before


@pytest.mark.parametrize("group", ["X25519", "P-256", "X448", "P-521", "P-384", "ffdhe2048", "ffdhe8192"])
def test_the_systems_openssl_keeps_its_default_groups(group, setups, certificates):
    folder = certificates("Ed25519")
    with openssl_server(native.OPENSSL, folder, "-www", "-groups", group) as port:
        assert (
            curl(folder, port, env=setups.after("env")).returncode == curl(folder, port, env=STOCK).returncode
        )


def test_a_list_with_x25519_gains_the_hybrid_and_named_contexts_stay(setups, certificates, openssl):
    named = "[contexts]\nnarrow = narrow\n[narrow]\nGroups = P-521"
    folder, env = certificates("Ed25519"), setups.after("env", tls_policy("Groups = P-384:X25519", named))
    with openssl_server(native.OPENSSL, folder, "-www") as port:
        assert "secp521r1" in openssl_client(openssl, folder, port, "-ssl_config", "narrow", env=env)
    with openssl_server(native.OPENSSL, folder, "-www", "-groups", HYBRID) as port:
        assert curl(folder, port, env=env).returncode == 0


def test_a_list_that_this_openssl_rejects_leaves_the_one_before_it_in_force(setups, certificates):
    policy = tls_policy("Groups = P-384:X25519", f"2.Groups = P-521:P-521:?*{HYBRID}")
    folder = certificates("Ed25519")
    for group, status in [(HYBRID, 0), ("P-256", 35)]:
        with openssl_server(native.OPENSSL, folder, "-www", "-groups", group) as port:
            assert curl(folder, port, env=setups.after("env", policy)).returncode == status


def test_openssl_3_5_chooses_its_groups_as_stock_does(way, setups, certificates):
    folder, env = certificates("Ed25519"), setups.after(way)
    with openssl_server(native.OPENSSL, folder, "-www", "-groups", "X25519") as port:
        assert openssl_client(native.OPENSSL, folder, port, "-msg", env=env).count(", ClientHello") == 1
    with openssl_server(native.OPENSSL, folder, "-www", env=env) as port:
        assert group_of(openssl_client(native.OPENSSL, folder, port, "-groups", f"X25519:{HYBRID}")) == HYBRID


def test_the_legacy_provider_is_as_it_was(way, setups, openssl):
    md4 = [openssl, "dgst", "-md4"]
    expected = run(*md4, "-provider", "legacy").stdout
    assert run(*md4, "-provider", "legacy", env=setups.after(way)).stdout == expected
    assert run(*md4, env=setups.after(way, WITH_LEGACY)).stdout == expected
    assert run(*md4, env=setups.after(way), check=False).returncode == 1


def test_default_properties_are_extended(way, setups, openssl, tmp_path):
    trace = tmp_path / "trace"
    env = setups.after(way, "alg_section = a\n[a]\ndefault_properties = ?fips=yes")
    run(openssl, "genpkey", "-algorithm", "X25519", env=env | {"LASTBYTE_PROVIDER_TRACE": str(trace)})
    assert trace.read_text() == "X25519 generate\n"
    # Most stock encoders declare fips=yes, so this query forbids them.
    policy = "alg_section = a\n[a]\ndefault_properties = fips=no"
    for env, allowed in [(STOCK, True), (setups.before(policy), False), (setups.after(way, policy), False)]:
        assert ("fips=yes" in run(openssl, "list", "-encoders", env=env).stdout) == allowed


@pytest.mark.parametrize(
    "policy",
    [
        "alg_section = a\n[a]\ndefault_properties = fips=yes",
        "alg_section = a\n[a]\ndefault_properties = provider=default",
        "providers = p\n[p]\nbase = on\n[on]\nactivate = 1",
    ],
)
def test_a_policy_that_rules_the_provider_out_is_obeyed(policy, setups, openssl):
    done = run(LASTBYTE, "env", env=setups.before(policy), check=False)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert "does not load the provider" in done.stderr
    listings = [
        run(openssl, "list", "-providers", env=env).stdout
        for env in (setups.before(policy), setups.after("ready file", policy))
    ]
    assert listings[0] == listings[1]


@pytest.mark.parametrize(("way", "signature"), [("env", "Ed25519"), ("env --bundled", "ML-DSA-44")])
def test_the_manuals_env_lines_carry_nginx_through_an_upgrade(way, signature, setups, certificates, tmp_path):
    system_program("nginx")
    folder, lines = certificates(signature), "\n".join(re.findall(r"^env \w+;$", MANUAL, re.MULTILINE))
    env = setups.after(way)
    assert all(
        f"env {name};" in lines
        for name in env
        if re.match("(OPEN)?SSL_|LD_", name) and name not in os.environ
    )
    with upgraded_nginx(tmp_path, folder / "chain.pem", folder / "key.pem", lines, env) as port:
        assert group_of(openssl_client(native.OPENSSL, folder, port)) == HYBRID


def test_the_machines_own_configuration_takes_the_provider_both_ways(openssl, monkeypatch, tmp_path):
    monkeypatch.delenv("OPENSSL_CONF", raising=False)
    ready = {
        "OPENSSL_CONF": str(native.PROVIDER.with_suffix(".cnf")),
        "OPENSSL_MODULES": str(native.PROVIDER.parent),
    }
    state = {"XDG_STATE_HOME": str(tmp_path)}
    env = evaluated(env=state)
    assert evaluated(env=state | ready).keys() == env.keys()
    for each in (env, ready):
        assert "name: lastbyte" in run(openssl, "list", "-providers", env=each).stdout
        assert run(openssl, "ciphers", "-s", env=each).stdout == run(openssl, "ciphers", "-s", env={}).stdout
        run(openssl, "req", "-new", "-newkey", "ed25519", "-noenc", "-subj", "/CN=x", env=each, cwd=tmp_path)


def test_a_program_with_its_own_openssl_runs_on(way, setups, tmp_path):
    run(LASTBYTE, "certs", "--signature", "Ed25519", "--out", tmp_path, env=setups.after(way))


def test_running_it_again_changes_nothing_and_undoes_bundled(setups):
    plain, bundled = setups.after("env"), setups.after("env --bundled")
    assert evaluated("--bundled", env=bundled) == bundled
    again = evaluated(env=bundled)
    assert (again["OPENSSL_CONF"], again.get("LD_LIBRARY_PATH")) == (
        plain["OPENSSL_CONF"],
        plain.get("LD_LIBRARY_PATH"),
    )


@pytest.mark.parametrize("name", ["a 'b' \"c\" $d #e\\ ", os.fsdecode(b"caf\xe9\n")])
def test_any_path_will_do(name, setups, openssl, tmp_path):
    shutil.copy(setups.before(WITH_LEGACY)["OPENSSL_CONF"], tmp_path / name)
    out = tmp_path / f"{name}out"
    env = evaluated("--out", out, env={"OPENSSL_CONF": os.path.relpath(tmp_path / name)})
    assert evaluated("--out", out, env=env)["OPENSSL_CONF"] == str(out)
    assert {"lastbyte", "legacy"} < set(run(openssl, "list", "-providers", env=env, cwd="/").stdout.split())


def test_bad_input_is_named_and_overwrites_nothing(tmp_path):
    broken = tmp_path / "broken.cnf"
    broken.write_text("[unclosed\n")
    for configuration, out, cause in [
        (tmp_path / "missing.cnf", "new.cnf", "No such file"),
        (broken, "new.cnf", "cannot read"),
        (os.devnull, broken, "did not write it"),
        (os.devnull, broken / "new.cnf", "cannot write"),
    ]:
        done = run(
            LASTBYTE, "env", "--out", out, env={"OPENSSL_CONF": str(configuration)}, cwd=tmp_path, check=False
        )
        assert (done.returncode, done.stdout) == (2, "")
        assert cause in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["[unclosed\n"]
