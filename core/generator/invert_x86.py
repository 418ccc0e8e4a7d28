"""lb_adx_invert: lib/invert.c for x86-64 with BMI1 and BMI2, at three cycles a divstep.

A batch holds the packed f and g of invert.c as complements, not_g = ~g and not_half_f = ~(f >> 1). With
addend = not_half_f ^ (zeta >> 63), an odd step is then not_g = (not_g >> 1) + addend in both of its cases.

The steps are one long dependent chain and need only the lowest limbs. So the rest of each round's update
is spread between the next round's steps. The first round's "previous" matrix is 2^60 times the identity.
"""

from collections.abc import Iterator
from itertools import chain

from .assembly import X86Assembly, memory_words
from .constants import P, words

LIMB_BITS = 60
BATCH_STEPS = 20
ROUNDS = 10

F, G, D, E = (memory_words("rsp", 5, 40 * i) for i in range(4))
PREVIOUS, AFTER_20, AFTER_40 = (memory_words("rsp", 4, 160 + 32 * i) for i in range(3))  # u, v, q, r
F_LOW, G_LOW, OUT, ROUNDS_LEFT, LIMB_MASK = memory_words("rsp", 5, 256)
FRAME_BYTES = 296

ZETA = "rbp"
LOWS = ["r8", "r9"]  # f and g at the start of a batch
BATCH = ["r10", "r11", "rsi", "rdi"]  # a batch's matrix
ROWS = [("r12", "r13", "rbx"), ("r14", "r15", "rcx")]  # of the update: low and high word, multiple of p

Piece = list[str]  # a few instructions that leave nothing in the flags, rax or rdx


def _update_limb(i: int, row: int, x: list[str], y: list[str], *, modular: bool) -> Iterator[Piece]:
    """Column i of a row of PREVIOUS * (x, y) / 2^60. If modular, a multiple of p makes the division exact."""
    low, high, multiple = ROWS[row]
    out = (x, y)[row]
    accumulate = [f"add {low}, rax", f"adc {high}, rdx"]
    first = accumulate if i else [f"mov {low}, rax", f"mov {high}, rdx"]
    yield [f"mov rax, {PREVIOUS[2 * row]}", f"imul {x[i]}", *first]
    yield [f"mov rax, {PREVIOUS[2 * row + 1]}", f"imul {y[i]}", *accumulate]
    if modular and i == 0:
        inverse = pow(19, -1, 2**LIMB_BITS)
        yield [f"movabs {multiple}, {inverse}", f"imul {multiple}, {low}", f"and {multiple}, {LIMB_MASK}"]
        yield ["mov eax, 19", f"mul {multiple}", f"sub {low}, rax", f"sbb {high}, rdx"]
    if modular and i == 4:
        yield [f"mov eax, {2**15}", f"mul {multiple}", *accumulate]
    store = [f"mov rax, {low}", f"and rax, {LIMB_MASK}", f"mov {out[i - 1]}, rax"] if i else []
    shift = [f"shr {low}, {LIMB_BITS}", f"mov rax, {high}", f"shl rax, {64 - LIMB_BITS}", f"add {low}, rax"]
    yield [*store, *shift, *([f"sar {high}, {LIMB_BITS}"] if i < 4 else [])]


def _update(limbs: range, x: list[str], y: list[str], *, modular: bool, rows: int = 2) -> Iterator[Piece]:
    for i in limbs:
        for row in range(rows):
            yield from _update_limb(i, row, x, y, modular=modular)
    if limbs[-1] == 4:
        yield [f"mov {out[4]}, {low}" for out, (low, _, _) in zip((x, y), ROWS[:rows], strict=False)]


def _batch(asm: X86Assembly, label: str, background: Iterator[Piece]) -> None:
    """Twenty steps from LOWS to BATCH."""
    not_half_f, not_g = LOWS
    spare, addend, positive, swapped_zeta = BATCH
    # ~(low + 2^n) = (~low mod 2^20) - 2^20 - 2^n
    for packed, row_bit in (not_half_f, 41), (not_g, 62):
        asm("mov eax, 0xfffff", f"andn {packed}, {packed}, rax")
        asm(f"movabs rax, {-(2**BATCH_STEPS) - 2**row_bit}", f"add {packed}, rax")
    asm(f"sar {not_half_f}, 1")
    asm.label(f"{label}_steps")
    for _ in range(BATCH_STEPS):
        asm(f"mov {addend}, {ZETA}", f"sar {addend}, 63", f"xor {addend}, {not_half_f}")
        asm(f"mov {positive}, {ZETA}", f"shr {positive}, 63")
        asm(f"mov {swapped_zeta}, -2", f"sub {swapped_zeta}, {ZETA}", f"dec {ZETA}")
        asm(f"mov {spare}, {not_g}", f"sar {spare}, 1", f"lea {addend}, [{spare} + {addend}]")
        asm(f"cmovc {addend}, {spare}", f"andn {positive}, {not_g}, {positive}")
        asm(f"cmovnz {ZETA}, {swapped_zeta}", f"cmovnz {not_half_f}, {spare}")
        not_g, addend = addend, not_g
        asm(*next(background, []))
    asm.label(f"{label}_unpack")
    # biased = packed + 2^41 - 2^20, and f = -2 * not_half_f - 1
    asm(f"add {not_half_f}, {not_half_f}")
    for complement, first, second in (not_half_f, *BATCH[:2]), (not_g, *BATCH[2:]):
        asm(f"movabs {second}, {2**41 - 2**20 - 1}", f"sub {second}, {complement}")
        asm(f"rorx {first}, {second}, 21", f"and {first}, {2**21 - 1}", f"sub {first}, {2**20 - 1}")
        asm(f"sar {second}, 42")


def _row_times(asm: X86Assembly, out: str, row: int, x: str, y: str) -> None:
    """out = a row of BATCH * (x, y), mod 2^64."""
    asm(f"mov {out}, {x}", f"imul {out}, {BATCH[2 * row]}")
    asm(f"mov rdx, {y}", f"imul rdx, {BATCH[2 * row + 1]}", f"add {out}, rdx")


def _batch_times(asm: X86Assembly, out: list[str], matrix: list[str]) -> None:
    for i, entry in enumerate(out):
        _row_times(asm, "rax", i // 2, matrix[i % 2], matrix[i % 2 + 2])
        asm(f"mov {entry}, rax")


def _next_lows(asm: X86Assembly, f: str, g: str) -> None:
    for row, low in enumerate(LOWS):
        _row_times(asm, low, row, f, g)
        asm(f"shr {low}, {BATCH_STEPS}")


def _round(asm: X86Assembly) -> None:
    asm(*chain.from_iterable(_update(range(2), F, G, modular=False)))
    background = chain(_update(range(2, 5), F, G, modular=False), _update(range(5), D, E, modular=True))
    asm.each("mov", LOWS, [F[0], G[0]])
    _batch(asm, "lb_adx_invert_batch0", background)
    _next_lows(asm, F[0], G[0])
    asm.each("mov", [F_LOW, G_LOW, *AFTER_20], LOWS + BATCH)
    _batch(asm, "lb_adx_invert_batch1", background)
    _next_lows(asm, F_LOW, G_LOW)
    _batch_times(asm, AFTER_40, AFTER_20)
    _batch(asm, "lb_adx_invert_batch2", background)
    assert next(background, None) is None
    _batch_times(asm, PREVIOUS, AFTER_40)


def _start(asm: X86Assembly) -> None:
    asm(f"mov {OUT}, rdi", f"movabs rcx, {2**LIMB_BITS - 1}", f"mov {LIMB_MASK}, rcx", "xor edx, edx")
    for i, word in enumerate(memory_words("rsi")):
        asm(f"mov rax, {word}", "mov r8, rax", f"shl rax, {4 * i}", "add rax, rdx", "and rax, rcx")
        asm(f"mov {G[i]}, rax", f"shr r8, {LIMB_BITS - 4 * i}", "mov rdx, r8")
    asm(f"mov {G[4]}, rdx")
    for slot, limb in zip(F, words(P, 5, LIMB_BITS), strict=True):
        asm(f"movabs rax, {limb}", f"mov {slot}, rax")
    asm.each("mov", D + E, [0] * 5 + [1] + [0] * 4)
    asm("inc rcx")
    asm.each("mov", PREVIOUS, ["rcx", 0, 0, "rcx"])
    asm(f"mov {ZETA}, -1", f"mov {ROUNDS_LEFT}, {ROUNDS}")


def _finish(asm: X86Assembly) -> None:
    """Update f and d, and write sign(f) * d mod p. |d| < 11p, so 16p +- d is in (0, 2^260)."""
    for x, y, modular in (F, G, False), (D, E, True):
        asm(*chain.from_iterable(_update(range(5), x, y, modular=modular, rows=1)))
    result = ["r8", "r9", "r10", "r11", "rsi"]
    asm(f"mov rcx, {F[4]}", "sar rcx, 63", "or rcx, 1")
    asm(f"mov r8, {D[0]}", "imul r8, rcx", f"sub r8, {16 * 19}", "mov r9, r8", "sar r9, 63")
    for i in range(4):
        asm(f"mov rdx, {D[i + 1]}", "imul rdx, rcx")
        if i == 3:
            asm(f"add rdx, {16 << 15}")
        asm(f"movabs rax, {2 ** (LIMB_BITS - 4 * i)}", "imul rdx")
        asm(f"add {result[i]}, rax", f"adc {result[i + 1]}, rdx")
        if i < 3:
            asm(f"mov {result[i + 2]}, {result[i + 1]}", f"sar {result[i + 2]}, 63")
    asm("btr r11, 63", "adc rsi, rsi", "imul rsi, rsi, 19")
    asm.chain("add", "adc", result[:4], ["rsi", 0, 0, 0])
    asm(f"mov rdi, {OUT}")
    asm.each("mov", memory_words("rdi"), result[:4])


def source() -> str:
    asm = X86Assembly()
    with asm.function("lb_adx_invert"), asm.saving("rbx", "rbp", "r12", "r13", "r14", "r15"):
        asm(f"sub rsp, {FRAME_BYTES}", f".cfi_adjust_cfa_offset {FRAME_BYTES}")
        _start(asm)
        asm.label("lb_adx_invert_round")
        _round(asm)
        asm(f"dec {ROUNDS_LEFT}", "jnz lb_adx_invert_round")
        asm.label("lb_adx_invert_finish")
        _finish(asm)
        asm(f"add rsp, {FRAME_BYTES}", f".cfi_adjust_cfa_offset -{FRAME_BYTES}")
    return asm.text()
