"""The fuzzer agrees with a right model, and notices a wrong one."""

import dataclasses
import platform
import shutil

import pytest

from core.proofs.errors import Rejected
from core.proofs.fuzzing import arm64, x86
from core.proofs.machine import arm64_state, x86_flow, x86_state

ADC_RAX_RBX, CMOVB_RAX_RBX, VPMADD52LUQ = map(bytes.fromhex, ["4811d8", "480f42c3", "62f2f548b4c2"])
SBCS_X0_X1_X2 = bytes.fromhex("200002fa")

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="unsupported here: not an x86-64 CPU")


@on_x86
def test_x86_model_with_a_wrong_carry_flag(tmp_path, monkeypatch):
    assert x86.fuzz([ADC_RAX_RBX], tmp_path, 48) == (1, [])
    right = x86_state.HANDLERS["adc"]

    def never_carries(cpu, *operands):
        right(cpu, *operands)
        cpu.flags["c"] = lambda: 0

    monkeypatch.setitem(x86_state.HANDLERS, "adc", never_carries)
    with pytest.raises(Rejected, match="model of `adc rax,rbx` differs"):
        x86.fuzz([ADC_RAX_RBX], tmp_path, 48)


@on_x86
def test_flow_that_overlooks_a_flag(tmp_path, monkeypatch):
    right = x86_flow.flow

    def blind(instruction):
        return dataclasses.replace(right(instruction), reads=right(instruction).reads & ~x86_flow.ALL_FLAGS)

    monkeypatch.setattr(x86_flow, "flow", blind)
    with pytest.raises(Rejected, match="moves information"):
        x86.fuzz([CMOVB_RAX_RBX], tmp_path, 48)


@on_x86
def test_what_the_cpu_lacks_is_reported(tmp_path, monkeypatch):
    flags = {flag for flag in x86._cpu_flags() if not flag.startswith("avx512")}
    monkeypatch.setattr(x86, "_cpu_flags", lambda: flags)
    assert x86.fuzz([ADC_RAX_RBX, VPMADD52LUQ], tmp_path, 8) == (1, ["vpmadd52luq zmm0,zmm1,zmm2"])


@pytest.mark.skipif(not all(map(shutil.which, arm64.COMPILER + arm64.EMULATOR)), reason="needs Arm64 tools")
def test_arm64_model_with_a_borrow_for_a_carry(tmp_path, monkeypatch):
    assert arm64.fuzz([SBCS_X0_X1_X2], tmp_path, 48) == (1, [])
    right = arm64_state.HANDLERS["sbcs"]

    def inverted(cpu, *operands):
        carry = cpu.flags["c"]()
        cpu.flags["c"] = lambda: 1 - carry
        right(cpu, *operands)

    monkeypatch.setitem(arm64_state.HANDLERS, "sbcs", inverted)
    with pytest.raises(Rejected, match="model of `sbcs x0, x1, x2` differs"):
        arm64.fuzz([SBCS_X0_X1_X2], tmp_path, 48)
