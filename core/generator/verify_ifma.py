"""The long computations of a verification, on two points at once, in variable time."""

from . import field_ifma as field
from . import pair_ifma as pair
from .assembly import X86Assembly
from .constants import ROOT_CHAIN
from .field_ifma import ELEMENTS_BYTES, Elements
from .pair_ifma import UPPER_HALF
from .schedule import kernel
from .vector import at, blend, constant, in_registers, permute, permute_two

TERM_BYTES, DIGITS_OFFSET = 192, 128  # of edwards_term
LARGEST_DIGIT = 8


def _state() -> Elements:
    return in_registers(0, 5)


def _write_root_powers(asm: X86Assembly) -> None:
    with kernel(asm, "lb_ifma_root_powers", len(ROOT_CHAIN) * ELEMENTS_BYTES) as powers:
        both = at("rsi")
        powers.block(field.from_words([permute(both, constant([i, i + 4])) for i in range(4)]))
        asm(f"lea rdx, [rip + {asm.constant([n for step in ROOT_CHAIN for n in step])}]", "mov r8, rsp")
        asm(f"mov r9d, {len(ROOT_CHAIN)}")
        asm.label("lb_ifma_root_powers_step")
        state = _state()
        powers.block(state, field.stores("r8", state))
        asm("mov rcx, [rdx]", f"imul rax, [rdx + 8], {ELEMENTS_BYTES}")
        asm.label("lb_ifma_root_powers_square")
        powers.block(field.carry(field.square(_state())))
        asm("dec ecx", "jnz lb_ifma_root_powers_square")
        powers.block(field.carry(field.multiply(_state(), field.load("rsp + rax"))))
        asm("add rdx, 16", f"add r8, {ELEMENTS_BYTES}", "dec r9d", "jnz lb_ifma_root_powers_step")
        powers.block(stores=field.to_memory(_state(), "rdi", 2))


def _load_points() -> Elements:
    halves = [(at(f"rsi + {TERM_BYTES * i}"), at(f"rsi + {TERM_BYTES * i + 64}")) for i in (0, 1)]
    words = []
    for word in range(4):
        lower, upper = (permute_two(xy, zt, constant(range(word, 16, 4))) for xy, zt in halves)
        words.append(blend(UPPER_HALF, upper, lower))
    return field.from_words(words)


def _write_sum_of_multiples(asm: X86Assembly) -> None:
    """The stack holds the prepared multiples from -8 to 8, and r10 points at that of 0."""
    name = "lb_ifma_sum_of_multiples_vartime"
    with kernel(asm, name, (2 * LARGEST_DIGIT + 1) * ELEMENTS_BYTES) as total:
        asm(f"lea r10, [rsp + {LARGEST_DIGIT * ELEMENTS_BYTES}]", "mov r8, r10", "mov r9, r10")
        total.block(_load_points(), field.stores("r10", pair.PREPARED_IDENTITY))
        asm(f"jmp {name}_prepare")
        asm.label(f"{name}_next_multiple")
        total.block(pair.add(_state(), field.load(f"r10 + {ELEMENTS_BYTES}")))
        asm.label(f"{name}_prepare")
        asm(f"add r8, {ELEMENTS_BYTES}", f"sub r9, {ELEMENTS_BYTES}")
        state = _state()
        prepared = pair.prepare(state)
        total.block(state, field.stores("r8", prepared) | field.stores("r9", pair.opposite(prepared)))
        asm("cmp r9, rsp", f"jne {name}_next_multiple")

        total.block(field.numbers(0, 1, 1, 0))
        asm("mov edx, edx")
        asm.label(f"{name}_window")
        for term, offset in enumerate(["r8", "r9"]):
            asm(f"movsx {offset}, byte ptr [rsi + rdx + {TERM_BYTES * term + DIGITS_OFFSET - 1}]")
            asm(f"imul {offset}, {offset}, {ELEMENTS_BYTES}")
        asm.label(f"{name}_look_up")
        total.block([*_state(), *field.select(UPPER_HALF, field.load("r10 + r9"), field.load("r10 + r8"))])
        asm.label(f"{name}_looked_up")
        asm("dec edx", f"jz {name}_last_add")
        asm.label(f"{name}_add")
        total.block(pair.add(_state(), in_registers(5, 5), pair.FOR_DOUBLING))
        asm("mov ecx, 3")
        asm.label(f"{name}_double")
        total.block(pair.double(_state(), pair.FOR_DOUBLING))
        asm("dec ecx", f"jnz {name}_double")
        asm.label(f"{name}_last_double")
        total.block(pair.double(_state(), pair.EXTENDED))
        asm(f"jmp {name}_window")
        asm.label(f"{name}_last_add")
        total.block(pair.add(_state(), in_registers(5, 5)))
        asm.label(f"{name}_two_points")
        state = _state()
        total.block(pair.add(pair.exchanged(state), pair.prepare(state)))
        total.block(stores=field.to_memory(_state(), "rdi", 4))


def source() -> str:
    asm = X86Assembly()
    _write_root_powers(asm)
    _write_sum_of_multiples(asm)
    return asm.text()
