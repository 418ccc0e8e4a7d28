"""The constants that lib/constants.h declares, from their definitions."""

P = 2**255 - 19
L = 2**252 + 27742317777372353535851937790883648493
D = -121665 * pow(121666, -1, P) % P
A24 = 121665
COMB_WINDOWS, COMB_ENTRIES = 11, 32
BASE_X = 15112221349535400772501151409588531511454012693041857206046113283949847762202
BASE = (BASE_X, 4 * pow(5, -1, P) % P)

# (p - 5) / 8 as an addition chain; see lb_root_chain. The exponents are 2^n - 1 for n = 2, 4, 5, 10, 20, 25,
# 50, 100, 125 and 250, and then 2^252 - 3.
ROOT_CHAIN = [(1, 0), (2, 1), (1, 0), (5, 3), (10, 4), (5, 3), (25, 6), (50, 7), (25, 6), (125, 9), (2, 0)]

Point = tuple[int, int]


def words(value: int, count: int = 4, bits: int = 64) -> list[int]:
    """Split into limbs, lowest first."""
    return [value >> bits * i & (1 << bits) - 1 for i in range(count)]


def _add(a: Point, b: Point) -> Point:
    (x1, y1), (x2, y2) = a, b
    cross = D * x1 * x2 * y1 * y2
    x = (x1 * y2 + x2 * y1) * pow(1 + cross, -1, P)
    y = (y1 * y2 + x1 * x2) * pow(1 - cross, -1, P)
    return x % P, y % P


def _multiply(factor: int, point: Point) -> Point:
    total = (0, 1)
    for bit in f"{factor:b}":
        total = _add(total, total)
        if bit == "1":
            total = _add(total, point)
    return total


def _comb_window(window: int) -> list[int]:
    half = pow(2, -1, P)
    unit = _multiply(2 ** (24 * window), BASE)
    points = [_multiply((16**5 - 0x11111) * pow(2, -1, L) % L, unit)]
    for _ in range(5):
        points += [_add(point, unit) for point in points]
        unit = _multiply(16, unit)
    entries = []
    for x, y in points:
        elements = ((y + x) * half, (y - x) * half, D * x * y)
        entries.append([word for element in elements for word in words(element % P)])
    return [word for row in zip(*entries, strict=True) for word in row]


def _root_fractions(degree: int, count: int) -> list[int]:
    """The first 64 fractional bits of the roots of the first primes (FIPS 180-4, 4.2.3, 5.3.5)."""
    primes = [n for n in range(2, 410) if all(n % factor for factor in range(2, n))]
    fractions = []
    for prime in primes[:count]:
        root = 0
        for bit in reversed(range(70)):
            if (root | 1 << bit) ** degree <= prime << 64 * degree:
                root |= 1 << bit
        fractions.append(root % 2**64)
    return fractions


def _rows(values: list[int], width: int) -> list[str]:
    texts = [f"0x{value:016x}" for value in values]
    return [", ".join(texts[i : i + width]) for i in range(0, len(texts), width)]


def source() -> str:
    """The text of constants.c."""
    lines = ["/* clang-format off */", '#include "constants.h"', ""]
    for name, value in {
        "comb_offset": (2 ** (24 * COMB_WINDOWS) - 1) * pow(2, -1, L) % L,
        "edwards_d": D,
        "sqrt_minus_one": pow(2, (P - 1) // 4, P),
    }.items():
        lines += [f"const uint256 lb_{name} = {{{{{_rows(words(value), 4)[0]}}}}};"]
    lines += ["const uint256 lb_word_weights[4] = {"]
    lines += [f"    {{{{{_rows(words(2 ** (64 * i) % L), 4)[0]}}}}}," for i in range(4, 8)] + ["};"]
    chain = ", ".join(f"{{{squarings}, {factor}}}" for squarings, factor in ROOT_CHAIN)
    lines += [f"const lb_chain_step lb_root_chain[ROOT_CHAIN_STEPS] = {{{chain}}};"]
    for name, degree, count in ("initial_state", 2, 8), ("round_constants", 3, 80):
        lines += ["", f"const uint64_t lb_sha512_{name}[{count}] = {{"]
        lines += [f"    {row}," for row in _rows(_root_fractions(degree, count), 4)] + ["};"]
    lines += ["", "const lb_comb_window lb_comb_table[COMB_WINDOWS] = {"]
    for window in range(COMB_WINDOWS):
        lines += ["{{", *(f"{{{row}}}," for row in _rows(_comb_window(window), COMB_ENTRIES)), "}},"]
    return "\n".join([*lines, "};", ""])
