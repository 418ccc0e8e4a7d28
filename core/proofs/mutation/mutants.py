"""Changes one instruction of a function."""

import random
from collections.abc import Iterator
from typing import NamedTuple

import iced_x86 as iced

from ..errors import Rejected
from ..machine import arm64_state
from ..machine.library import Library

NOPS = {"x64": bytes.fromhex("90"), "AArch64": bytes.fromhex("1f2003d5")}
_WITHOUT_CARRY = {"ADC_": "ADD_", "SBB_": "SUB_"}
_CODE_NAMES = {code: name for name, code in vars(iced.Code).items() if name.isupper()}


class Located(NamedTuple):
    address: int
    data: bytes
    text: str


def decoded(architecture: str, data: bytes, address: int) -> Located | None:
    if architecture == "x64":
        instruction = iced.Decoder(64, data, ip=address).decode()
        return (
            None if instruction.is_invalid else Located(address, data[: instruction.len], f"{instruction:i}")
        )
    try:
        return Located(address, data[:4], str(arm64_state.decode(data[:4], address)))
    except Rejected:
        return None


def instructions(library: Library, symbol: str) -> Iterator[Located]:
    span = library.symbol(symbol)
    address = span.start
    while address in span and (found := decoded(library.architecture, library.read(address, 15), address)):
        yield found
        address += len(found.data)


def padded(architecture: str, data: bytes, size: int) -> bytes:
    return (data + NOPS[architecture] * size)[:size]


def without_carry(architecture: str, original: Located) -> bytes | None:
    """The plain addition or subtraction, if the instruction is one that reads the carry flag."""
    if architecture == "AArch64":
        word = int.from_bytes(original.data, "little")
        return (word ^ 0x11000000).to_bytes(4, "little") if word & 0x1FE0FC00 == 0x1A000000 else None
    instruction = iced.Decoder(64, original.data, ip=original.address).decode()
    name = _CODE_NAMES[instruction.code]
    if name[:4] not in _WITHOUT_CARRY:
        return None
    instruction.code = getattr(iced.Code, _WITHOUT_CARRY[name[:4]] + name[4:])
    encoder = iced.Encoder(64)
    encoder.encode(instruction, original.address)
    return padded(architecture, encoder.take_buffer(), len(original.data))


def mutants(library: Library, symbol: str, generator: random.Random) -> Iterator[Located]:
    """Each instruction deleted, deprived of its carry, and twice with one bit of its encoding flipped."""
    architecture = library.architecture
    for original in instructions(library, symbol):
        address, size = original.address, len(original.data)
        yield Located(address, padded(architecture, b"", size), f"`{original.text}` deleted")
        if plain := without_carry(architecture, original):
            yield Located(address, plain, f"`{original.text}` without its carry")
        flips = []
        for bit in range(8 * size):
            data = (int.from_bytes(original.data, "little") ^ 1 << bit).to_bytes(size, "little")
            if (
                (new := decoded(architecture, data, address))
                and new.data == data
                and new.text != original.text
            ):
                flips.append(new._replace(text=f"`{original.text}` changed to `{new.text}`"))
        yield from generator.sample(flips, min(2, len(flips)))
