"""Collects the lines of an assembly file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class Assembly:
    """Call it with instructions to append them."""

    def __init__(self, *preamble: str) -> None:
        self.lines = [*preamble, ".text"]
        self._constants: dict[tuple[int, ...], str] = {}

    def __call__(self, *instructions: str) -> None:
        self.lines += [f"    {instruction}" for instruction in instructions]

    def label(self, name: str) -> None:
        """A local symbol, which stays in the library for profilers and proofs."""
        self.lines.append(f"{name}:")

    def chain(self, first: str, rest: str, *columns: Sequence[object]) -> None:
        """A carry chain: instruction `first` on the first item of each column, `rest` on the others."""
        for i, operands in enumerate(zip(*columns, strict=True)):
            self(f"{rest if i else first} {', '.join(map(str, operands))}")

    def each(self, instruction: str, *columns: Sequence[object]) -> None:
        self.chain(instruction, instruction, *columns)

    def constant(self, words: Sequence[int]) -> str:
        """The label of some read-only words, aligned to 64 bytes."""
        key = tuple(word % 2**64 for word in words)
        return self._constants.setdefault(key, f".Lconstant{len(self._constants)}")

    @contextmanager
    def function(self, name: str, after_return: Sequence[str] = ()) -> Iterator[None]:
        self.lines += ["", f".globl {name}", f".hidden {name}", f".type {name}, %function", ".p2align 6"]
        self.label(name)
        self(".cfi_startproc")
        yield
        self("ret")
        self.lines += after_return
        self(".cfi_endproc")
        self.lines.append(f".size {name}, . - {name}")

    @contextmanager
    def inserting_at(self, line: int) -> Iterator[None]:
        later, self.lines = self.lines[line:], self.lines[:line]
        yield
        self.lines += later

    def text(self) -> str:
        lines = [*self.lines, "", ".section .rodata"]
        for words, label in self._constants.items():
            lines += [".p2align 6", f"{label}: .quad {', '.join(map(hex, words))}"]
        return "\n".join([*lines, '.section .note.GNU-stack, "", %progbits', ""])


class X86Assembly(Assembly):
    """Intel syntax, System V calling convention."""

    def __init__(self) -> None:
        super().__init__("#include <cet.h>", ".intel_syntax noprefix")

    @contextmanager
    def saving(self, *registers: str) -> Iterator[None]:
        for register in registers:
            self(f"push {register}", ".cfi_adjust_cfa_offset 8", f".cfi_rel_offset {register}, 0")
        yield
        for register in reversed(registers):
            self(f"pop {register}", ".cfi_adjust_cfa_offset -8", f".cfi_restore {register}")


def memory_words(base: str, count: int = 4, offset: int = 0) -> list[str]:
    """x86 operands for consecutive words."""
    return [f"qword ptr [{base} + {offset + 8 * i}]" for i in range(count)]
