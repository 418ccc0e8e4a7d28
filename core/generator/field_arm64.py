"""The kernels of lib/field_64.h for Arm64. They rest on 2^255 = 19 and 2^256 = 38 mod p.

The bounds that make a second carry impossible are argued in field_x86.py.
"""

from collections.abc import Sequence

from .assembly import Assembly
from .constants import A24, COMB_ENTRIES


def _registers(first: int, count: int = 4) -> list[str]:
    return [f"x{first + i}" for i in range(count)]


A, B = _registers(3), _registers(7)


def _transfer(asm: Assembly, instruction: str, words: Sequence[str], pointer: str, offset: int = 0) -> None:
    for i in range(0, len(words), 2):
        asm(f"{instruction} {words[i]}, {words[i + 1]}, [{pointer}, #{offset + 8 * i}]")


def _add(asm: Assembly, total: Sequence[str], words: Sequence[str]) -> None:
    """Shorter words are extended with zeros."""
    asm.chain("adds", "adcs", total, total, [*words, *["xzr"] * (len(total) - len(words))])


def _subtract(asm: Assembly, total: Sequence[str], words: Sequence[str]) -> None:
    asm.chain("subs", "sbcs", total, total, [*words, *["xzr"] * (len(total) - len(words))])


def _sum_or_difference(asm: Assembly, out: str, a: str, b: str, *, subtract: bool) -> None:
    left, right = _registers(4), _registers(8)
    combine = _subtract if subtract else _add
    _transfer(asm, "ldp", left, a)
    _transfer(asm, "ldp", right, b)
    combine(asm, left, right)
    asm("mov x12, #38", f"csel x12, x12, xzr, {'cc' if subtract else 'cs'}")
    combine(asm, left, ["x12"])
    _transfer(asm, "stp", left, out)


def _to_words(asm: Assembly) -> None:
    _transfer(asm, "ldp", A, "x1")
    asm("mov x7, #19", "lsr x8, x6, #63", f"and x6, x6, #{2**63 - 1:#x}", "madd x8, x8, x7, x7")
    _add(asm, A, ["x8"])
    asm("lsr x8, x6, #63", f"and x6, x6, #{2**63 - 1:#x}", "msub x8, x8, x7, x7")
    _subtract(asm, A, ["x8"])
    _transfer(asm, "stp", A, "x0")


def _select(asm: Assembly) -> None:
    asm("cmp x3, #0")
    _transfer(asm, "ldp", A, "x1")
    _transfer(asm, "ldp", B, "x2")
    asm.each("csel", A, A, B, ["eq"] * 4)
    _transfer(asm, "stp", A, "x0")


def _lookup(asm: Assembly) -> None:
    """x17 is all ones for a negative digit."""
    found = _registers(3, 12)
    asm(f"sub x17, x2, #{COMB_ENTRIES}", "asr x17, x17, #63", "eor x2, x2, x17")
    asm(f"and x2, x2, #{COMB_ENTRIES - 1}", "dup v0.2d, x2", "sub x2, x2, #1", "mov v0.d[1], x2")
    asm("mov x2, #2", "dup v1.2d, x2", f"add x2, x1, #{8 * COMB_ENTRIES}")
    totals = [f"v{16 + word}" for word in range(12)]
    asm(*(f"movi {total}.2d, #0" for total in totals))
    asm.label("1")  # four entries a turn; the lanes of v0 count down to the one that is wanted
    for mask in "v2", "v3":
        asm(f"cmeq {mask}.2d, v0.2d, #0", "sub v0.2d, v0.2d, v1.2d")
    for word, total in enumerate(totals):
        asm(f"ldr q4, [x1, #{8 * COMB_ENTRIES * word}]", f"ldr q5, [x1, #{8 * COMB_ENTRIES * word + 16}]")
        asm(f"bit {total}.16b, v4.16b, v2.16b", f"bit {total}.16b, v5.16b, v3.16b")
    asm("add x1, x1, #32", "cmp x1, x2", "b.ne 1b")
    for register, total in zip(found, totals, strict=True):
        asm(f"addp d4, {total}.2d", f"fmov {register}, d4")
    asm("cmp x17, #0")
    for first, second in zip(found[:4], found[4:8], strict=True):
        asm(f"csel x15, {first}, {second}, eq", f"csel {second}, {second}, {first}, eq", f"mov {first}, x15")
    # -t = (2^256 - 1 - t) - 37
    asm.each("eor", found[8:], found[8:], ["x17"] * 4)
    asm("mov x15, #37", "and x15, x15, x17")
    _subtract(asm, found[8:], ["x15"])
    _transfer(asm, "stp", found, "x0")


def _add_row(asm: Assembly, total: list[str], factor: str, row: list[str], *, fresh: bool = False) -> None:
    """total[:-1] + factor * row -> total, whose old words count as zero if fresh. Overwrites x1."""
    for i, other in enumerate(row):
        asm(f"mul {total[i] if fresh else 'x1'}, {factor}, {other}")
        if not fresh:
            asm(f"{'adcs' if i else 'adds'} {total[i]}, {total[i]}, x1")
    asm(f"mov {total[-1]}, xzr" if fresh else f"adc {total[-1]}, xzr, xzr")
    for i, other in enumerate(row):
        asm(f"umulh x1, {factor}, {other}", f"{'adcs' if i else 'adds'} {total[i + 1]}, {total[i + 1]}, x1")


def _schoolbook(asm: Assembly, total: list[str], a: list[str], b: list[str]) -> None:
    for i, factor in enumerate(b):
        _add_row(asm, total[i : i + len(a) + 1], factor, a, fresh=i == 0)


def _store_tight(asm: Assembly, words: list[str], top: str) -> None:
    """Fold a small fifth word and bit 255."""
    asm(f"extr {top}, {top}, {words[3]}, #63", f"and {words[3]}, {words[3]}, #{2**63 - 1:#x}")
    asm("mov x1, #19", f"mul w{top[1:]}, w{top[1:]}, w1")
    _add(asm, words, [top])
    _transfer(asm, "stp", words, "x0")


WIDE = [*_registers(11, 7), "x2"]


def _reduce(asm: Assembly) -> None:
    asm("mov x3, #38")
    _add_row(asm, [*WIDE[:4], "x4"], "x3", WIDE[4:])
    _store_tight(asm, WIDE[:4], "x4")


def _distance(asm: Assembly, x: list[str], y: list[str], sign: str) -> None:
    """x = |x - y|, and sign is all ones if x was the smaller."""
    _subtract(asm, x, y)
    asm(f"csetm {sign}, cc")
    asm.each("eor", x, x, [sign] * len(x))
    _subtract(asm, x, [sign] * len(x))


def _karatsuba(asm: Assembly) -> None:
    """In 128-bit halves, a0 b1 + a1 b0 = a0 b0 + a1 b1 + (a0 - a1)(b1 - b0): twelve products for sixteen."""
    low, high = WIDE[:4], WIDE[4:]
    _schoolbook(asm, low, A[:2], B[:2])
    _schoolbook(asm, high, A[2:], B[2:])
    _distance(asm, A[:2], A[2:], "x5")
    _distance(asm, B[2:], B[:2], "x6")
    negative = "x5"
    asm(f"eor {negative}, x5, x6")
    middle = ["x6", "x7", "x8", B[2]]  # a row's factor is spent before its top word is written
    _add_row(asm, middle[:3], B[2], A[:2], fresh=True)
    _add_row(asm, middle[1:], B[3], A[:2])
    asm.each("eor", middle, middle, [negative] * 4)
    asm(f"cmn {negative}, #1")
    asm.each("adcs", [*middle, negative], [*middle, negative], [*low, "xzr"])
    _add(asm, [*middle, negative], high)
    _add(asm, WIDE[2:], [*middle, negative])


def _square(asm: Assembly) -> None:
    _transfer(asm, "ldp", A, "x1")
    for i in range(3):
        _add_row(asm, WIDE[2 * i + 1 : i + 5], A[i], A[i + 1 :], fresh=i == 0)
    _add(asm, WIDE[1:7], WIDE[1:7])
    asm(f"adc {WIDE[7]}, xzr, xzr")
    halves = [WIDE[0], *B, "x1", A[0], A[1]]
    for i, word in enumerate(A):
        asm(f"mul {halves[2 * i]}, {word}, {word}", f"umulh {halves[2 * i + 1]}, {word}, {word}")
    _add(asm, WIDE[1:], halves[1:])
    _reduce(asm)


def _mul_a24_add(asm: Assembly) -> None:
    _transfer(asm, "ldp", A, "x1")
    _transfer(asm, "ldp", B, "x2")
    asm(f"mov x2, #{A24 & 0xFFFF}", f"movk x2, #{A24 >> 16}, lsl #16")
    _add_row(asm, [*B, "x11"], "x2", A)
    _store_tight(asm, B, "x11")


def source() -> str:
    asm = Assembly()
    for name, subtract in ("add", False), ("sub", True):
        with asm.function(f"lb_fe_{name}"):
            _sum_or_difference(asm, "x0", "x1", "x2", subtract=subtract)
    with asm.function("lb_fe_add_sub"):
        _sum_or_difference(asm, "x1", "x2", "x3", subtract=True)
        _sum_or_difference(asm, "x0", "x2", "x3", subtract=False)
    for name, write in {
        "lb_fe_to_words": _to_words,
        "lb_fe_select": _select,
        "lb_arm64_fe_lookup": _lookup,
        "lb_arm64_fe_square": _square,
        "lb_arm64_fe_mul_a24_add": _mul_a24_add,
    }.items():
        with asm.function(name):
            write(asm)
    for backend in "arm64", "arm64_karatsuba":
        with asm.function(f"lb_{backend}_fe_mul"):
            _transfer(asm, "ldp", A, "x1")
            _transfer(asm, "ldp", B, "x2")
            if backend == "arm64":
                _schoolbook(asm, WIDE, A, B)
            else:
                _karatsuba(asm)
            _reduce(asm)
    return asm.text()
