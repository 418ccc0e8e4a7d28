"""Plain TCP and UDP programs for the two ends of a lane: `python traffic.py FUNCTION NUMBER...`."""

import json
import signal
import socket
import struct
import sys
import time

SERVER = ("10.77.2.1", 9000)
FIRST_PORT = 20000
PACKET = struct.Struct("!Id")  # its number, and when it was sent
SO_TIMESTAMPNS, TIMESPEC = 35, struct.Struct("qq")
TCP_INFO_TOTAL_RETRANSMITS = struct.Struct("100xI")


def say(**fields):
    print(json.dumps(fields), flush=True)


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


def tcp_client(size, count):
    for port in range(FIRST_PORT, FIRST_PORT + count):
        with socket.socket() as peer:
            peer.bind(("", port))
            start = time.monotonic()
            peer.connect(SERVER)
            connected = time.monotonic()
            peer.sendall(b"%d" % size)
            received = len(peer.makefile("rb").read(size))
            done = time.monotonic()
            say(port=port, received=received, connect_ms=(connected - start) * 1e3, ms=(done - start) * 1e3)
            peer.shutdown(socket.SHUT_WR)
            peer.recv(1)


def udp_server():
    """On SIGTERM, says which packets came and how long each took."""
    receiver = socket.socket(type=socket.SOCK_DGRAM)
    receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
    receiver.bind(SERVER)
    receiver.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    say(ready=True)
    receiver.settimeout(0.05)
    numbers, delays_ms = [], []
    while True:
        try:
            packet, [(_, _, stamp)], _, _ = receiver.recvmsg(PACKET.size, 64)
        except TimeoutError:
            if signal.SIGTERM in signal.sigpending():
                return say(numbers=numbers, delays_ms=delays_ms)
            continue
        (number, sent_s), (seconds, nanoseconds) = PACKET.unpack(packet), TIMESPEC.unpack(stamp)
        numbers.append(number)
        delays_ms.append((seconds - sent_s + nanoseconds / 1e9) * 1e3)


def udp_client(frame_bytes, count, gap_us, linger_ms):
    sender = socket.socket(type=socket.SOCK_DGRAM)
    sender.bind(("", FIRST_PORT))
    for number in range(count):
        sender.sendto(PACKET.pack(number, time.time()).ljust(frame_bytes - 42), SERVER)
        if gap_us:
            time.sleep(gap_us / 1e6)
    time.sleep(linger_ms / 1e3)


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(int, sys.argv[2:]))
