"""Prints llvm-mca's estimates for the Arm64 products, in cycles a call. They are not measurements."""

import json
import re
import subprocess
from pathlib import Path

CPUS = ["cortex-a55", "neoverse-n1", "ampere1", "apple-m1"]
KERNELS = ["lb_arm64_fe_mul", "lb_arm64_karatsuba_fe_mul", "lb_arm64_fe_square"]


def cycles(instructions: str, cpu: str) -> float:
    command = ["llvm-mca", "--json", "-mtriple=aarch64", f"-mcpu={cpu}"]
    report = json.loads(subprocess.check_output(command, input=instructions, text=True))
    summary = report["CodeRegions"][0]["SummaryView"]
    return float(summary["TotalCycles"] / summary["Iterations"])


if __name__ == "__main__":
    source = (Path(__file__).parents[1] / "lib/generated/field_arm64.S").read_text()
    bodies = dict(re.findall(r"^(\w+):\n\s*\.cfi_startproc\n(.*?)\bret\b", source, re.MULTILINE | re.DOTALL))
    for kernel in KERNELS:
        # As a caller would, set the pointers, which the kernels overwrite.
        call = "add x1, sp, #32\nadd x2, sp, #64\n" + bodies[kernel]
        print(f"{kernel:26}", *(f"{cpu} {cycles(call, cpu):.0f}" for cpu in CPUS), sep="  ")
