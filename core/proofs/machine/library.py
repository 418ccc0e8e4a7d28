"""A linked shared library as the loader would map it: its bytes, its symbols and what it imports."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from ..errors import Rejected

# Made-up addresses are irregular, here and elsewhere: a round one that strayed into a sum could pass for 0.
BASE = 0x55A7_3C9D_0000
CANARY_ADDRESS = 0x5B1E_C7A3_6D28
_IMPORTS = 0x5D6B_E95C_37B0


@dataclass(frozen=True, eq=False)
class Library:
    architecture: str
    image: bytes
    """Mapped at BASE."""
    constant: tuple[range, ...]
    """The addresses that cannot change after loading."""
    symbols: dict[str, range]
    imports: dict[int, str]
    """A made-up address for each function from outside."""
    by_clang: bool = False

    @classmethod
    def load(cls, path: Path) -> Library:
        with path.open("rb") as stream:
            try:
                elf = ELFFile(stream)
            except ELFError:
                raise Rejected(f"{path} is not a shared library") from None
            exported = elf.get_section_by_name(".dynsym")
            if not isinstance(exported, SymbolTableSection) or not exported.get_symbol_by_name("lb_x25519"):
                raise Rejected(f"{path} is not liblb25519")
            segments = list(elf.iter_segments("PT_LOAD"))
            image = bytearray(max(s["p_vaddr"] + s["p_memsz"] for s in segments))
            for segment in segments:
                image[segment["p_vaddr"] : segment["p_vaddr"] + segment["p_filesz"]] = segment.data()
            fixed = [s for s in segments if not s["p_flags"] & P_FLAGS.PF_W]
            fixed += elf.iter_segments("PT_GNU_RELRO")
            table = elf.get_section_by_name(".symtab")
            if not isinstance(table, SymbolTableSection):
                raise Rejected(f"{path} has been stripped of its symbols: build it again without stripping")
            symbols = {
                s.name: _span(s["st_value"], s["st_size"]) for s in table.iter_symbols() if s["st_value"]
            }
            imports = _relocate(elf, image)
            constant = tuple(_span(s["p_vaddr"], s["p_memsz"]) for s in fixed)
            comment = elf.get_section_by_name(".comment")
            by_clang = comment is not None and b"clang" in comment.data()
            return cls(elf.get_machine_arch(), bytes(image), constant, symbols, imports, by_clang)

    @classmethod
    def empty(cls, architecture: str) -> Library:
        return cls(architecture, b"", (), {}, {})

    def symbol(self, name: str) -> range:
        if name not in self.symbols:
            raise Rejected(f"the library has no symbol {name}")
        return self.symbols[name]

    def read(self, address: int, size: int) -> bytes:
        return self.image[address - BASE : address - BASE + size]

    def is_constant(self, address: int, size: int) -> bool:
        return any(span.start <= address and address + size <= span.stop for span in self.constant)

    def patched(self, address: int, data: bytes) -> Library:
        offset = address - BASE
        return replace(self, image=self.image[:offset] + data + self.image[offset + len(data) :])

    def locate(self, address: int) -> str:
        before = [(span.start, name) for name, span in self.symbols.items() if span.start <= address and span]
        start, name = max(before, default=(0, ""))
        return f"{name}+{address - start:#x}"


def _span(offset: int, size: int) -> range:
    return range(BASE + offset, BASE + offset + size)


def _relocate(elf: ELFFile, image: bytearray) -> dict[int, str]:
    """Each relocation of a shared library on either architecture stores a symbol's address plus an addend."""
    imports = {}
    for section in elf.iter_sections():
        if isinstance(section, RelocationSection):
            table = elf.get_section(section["sh_link"])
            assert isinstance(table, SymbolTableSection)
            for relocation in section.iter_relocations():
                index = relocation["r_info_sym"]
                symbol = table.get_symbol(index)
                target = BASE + symbol["st_value"]
                if symbol.name == "__stack_chk_guard":
                    target = CANARY_ADDRESS
                elif index and symbol["st_shndx"] == "SHN_UNDEF":
                    target = _IMPORTS + 16 * index
                    imports[target] = symbol.name
                offset = relocation["r_offset"]
                image[offset : offset + 8] = (target + relocation["r_addend"]).to_bytes(8, "little")
    return imports
