"""The settings of an arm that shape its certificates."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from lastbyte.experiments import units

ByteCount = Annotated[
    int, BeforeValidator(units.byte_count), PlainSerializer(lambda count: f"{count} B", when_used="json")
]


class ChainSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    signature: str = "RSA-2048"  # the leaf's key
    chain_length: int = Field(default=2, ge=1)  # certificates sent, without the root
    chain_size: ByteCount | None = None  # of their DER in all
    client_signature: str | None = None  # the key of a client certificate
