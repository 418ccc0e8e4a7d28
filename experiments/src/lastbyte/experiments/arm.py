"""An arm: one TLS configuration under comparison."""

from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from lastbyte.experiments import units
from lastbyte.experiments.algorithms import canonical_group
from lastbyte.experiments.certs.spec import ChainSpec
from lastbyte.experiments.errors import InputError
from lastbyte.experiments.sweep.names import match_name

MIN_RECORD_BYTES = 256
MAX_RECORD_BYTES = 2**14
MAX_TICKETS = 16

Provider = Literal["lastbyte", "openssl"]


def _provider(name: object) -> str:
    return match_name(name, get_args(Provider), "provider")


def _record_bytes(value: object) -> int:
    if not MIN_RECORD_BYTES <= (count := units.byte_count(value)) <= MAX_RECORD_BYTES:
        raise InputError(f'{value} is out of range: write from "{MIN_RECORD_BYTES} B" to "16 KiB"')
    return count


def _ticket_count(value: object) -> object:
    if value is True:
        raise InputError("this is a count: write 1, or 2 as OpenSSL sends by default")
    return value


GroupName = Annotated[str, BeforeValidator(canonical_group)]
RecordSize = Annotated[
    int, BeforeValidator(_record_bytes), PlainSerializer(lambda count: f"{count} B", when_used="json")
]


class Arm(ChainSpec):
    group: GroupName = "X25519MLKEM768"
    first_key_share: GroupName | None = None  # a wrong guess, which costs a HelloRetryRequest
    resumption: bool = False  # with a ticket from a connection off the link
    early_data: bool = False  # the request goes in the first flight; implies resumption
    tickets: Annotated[int, Field(ge=0, le=MAX_TICKETS), BeforeValidator(_ticket_count)] = 0
    record_size: RecordSize = MAX_RECORD_BYTES  # of the response
    provider: Annotated[Provider, BeforeValidator(_provider)] = "lastbyte"

    @model_validator(mode="before")
    @classmethod
    def _resume_for_early_data(cls, given: object) -> object:
        if isinstance(given, dict) and "early_data" in given:
            return {"resumption": given["early_data"]} | given
        return given

    @model_validator(mode="after")
    def _refuse_contradictory_connections(self) -> Self:
        if self.first_key_share == self.group:
            raise InputError(
                f"first_key_share is the arm's group, {self.group}, so it forces no retry: "
                "name another group, or remove first_key_share"
            )
        if self.early_data and not self.resumption:
            raise InputError("early_data needs a resumed session: write resumption = true")
        if self.early_data and self.first_key_share:
            raise InputError("early_data is rejected after the retry that first_key_share forces: remove one")
        if self.resumption and self.tickets > 1:
            raise InputError("a resumed handshake brings at most one ticket: write tickets = 1")
        return self
