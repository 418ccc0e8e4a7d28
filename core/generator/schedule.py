"""Turns a graph of vector.py into instructions: first their order, then their registers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from . import orders
from .assembly import X86Assembly
from .vector import ZERO, Mask, Unit, Vector

ISSUES_A_CYCLE = {Unit.MULTIPLY: 2, Unit.SHUFFLE: 2, Unit.ANY: 4}  # Zen 5; ANY is also the total
REGISTERS = frozenset(range(32))
CONSTANT_MASKS = ["k1", "k2", "k3", "k4", "k5", "k6", "k7"]
SECRET_MASKS = "k7", "k6"  # while these are in use, there is room for five constant ones
PAGE_BYTES = 4096


def _needed(results: Sequence[Vector]) -> list[Vector]:
    seen: set[Vector] = set()
    pending = list(results)
    while pending:
        value = pending.pop()
        if value.instruction and value not in seen:
            seen.add(value)
            pending += value.sources
    return sorted(seen, key=lambda value: value.serial)


def _in_order(results: Sequence[Vector], lookahead: int) -> list[Vector]:
    """List scheduling, longest path first. A short lookahead keeps few values alive."""
    waiting = _needed(results)
    path: dict[Vector, int] = defaultdict(int)
    for value in reversed(waiting):
        path[value] += value.latency
        for source in value.sources:
            path[source] = max(path[source], path[value])
    order: list[Vector] = []
    ready_at: dict[Vector, int] = {}
    cycle = 0
    while waiting:
        issued: Counter[Unit] = Counter()
        horizon = waiting[0].serial + lookahead
        for value in sorted((v for v in waiting if v.serial <= horizon), key=lambda v: -path[v]):
            ready = all(ready_at.get(s, cycle + 1) <= cycle for s in value.sources if s.instruction)
            if ready and all(issued[unit] < ISSUES_A_CYCLE[unit] for unit in (value.unit, Unit.ANY)):
                issued.update({value.unit, Unit.ANY})
                ready_at[value] = cycle + value.latency
                order.append(value)
                waiting.remove(value)
        cycle += 1
    return order


class Kernel:
    """A function made of blocks. Between blocks, values live in the registers that the blocks name."""

    def __init__(self, asm: X86Assembly, scratch_bytes: int) -> None:
        self.asm = asm
        self.masks: dict[Mask, str] = {}
        self._masks_line = len(asm.lines)
        self.scratch_bytes = scratch_bytes
        self.frame_bytes = scratch_bytes
        self.subroutines: list[str] = []

    def block(
        self, keep: Sequence[Vector] = (), stores: Mapping[str, Vector] | None = None, lookahead: int = 400
    ) -> None:
        """Compute `keep` into zmm0 and up, and `stores` into memory, which the block must not also read."""
        stores = stores or {}
        results = [*keep, *stores.values()]
        order = _in_order(results, lookahead)
        registers = _Registers(self, order, results)
        for value in order:
            registers.compute(value)
        for address, value in stores.items():
            registers.write(f"vmovdqu64 [{address}], zmm{registers.fetch(value)}")
        registers.move_to_first(keep)
        self.asm(*orders.tuned(registers.instructions))

    @contextmanager
    def subroutine(self, name: str) -> Iterator[None]:
        """Its code goes after the function's. It shares the masks, and has no stack of its own."""
        self.asm.label(name)
        yield
        start = self.asm.lines.index(f"{name}:")
        assert not any("rsp" in line for line in self.asm.lines[start:])
        self.asm("ret")
        self.subroutines += self.asm.lines[start:]
        del self.asm.lines[start:]

    def forget_masks(self) -> None:
        """Free the mask registers. Masks are loaded where the kernel starts, or at the last call of this."""
        self.masks = {}
        self._masks_line = len(self.asm.lines)

    def mask_register(self, mask: Mask | str) -> str:
        if isinstance(mask, str):
            return mask
        if mask not in self.masks:
            self.masks[mask] = register = CONSTANT_MASKS[len(self.masks)]
            with self.asm.inserting_at(self._masks_line):
                self.asm(f"mov eax, {mask.bits:#04x}", f"kmovw {register}, eax")
        return self.masks[mask]


@contextmanager
def kernel(asm: X86Assembly, name: str, scratch_bytes: int = 0) -> Iterator[Kernel]:
    """The scratch bytes start at rsp, which is aligned to 64."""
    subroutines: list[str] = []
    with asm.function(name, subroutines):
        asm("push rbp", ".cfi_adjust_cfa_offset 8", ".cfi_rel_offset rbp, 0")
        asm("mov rbp, rsp", ".cfi_def_cfa_register rbp", "and rsp, -64")
        start = len(asm.lines)
        body = Kernel(asm, scratch_bytes)
        yield body
        asm("vzeroupper", "leave", ".cfi_def_cfa rsp, 8")
        if body.subroutines:
            subroutines += ["    .cfi_def_cfa rbp, 16", *body.subroutines]
        with asm.inserting_at(start):
            for _ in range(body.frame_bytes // PAGE_BYTES):  # never step over a guard page
                asm(f"sub rsp, {PAGE_BYTES}", "mov qword ptr [rsp], 0")
            asm(f"sub rsp, {body.frame_bytes % PAGE_BYTES}")


class _Registers:
    """Allocates along one block. When registers run out, the value needed last goes to the stack."""

    def __init__(self, owner: Kernel, order: list[Vector], results: list[Vector]) -> None:
        self.owner, self.asm = owner, owner.asm
        self.uses: dict[Vector, list[int]] = defaultdict(list)
        for position, value in enumerate(order):
            for source in value.sources:
                self.uses[source].append(position)
        for value in results:
            self.uses[value].append(len(order))
        self.held = {value: value.register for value in self.uses if value.register is not None}
        self.slots: dict[Vector, int] = {}
        self._newest = 0
        self.instructions: list[str] = []
        self.write = self.instructions.append

    def _address(self, value: Vector) -> str | None:
        if value.words:
            return f"[rip + {self.asm.constant(value.words)}]"
        return f"[rsp + {self.slots[value]}]" if value in self.slots else value.address

    def _free_register(self) -> int:
        free = REGISTERS.difference(self.held.values())
        if free:
            # In turn, so that few instructions are kept in order merely by sharing a register.
            self._newest = min(free, key=lambda register: (register - self._newest - 1) % len(REGISTERS))
            return self._newest
        victim = max(self.held, key=lambda value: self.uses[value][0])
        if not self._address(victim):
            offsets = range(self.owner.scratch_bytes, self.owner.frame_bytes + 1, 64)
            self.slots[victim] = min(set(offsets) - set(self.slots.values()))
            self.owner.frame_bytes = max(self.owner.frame_bytes, self.slots[victim] + 64)
            self.write(f"vmovdqa64 {self._address(victim)}, zmm{self.held[victim]}")
        return self.held.pop(victim)

    def _copy(self, register: int, value: Vector) -> int:
        if value is ZERO:
            self.write(f"vpxord xmm{register}, xmm{register}, xmm{register}")
        elif value in self.held:
            self.write(f"vmovdqa64 zmm{register}, zmm{self.held[value]}")
        else:
            self.write(f"vmovdqu64 zmm{register}, {self._address(value)}")
        return register

    def fetch(self, value: Vector) -> int:
        if value not in self.held:
            self.held[value] = self._copy(self._free_register(), value)
        return self.held[value]

    def _operand(self, value: Vector, *, may_be_memory: bool) -> str:
        read_once = len(self.uses[value]) == 1
        if may_be_memory and value not in self.held and (read_once or value.words):
            return str(self._address(value))
        return f"zmm{self.fetch(value)}"

    def compute(self, value: Vector) -> None:
        last = len(value.inputs) - 1
        operands = [
            self._operand(source, may_be_memory=i == last and value.mask not in SECRET_MASKS)
            for i, source in enumerate(value.inputs)
        ]
        old = value.overwrites
        destination = None
        if old and old in self.held and len(self.uses[old]) == value.sources.count(old):
            destination = self.held[old]
        elif old:
            destination = self._copy(self._free_register(), old)
        for source in value.sources:
            self.uses[source].pop(0)
            if not self.uses[source]:
                self.held.pop(source, None)
        self.held[value] = self._free_register() if destination is None else destination
        mask = f"{{{self.owner.mask_register(value.mask)}}}" if value.mask else ""
        immediate = [] if value.immediate is None else [str(value.immediate)]
        self.write(
            f"{value.instruction} " + ", ".join([f"zmm{self.held[value]}{mask}", *operands, *immediate])
        )
        # Only now: making room for the result must not overwrite an operand on the stack.
        self.slots = {spilled: slot for spilled, slot in self.slots.items() if self.uses[spilled]}

    def move_to_first(self, values: Sequence[Vector]) -> None:
        self.held = {value: register for value, register in self.held.items() if value in values}
        for register, value in enumerate(values):
            occupant = next((other for other, its in self.held.items() if its == register), None)
            if occupant is value:
                continue
            if occupant:
                spare = max(REGISTERS.difference(self.held.values()))
                self.held[occupant] = self._copy(spare, occupant)
            self.held[value] = self._copy(register, value)
