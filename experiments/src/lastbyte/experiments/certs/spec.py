"""The settings of an arm that shape its certificates."""

import hashlib
import os
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
    model_validator,
)

from lastbyte.experiments import units
from lastbyte.experiments.algorithms import SIGNATURES, canonical_signature
from lastbyte.experiments.errors import InputError
from lastbyte.experiments.sweep.names import printable

MAX_CHAIN_LENGTH = 100  # libssl's default depth
MAX_CHAIN_BYTES = 2**20
MAX_SCT_COUNT = 16


def _leaf_signature(name: object) -> str:
    algorithm = SIGNATURES[canonical_signature(name)]
    if algorithm.tls_scheme is None:
        raise InputError(
            f"{algorithm.name} signs certificates, not handshakes: give it as root_signature or "
            'intermediate_signature, and give the leaf another, such as "ML-DSA-44"'
        )
    return algorithm.name


def _one_or_more_signatures(names: object) -> str | tuple[str, ...]:
    if isinstance(names, list | tuple):
        return tuple(map(canonical_signature, names))
    return canonical_signature(names)


def _chain_bytes(value: object) -> int:
    if (count := units.byte_count(value)) > MAX_CHAIN_BYTES:
        raise InputError(f'{value} is over the limit: write at most "1 MiB"')
    return count


def _path(value: object) -> Path:
    """pydantic's own conversion refuses a name that is not UTF-8."""
    if not isinstance(value, str | Path) or "\0" in str(value):
        raise InputError(f'{value!r} is not a path: write one such as "fullchain.pem"')
    return Path(value)


def _resolve(path: Path, info: ValidationInfo) -> Path:
    # Links stay links, since renewal tools move them to each new certificate.
    expanded = os.path.expanduser(path)  # noqa: PTH111 (Path's own raises on an unknown user)
    return (Path((info.context or {}).get("folder", ".")) / expanded).absolute()


ByteCount = Annotated[
    int, BeforeValidator(_chain_bytes), PlainSerializer(lambda count: f"{count} B", when_used="json")
]
LeafSignature = Annotated[str, BeforeValidator(_leaf_signature)]
AnySignature = Annotated[str, BeforeValidator(canonical_signature)]
Signatures = Annotated[str | tuple[str, ...], BeforeValidator(_one_or_more_signatures)]
ChainLength = Annotated[int, Field(strict=True, ge=1, le=MAX_CHAIN_LENGTH)]
UserFile = Annotated[
    Path, BeforeValidator(_path), AfterValidator(_resolve), PlainSerializer(printable, when_used="json")
]

_SHAPE = ("chain_length", "chain_size", "sct_count")
_ALGORITHMS = ("signature", "intermediate_signature", "root_signature", "sct_signature")
_DECIDED_BY = {"chain_file": ("like", *_ALGORITHMS, *_SHAPE), "like": _SHAPE}
_NEEDS = {"key_file": "chain_file", "root_file": "chain_file", "client_chain_length": "client_signature"}


class ChainSpec(BaseModel):
    """A chain to issue, to mirror (`like`) or to use as it is (`chain_file`)."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    # The key at each level. A level left out follows the one below it.
    signature: LeafSignature | None = None  # None only where a file decides
    intermediate_signature: Signatures | None = None  # one for all, or each from the leaf's issuer up
    root_signature: AnySignature | None = None
    chain_length: ChainLength | None = None  # certificates without the root; None only where a file decides
    chain_size: ByteCount | None = None  # of their DER in all
    sct_count: int = Field(default=0, strict=True, ge=0, le=MAX_SCT_COUNT)  # certificate transparency
    sct_signature: AnySignature | None = None  # what they are sized for; default: `signature`
    suppress_intermediates: bool = False  # the client holds them, so only the leaf is sent

    like: UserFile | None = None
    chain_file: UserFile | None = None
    key_file: UserFile | None = None  # default: the key is in chain_file
    root_file: UserFile | None = None  # default: the chain's last certificate is trusted
    sent_alone: bool = False  # the file lacks the leaf's issuer because the server sends none

    client_signature: LeafSignature | None = None  # the keys of a client's chain
    client_chain_length: ChainLength | None = None  # default 1

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, given: object) -> object:
        if not isinstance(given, dict) or any(given.get(source) is not None for source in _DECIDED_BY):
            return given
        listed = given.get("intermediate_signature")
        length = len(listed) + 1 if isinstance(listed, list | tuple) else 2
        defaults = {"signature": "RSA-2048", "chain_length": length}
        return given | {key: value for key, value in defaults.items() if given.get(key) is None}

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        given = self.model_dump(exclude_defaults=True)
        for source, keys in _DECIDED_BY.items():
            for key in keys:
                if source in given and key in given:
                    raise InputError(f"{key} cannot be set beside {source}, which decides it: remove one")
        for key, needed in _NEEDS.items():
            if key in given and needed not in given:
                raise InputError(f"{key} has no effect without {needed}: add {needed}, or remove {key}")
        if self.sent_alone and not (self.like or self.chain_file):
            raise InputError("sent_alone has no effect without like or chain_file: add one, or remove it")
        if self.sct_signature and not (self.sct_count or self.like):
            raise InputError("sct_signature has no effect without sct_count: add sct_count = 2")
        if self.chain_length:
            self.check_intermediates(self.chain_length - 1, "chain_length")
        return self

    def check_intermediates(self, count: int, source: str) -> None:
        """Refuse settings that do not fit the `count` intermediates which the key `source` gives."""
        for key in ("intermediate_signature", "suppress_intermediates"):
            if getattr(self, key) and count == 0:
                raise InputError(f"{key} is set, but {source} gives no intermediate: remove {key}")
        listed = self.intermediate_signature
        if isinstance(listed, tuple) and len(listed) != count:
            raise InputError(
                f"intermediate_signature lists {len(listed)}, but {source} gives {count} between the leaf "
                f"and the root: list {count}, or name one algorithm for all"
            )


def fingerprint(spec: ChainSpec) -> str | None:
    """A digest of the user's certificates, however their files are laid out. Keys take no part."""
    if not (path := spec.like or spec.chain_file):
        return None
    from lastbyte.experiments.certs import formats, order, pem  # slow to import, and most sweeps name no file

    files = [order.read_chain("like" if spec.like else "chain_file", path)]
    if spec.root_file:
        files.append(formats.read_certificates("root_file", spec.root_file))
    return hashlib.sha256(b"\n".join(map(pem.encode, files))).hexdigest()
