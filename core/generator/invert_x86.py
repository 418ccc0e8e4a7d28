"""lb_adx_invert: lib/invert.c for x86-64 with BMI1 and BMI2, at three cycles a divstep.

A batch holds the packed f and g of invert.c as complements, not_g = ~g and not_half_f = ~(f >> 1). With
addend = not_half_f ^ (zeta >> 63), an odd step is then not_g = (not_g >> 1) + addend in both of its cases.
"""

from .assembly import X86Assembly, memory_words
from .constants import P, words

LIMB_BITS = 60
BATCH_STEPS = 20
ROUNDS = 10

FRAME_BYTES = 184
F, G, D, E = (memory_words("rsp", 5, 40 * i) for i in range(4))
OUT, ROUNDS_LEFT, LIMB_MASK = memory_words("rsp", 3, 160)

ZETA, F_LOW, G_LOW = "rbp", "r14", "r15"


def _batch(asm: X86Assembly, label: str) -> list[str]:
    """Twenty steps from F_LOW and G_LOW. Returns the registers of u, v, q and r."""
    not_half_f, not_g, spare, addend, positive, swapped_zeta = "r8", "r9", "r10", "r11", "rsi", "rdi"
    # ~(low + 2^n) = (~low mod 2^20) - 2^20 - 2^n
    for packed, low, row_bit in (not_half_f, F_LOW, 41), (not_g, G_LOW, 62):
        asm("mov eax, 0xfffff", f"andn {packed}, {low}, rax")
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
    asm.label(f"{label}_unpack")
    # biased = packed + 2^41 - 2^20, and f = -2 * not_half_f - 1
    asm(f"add {not_half_f}, {not_half_f}")
    for complement, first, second in (not_half_f, "r10", "r11"), (not_g, "rsi", "rdi"):
        asm(f"movabs {second}, {2**41 - 2**20 - 1}", f"sub {second}, {complement}")
        asm(f"rorx {first}, {second}, 21", f"and {first}, {2**21 - 1}", f"sub {first}, {2**20 - 1}")
        asm(f"sar {second}, 42")
    return ["r10", "r11", "rsi", "rdi"]


def _apply_to_words(asm: X86Assembly, matrix: list[str], x: str, y: str) -> None:
    """(x, y) = matrix * (x, y) mod 2^64."""
    u, v, q, r = matrix
    asm(
        f"mov rax, {x}",
        f"mov rdx, {y}",
        f"imul {x}, {u}",
        f"imul rdx, {v}",
        f"imul rax, {q}",
        f"imul {y}, {r}",
    )
    asm(f"add {x}, rdx", f"add {y}, rax")


def _round_matrix(asm: X86Assembly) -> list[str]:
    """Sixty steps. Returns the registers of their matrix."""
    total = ["rbx", "rcx", "r12", "r13"]
    asm(f"mov {F_LOW}, {F[0]}", f"mov {G_LOW}, {G[0]}")
    for batch in range(3):
        matrix = _batch(asm, f"lb_adx_invert_batch{batch}")
        if batch < 2:
            _apply_to_words(asm, matrix, F_LOW, G_LOW)
            asm(f"shr {F_LOW}, {BATCH_STEPS}", f"shr {G_LOW}, {BATCH_STEPS}")
        if batch == 0:
            asm.each("mov", total, matrix)
        else:
            _apply_to_words(asm, matrix, total[0], total[2])
            _apply_to_words(asm, matrix, total[1], total[3])
    return total


def _apply(asm: X86Assembly, matrix: list[str], x: list[str], y: list[str], *, modular: bool) -> None:
    """(x, y) = matrix * (x, y) / 2^60, after adding the multiples of p that make it exact, if modular."""
    rows = [(x, matrix[:2], "r8", "r9", "rsi"), (y, matrix[2:], "r10", "r11", "rdi")]
    for i in range(5):
        for out, factors, low, high, multiple in rows:
            for j, (factor, limb) in enumerate(zip(factors, (x[i], y[i]), strict=True)):
                asm(f"mov rax, {factor}", f"imul {limb}")
                asm.chain(*(("mov", "mov") if i == j == 0 else ("add", "adc")), [low, high], ["rax", "rdx"])
            if modular and i == 0:
                asm(f"movabs {multiple}, {pow(19, -1, 2**LIMB_BITS)}", f"imul {multiple}, {low}")
                asm(f"and {multiple}, {LIMB_MASK}", "mov eax, 19", f"mul {multiple}")
                asm(f"sub {low}, rax", f"sbb {high}, rdx")
            if modular and i == 4:
                asm(f"mov eax, {2**15}", f"mul {multiple}", f"add {low}, rax", f"adc {high}, rdx")
            if i:
                asm(f"mov rax, {low}", f"and rax, {LIMB_MASK}", f"mov {out[i - 1]}, rax")
            asm(
                f"shr {low}, {LIMB_BITS}", f"mov rax, {high}", f"shl rax, {64 - LIMB_BITS}", f"add {low}, rax"
            )
            if i < 4:
                asm(f"sar {high}, {LIMB_BITS}")
    asm(f"mov {x[4]}, r8", f"mov {y[4]}, r10")


def _start(asm: X86Assembly) -> None:
    asm(f"mov {OUT}, rdi", f"movabs rcx, {2**LIMB_BITS - 1}", f"mov {LIMB_MASK}, rcx", "xor edx, edx")
    for i, word in enumerate(memory_words("rsi")):
        asm(f"mov rax, {word}", "mov r8, rax", f"shl rax, {4 * i}", "add rax, rdx", "and rax, rcx")
        asm(f"mov {G[i]}, rax", f"shr r8, {LIMB_BITS - 4 * i}", "mov rdx, r8")
    asm(f"mov {G[4]}, rdx")
    for slot, limb in zip(F, words(P, 5, LIMB_BITS), strict=True):
        asm(f"movabs rax, {limb}", f"mov {slot}, rax")
    asm.each("mov", D + E, [0] * 5 + [1] + [0] * 4)
    asm(f"mov {ZETA}, -1", f"mov {ROUNDS_LEFT}, {ROUNDS}")


def _finish(asm: X86Assembly) -> None:
    """Write sign(f) * d mod p. |d| < 11p, so d + 16p and 16p - d are both in (0, 2^260)."""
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
        matrix = _round_matrix(asm)
        asm.label("lb_adx_invert_update")
        _apply(asm, matrix, F, G, modular=False)
        _apply(asm, matrix, D, E, modular=True)
        asm(f"dec {ROUNDS_LEFT}", "jnz lb_adx_invert_round")
        asm.label("lb_adx_invert_finish")
        _finish(asm)
        asm(f"add rsp, {FRAME_BYTES}", f".cfi_adjust_cfa_offset -{FRAME_BYTES}")
    return asm.text()
