"""The kernels of lib/field_64.h for x86-64. They rest on 2^255 = 19 and 2^256 = 38 mod p."""

from collections.abc import Callable

from .assembly import X86Assembly, memory_words
from .constants import A24, COMB_ENTRIES

OUT, A, B = memory_words("rdi"), memory_words("rsi"), memory_words("rdx")
LOW = ["r8", "r9", "r10", "r11"]

Element = list[str]  # the operands for its four words


def _add_word(asm: X86Assembly, words: list[str], word: str) -> None:
    asm.chain("add", "adc", words, [word, 0, 0, 0])


def add(asm: X86Assembly, out: Element, a: Element, b: Element, *, both_tight: bool = False) -> None:
    """After a carry out, the rest is below 2^255 + 2^24; if both are tight, it is below 2^25."""
    asm.each("mov", LOW, a)
    asm.chain("add", "adc", LOW, b)
    asm("sbb rax, rax", "and eax, 38")
    if both_tight:
        asm("add r8, rax")
    else:
        _add_word(asm, LOW, "rax")
    asm.each("mov", out, LOW)


def subtract(asm: X86Assembly, out: Element, a: Element, b: Element) -> None:
    """After a borrow the rest is above 2^254, since b is tight, so there is no second one."""
    asm.each("mov", LOW, a)
    asm.chain("sub", "sbb", LOW, b)
    asm("sbb rax, rax", "and eax, 38")
    asm.chain("sub", "sbb", LOW, ["rax", 0, 0, 0])
    asm.each("mov", out, LOW)


def add_and_subtract(asm: X86Assembly, total: Element, difference: Element, a: Element, b: Element) -> None:
    subtract(asm, difference, a, b)
    add(asm, total, a, b, both_tight=True)


def _to_words(asm: X86Assembly) -> None:
    """Fold bit 255 and add 19. If that sets bit 255, dropping it subtracts p; if not, take the 19 back."""
    asm.each("mov", LOW, A)
    asm("mov eax, 1", "btr r11, 63", "adc eax, 0", "imul eax, eax, 19")
    _add_word(asm, LOW, "rax")
    asm("mov eax, 1", "btr r11, 63", "sbb eax, 0", "imul eax, eax, 19")
    asm.chain("sub", "sbb", LOW, ["rax", 0, 0, 0])
    asm.each("mov", OUT, LOW)


def select(asm: X86Assembly, out: Element, a: Element, b: Element, bit: str) -> None:
    asm.each("mov", LOW, a)
    asm(f"test {bit}, {bit}")
    for word, other in zip(LOW, b, strict=True):
        asm(f"mov rax, {other}", f"cmovnz {word}, rax")
    asm.each("mov", out, LOW)


def _scan_with_sse2(asm: X86Assembly) -> None:
    """Word w of entry edx goes to one lane of xmm(4 + w), and 0 to the other."""
    asm("movd xmm0, edx", "pshufd xmm0, xmm0, 0", f"movdqa xmm1, [rip + {asm.constant([0, 2**32 + 1])}]")
    asm.each("pxor", *[[f"xmm{4 + word}" for word in range(12)]] * 2)
    asm(f"lea rcx, [rsi + {8 * COMB_ENTRIES}]")
    asm.label("1")
    asm("movdqa xmm2, xmm1", "pcmpeqd xmm2, xmm0", f"paddq xmm1, [rip + {asm.constant([2**33 + 2] * 2)}]")
    for word in range(12):
        asm(f"movdqa xmm3, [rsi + {8 * COMB_ENTRIES * word}]", "pand xmm3, xmm2", f"por xmm{4 + word}, xmm3")
    asm("add rsi, 16", "cmp rsi, rcx", "jne 1b")


def _scan_with_avx2(asm: X86Assembly) -> None:
    """The same, four entries at a time."""
    asm("vmovd xmm0, edx", "vpbroadcastq ymm0, xmm0")
    for first in range(0, COMB_ENTRIES, 4):
        asm(f"vpcmpeqq ymm2, ymm0, [rip + {asm.constant(range(first, first + 4))}]")
        for word in range(12):
            total = f"ymm{4 + word}"
            asm(f"vpand {'ymm3' if first else total}, ymm2, [rsi + {8 * (COMB_ENTRIES * word + first)}]")
            if first:
                asm(f"vpor {total}, {total}, ymm3")
    for i in range(4, 16):
        asm(f"vextracti128 xmm3, ymm{i}, 1", f"vpor xmm{i}, xmm{i}, xmm3")
    asm("vzeroupper")


def _lookup(asm: X86Assembly, scan: Callable[[X86Assembly], None]) -> None:
    """rax is all ones for a negative digit."""
    asm(f"lea rax, [rdx - {COMB_ENTRIES}]", "sar rax, 63", "xor edx, eax", f"and edx, {COMB_ENTRIES - 1}")
    scan(asm)
    found = [f"xmm{4 + 2 * i}" for i in range(6)]
    for i, both in enumerate(found):
        odd = f"xmm{5 + 2 * i}"
        asm(
            f"movdqa xmm3, {both}",
            f"punpcklqdq {both}, {odd}",
            f"punpckhqdq xmm3, {odd}",
            f"por {both}, xmm3",
        )
    asm("movd xmm0, eax", "pshufd xmm0, xmm0, 0")
    for first, second in zip(found[:2], found[2:4], strict=True):
        asm(f"movdqa xmm3, {first}", f"pxor xmm3, {second}", "pand xmm3, xmm0")
        asm(f"pxor {first}, xmm3", f"pxor {second}, xmm3")
    # -t = (2^256 - 1 - t) - 37
    asm.each("pxor", found[4:], ["xmm0"] * 2)
    asm.each("movdqu", [f"[rdi + {16 * i}]" for i in range(6)], found)
    third = memory_words("rdi", offset=64)
    asm.each("mov", LOW, third)
    asm("and eax, 37")
    asm.chain("sub", "sbb", LOW, ["rax", 0, 0, 0])
    asm.each("mov", third, LOW)


def _store_tight(asm: X86Assembly, out: Element, words: list[str], top: str) -> None:
    """Fold a small fifth word and bit 255."""
    asm(f"btr {words[3]}, 63", f"adc {top}, {top}", f"imul {top}, {top}, 19")
    _add_word(asm, words, top)
    asm.each("mov", out, words)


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
    def double_and_add_squares(asm: X86Assembly, total: list[str], a: Element) -> None:
        asm(f"xor {total[7]}, {total[7]}")
        asm.chain("add", "adc", total[1:], total[1:])
        asm(f"mov rax, {a[0]}", "mul rax", f"mov {total[0]}, rax")
        for i in range(1, 4):
            asm("mov rcx, rdx", f"mov rax, {a[i]}", "mul rax")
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
            asm(f"mulx {top}, rax, {row[-1]}", f"adcx {total[-2]}, rax")
            asm(f"adox {top}, [rip + {asm.constant([0])}]")
        asm(f"adc {top}, 0")

    @staticmethod
    def double_and_add_squares(asm: X86Assembly, total: list[str], a: Element) -> None:
        asm(f"xor {total[7]}, {total[7]}")
        for i in range(4):
            asm(f"mov rdx, {a[i]}", f"mulx rdx, {'rax' if i else total[0]}, rdx")
            if i:
                asm(f"adcx {total[2 * i]}, {total[2 * i]}", f"adox {total[2 * i]}, rax")
            asm(f"adcx {total[2 * i + 1]}, {total[2 * i + 1]}", f"adox {total[2 * i + 1]}, rdx")


class Products:
    """They overwrite rax, rcx, rdx, LOW, the multiplier's high half and `spare`."""

    def __init__(self, asm: X86Assembly, multiplier: type[OneChain | TwoChains], spare: str) -> None:
        self.asm, self.multiplier, self.spare = asm, multiplier, spare
        self.total = [*LOW, *multiplier.high_half]

    def _reduce(self, out: Element) -> None:
        self.multiplier.add_row(self.asm, [*LOW, self.spare], "38", self.total[4:], fresh=False)
        _store_tight(self.asm, out, LOW, self.spare)

    def multiply(self, out: Element, a: Element, b: Element) -> None:
        for i, factor in enumerate(b):
            self.multiplier.add_row(self.asm, self.total[i : i + 5], factor, a, fresh=i == 0)
        self._reduce(out)

    def square(self, out: Element, a: Element) -> None:
        for i in range(3):
            self.multiplier.add_row(self.asm, self.total[2 * i + 1 : i + 5], a[i], a[i + 1 :], fresh=i == 0)
        self.multiplier.double_and_add_squares(self.asm, self.total, a)
        self._reduce(out)

    def multiply_a24_add(self, out: Element, a: Element, b: Element) -> None:
        self.asm.each("mov", LOW, b)
        self.multiplier.add_row(self.asm, [*LOW, "rcx"], str(A24), a, fresh=False)
        _store_tight(self.asm, out, LOW, "rcx")


def source() -> str:
    asm = X86Assembly()
    with asm.function("lb_fe_add"):
        add(asm, OUT, A, B)
    with asm.function("lb_fe_sub"):
        subtract(asm, OUT, A, B)
    with asm.function("lb_fe_add_sub"):
        add_and_subtract(asm, *map(memory_words, ["rdi", "rsi", "rdx", "rcx"]))
    with asm.function("lb_fe_to_words"):
        _to_words(asm)
    with asm.function("lb_fe_select"):
        select(asm, OUT, A, B, "ecx")
    for multiplier, scan in (OneChain, _scan_with_sse2), (TwoChains, _scan_with_avx2):
        products = Products(asm, multiplier, spare="rsi")
        saved = [register for register in multiplier.high_half if register != "rcx"]
        with asm.function(f"{multiplier.prefix}_fe_mul"), asm.saving(*saved):
            asm("mov rcx, rdx")
            products.multiply(OUT, A, memory_words("rcx"))
        with asm.function(f"{multiplier.prefix}_fe_square"), asm.saving(*saved):
            products.square(OUT, A)
        with asm.function(f"{multiplier.prefix}_fe_mul_a24_add"):
            products.multiply_a24_add(OUT, A, B)
        with asm.function(f"{multiplier.prefix}_fe_lookup"):
            _lookup(asm, scan)
    return asm.text()
