"""A client and a server that send TLS's flights as plain TCP, with another harness's habits.

It runs inside a lane of the virtual engine, where work takes no time, and uses only the standard library.
"""

import json
import os
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

PORT = 4433
FINISHED_BYTES, REQUEST_BYTES, HEADER_LINE_BYTES = 64, 60, (17, 24, 2)
RECORD_OVERHEAD_BYTES = 22
LARGEST_RECORD_BYTES, S2N_RECORD_BYTES = 2**14, 8087
BODY_BLOCK_BYTES = 2**16
LINUX_BUFFERS = {"tcp_rmem": "4096 131072 6291456", "tcp_wmem": "4096 16384 4194304", "tcp_autocorking": "1"}

Plan = dict[str, Any]


def pieces(size: int, most: int) -> list[int]:
    return [min(most, size - start) for start in range(0, size, most)]


def response_writes(plan: Plan) -> list[list[int]]:
    """The sizes of the writes, in groups that each wait for their block of the body."""
    most = S2N_RECORD_BYTES if "records" in plan["habits"] else LARGEST_RECORD_BYTES
    header = [size + RECORD_OVERHEAD_BYTES for size in HEADER_LINE_BYTES]
    blocks = [
        [size + RECORD_OVERHEAD_BYTES for size in pieces(block, most)]
        for block in pieces(plan["body_bytes"], BODY_BLOCK_BYTES)
    ]
    if "header" not in plan["habits"]:
        blocks[0][0] += sum(HEADER_LINE_BYTES)
        header = []
    return [header, *(block if "records" in plan["habits"] else [sum(block)] for block in blocks)]


def receive(peer: socket.socket, size: int) -> None:
    for piece in pieces(size, LARGEST_RECORD_BYTES):
        if len(peer.recv(piece, socket.MSG_WAITALL)) < piece:
            raise ConnectionError("the peer closed early")


def set_up_host(plan: Plan) -> None:
    if "buffers" in plan["habits"]:
        for name, value in LINUX_BUFFERS.items():
            Path("/proc/sys/net/ipv4", name).write_text(value)
    if plan["own_netem"]:
        subprocess.run(plan["own_netem"], check=True)


def set_up_socket(peer: socket.socket, plan: Plan) -> None:
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if "sockets" in plan["habits"]:
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


def answer(peer: socket.socket, plan: Plan) -> None:
    habits, corks = plan["habits"], "cork" in plan["habits"]
    time.sleep(plan["fork_s"] * ("fork" in habits))
    receive(peer, plan["hello_bytes"])
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, corks)
    for size in pieces(plan["flight_bytes"], S2N_RECORD_BYTES if corks else plan["flight_bytes"]):
        peer.sendall(bytes(size))
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 0)
    receive(peer, FINISHED_BYTES)
    if plan["body_bytes"]:
        receive(peer, REQUEST_BYTES)
        for number, writes in enumerate(response_writes(plan)):
            if number and "random" in habits:
                time.sleep(plan["random_byte_s"] * sum(writes))
            for size in writes:
                peer.sendall(bytes(size))
    peer.recv(1)


def serve_one(peer: socket.socket, plan: Plan) -> None:
    with peer, suppress(ConnectionError, TimeoutError):  # the client's times tell what went wrong
        set_up_socket(peer, plan)
        answer(peer, plan)


def serve(plan: Plan) -> None:
    listener = socket.create_server(("", PORT))
    print("listening", flush=True)
    while True:
        # A thread each, as a lost reset leaves the last connection open.
        threading.Thread(target=serve_one, args=(listener.accept()[0], plan), daemon=True).start()


def fetch_ms(plan: Plan) -> float:
    start_s = time.monotonic()
    with socket.socket() as peer:
        peer.connect((plan["server"], PORT))
        set_up_socket(peer, plan)
        peer.sendall(bytes(plan["hello_bytes"]))
        receive(peer, plan["flight_bytes"])
        peer.sendall(bytes(FINISHED_BYTES))
        if "sockets" in plan["habits"]:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)
        if plan["body_bytes"]:
            peer.sendall(bytes(REQUEST_BYTES))
            receive(peer, sum(map(sum, response_writes(plan))))
        return 1000 * (time.monotonic() - start_s)


def fetch_all(plan: Plan) -> None:
    for _ in range(plan["count"]):
        os.write(plan["turn_fd"], b"\n")
        os.read(plan["turn_fd"], 1)
        print(fetch_ms(plan))
        time.sleep(5)  # for the close to end


if __name__ == "__main__":
    given = json.loads(sys.argv[2])
    set_up_host(given)
    {"server": serve, "client": fetch_all}[sys.argv[1]](given)
