"""The back ends, and the symbols by which each is found in the library."""

from dataclasses import dataclass

from .machine.arm64 import Arm64
from .machine.library import Library
from .machine.processor import Processor
from .machine.x86 import X86

PROCESSORS: dict[str, type[X86 | Arm64]] = {"x64": X86, "AArch64": Arm64}


def new_processor(library: Library) -> Processor:
    return PROCESSORS[library.architecture](library)


@dataclass(frozen=True)
class Backend:
    name: str

    def symbol(self, name: str) -> str:
        return f"lb_{self.name.replace('-', '_')}_{name}"

    def choose(self, cpu: Processor) -> None:
        """Leaves the library as it is once its first call has chosen this back end."""
        symbols = cpu.library.symbols
        (pointer,) = (span.start for name, span in symbols.items() if "chosen" in name.split("."))
        cpu.memory.place(pointer, [cpu.library.symbol(self.symbol("backend")).start])


PORTABLE, X86_64, ADX, IFMA = (Backend(name) for name in ("portable", "x86-64", "adx", "ifma"))
ARM64, KARATSUBA = (Backend(name) for name in ("arm64", "arm64-karatsuba"))
