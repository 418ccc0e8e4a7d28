"""libFuzzer on the programs' HTTP parsers, briefly."""

import subprocess
from pathlib import Path

from prerequisites import system_program

HERE = Path(__file__).parent
RUNS = 50_000
SEEDS = [
    b"GET /bytes/12?a HTTP/1.1\r\nConnection: x, close\r\nContent-Length: 0\r\n\r\nHEAD / HTTP/1.0\n\n",
    b"GET /bytes/1 HTTP/1.1\r\nCookie: " + b"c" * 8160 + b"\r\n\r\n",
    b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello",
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nA;b\r\n0123456789\r\n0\r\nC: d\r\n\r\n",
]


def test_no_input_breaks_the_http_parsers(tmp_path):
    sanitizers = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    sources = [HERE / "fuzz_http.c", HERE.parent / "programs/http.c"]
    subprocess.run(
        [system_program("clang"), "-g", "-O1", *sanitizers, *sources, "-o", tmp_path / "fuzz"], check=True
    )
    (tmp_path / "corpus").mkdir()
    for number, seed in enumerate(SEEDS):
        (tmp_path / f"corpus/{number}").write_bytes(seed)
    command = ["./fuzz", "-seed=1", f"-runs={RUNS}", "-timeout=20", "corpus"]
    done = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False
    )
    assert done.returncode == 0, done.stderr[-5000:]
    assert f"Done {RUNS} runs" in done.stderr
