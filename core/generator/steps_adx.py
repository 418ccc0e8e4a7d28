"""lib/steps.h for the adx back end, with the field operations in line. The letters are those of the RFCs.

Each operation has a local symbol that names it and its operands, such as step7.fe_square.rsp_32.rdi_0. It is
proved apart against the contract of that name, like a kernel that is called.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import NamedTuple

from . import field_x86
from .assembly import X86Assembly, memory_words

ELEMENT_BYTES = 32
ARGUMENT = "r14"  # the last one, which no operation overwrites


class Slot(NamedTuple):
    pointer: str
    offset: int

    @property
    def words(self) -> field_x86.Element:
        return memory_words(self.pointer, offset=self.offset)


def _slots(pointer: str, number: int) -> list[Slot]:
    return [Slot(pointer, ELEMENT_BYTES * i) for i in range(number)]


class Field:
    """The operations of lib/field.h, outputs first."""

    def __init__(self, asm: X86Assembly) -> None:
        self.asm, self._serials = asm, count()
        products = field_x86.Products(asm, field_x86.TwoChains, spare="r13")
        self.add = partial(self._write, "fe_add", partial(field_x86.add, asm))
        self.sub = partial(self._write, "fe_sub", partial(field_x86.subtract, asm))
        self.add_sub = partial(self._write, "fe_add_sub", partial(field_x86.add_and_subtract, asm))
        self.mul = partial(self._write, "fe_mul", products.multiply)
        self.square = partial(self._write, "fe_square", products.square)
        self.mul_a24_add = partial(self._write, "fe_mul_a24_add", products.multiply_a24_add)

    def _write(self, contract: str, write: Callable[..., None], *slots: Slot) -> None:
        name = ".".join([f"step{next(self._serials)}", contract, *(f"{s.pointer}_{s.offset}" for s in slots)])
        self.asm.label(name)
        write(*(slot.words for slot in slots))
        self.asm(f".size {name}, . - {name}")

    def select(self, out: Slot, a: Slot, b: Slot) -> None:
        field_x86.select(self.asm, out.words, a.words, b.words, ARGUMENT)

    @contextmanager
    def step(self, name: str, temporaries: int, *more_saved: str) -> Iterator[list[Slot]]:
        asm, frame_bytes = self.asm, ELEMENT_BYTES * temporaries
        with asm.function(f"lb_adx_{name}"), asm.saving("rbx", "rbp", "r12", "r13", *more_saved):
            asm(f"sub rsp, {frame_bytes}", f".cfi_adjust_cfa_offset {frame_bytes}")
            yield _slots("rsp", temporaries)
            asm(f"add rsp, {frame_bytes}", f".cfi_adjust_cfa_offset -{frame_bytes}")


def _ladder_step(fe: Field) -> None:
    x2, z2, x3, z3, x1 = *_slots("rdi", 4), Slot("rsi", 0)
    with fe.step("ladder_step", 9, ARGUMENT) as (a, b, c, d, da, cb, aa, bb, e):
        fe.asm(f"mov {ARGUMENT}, rdx")
        fe.add_sub(a, b, x2, z2)
        fe.add_sub(c, d, x3, z3)
        fe.select(bb, b, d)
        fe.mul(da, d, a)
        fe.select(aa, a, c)
        fe.mul(cb, c, b)
        fe.square(aa, aa)
        fe.square(bb, bb)
        fe.add_sub(c, d, da, cb)
        fe.sub(e, aa, bb)
        fe.square(d, d)
        fe.mul_a24_add(a, e, aa)
        fe.mul(x2, aa, bb)
        fe.mul(z2, a, e)
        fe.mul(z3, d, x1)
        fe.square(x3, c)


def _addition(fe: Field, name: str, *, with_z: bool) -> None:
    x, y, z, t = _slots("rdi", 4)
    y_plus_x, y_minus_x, twice_dt, twice_z = _slots("rsi", 4)
    with fe.step(name, 8) as (a, b, c, d, e, f, g, h):
        fe.add_sub(b, a, y, x)
        if with_z:
            fe.mul(d, z, twice_z)
        fe.mul(c, t, twice_dt)
        fe.mul(a, a, y_minus_x)
        fe.mul(b, b, y_plus_x)
        fe.add_sub(g, f, d if with_z else z, c)
        fe.mul(z, f, g)
        fe.add_sub(h, e, b, a)
        fe.mul(x, e, f)
        fe.mul(y, g, h)
        fe.mul(t, e, h)


def _doubling(fe: Field) -> None:
    x, y, z, t = _slots("rdi", 4)
    with fe.step("edwards_double", 7) as (a, b, zz, e, f, g, h):
        fe.square(a, x)
        fe.square(b, y)
        fe.add(e, x, y)
        fe.square(zz, z)
        fe.square(e, e)
        fe.add_sub(h, g, a, b)
        fe.add(f, g, zz)
        fe.add(f, f, zz)
        fe.mul(y, g, h)
        fe.sub(e, h, e)
        fe.mul(x, e, f)
        fe.mul(z, f, g)
        fe.asm("test sil, sil", "jz 1f")
        fe.mul(t, e, h)
        fe.asm.label("1")


def source() -> str:
    fe = Field(X86Assembly())
    _ladder_step(fe)
    _addition(fe, "edwards_add_entry", with_z=False)
    _addition(fe, "edwards_add_prepared", with_z=True)
    _doubling(fe)
    with fe.step("square_both", 0):
        for element in _slots("rdi", 2):
            fe.square(element, element)
    return fe.asm.text()
