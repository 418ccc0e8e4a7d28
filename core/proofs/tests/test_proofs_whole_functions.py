"""Faults planted in the code between the kernels: keys, signatures, decoding and the loops over points."""

from functools import partial

import pytest
from planting import WRONG, calls, find, flipped, overwritten, redirected, with_immediate_changed

from core.proofs import constant_time
from core.proofs.backends import ADX, ARM64, IFMA, KARATSUBA, X86_64
from core.proofs.claims import decoding, edwards, ifma_sum, inlined, keys, multiples, questions
from core.proofs.errors import Rejected
from core.proofs.mutation.mutants import instructions, without_carry

SUM = "lb_ifma_sum_of_multiples_vartime"


def rejected(check, library, reason=WRONG):
    with pytest.raises(Rejected, match=reason):
        check(library)


@pytest.mark.parametrize(
    ("check", "function"),
    [
        (keys.check_x25519_public_key, "derive_public_key"),
        (keys.check_ed25519_key, "expand_seed"),
        (keys.check_signature, "sign"),
    ],
)
def test_secret_scalar_that_is_not_clamped(x64, check, function):
    check = partial(check, backend=IFMA)
    check(x64)
    rejected(check, overwritten(x64, find(x64, function, "(bts|or) "), b""), "cannot show")


def test_response_that_is_never_computed(arm64):
    patched = overwritten(arm64, find(arm64, "sign", "blr? ", -1), b"")
    rejected(partial(keys.check_signature, backend=KARATSUBA), patched, "S is right")


def test_challenge_that_omits_the_public_key(x64):
    two_values = find(x64, "sign", "mov ecx,2$")
    patched = flipped(x64, two_values.address + 1, 3)
    rejected(partial(keys.check_signature, backend=ADX), patched, "what is hashed")


def test_encoding_with_the_sign_in_the_wrong_bit(x64):
    shift = find(x64, "lb_ifma_edwards_multiply_base", r"shl \w+,3Fh")
    rejected(partial(keys.check_ed25519_key, backend=IFMA), with_immediate_changed(x64, shift), "encoded y")


@pytest.mark.parametrize(
    ("callee", "which", "instead"),
    [
        pytest.param("lb_fe_add", 0, "lb_fe_sub", id="another curve"),
        pytest.param("lb_adx_is_zero", 1, "lb_adx_parity", id="a point off the curve"),
        pytest.param("lb_fe_sub", 2, "lb_fe_add", id="no negation"),
        pytest.param("lb_adx_parity", -1, "lb_adx_is_zero", id="a commitment that is not canonical"),
    ],
)
def test_wrong_step_in_decoding(x64, callee, which, instead):
    patched = redirected(x64, calls(x64, "lb_adx_decode_vartime", callee)[which], instead)
    rejected(partial(decoding.check_decoding, backend=ADX), patched, f"{WRONG}|depends on the data")


def test_zero_test_that_skips_a_word(x64):
    patched = overwritten(x64, find(x64, "lb_adx_is_zero", "or "), b"")
    rejected(partial(questions.check_answers, backend=ADX), patched, "passes for zero")


def test_wrong_step_in_the_chain_of_powers(x64):
    check = partial(decoding.check_root_powers, backend=X86_64)
    check(x64)
    rejected(check, flipped(x64, x64.symbol("lb_root_chain").start + 6, 1), "exponent")


def test_comb_that_misreads_a_digit_or_skips_a_doubling(x64):
    check = partial(multiples.check_comb, backend=ADX)
    check(x64)
    mask = find(x64, "lb_adx_comb", r"and \w+,3Fh", -1)
    rejected(check, with_immediate_changed(x64, mask, 0x20), "a digit is wrong")
    doubling = calls(x64, "lb_adx_comb", "lb_adx_edwards_double")[0]
    rejected(check, overwritten(x64, doubling, b""), "power of two")


def test_scalar_sum_that_adds_for_a_negative_digit(x64):
    negation = calls(x64, "lb_adx_add_multiple_vartime", "lb_fe_sub")[0]
    patched = redirected(x64, negation, "lb_fe_add")
    rejected(partial(multiples.check_sum_of_multiples, backend=ADX), patched, "prepared point")


def test_scalar_sum_that_never_writes_t(x64):
    with_t = find(x64, "lb_adx_sum_of_multiples_vartime", "mov esi,1$")
    patched = flipped(x64, with_t.address + 1, 1)
    rejected(partial(multiples.check_sum_of_multiples, backend=ADX), patched, "incomplete")


@pytest.mark.parametrize(
    ("pattern", "offset", "bits", "reason"),
    [
        pytest.param("movsx r9", 2, 0x08, "offset is wrong", id="an unsigned digit"),
        pytest.param("mov ecx,3$", 1, 0x01, "running sum", id="three doublings"),
    ],
)
def test_wrong_loop_in_the_vector_sum(x64, pattern, offset, bits, reason):
    patched = flipped(x64, find(x64, SUM, pattern).address + offset, bits)
    rejected(ifma_sum.check_sum_of_multiples, patched, reason)


def test_operation_in_line_that_loses_a_carry(x64):
    for operation in inlined.operations(x64)[::5]:
        inlined.check(x64, operation)
        last = find(x64, operation.symbol, "(adc|sbb) ", -1)
        patched = overwritten(x64, last, without_carry("x64", last))
        rejected(partial(inlined.check, operation=operation), patched)


def test_operation_in_line_that_writes_elsewhere(x64):
    operation = inlined.operations(x64)[0]
    *_, store = instructions(x64, operation.symbol)
    patched = with_immediate_changed(x64, store, 0x40)
    rejected(partial(inlined.check, operation=operation), patched, "more than its operands")


def test_doubling_that_ignores_its_flag(x64):
    branch = find(x64, "lb_adx_edwards_double", "je ")
    rejected(partial(edwards.check_formulas, backend=ADX), flipped(x64, branch.address + 1, 1))


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        pytest.param(0xB4000022, "a branch depends on the data", id="cbz x2"),
        pytest.param(0x38626823, "an address depends on the data", id="ldrb w3, [x1, x2]"),
        pytest.param(0x9AC20823, "unknown instruction udiv", id="udiv x3, x1, x2"),
        pytest.param(0xAA0203F2, "a secret stays in x18", id="mov x18, x2"),
    ],
)
def test_leak_on_arm64(arm64, code, reason):
    """In place of the digit's last use before the look-up scans the table."""
    patched = overwritten(arm64, find(arm64, "lb_arm64_fe_lookup", "sub x2"), code.to_bytes(4, "little"))
    rejected(partial(constant_time.check, backend=ARM64, symbol="lb_x25519_public_key"), patched, reason)


def test_missing_wipe_on_arm64(arm64):
    patched = arm64.patched(arm64.symbol("lb_arm64_wipe").start, bytes.fromhex("c0035fd6"))
    check = partial(constant_time.check, backend=ARM64, symbol="lb_x25519_public_key")
    rejected(check, patched, "secret bytes stay on the stack")
