"""`explain` on captures of nginx and curl, with all, some or none of the keys."""

import shlex
from dataclasses import replace
from functools import cache

import pytest
from prerequisites import opened, system_program

from lastbyte.experiments.certs.issue import issue
from lastbyte.experiments.explain import files, words
from lastbyte.experiments.explain.cell import Scene
from lastbyte.experiments.explain.messages import read_messages
from lastbyte.experiments.explain.packets import read_connections
from lastbyte.experiments.explain.record import trace_of
from lastbyte.experiments.rounds import PreparedArm, Recording, Round, Sample, Trial
from lastbyte.netem.addresses import SERVER_ADDRESS
from lastbyte.netem.job import Job, Turn
from lastbyte.schema.arm import Arm
from lastbyte.schema.conditions import Conditions
from tls.peers.nginx import NGINX

LINK = Conditions.of(rtt_ms=100, bandwidth_mbps=1000, transfer_bytes=40_000)
TRIAL = Trial(Round(0, 0, 1, LINK), "arm", LINK)
SUITES = ["AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "CHACHA20_POLY1305_SHA256", "AES_128_CCM_8_SHA256"]
HANDSHAKE = ["ServerHello", "EncryptedExtensions", "Certificate", "CertificateVerify", "Finished"]
CONFIGURATION = f"""
daemon off; master_process off; user root; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 443 ssl http2; root .;
        ssl_certificate chain.pem; ssl_certificate_key key.pem; ssl_protocols TLSv1.2 TLSv1.3;
        ssl_conf_command Ciphersuites {":".join(f"TLS_{suite}" for suite in SUITES)};
        ssl_ciphers DEFAULT:@SECLEVEL=0;
    }}
}}
"""
URL = f"https://{SERVER_ADDRESS}/body"


@cache
def arm():
    settings = Arm.parse({"signature": "ECDSA-P256", "group": "X25519"})
    return PreparedArm(settings, issue(settings))


@pytest.fixture(scope="module")
def record():
    def run(*options):
        server = arm().credentials.server
        curl = shlex.join(
            [system_program("curl"), "-sk", "--noproxy", "*", "--ciphers", "DEFAULT:@SECLEVEL=0", *options]
        )
        job = Job(
            turns=[Turn.of(LINK)],
            server=("/bin/sh", "-c", f"echo; exec {system_program(NGINX)} -p . -c nginx.conf -e stderr"),
            client=("/bin/sh", "-c", f"sleep 1; SSLKEYLOGFILE=keys {curl} > /dev/null; sleep 1"),
            files={"nginx.conf": CONFIGURATION.encode(), "body": bytes(LINK.transfer_bytes)}
            | {"chain.pem": server.chain_pem, "key.pem": server.key},
            deadline_s=60,
            capture=True,
            collect=("keys",),
        )
        outcome = engine.run(job)
        assert outcome.fault is None
        return Recording(outcome.captures, outcome.files.get("keys", b""))

    with opened("virtual", max_slots=1) as engine:
        yield run


def traced(recording, status="ok"):
    packets = [each for own in read_connections(recording.captures, LINK.mtu) for each in own]
    body = [each.arrived_ms for each in packets if each.sender == "server" and len(each.payload) > 100]
    values = {"status": status, "ttlb_ms": max(body) if status == "ok" else None}
    return trace_of(Sample(TRIAL, values, False, recording), arm(), 60)


def names(trace, end):
    unsteady = ("ChangeCipherSpec", "NewSessionTicket")
    return [each.name for each in trace.timeline.messages[end] if each.name not in unsteady]


def shown(trace, folder):
    summary = words.summarise(Scene(None, [TRIAL]), [trace])
    files.write(folder, LINK, [trace], summary)
    return summary


@pytest.mark.parametrize("suite", SUITES)
def test_every_cipher_suite_is_read(record, suite):
    trace = traced(record("--http1.1", "--tls13-ciphers", f"TLS_{suite}", URL))
    assert names(trace, "client") == ["ClientHello", "Finished", "request"]
    assert names(trace, "server") == [*HANDSHAKE, "response"]


def test_missing_keys_change_only_the_names(record):
    recording = record("--http2", URL)
    handshake_keys = b"\n".join(line for line in recording.key_log.splitlines() if b"HANDSHAKE" in line)
    full, some, none = (
        traced(replace(recording, key_log=keys)) for keys in (recording.key_log, handshake_keys, b"")
    )
    assert names(full, "client")[:4] == ["ClientHello", "Finished", "HTTP/2 control", "request"]
    assert names(full, "server") == [*HANDSHAKE, "HTTP/2 control", "HTTP/2 control", "response"]
    assert list(dict.fromkeys(names(some, "server"))) == [*HANDSHAKE, "encrypted"]
    assert list(dict.fromkeys(names(none, "server"))) == ["ServerHello", "encrypted"]
    assert {stall.cause for stall in full.timeline.stalls} == {"congestion window"}
    for trace in some, none:
        assert (trace.timeline.packets, trace.timeline.stalls) == (
            full.timeline.packets,
            full.timeline.stalls,
        )


def test_a_second_request_is_no_stall_and_a_second_connection_is_shown(record, tmp_path):
    again = traced(replace(record("--http1.1", "-r", "0-999", URL, URL), key_log=b""))
    assert (len(again.timelines), again.timeline.stalls) == (1, [])
    apart = traced(record("--http1.1", "-H", "Connection: close", "--no-sessionid", URL, URL))
    assert "In connection 2 of 2, which ended last" in shown(apart, tmp_path)
    assert names(apart, "server") == [*HANDSHAKE, "response"]


def test_failures_and_other_protocols_are_shown(record, tmp_path):
    summary = shown(traced(record("--version"), "no_connection"), tmp_path)
    assert "the captures hold no connection" in summary
    assert names(traced(record(f"http://{SERVER_ADDRESS}:443/"), "failed"), "client") == ["not TLS"]
    assert len(traced(record(f"https://{SERVER_ADDRESS}:1/"), "refused").timeline.packets) == 1
    older = traced(record("--tls-max", "1.2", "--http1.1", URL))
    assert list(dict.fromkeys(names(older, "client"))) == ["ClientHello", "ClientKeyExchange", "encrypted"]


def test_messages_need_not_keep_to_records():
    content = b"".join(bytes([kind, 0, 0, size]) + bytes(size) for kind, size in [(2, 6), (11, 16), (14, 0)])
    stream = b"".join(bytes([22, 3, 3, 0, len(part)]) + part for part in (content[:20], content[20:]))
    messages = read_messages({"client": b"", "server": stream}, "server", b"", ())
    assert [(each.name, each.start, each.stop) for each in messages] == [
        ("ServerHello", 0, 15),
        ("Certificate", 15, 40),
        ("ServerHelloDone", 40, 44),
    ]
