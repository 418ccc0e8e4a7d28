"""nginx's configuration for an arm. All that it does not name is nginx's default."""

import os
from pathlib import Path

from lastbyte.experiments.drivers.other.icons import icon_paths
from lastbyte.experiments.drivers.other.setting_up import PORT
from lastbyte.experiments.rounds import PreparedArm
from lastbyte.netem.job import SCRATCH
from lastbyte.schema.errors import InputError

WARM_UP_SOCKET = f"{SCRATCH}/warm-up"
ERROR_MARK = b"[error]"  # in its log

_TICKET_KEY_BYTES = 80
_TYPES = {
    "text/html": "html htm",
    "text/css": "css",
    "text/javascript": "js mjs",
    "application/json": "json",
    "application/wasm": "wasm",
    "image/svg+xml": "svg",
}  # a browser recognises the rest by their content


def _quoted(path: Path | str) -> str:
    if "$" in str(path):
        raise InputError(f"nginx cannot read {path}, as its name has a $: move it")
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _unanswered(paths: list[str]) -> str:
    held = "auth_basic held; auth_basic_user_file /dev/null; auth_delay 1d;"
    return " ".join(f"location = {_quoted(path)} {{ {held} }}" for path in paths)


def _page_server(page: Path, tickets: int) -> str:
    """Each origin is served from the folder of its name, if there is one."""
    types = " ".join(f"{kind} {endings};" for kind, endings in _TYPES.items())
    return f"""
    server {{
        listen {PORT} ssl http2;
        ssl_conf_command NumTickets {tickets};
        ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
        root {_quoted(page.parent)};
        types {{ {types} }}
        add_header Access-Control-Allow-Origin *;
        location / {{ try_files /$host$uri @shared; }}
        location @shared {{ }}
        {_unanswered(icon_paths(page))}
    }}"""


def _bytes_server(listen: object, tickets: int, *, for_browser: bool = False) -> str:
    # Or a browser would take the zeros for a download.
    as_text = "add_header X-Content-Type-Options nosniff;" * for_browser
    return f"""
    server {{
        listen {listen} ssl;
        ssl_conf_command NumTickets {tickets};
        ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
        root {SCRATCH};
        location / {{ return 404; }}
        location /bytes/ {{ }}
        {as_text}
    }}"""


def files(prepared: PreparedArm) -> dict[str, bytes]:
    arm = prepared.settings
    temporary = " ".join(
        f"{each}_temp_path {each};" for each in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    public = (
        _page_server(arm.page, arm.tickets)
        if arm.page
        else _bytes_server(PORT, arm.tickets, for_browser=arm.client == "chromium")
    )
    user = "user root;" * (os.geteuid() == 0)  # or it would hand its folders to nobody
    # Without a master it stays this user, and so can read what this user can.
    text = f"""daemon off;
master_process off;
{user}
pid nginx.pid;
error_log stderr;
events {{ }}
http {{
    access_log off;
    {temporary}
    ssl_protocols TLSv1.3;
    ssl_certificate chain.pem;
    ssl_certificate_key key.pem;
    ssl_session_ticket_key tickets.key;
    ssl_buffer_size {arm.record_size};{public}{_bytes_server(f"unix:{WARM_UP_SOCKET}", 1)}
}}
"""
    return {"nginx.conf": os.fsencode(text), "tickets.key": os.urandom(_TICKET_KEY_BYTES)}
