"""Command lines for lastbyte-server and lastbyte-client, and the reading of their output."""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lastbyte.experiments import native
from lastbyte.experiments.certs.credentials import Credentials, Identity
from lastbyte.schema.arm import Arm
from lastbyte.schema.conditions import Transport

Line = dict[str, Any]  # what a program says of one connection


@dataclass(frozen=True)
class QuicFlags:
    """QUIC runs in the programs, so they are told what TCP takes from its lane."""

    client: tuple[str, ...] = ()
    server: tuple[str, ...] = ()

    @classmethod
    def of(cls, met: Transport) -> "QuicFlags | None":
        if met.transport != "quic":
            return None
        both = (
            f"--congestion={met.congestion}",
            f"--datagram-size={met.datagram_size}",
            f"--address-validation={met.address_validation}",
            *["--initial-pacing"] * bool(met.initial_pacing),
        )
        return cls(
            (*both, f"--initcwnd={met.client_initcwnd}", f"--initial-padding={met.initial_padding}"),
            (*both, f"--initcwnd={met.initcwnd}", f"--amplification-factor={met.amplification_factor}"),
        )


@dataclass
class Invocation:
    """The two programs' arguments, and the files that they expect in their working folder."""

    server: list[str] = field(default_factory=lambda: [str(native.SERVER), "--serial"])
    client: list[str] = field(default_factory=lambda: [str(native.CLIENT)])
    files: dict[str, bytes] = field(default_factory=dict)
    arm_count: int = 0

    def __post_init__(self) -> None:
        # A virtual clock may run for weeks, past the end of a certificate that is valid today.
        self.add_to_both(f"--verify-time={int(time.time())}")

    def add_to_both(self, *arguments: str) -> None:
        self.server += arguments
        self.client += arguments

    def add_file(self, purpose: str, content: bytes) -> str:
        name = f"{self.arm_count}-{purpose}"
        self.files[name] = content
        return name

    def add_arm(
        self,
        arm: Arm,
        credentials: Credentials,
        address: str,
        *,
        resumed: bool,
        modelled: bool,
        quic: QuicFlags | None = None,
    ) -> None:
        """Arms are numbered from 0. Arguments added next belong to this one.

        `modelled`: its CPU times will come from a --cpu-model, so that its real ones do not matter.
        """
        if self.arm_count:
            self.add_to_both("--next")
        self.arm_count += 1
        self.add_to_both(f"--group={arm.group}", f"--provider={arm.provider}")
        first_form, relative = credentials.first_and_landmark_forms
        self.server += [
            f"--listen={address}",
            f"--tickets={arm.tickets}",
            *(["--quic", *quic.server] if quic else [f"--record-size={arm.record_size}"]),
            *self._identity("server", first_form),
        ]
        root = self.add_file("root.pem", credentials.server.trusted_pem)
        self.client += [credentials.url, f"--connect={address}", f"--ca={root}"]
        self.client += [f"--client-hello={arm.client_hello}", *(["--quic", *quic.client] if quic else [])]
        if relative and relative.landmarks:
            landmarks = f"--landmarks={self.add_file('landmarks', relative.landmarks)}"
            self.server += [landmarks, f"--landmark-cert={self.add_file('landmark.pem', relative.chain_pem)}"]
            self.client += [landmarks] * (relative is credentials.server)
        if credentials.uses_falcon:
            self.add_to_both("--falcon")
        if credentials.client:
            self.client += self._identity("client", credentials.client)
            self.server += ["--client-ca", self.add_file("client-root.pem", credentials.client.trusted_pem)]
        if arm.first_key_share:
            self.client += ["--first-key-share", arm.first_key_share]
        if resumed:
            self.client += ["--resume"]
        if arm.early_data:
            self.add_to_both("--early-data")
        if modelled:
            self.add_to_both("--shortcuts")
        if resumed or not modelled or quic:  # QUIC's client also says there that it has left
            self.add_to_both(f"--warm-up=./{self.arm_count}-warm-up")

    def set_schedule(self, connections: Iterable[tuple[int, int, int]]) -> None:
        """Each is an arm's number, the bytes to fetch (0: no request) and the client's port (0: any)."""
        self.files["schedule"] = b"".join(b"%d %d %d\n" % connection for connection in connections)
        self.client += ["--schedule=schedule"]

    def _identity(self, owner: str, identity: Identity) -> list[str]:
        key = identity.key
        key_file = str(key) if isinstance(key, Path) else self.add_file(f"{owner}-key.pem", key)
        return [f"--cert={self.add_file(f'{owner}-chain.pem', identity.chain_pem)}", f"--key={key_file}"]


def read_lines(output: bytes) -> list[Line]:
    """The connections in a program's output, which may have been cut anywhere."""
    whole_lines = output.split(b"\n")[:-1]
    lines: list[Line] = json.loads(
        b"[%b]" % b",".join([line for line in whole_lines if line.startswith(b'{"status"')])
    )
    return lines
