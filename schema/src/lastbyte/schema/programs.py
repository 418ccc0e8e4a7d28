"""The settings of an arm that say which programs stand at its two ends."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lastbyte.schema import kinds
from lastbyte.schema.errors import InputError
from lastbyte.schema.kinds import Kind, one_of
from lastbyte.schema.setting import setting

OURS, COMMAND = "lastbyte", "command"
FOLDER_VARIABLE = "LASTBYTE_FOLDER"
MAX_COMMAND_BYTES = 2**16


def _command(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise InputError(f"{value!r} is not a command: write it as one string, as you would for sh")
    if len(value.encode(errors="replace")) > MAX_COMMAND_BYTES:
        raise InputError("it is past the limit of 64 KiB: put it in a script")
    return value.replace("\r\n", "\n").strip()


_COMMAND = Kind(_command, "category", metavar="COMMAND", range="a command for sh")


def _named(end: str, *others: str) -> Kind:
    names = one_of(OURS, *others)

    def parse(value: object) -> Any:
        try:
            return names.parse(value)
        except InputError as error:
            raise InputError(f"{error}. For any other program, write {end}_command") from None

    return replace(names, parse=parse)


@dataclass(frozen=True, kw_only=True)
class Programs:
    server: str = setting(_named("server", "nginx"), "The server, set up from the arm.", default=OURS)
    client: str = setting(
        _named("client", "curl", "chromium"), "The client, set up from the arm.", default=OURS
    )
    server_command: str | None = setting(
        _COMMAND, "Your own server. It listens on port 443 for many samples.", default=None
    )
    client_command: str | None = setting(_COMMAND, "Your own client. It runs once per sample.", default=None)
    page: Path | None = setting(
        kinds.FILE,
        "An HTML file that Chromium loads from nginx, with all that it needs from its folder.",
        default=None,
    )
    command_folder: Path | None = None  # the sweep's, if a command asks for it

    @property
    def runs_other_programs(self) -> bool:
        return (self.server, self.client) != (OURS, OURS)

    def implied_programs(self, folder: Path) -> dict[str, Any]:
        implied: dict[str, Any] = {}
        for end, command in ("server", self.server_command), ("client", self.client_command):
            if command and getattr(self, end) != OURS:
                raise InputError(f"{end}_command stands in place of {end}: remove one")
            if command:
                implied[end] = COMMAND
            if command and FOLDER_VARIABLE in command:
                implied["command_folder"] = folder.absolute()
        if self.page and (self.server, self.client) != ("nginx", "chromium"):
            raise InputError('page needs server = "nginx" and client = "chromium"')
        return implied
