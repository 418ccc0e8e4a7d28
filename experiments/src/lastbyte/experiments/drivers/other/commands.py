"""The commands, for sh, that start each end of an arm."""

import base64
import hashlib
import os
import shlex
from functools import lru_cache
from urllib.parse import quote

from lastbyte.experiments import native
from lastbyte.experiments.certs import openssl
from lastbyte.experiments.drivers.other.installed import path_of
from lastbyte.experiments.drivers.other.nginx import WARM_UP_SOCKET
from lastbyte.experiments.drivers.other.setting_up import PORT, WARM_UP_BYTES
from lastbyte.experiments.rounds import PreparedArm
from lastbyte.netem.addresses import SERVER_ADDRESS
from lastbyte.netem.job import BRIDGE
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.programs import OURS

PAGE_DOMAINS = ("test", "example")  # which no real site has
_ADDRESS = f"{SERVER_ADDRESS}:{PORT}"
_ON_OUR_OPENSSL = 'OPENSSL_CONF="$LASTBYTE_OPENSSL_CONF" LD_LIBRARY_PATH="$LASTBYTE_LIBRARIES"'
_NEVER = "--timeout=86400"  # the lane keeps the time
_WARM_UP_S = 10


def _off_the_link(prepared: PreparedArm) -> str:
    return BRIDGE if prepared.settings.server_command else WARM_UP_SOCKET


def _our_flags(prepared: PreparedArm) -> list[str]:
    arm = prepared.settings
    return [
        f"--group={arm.group}",
        f"--provider={arm.provider}",
        *["--falcon"] * prepared.credentials.uses_falcon,
    ]


def _sample_url(prepared: PreparedArm) -> str:
    return shlex.quote(f"{prepared.credentials.url}/bytes/") + '"$LASTBYTE_TRANSFER"'


def server(prepared: PreparedArm) -> str:
    arm = prepared.settings
    if arm.server_command:
        return arm.server_command
    if arm.server == "nginx":
        return f'{_ON_OUR_OPENSSL} exec {shlex.quote(path_of("nginx"))} -e stderr -p "$PWD" -c nginx.conf'
    flags = [
        *(f"--listen={_ADDRESS}", "--cert=chain.pem", "--key=key.pem", *_our_flags(prepared)),
        *(
            f"--tickets={arm.tickets}",
            f"--record-size={arm.record_size}",
            f"--warm-up={WARM_UP_SOCKET}",
            _NEVER,
        ),
    ]
    return f"exec {shlex.join([str(native.SERVER), *flags])}"


def warm_up(prepared: PreparedArm) -> str:
    """A server's first connections pay for its lazy set-up, so they are made from its own end."""
    url = (
        _sample_url(prepared)
        if prepared.settings.server_command
        else shlex.quote(f"{prepared.credentials.url}/bytes/{WARM_UP_BYTES}")
    )
    flags = [f"--connect={_off_the_link(prepared)}", "--ca=root.pem", "--count=2", f"--timeout={_WARM_UP_S}"]
    return f"exec {shlex.join([str(native.CLIENT), *flags, *_our_flags(prepared)])} {url}"


def client(prepared: PreparedArm, met: Conditions) -> str:
    arm = prepared.settings
    return arm.client_command or {OURS: _our_client, "curl": _curl, "chromium": _chromium}[arm.client](
        prepared, met
    )


def _our_client(prepared: PreparedArm, met: Conditions) -> str:
    arm = prepared.settings
    flags = [
        *(
            f"--connect={_ADDRESS}",
            "--ca=root.pem",
            *_our_flags(prepared),
            f"--client-hello={arm.client_hello}",
        ),
        *(f"--connections={met.connections}", f"--warm-up={_off_the_link(prepared)}", _NEVER),
        *[f"--first-key-share={arm.first_key_share}"] * bool(arm.first_key_share),
        *["--resume"] * met.resumption,
        *["--handshake-only"] * (not met.transfer_bytes),
    ]
    key_log = '${SSLKEYLOGFILE:+"--key-log=$SSLKEYLOGFILE"}'
    return f"exec {shlex.join([str(native.CLIENT), *flags])} {key_log} {_sample_url(prepared)}"


def _curl(prepared: PreparedArm, met: Conditions) -> str:
    each = f"--fail --globoff --cacert root.pem --connect-to ::{_ADDRESS}" + " --no-sessionid" * (
        not met.resumption
    )
    fetches = each + f" --output /dev/null {_sample_url(prepared)}" * met.connections
    start = f"{_ON_OUR_OPENSSL} exec {shlex.quote(path_of('curl'))} --disable --no-progress-meter"
    if met.connections > 1:
        start += f" --parallel --parallel-immediate --parallel-max {met.connections + 1}"
        if prepared.settings.server_command:  # which may take one connection at a time
            return f"{start} {fetches}"
    # curl sets OpenSSL up only once it has connected. A first request, off the link, takes that out of the
    # sample, and brings the ticket to resume with.
    first = (
        f"--unix-socket {_off_the_link(prepared)} --header 'Connection: close' --http1.1 --output /dev/null"
    )
    return f"{start} {each} {first} {shlex.quote(f'{prepared.credentials.url}/bytes/0')} --next {fetches}"


@lru_cache
def _key_hash(chain_pem: bytes) -> str:
    _, *lines, _ = openssl.run("x509", "-pubkey", "-noout", stdin=chain_pem, falcon=True).splitlines()
    return base64.b64encode(hashlib.sha256(base64.b64decode(b"".join(lines))).digest()).decode()


def _chromium(prepared: PreparedArm, met: Conditions) -> str:
    page = prepared.settings.page
    # Its own calls home must find no address, or they would share the link.
    rules = [*(f"MAP *.{domain} {SERVER_ADDRESS}" for domain in PAGE_DOMAINS), "MAP * ~NOTFOUND"]
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"),
        *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
        *("--log-level=3", f"--host-resolver-rules={', '.join(rules)}"),
        f"--ignore-certificate-errors-spki-list={_key_hash(prepared.credentials.server.chain_pem)}",
        *["--no-sandbox"] * (os.geteuid() == 0),  # it will not start as root otherwise
    ]
    target = shlex.quote(quote(os.fsencode(page.name))) if page else 'bytes/"$LASTBYTE_TRANSFER"'
    return (
        "rm -rf profile; unset XDG_CONFIG_HOME XDG_CACHE_HOME; "
        f'HOME="$PWD/profile" exec {shlex.join([path_of("chromium"), *flags])} '
        f"--user-data-dir=profile --dump-dom https://site.test/{target} > /dev/null"
    )
