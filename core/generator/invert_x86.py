"""lb_adx_invert: the steps of lib/invert.h for x86-64 with BMI1 and AVX2, at three cycles each.

The steps are one long dependent chain in the integer registers. Meanwhile the vector units apply the matrix
of the batch before, which at first is 2^30 times the identity. Limb i of (f, g, d, e), in radix 2^30, is in
the four lanes of register ymm(i). The top limb has the sign, and the others are in [0, 2^30).
"""

from collections.abc import Iterator
from itertools import islice

from . import orders
from .assembly import X86Assembly, memory_words
from .constants import P, words

STEPS, BATCHES = 30, 20
PARITY_BIT = 64 - STEPS
BIAS = 0x5555_5555_5555_5555

LIMBS = [f"ymm{i}" for i in range(9)]
OWN, OTHER = "ymm9", "ymm10"  # a lane's factors for itself and for its neighbour: (u, r, u, r), (v, q, v, q)
COLUMN, PRODUCT, CARRY, MULTIPLE, LIMB_MASK = (f"ymm{i}" for i in range(11, 16))

F, G, DELTA, MINUS_TWO_BIASES, BATCHES_LEFT = "r8", "r9", "r10", "r11", "ebp"
MATRIX = U, V, Q, R = "rax", "rcx", "rdx", "rsi"


def _each_lane(asm: X86Assembly, value: int) -> str:
    return f"[rip + {asm.constant([value] * 4)}]"


def _matrix_to_lanes() -> list[str]:
    instructions = []
    for vector, first, second in (OWN, U, R), (OTHER, V, Q):
        half = vector.replace("y", "x")
        instructions += [f"vmovq {half}, {first}", f"vpinsrq {half}, {half}, {second}, 1"]
        instructions.append(f"vpermq {vector}, {vector}, 0b01000100")
    return instructions


def _apply_matrix(asm: X86Assembly) -> Iterator[str]:
    """To d and e it adds the multiple of p that lets 2^30 divide them.

    AVX2 cannot shift signed lanes, so each column is raised by 2^62 and each carry by 2^32.
    """
    for i, limb in enumerate(LIMBS):
        yield f"vpshufd {PRODUCT}, {limb}, 0b01001110"
        yield f"vpmuldq {COLUMN}, {limb}, {OWN}"
        yield f"vpmuldq {PRODUCT}, {PRODUCT}, {OTHER}"
        yield f"vpaddq {COLUMN}, {COLUMN}, {_each_lane(asm, 2**62 - (2**32 if i else 0))}"
        yield f"vpaddq {COLUMN}, {COLUMN}, {PRODUCT}"
        if i == 0:
            inverse = pow(19, -1, 2**STEPS)
            yield f"vpmuludq {MULTIPLE}, {COLUMN}, [rip + {asm.constant([0, 0, inverse, inverse])}]"
            yield f"vpand {MULTIPLE}, {MULTIPLE}, {LIMB_MASK}"
            yield f"vpmuldq {CARRY}, {MULTIPLE}, {_each_lane(asm, -19)}"
        if limb == LIMBS[-1]:
            yield f"vpsllq {MULTIPLE}, {MULTIPLE}, {255 - STEPS * i}"
            yield f"vpaddq {COLUMN}, {COLUMN}, {MULTIPLE}"
        yield f"vpaddq {COLUMN}, {COLUMN}, {CARRY}"
        yield f"vpsrlq {CARRY}, {COLUMN}, {STEPS}"
        if i:
            yield f"vpand {LIMBS[i - 1]}, {COLUMN}, {LIMB_MASK}"
    yield f"vpsubq {LIMBS[-1]}, {CARRY}, {_each_lane(asm, 2**32)}"


def _two_limbs(asm: X86Assembly, first: int) -> None:
    """Into COLUMN, as one limb of 60 bits."""
    asm(f"vpsllq {COLUMN}, {LIMBS[first + 1]}, {STEPS}", f"vpaddq {COLUMN}, {COLUMN}, {LIMBS[first]}")


def _pack(asm: X86Assembly) -> None:
    """The low bits of f and g as they will be once the matrix is applied."""
    _two_limbs(asm, 0)
    lows = COLUMN.replace("y", "x")
    asm(f"vmovq {F}, {lows}", f"vpextrq {G}, {lows}, 1", *_matrix_to_lanes())
    asm(f"imul {Q}, {F}", f"imul {V}, {G}", f"imul {G}, {R}", f"imul {F}, {U}")
    for packed, product, rest in (G, Q, 1 + BIAS), (F, V, 2**32):
        asm(f"add {packed}, {product}", f"shr {packed}, {STEPS}", f"shl {packed}, {PARITY_BIT}")
        asm(f"movabs {product}, {rest}", f"add {packed}, {product}")


def _step(asm: X86Assembly, bit: int) -> None:
    parity, unswapped_g, swapped_f, swapped_delta = MATRIX
    inverted = BIAS >> bit & 1
    asm(f"mov {parity}, {G}", f"add {parity}, 0" if bit == 63 else f"shl {parity}, {63 - bit}")
    asm(f"lea {unswapped_g}, [{G} + {F}]", f"{'cmovs' if inverted else 'cmovns'} {unswapped_g}, {G}")
    asm(f"lea {swapped_f}, [{MINUS_TWO_BIASES} + 2 * {G}]", f"sub {G}, {F}", f"add {F}, {F}")
    asm(f"mov {swapped_delta}, {DELTA}", f"neg {swapped_delta}")
    asm(f"or {parity}, {DELTA}" if inverted else f"andn {parity}, {DELTA}, {parity}")
    swap, keep = ("ns", "s") if inverted else ("s", "ns")
    asm(f"cmov{keep} {G}, {unswapped_g}", f"lea {DELTA}, [{DELTA} + 1]")
    asm(f"cmov{swap} {F}, {swapped_f}", f"cmov{swap} {DELTA}, {swapped_delta}")


def _unpack(asm: X86Assembly) -> None:
    for packed, first, second, bias in (G, Q, R, BIAS), (F, U, V, 0):
        asm(f"movabs {first}, {2**31 - bias}", f"add {first}, {packed}", f"sar {first}, 32")
        asm(f"lea {second}, [{packed} - {bias % 2**32}]", f"movsxd {second}, e{second[1:]}")


def _start(asm: X86Assembly) -> None:
    asm(f"vmovdqa {LIMB_MASK}, {_each_lane(asm, 2**STEPS - 1)}")
    source = memory_words("rsi")
    for i, (limb, of_p) in enumerate(zip(LIMBS, words(P, len(LIMBS), STEPS), strict=True)):
        word, shift = divmod(STEPS * i, 64)
        asm(f"mov rax, {source[word]}", f"shr rax, {shift}")
        if shift + STEPS > 64 and word < 3:
            asm(f"mov rcx, {source[word + 1]}", f"shl rcx, {64 - shift}", "add rax, rcx")
        half = limb.replace("y", "x")
        asm(f"and eax, {2**STEPS - 1}", f"vmovq {half}, rax", f"vpermq {limb}, {limb}, 0b01010001")
        asm(f"vpaddq {limb}, {limb}, [rip + {asm.constant([of_p, 0, 0, i == 0])}]")
    asm.each("mov", MATRIX, [2**STEPS, 0, 0, 2**STEPS])
    asm(f"xor {DELTA}, {DELTA}", f"movabs {MINUS_TWO_BIASES}, {-2 * BIAS % 2**64}")
    asm(f"mov {BATCHES_LEFT}, {BATCHES}")


def _finish(asm: X86Assembly) -> None:
    """Write sign(f) * d mod p, from five limbs in radix 2^60. |d| < 21p, so 32p +- d is in (0, 2^261)."""
    asm(*_matrix_to_lanes(), *_apply_matrix(asm))
    for i in range(4):
        _two_limbs(asm, 2 * i)
        asm(f"vmovdqu [rsp - {32 * (i + 1)}], {COLUMN}")
    d = [f"qword ptr [rsp - {32 * i + 16}]" for i in range(4)] + ["rbp"]
    top = LIMBS[-1].replace("y", "x")
    asm(f"vmovq rcx, {top}", f"vpermq {LIMBS[-1]}, {LIMBS[-1]}, 2", f"vmovq rbp, {top}", "vzeroupper")
    result = ["r8", "r9", "r10", "r11", "rsi"]
    asm("sar rcx, 63", "or rcx, 1")
    asm(f"mov r8, {d[0]}", "imul r8, rcx", f"sub r8, {32 * 19}", "mov r9, r8", "sar r9, 63")
    for i in range(4):
        asm(f"mov rdx, {d[i + 1]}", "imul rdx, rcx")
        if i == 3:
            asm(f"add rdx, {32 << 15}")
        asm(f"movabs rax, {2 ** (2 * STEPS - 4 * i)}", "imul rdx")
        asm(f"add {result[i]}, rax", f"adc {result[i + 1]}, rdx")
        if i < 3:
            asm(f"mov {result[i + 2]}, {result[i + 1]}", f"sar {result[i + 2]}, 63")
    asm("btr r11, 63", "adc rsi, rsi", "imul rsi, rsi, 19")
    asm.chain("add", "adc", result[:4], ["rsi", 0, 0, 0])
    asm.each("mov", memory_words("rdi"), result[:4])


def source() -> str:
    asm = X86Assembly()
    with asm.function("lb_adx_invert"), asm.saving("rbp"):
        _start(asm)
        asm.label("lb_adx_invert_batch")
        start = len(asm.lines)
        _pack(asm)
        background = _apply_matrix(asm)
        for bit in range(PARITY_BIT, 64):
            _step(asm, bit)
            asm(*islice(background, 4))
        _unpack(asm)
        batch, asm.lines = [line.strip() for line in asm.lines[start:]], asm.lines[:start]
        asm(*orders.tuned(batch))
        asm(f"dec {BATCHES_LEFT}", "jnz lb_adx_invert_batch")
        asm.label("lb_adx_invert_finish")
        _finish(asm)
    return asm.text()
