"""An arm: one TLS configuration under comparison."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from lastbyte.schema import hello, kinds
from lastbyte.schema.algorithm_names import canonical_group
from lastbyte.schema.certificates import Certificates
from lastbyte.schema.conditions import CONDITIONS, Conditions
from lastbyte.schema.errors import InputError
from lastbyte.schema.kinds import Kind, one_of
from lastbyte.schema.names import match_keys
from lastbyte.schema.programs import OURS, Programs
from lastbyte.schema.setting import parse_values, setting, settings_of

_GROUP = Kind(canonical_group, "category", metavar="ALG", range="a group")


@dataclass(frozen=True, kw_only=True)
class Handshake:
    group: str = setting(_GROUP, "The key exchange.", default="X25519MLKEM768")
    first_key_share: str | None = setting(
        _GROUP,
        "Another group, whose share the client sends first. The server's retry costs a round trip.",
        default=None,
    )
    client_hello: str | int = setting(
        hello.KIND,
        "A browser's size and key shares; only what the handshake needs; or that, padded to a size.",
        default=hello.BROWSER,
        formerly=hello.LEAN,
    )
    early_data: bool = setting(
        kinds.SWITCH,
        "The request goes with the ClientHello, which saves a round trip. Implies resumption.",
        default=False,
    )
    tickets: int = setting(
        kinds.COUNT.within("0", "16"),
        "Session tickets that the server sends ahead of the response; at most 1 after a resumed handshake.",
        default=0,
    )
    record_size: int = setting(
        kinds.BYTES_WITH_UNIT.within("256 B", "16 KiB"),
        "TCP only. Data in each record of the response. Smaller ones bring the first byte sooner, "
        "for 22 bytes each.",
        default=2**14,
        only="tcp",
    )
    provider: str = setting(
        one_of("lastbyte", "openssl"),
        "Whose code does X25519, Ed25519, ML-KEM and ML-DSA: ours and liboqs's, or stock OpenSSL's.",
        default="lastbyte",
    )


@dataclass(frozen=True, kw_only=True)
class Arm(Programs, Handshake, Certificates):
    overrides: dict[str, Any] = field(default_factory=dict)  # conditions that it sets for itself, by column

    @classmethod
    def parse(cls, table: object, folder: Path = Path()) -> Self:
        """From a sweep file's table. Paths in it are relative to `folder`."""
        typed = match_keys(table, _KEYS)
        for key, value in typed.items():
            if isinstance(value, list) and not _KEYS[key].kind.takes_list:
                raise InputError(f"{key}: an arm takes one value, not a list: write an arm for each")
        own, overrides = parse_values(ARM_SETTINGS, typed), parse_values(OVERRIDABLE, typed)
        own |= {name: (folder / path).absolute() for name, path in own.items() if isinstance(path, Path)}
        if own.get("early_data"):
            overrides.setdefault("resumption", True)
        arm = cls(**own, overrides=overrides)
        arm = replace(arm, **arm.implied_certificates(), **arm.implied_programs(folder))
        if arm.client != OURS:
            if "client_hello" in own:
                raise InputError("client_hello shapes only our own client's: remove it")
            arm = replace(arm, client_hello=hello.NATIVE)
        arm.check_certificates()
        arm._check_handshake()
        return arm

    def meeting(self, conditions: Conditions) -> Conditions:
        """What its connection meets: where both set a key, the arm wins."""
        return (replace(conditions, **self.overrides) if self.overrides else conditions).as_honoured()

    def _check_handshake(self) -> None:
        resumes = self.overrides.get("resumption")
        if self.first_key_share == self.group:
            raise InputError(
                f"first_key_share is the arm's group, {self.group}, so it forces no retry: "
                "name another group, or remove first_key_share"
            )
        if self.early_data and not resumes:
            raise InputError("early_data needs a resumed session: write resumption = true")
        if self.early_data and self.first_key_share:
            raise InputError("early_data is rejected after the retry that first_key_share forces: remove one")
        if resumes and self.tickets > 1:
            raise InputError("a resumed handshake brings at most one ticket: write tickets = 1")


ARM_SETTINGS = settings_of(Arm)
OVERRIDABLE = {key: each for key, each in CONDITIONS.items() if each.on_arm}
_KEYS = ARM_SETTINGS | OVERRIDABLE
