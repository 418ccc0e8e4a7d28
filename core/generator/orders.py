"""The orders that tune.py found for the instructions of the long blocks.

orders.txt has a line for each block: a checksum of its instructions as first written, and their new
order. A block that has changed keeps its first order until it is tuned again.
"""

import re
import zlib
from pathlib import Path

FILE = Path(__file__).with_name("orders.txt")
MARKED_BLOCK = re.compile(r"/\* order (\w+) \*/\n(.*?)\n */\* end \*/", re.DOTALL)
_SHORTEST_BLOCK = 80


def load() -> dict[str, list[int]]:
    return {name: list(map(int, order)) for name, *order in map(str.split, FILE.read_text().splitlines())}


def save(orders: dict[str, list[int]]) -> None:
    FILE.write_text(
        "".join(f"{name} {' '.join(map(str, order))}\n" for name, order in sorted(orders.items()))
    )


def tuned(instructions: list[str]) -> list[str]:
    """The block, between marks by which tune.py finds it."""
    if len(instructions) < _SHORTEST_BLOCK:
        return instructions
    numbered_by_file = r"(?<=\.Lconstant)\d+|(?<=\{k)\d"
    name = f"{zlib.crc32(re.sub(numbered_by_file, '', str(instructions)).encode()):08x}"
    order = load().get(name, range(len(instructions)))
    return [f"/* order {name} */", *(instructions[i] for i in order), "/* end */"]
