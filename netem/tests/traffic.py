"""Plain TCP and UDP programs for the two ends of a lane: `python traffic.py FUNCTION NUMBER...`."""

import json
import os
import select
import signal
import socket
import struct
import sys
import time

SERVER = ("10.77.2.1", 9000)
FIRST_PORT = 20000
UDP_HEADERS_BYTES = 42
TCP_INFO_TIMEOUT = struct.Struct("8xI")
TCP_INFO_TOTAL_RETRANSMITS = struct.Struct("100xI")


def say(**fields):
    print(json.dumps(fields), flush=True)


def begin_turn():
    os.write(3, b"\n")
    os.read(3, 1)


def tcp_server():
    """Answers each connection with as many bytes as it asks for."""
    listener = socket.create_server(SERVER)
    say(ready=True)
    while True:
        with listener.accept()[0] as peer:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            peer.sendall(bytes(int(peer.recv(32))))
            peer.recv(1)
            info = peer.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, TCP_INFO_TOTAL_RETRANSMITS.size)
            congestion = peer.getsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, 16)
            say(
                retransmits=TCP_INFO_TOTAL_RETRANSMITS.unpack(info)[0],
                congestion=congestion.strip(b"\0").decode(),
            )


def close_after_server(peer):
    """The close lingers, so nothing is left to reach the next turn."""
    peer.recv(1)
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("2i", 1, 600))
    peer.close()


def tcp_client(size, count):
    for turn in range(count):
        begin_turn()
        with socket.socket() as peer:
            peer.bind(("", FIRST_PORT + turn))  # a port in TIME_WAIT would change the opening
            start = time.monotonic()
            peer.connect(SERVER)
            connected = time.monotonic()
            (timeout_us,) = TCP_INFO_TIMEOUT.unpack(peer.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 12))
            peer.sendall(b"%d" % size)
            received = len(peer.makefile("rb").read(size))
            done = time.monotonic()
            times = {"connect_ms": (connected - start) * 1e3, "ms": (done - start) * 1e3}
            say(turn=turn, received=received, first_timeout_ms=timeout_us / 1e3, **times)
            peer.sendall(b".")
            close_after_server(peer)


def crowds_server(connections):
    """Answers several connections at one moment, so that their packets mingle."""
    listener = socket.create_server(SERVER)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    say(ready=True)
    while True:
        peers = [listener.accept()[0] for _ in range(connections)]
        for peer, size in [(peer, int(peer.recv(32))) for peer in peers]:
            peer.sendall(bytes(size))
        for peer in peers:
            peer.recv(1)
            peer.close()


def crowds_client(count, *sizes):
    """In each turn, opens a connection for each size at once."""
    for turn in range(count):
        begin_turn()
        peers = [socket.socket() for _ in sizes]
        for port, peer in enumerate(peers, FIRST_PORT + turn * len(sizes)):
            peer.bind(("", port))
            peer.setblocking(False)
            peer.connect_ex(SERVER)
            peer.setblocking(True)
        for peer, size in zip(peers, sizes, strict=True):
            peer.sendall(b"%d" % size)
        for peer, size in zip(peers, sizes, strict=True):
            peer.recv(size, socket.MSG_WAITALL)
            peer.sendall(b".")
        for peer in peers:
            close_after_server(peer)


def waking_client(size, late_us):
    """Reads whatever has come, this long after it is woken."""
    with socket.socket() as peer:
        peer.connect(SERVER)
        peer.sendall(b"%d" % size)
        while size:
            select.select([peer], [], [])
            time.sleep(late_us / 1e6)
            size -= len(peer.recv(size))
        peer.shutdown(socket.SHUT_WR)
        peer.recv(1)


def starved_client():
    """Between two packets, waits for a CPU that a child keeps busy."""
    sender = socket.socket(type=socket.SOCK_DGRAM)
    sender.sendto(b"0", SERVER)
    time.sleep(0.2)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    if os.fork() == 0:
        end_s = time.monotonic() + 0.3
        while time.monotonic() < end_s:
            pass
        os._exit(0)
    os.sched_setscheduler(0, os.SCHED_IDLE | os.SCHED_RESET_ON_FORK, os.sched_param(0))
    end_s = time.process_time() + 0.02
    while time.process_time() < end_s:
        pass
    sender.sendto(b"1", SERVER)


def udp_server():
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(SERVER)
        say(ready=True)
        signal.pause()


def echo_server():
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(SERVER)
        say(ready=True)
        while True:
            receiver.sendto(*receiver.recvfrom(1))


def echo_client(count):
    peer = socket.socket(type=socket.SOCK_DGRAM)
    times_ms = []
    for _ in range(count):
        start = time.monotonic()
        peer.sendto(b".", SERVER)
        peer.recv(1)
        times_ms.append((time.monotonic() - start) * 1e3)
    say(ms=times_ms)


def count_echoes(count):
    """Exits with the number of new sockets whose one packet was answered."""
    peers, answered = [], 0
    for _ in range(count):
        peers.append(socket.socket(type=socket.SOCK_DGRAM))
        peers[-1].sendto(b".", SERVER)
        answered += len(select.select(peers[-1:], [], [], 0.02)[0])
    sys.exit(answered)


def udp_client(frame_bytes, bursts, burst_size, gap_us, linger_ms):
    """Sends numbered packets."""
    sender = socket.socket(type=socket.SOCK_DGRAM)
    for burst in range(bursts):
        for number in range(burst * burst_size, (burst + 1) * burst_size):
            sender.sendto((b"%d" % number).ljust(frame_bytes - UDP_HEADERS_BYTES), SERVER)
        time.sleep(gap_us / 1e6)
    time.sleep(linger_ms / 1e3)


def udp_connections(count, packets, gap_us):
    """Sends numbered packets in one turn after another."""
    for connection in range(count):
        begin_turn()
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for number in range(connection * packets, (connection + 1) * packets):
                sender.sendto(b"%d" % number, SERVER)
        time.sleep(gap_us / 1e6)
    time.sleep(0.2)


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(int, sys.argv[2:]))
