"""lb_ifma_ladder: the ladder of RFC 7748 section 5, at two products a step.

Spare lanes carry x3 and z3 times x1 (marked '), which takes the third product off the critical path.

    lane       0      1     2     3     4     5     6    7
    state      x2     z2    x3    z3    x3'   z3'
    sums       A      B     C     D     C'    D'
    product 1  AA     BB    DA    CB    D'A   C'B   AA   BB
    linear            E     S     T     S'    T'    AA   E      S = DA + CB, T = DA - CB, E = AA - BB
    left       BB     F     S     T     S'    T'                F = AA + a24 E
    product 2  BB AA  F E   S S   T T'  S'S   T'T'

F takes longest, so it is computed in place, while the right factors are carried and permuted.

A swap turns T and T' into their negatives and leaves the last row's lanes 2 to 5 as they are. So it only
has to choose what is squared: (A, B) or (C, D).
"""

from . import field_ifma as field
from .assembly import X86Assembly
from .constants import A24
from .field_ifma import Elements
from .schedule import kernel
from .vector import Vector, broadcast, constant, in_registers, lanes, swap_neighbours

ODD = lanes(1, 3, 5, 7)


def _first_state() -> Elements:
    x1 = field.from_words([broadcast(f"rdx + {8 * i}") for i in range(4)])
    unscaled = field.select(lanes(2, 4), x1, field.numbers(1, 0, 0, 1, 0, 1, 0, 0))
    return field.multiply(unscaled, field.select(lanes(4, 5), x1, field.numbers(1)))


def _step(state: Elements, swap: Vector) -> Elements:
    """swap is all ones or zero."""
    other_pair = swap & constant([2, 2, 0, 0, 0, 0, 2, 2])
    left = other_pair + constant([0, 1, 3, 2, 5, 4, 0, 1])
    right = other_pair + constant([0, 1, 0, 1, 0, 1, 0, 1])
    sums = field.carry(field.butterfly(state, ODD))
    products = field.multiply(field.shuffle(sums, left), field.shuffle(sums, right))

    signed = field.negate(products, ODD)
    neighbours = [swap_neighbours(limb) for limb in products]
    both = list(zip(neighbours, signed, strict=True))
    linear = [(other + own).only_in(lanes(1, 2, 3, 4, 5, 7), own) for other, own in both]
    base = [(other + own).only_in(lanes(2, 3, 4, 5), other) for other, own in both]
    right_factors = field.shuffle(field.carry(linear), constant([6, 7, 2, 5, 2, 5, 6, 7]))
    return field.multiply(
        field.carry_with_small_product(base, linear, [0, A24, 0, 0, 0, 0, 0, 0]), right_factors
    )


def source() -> str:
    asm = X86Assembly()
    with kernel(asm, "lb_ifma_ladder") as ladder:
        ladder.block(_first_state())
        asm("mov ecx, 254", "xor r8d, r8d")
        asm.label("lb_ifma_ladder_step")  # ecx is the bit's index, and r8 the previous bit
        asm("mov eax, ecx", "shr eax, 6", "mov rax, [rsi + 8 * rax]", "shrx rax, rax, rcx", "and eax, 1")
        asm("xor r8, rax", "neg r8", "vpbroadcastq zmm5, r8", "mov r8, rax")
        *state, swap = in_registers(0, 6)
        ladder.block(_step(state, swap))
        asm("sub ecx, 1", "jnc lb_ifma_ladder_step")
        asm.label("lb_ifma_ladder_finish")
        ladder.block(stores=field.to_memory(in_registers(0, 5), "rdi", 2))
    return asm.text()
