"""The kernels of lib/field_64.h for x86-64. They rest on 2^255 = 19 and 2^256 = 38 mod p."""

from .assembly import X86Assembly, memory_words
from .constants import A24

OUT, A, B = memory_words("rdi"), memory_words("rsi"), memory_words("rdx")
LOW = ["r8", "r9", "r10", "r11"]


def _add_word(asm: X86Assembly, words: list[str], word: str) -> None:
    asm.chain("add", "adc", words, [word, 0, 0, 0])


def _add(asm: X86Assembly, out: list[str], a: list[str], b: list[str], *, both_tight: bool) -> None:
    """After a carry out, the rest is below 2^255 + 2^24; if both are tight, it is below 2^25."""
    asm.each("mov", LOW, a)
    asm.chain("add", "adc", LOW, b)
    asm("sbb rax, rax", "and eax, 38")
    if both_tight:
        asm("add r8, rax")
    else:
        _add_word(asm, LOW, "rax")
    asm.each("mov", out, LOW)


def _subtract(asm: X86Assembly, out: list[str], a: list[str], b: list[str]) -> None:
    """After a borrow the rest is above 2^254, since b is tight, so there is no second one."""
    asm.each("mov", LOW, a)
    asm.chain("sub", "sbb", LOW, b)
    asm("sbb rax, rax", "and eax, 38")
    asm.chain("sub", "sbb", LOW, ["rax", 0, 0, 0])
    asm.each("mov", out, LOW)


def _to_words(asm: X86Assembly) -> None:
    """Fold bit 255 and add 19. If that sets bit 255, dropping it subtracts p; if not, take the 19 back."""
    asm.each("mov", LOW, A)
    asm("mov eax, 1", "btr r11, 63", "adc eax, 0", "imul eax, eax, 19")
    _add_word(asm, LOW, "rax")
    asm("mov eax, 1", "btr r11, 63", "sbb eax, 0", "imul eax, eax, 19")
    asm.chain("sub", "sbb", LOW, ["rax", 0, 0, 0])
    asm.each("mov", OUT, LOW)


def _select(asm: X86Assembly) -> None:
    asm.each("mov", LOW, A)
    asm("test ecx, ecx")
    for word, other in zip(LOW, B, strict=True):
        asm(f"mov rax, {other}", f"cmovnz {word}, rax")
    asm.each("mov", OUT, LOW)


def _lookup(asm: X86Assembly) -> None:
    """SSE2, two entries at a time. rax is all ones for a negative digit."""
    asm("lea rax, [rdx - 8]", "sar rax, 63", "xor edx, eax", "and edx, 7")
    asm("movd xmm4, edx", "pshufd xmm4, xmm4, 0")
    for pair in range(4):
        indices = asm.constant([(2 * pair + i) * (2**32 + 1) for i in range(2)])
        asm(f"movdqa xmm{pair}, [rip + {indices}]", f"pcmpeqd xmm{pair}, xmm4")
    found = [f"xmm{10 + i}" for i in range(6)]
    for i, both in enumerate(found):
        for word, total in (2 * i, both), (2 * i + 1, "xmm5"):
            asm(f"movdqa {total}, [rsi + {64 * word}]", f"pand {total}, xmm0")
            for pair in range(1, 4):
                asm(f"movdqa xmm4, [rsi + {64 * word + 16 * pair}]", f"pand xmm4, xmm{pair}")
                asm(f"por {total}, xmm4")
        asm(f"movdqa xmm4, {both}", f"punpcklqdq {both}, xmm5", "punpckhqdq xmm4, xmm5", f"por {both}, xmm4")
    asm("movd xmm0, eax", "pshufd xmm0, xmm0, 0")
    for first, second in zip(found[:2], found[2:4], strict=True):
        asm(f"movdqa xmm4, {first}", f"pxor xmm4, {second}", "pand xmm4, xmm0")
        asm(f"pxor {first}, xmm4", f"pxor {second}, xmm4")
    # -t = (2^256 - 1 - t) - 37
    asm.each("pxor", found[4:], ["xmm0"] * 2)
    asm.each("movdqu", [f"[rdi + {16 * i}]" for i in range(6)], found)
    third = memory_words("rdi", offset=64)
    asm.each("mov", LOW, third)
    asm("and eax, 37")
    asm.chain("sub", "sbb", LOW, ["rax", 0, 0, 0])
    asm.each("mov", third, LOW)


def _store_tight(asm: X86Assembly, words: list[str], top: str) -> None:
    """Fold a small fifth word and bit 255."""
    asm(f"btr {words[3]}, 63", f"adc {top}, {top}", f"imul {top}, {top}, 19")
    _add_word(asm, words, top)
    asm.each("mov", OUT, words)


class OneChain:
    """Products with MUL, which every x86-64 has. It overwrites rax, rdx and the flags."""

    prefix = "lb_x86_64"
    high_half = ("rbx", "rbp", "r12", "r13")

    @staticmethod
    def add_row(asm: X86Assembly, total: list[str], factor: str, row: list[str], *, fresh: bool) -> None:
        """total[:-1] + factor * row -> total, whose old words count as zero if fresh."""
        carry = total[-1]
        for i, (word, other) in enumerate(zip(total, row, strict=False)):
            asm(f"mov rax, {factor}", f"mul {other}")
            if fresh:
                asm(f"mov {word}, rax")
            else:
                asm(f"add {word}, rax", "adc rdx, 0")
            if i:
                asm(f"add {word}, {carry}", "adc rdx, 0")
            asm(f"mov {carry}, rdx")

    @staticmethod
    def double_and_add_squares(asm: X86Assembly, total: list[str]) -> None:
        asm(f"xor {total[7]}, {total[7]}")
        asm.chain("add", "adc", total[1:], total[1:])
        asm(f"mov rax, {A[0]}", "mul rax", f"mov {total[0]}, rax")
        for i in range(1, 4):
            asm("mov rcx, rdx", f"mov rax, {A[i]}", "mul rax")
            asm.chain("add", "adc", [*total[2 * i - 1 : 2 * i + 1], "rdx"], ["rcx", "rax", 0])
        asm(f"add {total[7]}, rdx")


class TwoChains:
    """Products with MULX. Low halves go up the carry flag (ADCX), high halves up the overflow flag (ADOX)."""

    prefix = "lb_adx"
    high_half = ("rbx", "rbp", "r12", "rcx")  # the last factor is in rdx before rcx is written

    @staticmethod
    def add_row(asm: X86Assembly, total: list[str], factor: str, row: list[str], *, fresh: bool) -> None:
        asm(f"mov rdx, {factor}")
        top = total[-1]
        if fresh:
            asm(f"mulx {total[1]}, {total[0]}, {row[0]}")
            for i in range(1, len(row)):
                asm(f"mulx {total[i + 1]}, rax, {row[i]}", f"{'add' if i == 1 else 'adc'} {total[i]}, rax")
        elif len(row) == 1:
            asm(f"mulx {top}, rax, {row[0]}", f"add {total[0]}, rax")
        else:
            asm("xor eax, eax")
            for i, other in enumerate(row[:-1]):
                asm(f"mulx {top}, rax, {other}", f"adcx {total[i]}, rax", f"adox {total[i + 1]}, {top}")
            asm(f"mulx {top}, rax, {row[-1]}", f"adcx {total[-2]}, rax", "mov eax, 0", f"adox {top}, rax")
        asm(f"adc {top}, 0")

    @staticmethod
    def double_and_add_squares(asm: X86Assembly, total: list[str]) -> None:
        asm(f"xor {total[7]}, {total[7]}")
        for i in range(4):
            asm(f"mov rdx, {A[i]}", f"mulx rdx, {'rax' if i else total[0]}, rdx")
            if i:
                asm(f"adcx {total[2 * i]}, {total[2 * i]}", f"adox {total[2 * i]}, rax")
            asm(f"adcx {total[2 * i + 1]}, {total[2 * i + 1]}", f"adox {total[2 * i + 1]}, rdx")


def _products(asm: X86Assembly, multiplier: type[OneChain | TwoChains]) -> None:
    saved = [register for register in multiplier.high_half if register != "rcx"]
    total = [*LOW, *multiplier.high_half]

    def reduce() -> None:
        multiplier.add_row(asm, [*LOW, "rsi"], "38", total[4:], fresh=False)
        _store_tight(asm, LOW, "rsi")

    with asm.function(f"{multiplier.prefix}_fe_mul"), asm.saving(*saved):
        asm("mov rcx, rdx")
        for i, factor in enumerate(memory_words("rcx")):
            multiplier.add_row(asm, total[i : i + 5], factor, A, fresh=i == 0)
        reduce()
    with asm.function(f"{multiplier.prefix}_fe_square"), asm.saving(*saved):
        for i in range(3):
            multiplier.add_row(asm, total[2 * i + 1 : i + 5], A[i], A[i + 1 :], fresh=i == 0)
        multiplier.double_and_add_squares(asm, total)
        reduce()
    with asm.function(f"{multiplier.prefix}_fe_mul_a24_add"):
        asm.each("mov", LOW, B)
        multiplier.add_row(asm, [*LOW, "rcx"], str(A24), A, fresh=False)
        _store_tight(asm, LOW, "rcx")


def source() -> str:
    asm = X86Assembly()
    with asm.function("lb_fe_add"):
        _add(asm, OUT, A, B, both_tight=False)
    with asm.function("lb_fe_sub"):
        _subtract(asm, OUT, A, B)
    with asm.function("lb_fe_add_sub"):
        total, difference, a, b = map(memory_words, ["rdi", "rsi", "rdx", "rcx"])
        _subtract(asm, difference, a, b)
        _add(asm, total, a, b, both_tight=True)
    for name, write in {"to_words": _to_words, "select": _select, "lookup": _lookup}.items():
        with asm.function(f"lb_fe_{name}"):
            write(asm)
    _products(asm, OneChain)
    _products(asm, TwoChains)
    return asm.text()
