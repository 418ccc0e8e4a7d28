"""Faults planted in the machine code. Each must be rejected, and for the right reason."""

import pytest
from planting import WRONG, find, flipped, overwritten, with_constants, with_immediate_changed

from core.proofs import constant_time
from core.proofs.backends import ADX, ARM64, IFMA, PORTABLE, X86_64
from core.proofs.claims import edwards, field, ifma, inversion, scalars, table, x25519
from core.proofs.errors import Rejected
from core.proofs.mutation.mutants import instructions, without_carry


@pytest.mark.parametrize("architecture", ["x64", "arm64"])
def test_no_kernel_may_lose_its_last_carry(request, architecture):
    library = request.getfixturevalue(architecture)
    assert len(field.kernels(library)) >= 8
    for symbol in field.kernels(library):
        field.check_kernel(library, symbol)
        last = find(library, symbol, "(adcs?|sbb|sbcs?) ", -1)
        with pytest.raises(Rejected, match=WRONG):
            field.check_kernel(overwritten(library, last, without_carry(library.architecture, last)), symbol)


def test_no_carry_of_a_product_may_be_dropped(x64):
    carries = [i for i in instructions(x64, "lb_x86_64_fe_mul") if i.text.startswith("adc ")]
    assert len(carries) > 20
    for carry in carries:
        with pytest.raises(Rejected, match=WRONG):
            field.check_kernel(overwritten(x64, carry, without_carry("x64", carry)), "lb_x86_64_fe_mul")


def test_wrong_reduction_constant(x64):
    times_19 = find(x64, "lb_adx_fe_mul", r"imul .*,0*13h")
    with pytest.raises(Rejected, match="right mod p"):
        field.check_kernel(with_immediate_changed(x64, times_19), "lb_adx_fe_mul")


def test_karatsuba_without_its_sign(arm64):
    symbol = "lb_arm64_karatsuba_fe_mul"
    with pytest.raises(Rejected, match="middle product"):
        field.check_kernel(overwritten(arm64, find(arm64, symbol, "cmn"), b""), symbol)


@pytest.mark.parametrize("register", [0, 30], ids=["output pointer", "return address"])
def test_address_that_strays_into_a_product(arm64, register):
    """MUL is MADD with the zero register as its addend, in bits 10 to 14."""
    times_19 = find(arm64, "lb_arm64_fe_square", "mul w")
    with pytest.raises(Rejected, match="right mod p"):
        field.check_kernel(flipped(arm64, times_19.address + 1, (31 ^ register) << 2), "lb_arm64_fe_square")


def test_scalar_reduction_with_a_wrong_order(x64):
    low_word = find(x64, "lb_scalar_reduce", "mov .*5812631A5CF5D3ED")
    with pytest.raises(Rejected, match="mod L"):
        scalars.check_reduce(with_immediate_changed(x64, low_word))


@pytest.mark.parametrize("symbol", ["lb_comb_table", "lb_comb_offset", "lb_edwards_d", "lb_sqrt_minus_one"])
def test_wrong_bit_in_a_table(x64, symbol):
    table.check_constants(x64)
    with pytest.raises(Rejected, match=symbol):
        table.check_constants(flipped(x64, x64.symbol(symbol)[-2], 1))


def test_look_up_with_a_wrong_mask(x64):
    symbol = "lb_adx_fe_lookup"
    with pytest.raises(Rejected, match="the entry for digit"):
        table.check_lookup(with_immediate_changed(x64, find(x64, symbol, r"and \w+,1Fh"), 4), symbol)


def test_edwards_formula_that_skips_a_product(arm64):
    product = find(arm64, "lb_arm64_edwards_add_entry", "bl ", 1)
    with pytest.raises(Rejected, match=WRONG):
        edwards.check_formulas(overwritten(arm64, product, b""), ARM64)


def test_divstep_with_a_wrong_shift(x64):
    unpack = find(x64, "lb_adx_invert", r"sar \w+,20h", -1)
    with pytest.raises(Rejected):
        inversion.check_inversion(with_immediate_changed(x64, unpack), "lb_adx_invert")


def test_inversion_that_loses_its_last_carry(x64):
    """Random inputs never set that carry."""
    inversion.check_inversion(x64, "lb_adx_invert")
    last = find(x64, "lb_adx_invert", "adc ", -1)
    with pytest.raises(Rejected, match="the inverse is right"):
        inversion.check_inversion(overwritten(x64, last, without_carry("x64", last)), "lb_adx_invert")


@pytest.mark.parametrize(
    ("is_wanted", "change"),
    [
        pytest.param(lambda w: w == [2**51 - 1] * 8, lambda w: [2**51 - 2] * 8, id="mask"),
        pytest.param(lambda w: 121665 in w, lambda w: [n and n + 1 for n in w], id="constant"),
        pytest.param(lambda w: max(w) == 7, lambda w: [w[1], w[0], *w[2:]], id="permutation"),
    ],
)
def test_wrong_vector_in_the_ladder(x64, is_wanted, change):
    with pytest.raises(Rejected, match=WRONG):
        x25519.check_shared_secret(with_constants(x64, "lb_ifma_ladder", is_wanted, change), IFMA)


def test_limb_that_can_overflow(x64):
    """With a quarter of the multiple of p that keeps differences positive, only extreme limbs wrap around."""
    patched = with_constants(x64, "lb_ifma_ladder", lambda w: max(w) >= 2**58, lambda w: [n // 4 for n in w])
    with pytest.raises(Rejected, match="cannot show"):
        x25519.check_shared_secret(patched, IFMA)


def test_comb_with_a_wrong_digit_mask(x64):
    patched = with_constants(x64, "lb_ifma_comb", lambda w: w == [0x11111] * 8, lambda w: [0x11011, *w[1:]])
    with pytest.raises(Rejected, match=WRONG):
        ifma.check_comb(patched)


def test_scalar_that_is_not_clamped(x64):
    x25519.check_shared_secret(x64, ADX)
    function = next(name for name in x64.symbols if name.startswith("derive_shared_secret"))
    top_bit = find(x64, function, "(bts|or) ")
    with pytest.raises(Rejected):
        x25519.check_shared_secret(overwritten(x64, top_bit, b""), ADX)


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        pytest.param("48894720", "write of 8 bytes is out of bounds", id="mov [rdi+32], rax"),
        pytest.param("488b4620", "read of 8 bytes is out of bounds", id="mov rax, [rsi+32]"),
        pytest.param("488906", "write of 8 bytes is out of bounds", id="mov [rsi], rax"),
        pytest.param("31db", "register that the caller owns", id="xor ebx, ebx"),
        pytest.param("0fa2", "unknown instruction cpuid", id="cpuid"),
    ],
)
def test_kernel_that_breaks_a_rule(x64, code, reason):
    patched = overwritten(x64, find(x64, "lb_fe_to_words", r"mov eax,1"), bytes.fromhex(code))
    with pytest.raises(Rejected, match=reason):
        field.check_kernel(patched, "lb_fe_to_words")


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        pytest.param("7500", "a branch depends on a secret", id="jne"),
        pytest.param("8a040e", "an address depends on a secret", id="mov al, [rsi+rcx]"),
        pytest.param("48f7f1", "not known to take a fixed time", id="div rcx"),
    ],
)
def test_leak_in_the_swap(x64, code, reason):
    patched = overwritten(x64, find(x64, "lb_fe_select", "cmov"), bytes.fromhex(code))
    with pytest.raises(Rejected, match=reason):
        constant_time.check(patched, X86_64, "lb_x25519")


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        pytest.param("c4e1f97ec0 a801 7500", "a branch", id="vmovq rax, xmm0; test al, 1; jne"),
        pytest.param("c4e1f97ec0 8a0404", "an address", id="vmovq rax, xmm0; mov al, [rsp+rax]"),
        pytest.param(
            "62f2fd4827c8 62f1fe496f0424", "an address", id="vptestmq k1; vmovdqu64 zmm0{k1}, [rsp]"
        ),
    ],
)
def test_leak_in_vector_code(x64, code, reason):
    patched = x64.patched(x64.symbol("lb_ifma_ladder_finish").start, bytes.fromhex(code))
    with pytest.raises(Rejected, match=f"{reason} depends on a secret"):
        constant_time.check(patched, IFMA, "lb_x25519")


@pytest.mark.parametrize("symbol", constant_time.CALLS)
@pytest.mark.parametrize("backend", [PORTABLE, IFMA], ids=lambda backend: backend.name)
def test_missing_wipe(x64, backend, symbol):
    patched = x64.patched(x64.symbol(backend.symbol("wipe")).start, bytes.fromhex("c3"))
    with pytest.raises(Rejected, match="secret bytes stay on the stack"):
        constant_time.check(patched, backend, symbol)
