"""The settings of an arm that shape its certificates."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lastbyte.schema import kinds
from lastbyte.schema.algorithm_names import canonical_signature
from lastbyte.schema.algorithms import SIGNATURES
from lastbyte.schema.errors import InputError
from lastbyte.schema.kinds import Kind, one_of
from lastbyte.schema.setting import setting, settings_of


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


_SIGNATURE = Kind(canonical_signature, "category", metavar="ALG", range="a signature")
_LEAF_SIGNATURE = replace(_SIGNATURE, parse=_leaf_signature)
_SIGNATURES = replace(
    _SIGNATURE,
    parse=_one_or_more_signatures,
    range="a signature, or a list",
    takes_list=True,
    to_column=lambda names: names if isinstance(names, str) else " ".join(names),
)
_CHAIN_LENGTH = kinds.COUNT.within("1", "100")  # libssl's default depth

_DEPTH = kinds.COUNT.within("1", "40")

# With what each implies.
PLANS: dict[str, dict[str, Any]] = {
    "today": {},
    "drop-in": {"signature": "ML-DSA-44"},
    "leaf-only": {"signature": "ML-DSA-44"},
    "suppressed": {"signature": "ML-DSA-44"},
    "falcon": {"signature": "Falcon-512"},
    "mtc-standalone": {"signature": "ML-DSA-44"},
    "mtc-landmark": {"signature": "ML-DSA-44"},
}
STANDALONE, LANDMARK = MTC_FORMS = ("mtc-standalone", "mtc-landmark")
_ONLY_FOR = {"standalone_depth": MTC_FORMS, "landmark_depth": (LANDMARK,), "fresh_landmarks": (LANDMARK,)}
_NOT_IN_MTC = ("intermediate_signature", "root_signature", "sct_signature", "suppress_intermediates")
_SHAPE = ("chain_length", "chain_size", "sct_count")
_ALGORITHMS = ("signature", "intermediate_signature", "root_signature", "sct_signature")
_DECIDED_BY = {"chain_file": ("like", "plan", *_ALGORITHMS, *_SHAPE), "like": _SHAPE, "plan": _SHAPE}
_NEEDS = {
    "key_file": ("chain_file",),
    "root_file": ("chain_file",),
    "sent_alone": ("like", "chain_file"),
    "sct_signature": ("sct_count", "like", "plan"),
    "client_chain_length": ("client_signature",),
}


@dataclass(frozen=True, kw_only=True)
class Certificates:
    """A chain to issue, to mirror (`like`) or to use as it is (`chain_file`)."""

    # `signature` and `chain_length` stay None only where a file or a plan decides them.
    signature: str | None = setting(
        _LEAF_SIGNATURE, "The leaf's key, which signs the handshake.", default=None, unset="RSA-2048"
    )
    intermediate_signature: str | tuple[str, ...] | None = setting(
        _SIGNATURES,
        "The intermediates' keys: one for all, or one for each from the leaf's issuer up.",
        default=None,
        unset="as the leaf",
    )
    root_signature: str | None = setting(
        _SIGNATURE,
        "The root's key. The root is not sent, but its signature on the level below is.",
        default=None,
        unset="as the level below",
    )
    chain_length: int | None = setting(
        _CHAIN_LENGTH, "Certificates without the root.", default=None, unset="2, or what the list implies"
    )
    chain_size: int | None = setting(
        kinds.BYTES_WITH_UNIT.within("0 B", "1 MiB"),
        "Pad the certificates to this size in all.",
        default=None,
        unset="no padding",
    )
    sct_count: int = setting(
        kinds.COUNT.within("0", "16"), "Certificate transparency signatures (SCTs) in the leaf.", default=0
    )
    sct_signature: str | None = setting(
        _SIGNATURE,
        "The algorithm that the SCTs are sized for. Today's logs use ECDSA-P256.",
        default=None,
        unset="as the leaf",
    )
    suppress_intermediates: bool = setting(
        kinds.SWITCH, "The client already has the intermediates, so only the leaf is sent.", default=False
    )
    plan: str | None = setting(
        one_of(*PLANS),
        "Turn `like`, or else the typical public chain, into an option for post-quantum certificates.",
        default=None,
    )
    fresh_landmarks: float = setting(
        kinds.PERCENT.within("0%", "100%"),
        "The share of clients that hold mtc-landmark's landmark. The others get the standalone form.",
        default=100.0,
    )
    standalone_depth: int = setting(
        _DEPTH, "Hashes in the proof of a standalone Merkle Tree Certificate.", default=12
    )
    landmark_depth: int = setting(_DEPTH, "Hashes in the proof of a landmark-relative one.", default=23)
    like: Path | None = setting(
        kinds.FILE, "Mirror the algorithms and sizes of this chain. No key is needed.", default=None
    )
    chain_file: Path | None = setting(kinds.FILE, "Send this very chain.", default=None)
    key_file: Path | None = setting(kinds.FILE, "Its private key.", default=None, unset="in chain_file")
    root_file: Path | None = setting(
        kinds.FILE, "What the client trusts.", default=None, unset="the chain's last certificate"
    )
    sent_alone: bool = setting(
        kinds.SWITCH, "The file lacks the leaf's issuer because the server sends none.", default=False
    )
    client_signature: str | None = setting(
        _LEAF_SIGNATURE, "Demand a client certificate, whose whole chain uses this algorithm.", default=None
    )
    client_chain_length: int | None = setting(
        _CHAIN_LENGTH, "The client's certificates without their root.", default=None, unset="1"
    )

    def implied_certificates(self) -> dict[str, Any]:
        """The defaults that hold where no file decides."""
        if self.plan and not self.chain_file:
            return {key: getattr(self, key) or value for key, value in PLANS[self.plan].items()}
        if self.like or self.chain_file:
            return {}
        listed = self.intermediate_signature
        length = len(listed) + 1 if isinstance(listed, tuple) else 2
        signature = self.signature or CERTIFICATES["signature"].unset
        return {"signature": signature, "chain_length": self.chain_length or length}

    def check_certificates(self) -> None:
        given = {key for key, each in CERTIFICATES.items() if getattr(self, key) != each.default}
        for source, keys in _DECIDED_BY.items():
            for key in keys:
                if {source, key} <= given:
                    raise InputError(f"{key} cannot be set beside {source}, which decides it: remove one")
        for key, needed in _NEEDS.items():
            if key in given and given.isdisjoint(needed):
                wanted = " or ".join(needed)
                raise InputError(f"{key} has no effect without {wanted}: add {wanted}, or remove {key}")
        if self.plan == "today" and (changed := given.intersection(_ALGORITHMS)):
            raise InputError(f'{min(changed)} would change the chain that plan = "today" keeps: remove one')
        for key, plans in _ONLY_FOR.items():
            if key in given and self.plan not in plans:
                raise InputError(f"{key} has no effect without the plan {' or '.join(plans)}: remove {key}")
        if self.plan in MTC_FORMS:
            self.check_fits_mtc()
        if self.chain_length:
            self.check_intermediates(self.chain_length - 1, "chain_length")

    @property
    def signature_above_leaf(self) -> str | None:
        """What `signature` makes of a mirror's issuers and SCTs."""
        return None if self.plan == "leaf-only" else self.signature

    def check_fits_mtc(self) -> None:
        for key in _NOT_IN_MTC:
            if getattr(self, key):
                raise InputError(
                    f"{key} is set, but a Merkle Tree Certificate has no chain and no SCTs: remove it"
                )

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


CERTIFICATES = settings_of(Certificates)
MAX_CHAIN_LENGTH = CERTIFICATES["chain_length"].kind.most
MAX_CHAIN_BYTES = CERTIFICATES["chain_size"].kind.most
