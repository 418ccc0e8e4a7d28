"""Reading a connection from packets that came in any order."""

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from lastbyte.experiments.drivers.other.exchange import TlsConnection
from lastbyte.experiments.drivers.other.streams import connections
from lastbyte.netem.visits import ACK, FIN, SYN, Packet

ALERT = b"\x17\3\3\0\x13" + bytes(19)


def record(kind, content):
    return bytes([kind, 3, 3]) + len(content).to_bytes(2) + content


def hello(kind, rest):
    body = b"\3\3" + bytes(32) + b"\0" + rest
    return record(22, bytes([kind]) + len(body).to_bytes(3) + body)


CLIENT_HELLO = hello(1, b"\0\2\x13\1" + b"\1\0" + b"\0\x09" + b"\0\x10\0\5\0\3\2h2")
EXTENSIONS = b"\0\x2b\0\2\3\4" + b"\0\x33\0\4\x11\xec\0\0"
FLIGHT = hello(2, b"\x13\1\0" + len(EXTENSIONS).to_bytes(2) + EXTENSIONS) + record(23, bytes(900))
FINISHED, REQUEST = record(23, bytes(53)), record(23, bytes(120))


class Wire:
    """A packet each nanosecond. The lane keeps only the last 128 bytes of one far into its stream."""

    def __init__(self, first_sequence=0):
        self.packets, self.first, self.sent = [], first_sequence, 0
        self.add(False, -1, 0, b"", SYN)
        self.add(True, -1, 0, b"", SYN | ACK)
        self.client(CLIENT_HELLO, 0)
        self.add(True, 0, 0, FLIGHT)

    def add(self, from_server, at, taken, data, flags=ACK):
        sequence, acknowledged = ((self.first + 1 + each) % 2**32 for each in (at, taken))
        kept = data[-128:] if from_server and at else data
        self.packets.append(
            Packet(len(self.packets), sequence, acknowledged, len(data), 9, from_server, True, flags, kept)
        )
        return len(self.packets) - 1

    def client(self, data, taken, flags=ACK):
        self.sent += len(data)
        return self.add(False, self.sent - len(data), taken, data, flags)

    def exchange(self, transfer_bytes, first_response_only=False):
        (tcp,) = connections(self.packets)
        return TlsConnection(tcp, tcp.server).exchange(
            transfer_bytes, first_response_only=first_response_only
        )


@given(st.data(), st.sampled_from([0, 2**32 - 1500]), st.integers(1, 3000), st.booleans())
def test_the_last_byte_is_there_once_no_gap_is_left_before_it(data, first_sequence, size, closes):
    wire, response = Wire(first_sequence), record(23, bytes(size + 40))
    finished_ns = wire.client(FINISHED + REQUEST, len(FLIGHT))
    stream = response + ALERT * closes
    cuts = sorted({0, len(stream)} | data.draw(st.sets(st.integers(0, len(stream)), max_size=8)))
    pieces = list(pairwise(cuts))
    missing, whole_ns = set(range(len(response))), None
    for start, stop in data.draw(
        st.permutations(pieces + data.draw(st.lists(st.sampled_from(pieces), max_size=3)))
    ):
        arrived_ns = wire.add(True, len(FLIGHT) + start, 0, stream[start:stop])
        missing -= set(range(start, stop))
        whole_ns = whole_ns or (None if missing else arrived_ns)
    wire.client(b"", len(FLIGHT + stream), ACK | FIN)
    seen = wire.exchange(size)
    assert (seen.handshake_ns, seen.last_byte_ns) == (finished_ns, whole_ns)
    assert (seen.bytes_up, seen.bytes_down, seen.response_bytes) == (
        len(CLIENT_HELLO + FINISHED),
        len(FLIGHT),
        len(response),
    )


def answered(wire, size, at):
    response = record(23, bytes(size))
    return wire.add(True, at, 0, response), at + len(response)


def test_tickets_are_no_response_without_a_request():
    wire = Wire()
    finished_ns = wire.client(FINISHED, len(FLIGHT))
    wire.client(ALERT, answered(wire, 250, len(FLIGHT))[1])
    assert (wire.exchange(0).last_byte_ns, wire.exchange(0).response_bytes) == (finished_ns, 0)


def test_a_farewell_is_no_part_of_the_response():
    wire = Wire()
    wire.client(FINISHED + REQUEST, len(FLIGHT))
    response_ns, taken = answered(wire, 500, len(FLIGHT))
    wire.client(ALERT, taken)
    wire.client(b"", answered(wire, 60, taken)[1], ACK | FIN)
    assert wire.exchange(400).last_byte_ns == response_ns


def test_an_idle_servers_ping_and_goaway_are_no_part_of_the_response():
    wire = Wire()
    wire.client(FINISHED + REQUEST, len(FLIGHT))
    response_ns, taken = answered(wire, 500, len(FLIGHT))
    taken = answered(wire, 34, answered(wire, 34, taken)[1])[1]
    wire.add(True, taken, 0, ALERT)
    wire.client(b"", taken + len(ALERT), ACK | FIN)
    assert wire.exchange(400).last_byte_ns == response_ns


def test_a_client_may_close_its_half_and_go_on_waiting():
    wire = Wire()
    wire.client(FINISHED + REQUEST + ALERT, len(FLIGHT), ACK | FIN)
    response_ns, taken = answered(wire, 500, len(FLIGHT))
    wire.client(b"", taken)
    assert wire.exchange(0).last_byte_ns == response_ns


def test_a_second_request_counts_unless_it_is_a_browsers_own():
    wire = Wire()
    wire.client(FINISHED + REQUEST, len(FLIGHT))
    first_ns, taken = answered(wire, 500, len(FLIGHT))
    wire.client(REQUEST, taken)
    second_ns, taken = answered(wire, 100, taken)
    wire.client(b"", taken, ACK | FIN)
    assert wire.exchange(400).last_byte_ns == second_ns
    assert wire.exchange(400, first_response_only=True).last_byte_ns == first_ns
