"""Improves orders.txt by timing the kernels of lib/generated/ on this CPU, which must have AVX-512 IFMA.

Run `python -m generator` before and after. The proofs do not rely on an order being valid: they check it.
"""

import argparse
import ctypes
import re
import struct
import subprocess
from collections.abc import Hashable
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import iced_x86 as iced

from . import orders

HERE = Path(__file__).parent
GENERATED = HERE.parent / "lib/generated"
THIRD_ARGUMENTS = {"lb_ifma_sum_of_multiples_vartime": 32}  # for the others, a buffer
READS = iced.OpAccess.READ, iced.OpAccess.COND_READ


class Block(ctypes.Structure):
    """As in tune.c."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("kernel", "third", "code")),
        *((name, ctypes.c_char_p) for name in ("instructions", "conflicts")),
        *((name, ctypes.c_int) for name in ("count", "calls")),
    )


class Uses(NamedTuple):
    """Of registers, flags and memory. A block reaches each of its vectors in memory by one name."""

    touches: set[Hashable]
    writes: set[Hashable]

    def conflicts(self, other: "Uses") -> bool:
        return bool(self.writes & other.touches or self.touches & other.writes)


def _uses(instruction: iced.Instruction) -> Uses:
    info = iced.InstructionInfoFactory().info(instruction)
    accesses: list[tuple[Hashable, bool]] = [
        *((iced.RegisterExt.full_register(r.register), r.access not in READS) for r in info.used_registers()),
        *(((m.base, m.displacement), m.access not in READS) for m in info.used_memory()),
    ]
    if instruction.rflags_read or instruction.rflags_modified:
        accesses.append(("flags", bool(instruction.rflags_modified)))
    return Uses({place for place, _ in accesses}, {place for place, written in accesses if written})


def _improve(library: ctypes.CDLL, kernel: str, number: int, length: int, tries: int) -> list[int]:
    start, code = (
        ctypes.cast(library[name], ctypes.c_void_p).value or 0 for name in (kernel, f"block{number}")
    )
    data = ctypes.string_at(code, 15 * length)
    decoder, records, uses = iced.Decoder(64, data), b"", []
    for each in islice(decoder, length):
        displacement = decoder.get_constant_offsets(each).displacement_offset * each.is_ip_rel_memory_operand
        records += struct.pack("15sBii", data[each.ip : each.next_ip], each.len, each.ip, displacement)
        uses.append(_uses(each))
    conflicts = bytes(a.conflicts(b) for a in uses for b in uses)
    order = (ctypes.c_int * length)()
    block = Block(start, THIRD_ARGUMENTS.get(kernel), code, records, conflicts, length)
    share = library.improve(block, order, tries)
    print(f"{kernel}, block {number} of {length} instructions: {share:.3f} of the time", flush=True)
    return list(order)


def _build(source: str, folder: Path) -> ctypes.CDLL:
    """The search beside the kernels, with these and their blocks exported."""
    numbers = count()
    exported = re.sub(r"/\* order", lambda _: ".globl block{0}; block{0}: /*".format(next(numbers)), source)
    (folder / "kernels.S").write_text(exported.replace(".hidden", ".protected"))
    files = HERE / "tune.c", GENERATED / "constants.c", folder / "kernels.S"
    options = "-O2", "-shared", "-fPIC", "-Wl,-Bsymbolic", f"-I{GENERATED.parent}"
    subprocess.run(["cc", *options, "-o", folder / "tune.so", *files], check=True)
    library = ctypes.CDLL(str(folder / "tune.so"))
    library.improve.restype = ctypes.c_double
    return library


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m generator.tune", description=__doc__)
    parser.add_argument("--tries", type=int, default=100_000, help="for each block")
    parser.add_argument("--only", default="", metavar="PATTERN", help="of `kernel, block N`")
    options, old, new = parser.parse_args(), orders.load(), {}
    for path in sorted(GENERATED.glob("*.S")):
        source = path.read_text()
        with TemporaryDirectory() as folder:
            blocks = list(orders.MARKED_BLOCK.finditer(source))
            library = _build(source, Path(folder)) if blocks else None
        for number, match in enumerate(blocks):
            kernel, length = (
                re.findall(r"\.globl (\w+)", source[: match.start()])[-1],
                match[2].count("\n") + 1,
            )
            new[match[1]] = before = old.get(match[1], list(range(length)))
            if library and re.search(options.only, f"{kernel}, block {number}"):
                new[match[1]] = [before[i] for i in _improve(library, kernel, number, length, options.tries)]
    orders.save(new)


if __name__ == "__main__":
    main()
