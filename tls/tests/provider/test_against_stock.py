"""Seeded inputs at and past every bound, given to the provider and to stock OpenSSL.

What stock refuses, we refuse. What it accepts gives the same result, unless the call says `stricter`.
"""

import functools
import itertools
import pickle
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest

from core.tests.edwards_model import BASE, IDENTITY, TORSION, L, P, add, encode, multiply, to_bytes
from tls import installed
from tls.tests.provider import curve_edges as curve
from tls.tests.provider.ml_dsa_edges import PARAMETERS, OpenKey, Q

ML_DSA = list(PARAMETERS)
ML_KEM = ["ML-KEM-512", "ML-KEM-768", "ML-KEM-1024"]
# Where a hybrid's public key holds its ML-KEM key, and its ciphertext the curve's point.
HYBRIDS = {
    "X25519MLKEM768": (slice(0, 1184), slice(-32, None)),
    "SecP256r1MLKEM768": (slice(65, None), slice(0, 65)),
    "SecP384r1MLKEM1024": (slice(97, None), slice(0, 97)),
}
CURVES = ["X25519", "ED25519"]
ALL = [*CURVES, *ML_DSA, *ML_KEM, *HYBRIDS]
INTERFACES = ["digest", "digest, strictly", "digest, named", "prehashed", "message"]
MESSAGE = bytes(range(64))
LIBRARIES = {"bundled": installed.PREFIX / "lib/libcrypto.so.3", "system": "libcrypto.so.3"}


class Library:
    """The functions of evp.py."""

    def __init__(self, *arguments):
        command = [sys.executable, "-I", "-S", Path(__file__).with_name("evp.py"), *arguments]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=installed.STOCK
        )

    def __getattr__(self, name):
        def call(*arguments, **keywords):
            pickle.dump((name, arguments, keywords), self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)

        return call


class Both:
    """Calls a function in both libraries, checks that they agree, and gives our answer."""

    def __init__(self, ours, stock):
        self.ours, self.stock = ours, stock

    def __getattr__(self, name):
        def call(*arguments, random=False, stricter=False, **keywords):
            ours, stock = (getattr(each, name)(*arguments, **keywords) for each in (self.ours, self.stock))
            case = name, *(f"{each!r:.80}" for each in arguments), keywords
            if stricter:
                assert ours is None, case
            else:
                assert (ours is None, random or ours) == (stock is None, random or stock), case
            return ours

        return call


@pytest.fixture(scope="module")
def libraries():
    opened = {
        name: Both(Library(path, installed.PROVIDER), Library(path)) for name, path in LIBRARIES.items()
    }
    for both in opened.values():
        assert {both.ours.holder(name) for name in ALL} == {str(installed.PROVIDER)}
        assert both.stock.holder("X25519") == "default"
    yield opened
    for both in opened.values():
        for library in (both.ours, both.stock):
            library.process.communicate()


@pytest.fixture
def both(libraries):
    return libraries["bundled"]


@pytest.fixture(params=LIBRARIES)
def on_each_openssl(request, libraries):
    return libraries[request.param]


@pytest.fixture
def random(request):
    return Random(request.node.name)


def seeded_key(both, algorithm, random):
    if algorithm in CURVES:
        private = random.randbytes(32)
    elif algorithm in HYBRIDS:
        lattice = seeded_key(both, ML_KEM[2 if "1024" in algorithm else 1], random)["priv"]
        scalar = random.randbytes(48 if "384" in algorithm else 32)
        private = lattice + scalar if algorithm.startswith("X") else scalar + lattice
    else:
        return both.generate(algorithm, {"seed": random.randbytes(32 if algorithm in ML_DSA else 64)})
    return {"priv": private, "pub": both.ours.load(algorithm, {"priv": private})}


def only(key, part):
    return {part: key[part]}


def wrong_lengths(data):
    return [data[:1], data[:-1], data + b"\0", data * 2]


def replaced(data, place, new):
    changed = bytearray(data)
    changed[place] = new
    return bytes(changed)


def flipped(data, index, bits=1):
    return replaced(data, index, data[index] ^ bits)


def with_field(data, start_bit, bits, value):
    number = int.from_bytes(data, "little") & ~(2**bits - 1 << start_bit) | value << start_bit
    return number.to_bytes(len(data), "little")


def field(data, start_bit, bits):
    return int.from_bytes(data, "little") >> start_bit & 2**bits - 1


def decapsulation(both, algorithm, key):
    """Stock cannot import a NIST hybrid's private key, so there each side makes its own."""
    if algorithm.startswith("SecP"):
        return functools.partial(both.decapsulate, algorithm, None, random=True)
    return functools.partial(both.decapsulate, algorithm, only(key, "priv"))


def accepts(both, algorithm, key, signature):
    return bool(both.verify(algorithm, {"pub": key.public}, MESSAGE, signature, {}))


@pytest.mark.parametrize("algorithm", ML_DSA)
def test_ml_dsa_z_is_held_below_its_bound(both, algorithm, random):
    key = OpenKey(algorithm, random)
    sizes = [key.z_limit - 1, key.z_limit, key.z_limit + 1, key.gamma1 - 1]
    for row, value in itertools.product(range(key.l), [*sizes, *(-size for size in sizes), key.gamma1]):
        z = key.small_z()
        z[row, random.choice([0, 255, random.randrange(256)])] = value
        assert accepts(both, algorithm, key, key.sign(MESSAGE, z)) == (abs(value) < key.z_limit)


@pytest.mark.parametrize("algorithm", ML_DSA)
def test_ml_dsa_hints_move_the_right_way_at_every_edge(both, algorithm, random):
    key = OpenKey(algorithm, random)
    edges = [0, key.gamma2, 2 * key.gamma2, Q - 1 - 2 * key.gamma2, Q - 1 - key.gamma2]
    for edge, offset in itertools.product(edges, (-1, 0, 1)):
        z, place = key.z_that_gives((edge + offset) % Q)
        assert accepts(both, algorithm, key, key.sign(MESSAGE, z))
        assert accepts(both, algorithm, key, key.sign(MESSAGE, z, [place]))
        assert not accepts(both, algorithm, key, key.sign(MESSAGE, z, [place], backwards=True))


@pytest.mark.parametrize("algorithm", ML_DSA)
def test_ml_dsa_hints_have_one_encoding(both, algorithm, random):
    key = OpenKey(algorithm, random)
    sign = functools.partial(key.sign, MESSAGE, key.small_z())
    for row in range(key.k):
        full = sign([(row, column) for column in sorted(random.sample(range(256), key.omega))])
        two = sign([(row, 0), (row, 255)])
        assert accepts(both, algorithm, key, full)
        assert accepts(both, algorithm, key, two)
        spoiled = [
            sign([(row, 255), (row, 0)]),
            sign([(row, 7), (row, 7)]),
            *(replaced(full, row - key.k, count) for count in (key.omega - 1, key.omega + 1, 255)),
            *(replaced(two, unused, 1) for unused in (2 - key.omega - key.k, -1 - key.k)),
            replaced(two, -1, 0),
            *wrong_lengths(two),
            flipped(two, 0),
            flipped(two, key.challenge_bytes - 1, 0x80),
        ]
        assert not any(accepts(both, algorithm, key, each) for each in spoiled)


@pytest.mark.parametrize("algorithm", ML_DSA)
def test_ml_dsa_private_keys(both, algorithm, random):
    private = seeded_key(both, algorithm, random)["priv"]
    k, columns, *_ = PARAMETERS[algorithm]
    bits = 4 if algorithm == "ML-DSA-65" else 3
    first, last = 8 * 128, 8 * 128 + bits * (256 * (k + columns) - 1)
    # The two ends of s1 and s2 with every value, then rho, K, tr and t0.
    candidates = [with_field(private, at, bits, value) for at in (first, last) for value in range(2**bits)]
    candidates += [flipped(private, index) for index in (0, 32, 64, 127, -1)]
    signatures = [both.sign(algorithm, {"priv": each}, MESSAGE, {"deterministic": 1}) for each in candidates]
    assert sum(map(bool, signatures)) == 3  # the key itself twice, and any K will do


def check_signature_options(both, algorithm, key, all_options, interfaces):
    made = 0
    for options, interface in itertools.product(all_options, interfaces):
        signature = both.sign(algorithm, key, MESSAGE, options, interface)
        made += bool(signature)
        plain = both.stock.sign(algorithm, key, MESSAGE, {})
        both.verify(algorithm, only(key, "pub"), MESSAGE, plain, options, interface)
        assert not signature or both.verify(
            algorithm, only(key, "pub"), MESSAGE, signature, options, interface
        )
    assert made


@pytest.mark.parametrize("algorithm", ML_DSA)
def test_ml_dsa_options(both, algorithm, random):
    options = [
        {},
        *({"context-string": random.randbytes(size)} for size in (0, 1, 255, 256)),
        *({"test-entropy": random.randbytes(size)} for size in (0, 31, 32, 33)),
        *({name: value} for name in ("mu", "message-encoding") for value in (0, 1, 2, -1, "word")),
        {"mu": 1, "context-string": b"ignored"},
        {"instance": "Ed25519ph"},
        {"digest": "SHA512"},
    ]
    other = f"message as {ML_DSA[ML_DSA.index(algorithm) - 1]}"
    key = seeded_key(both, algorithm, random)
    check_signature_options(
        both, algorithm, key, [{"deterministic": 1} | each for each in options], [*INTERFACES, other]
    )
    for size in (0, 63, 65):
        assert not both.sign(algorithm, key, bytes(size), {"mu": 1})


def ed25519_options(random):
    contexts = [{}, *({"context-string": random.randbytes(size)} for size in (0, 1, 255, 256))]
    names = ["Ed25519", "ed25519PH", "Ed25519ctx", "Ed448", ""]
    return [
        instance | context for instance in [{}, *({"instance": n} for n in names)] for context in contexts
    ]


def test_ed25519_options(both, random):
    options = [*ed25519_options(random), {"instance": 1}, {"digest": "SHA512"}, {"mu": 1}]
    interfaces = [*INTERFACES, "message as Ed25519ph", "message as Ed25519ctx"]
    check_signature_options(both, "ED25519", seeded_key(both, "ED25519", random), options, interfaces)


def test_an_older_openssl_gives_the_variant_asked_for_or_nothing(libraries, random):
    """Stock 3.0 itself ignores what it does not know, unless asked strictly. So 3.5 is the oracle."""
    old, new = libraries["system"].ours, libraries["bundled"].stock
    key = seeded_key(libraries["bundled"], "ED25519", random)
    plain = new.sign("ED25519", key, MESSAGE, {})
    assert old.sign("ED25519", key, MESSAGE, {}) == plain
    for options, interface in itertools.product(ed25519_options(random), INTERFACES):
        for name, inputs in [("sign", [MESSAGE]), ("verify", [MESSAGE, plain])]:
            ours, right = (
                getattr(each, name)("ED25519", key, *inputs, options, interface) for each in (old, new)
            )
            assert ours in (None, right), (name, options, interface)


def test_an_older_openssl_derives_the_key_asked_for_or_none(libraries, random):
    options = {"dhkem-ikm": random.randbytes(32)}
    right = libraries["bundled"].generate("X25519", options)
    assert right
    assert libraries["system"].ours.generate("X25519", options) in (None, right)


def test_ed25519_points_of_small_order_and_unreduced_points(on_each_openssl):
    accepted = 0
    for public in curve.EDWARDS_ENCODINGS:
        on_each_openssl.load("ED25519", {"pub": public}, "public_check")
        for commitment in [*map(to_bytes, [*map(encode, TORSION), P + 1]), public]:
            accepted += bool(
                on_each_openssl.verify("ED25519", {"pub": public}, MESSAGE, commitment + bytes(32), {})
            )
    assert accepted


def test_ed25519_mixed_points_and_unreduced_scalars(on_each_openssl, random):
    verify = functools.partial(on_each_openssl.verify, "ED25519", options={})
    secret, nonce = random.randrange(L), random.randrange(L)
    publics, commitments = (
        [encode(add(point, small)) for small in TORSION]
        for point in (multiply(secret, BASE), multiply(nonce, BASE))
    )
    for public, commitment in itertools.product(publics, commitments):
        verify(
            {"pub": to_bytes(public)}, MESSAGE, curve.signature(secret, public, nonce, commitment, MESSAGE)
        )
    # Under the neutral key, R = [S]B is a signature for every S.
    neutral = {"pub": to_bytes(encode(IDENTITY))}
    for s in [0, 1, 2**252, *(n * L + step for n in (1, 2, 8) for step in (-1, 0, 1)), 2**256 - 1]:
        signature = to_bytes(encode(multiply(s, BASE))) + to_bytes(s)
        assert bool(verify(neutral, MESSAGE, signature)) == (s < L)
        assert not any(verify(neutral, MESSAGE, each) for each in wrong_lengths(signature))


def test_curve_keys_at_the_ends_of_their_range(on_each_openssl, random):
    for private in (bytes(32), b"\xff" * 32, to_bytes(L), random.randbytes(32)):
        key = {"priv": private}
        assert on_each_openssl.sign("ED25519", key, b"", {})
        assert all(on_each_openssl.load(algorithm, key, "check") for algorithm in CURVES)
        secrets = [on_each_openssl.derive(key, public) for public in curve.MONTGOMERY_ENCODINGS]
        assert secrets.count(None) == 2 * 7
    assert [bool(on_each_openssl.derive(key, to_bytes(9), room)) for room in (31, 32)] == [False, True]
    assert not on_each_openssl.derive({"pub": to_bytes(9)}, to_bytes(9))


@pytest.mark.parametrize("algorithm", ["ED25519", *ML_DSA])
def test_signing_needs_room_and_a_private_key(both, algorithm, random):
    key, options = seeded_key(both, algorithm, random), {"deterministic": 1}
    size = len(both.sign(algorithm, key, b"", options))
    assert both.sign(algorithm, key, b"", options, room=size)
    assert not both.sign(algorithm, key, b"", options, room=size - 1)
    assert not both.sign(algorithm, only(key, "pub"), b"", options)


@pytest.mark.parametrize("algorithm", ML_KEM)
def test_ml_kem_private_keys(both, algorithm, random):
    key = seeded_key(both, algorithm, random)
    private, coefficients = key["priv"], (len(key["pub"]) - 32) * 8 // 12
    ciphertext, secret = both.encapsulate(algorithm, only(key, "pub"), {"ikme": random.randbytes(32)})
    assert both.decapsulate(algorithm, {"priv": private}, ciphertext) == secret
    # Adding the modulus to a coefficient gives a key that still works.
    roomy = [12 * i for i in range(2 * coefficients) if field(private, 12 * i, 12) < 4096 - 3329]
    for at in [roomy[0], *random.sample(roomy, 12), max(each for each in roomy if each < 12 * coefficients)]:
        unreduced = with_field(private, at, 12, field(private, at, 12) + 3329)
        assert not both.load(algorithm, {"priv": unreduced})
    for index in (0, -65, -64, -33):  # s, rho and both ends of the public key's hash
        assert not both.load(algorithm, {"priv": flipped(private, index)})
    assert both.decapsulate(algorithm, {"priv": flipped(private, -1)}, ciphertext) == secret


@pytest.mark.parametrize("algorithm", [*ML_KEM, *HYBRIDS])
def test_kem_public_keys_and_ciphertexts(both, algorithm, random):
    key = seeded_key(both, algorithm, random)
    lattice, point = HYBRIDS.get(algorithm, (slice(None), None))
    options = {} if point else {"ikme": random.randbytes(32)}
    encapsulate = functools.partial(both.encapsulate, algorithm, options=options, random=bool(point))
    last = 8 * (len(key["pub"][lattice]) - 32) - 12
    for at, value in itertools.product((0, 12, last - 12, last), (0, 3328, 3329, 4095)):
        public = replaced(key["pub"], lattice, with_field(key["pub"][lattice], at, 12, value))
        assert bool(encapsulate({"pub": public})) == (value < 3329)

    ciphertext, secret = both.stock.encapsulate(algorithm, only(key, "pub"), options)
    assert both.ours.decapsulate(algorithm, only(key, "priv"), ciphertext) == secret
    decapsulate = decapsulation(both, algorithm, key)
    assert decapsulate(ciphertext, len(secret))
    assert not decapsulate(ciphertext, len(secret) - 1)
    assert not any(map(decapsulate, [b"", *wrong_lengths(ciphertext)]))
    assert not both.decapsulate(algorithm, only(key, "pub"), ciphertext)
    changed = [flipped(ciphertext, index) for index in (1, len(ciphertext) // 2, -1)]
    assert secret not in map(decapsulate, [*changed, bytes(len(ciphertext)), b"\xff" * len(ciphertext)])
    for less in ((0, 0), (1, 0), (0, 1)):
        rooms = (len(ciphertext) - less[0], len(secret) - less[1])
        assert bool(encapsulate(only(key, "pub"), rooms=rooms)) == (less == (0, 0))


@pytest.mark.parametrize("algorithm", ML_KEM)
def test_ml_kem_entropy_has_one_length(both, algorithm, random):
    public = only(seeded_key(both, algorithm, random), "pub")
    for entropy in (b"", bytes(31), bytes(33), "x" * 32):
        assert not both.encapsulate(algorithm, public, {"ikme": entropy})


@pytest.mark.parametrize("algorithm", HYBRIDS)
def test_the_curve_in_a_hybrid(both, algorithm, random):
    key, place = seeded_key(both, algorithm, random), HYBRIDS[algorithm][1]
    ciphertext, _ = both.stock.encapsulate(algorithm, only(key, "pub"), {})
    good, size = key["pub"][place], len(key["pub"][place]) // 2
    points = curve.MONTGOMERY_ENCODINGS
    if algorithm.startswith("SecP"):
        points = [replaced(good, 0, form) for form in range(9)]
        points += [flipped(good, -1), b"\4" + bytes(2 * size), b"\4" + b"\xff" * 2 * size]
        for scalar in (bytes(size), b"\xff" * size):
            assert not both.ours.load(algorithm, {"priv": scalar + key["priv"][size:]})
    for point in points:
        other_form = algorithm.startswith("SecP") and point[0] != 4
        public = {"pub": replaced(key["pub"], place, point)}
        both.encapsulate(algorithm, public, {}, random=True, stricter=other_form)
        decapsulation(both, algorithm, key)(replaced(ciphertext, place, point), stricter=other_form)


@pytest.mark.parametrize("algorithm", ALL)
def test_the_parts_of_a_key(both, algorithm, random):
    key, other = (seeded_key(both, algorithm, random) for _ in range(2))
    parts = ["pub"] if algorithm.startswith("SecP") else list(key)
    for part, check in itertools.product(parts, [None, "public_check", "private_check", "pairwise_check"]):
        # Stock has no checks for a hybrid, and passes even a private half that is not there.
        missing = algorithm in HYBRIDS and part == "pub" and check in ("private_check", "pairwise_check")
        both.load(algorithm, only(key, part), check, stricter=missing)
    for part in key:
        for value in [b"", "text", *wrong_lengths(key[part])]:
            assert not both.load(algorithm, {part: value})
    assert not both.load(algorithm, {})
    both.load(algorithm, key | only(other, "pub"), stricter=True)
    if algorithm in ML_DSA + ML_KEM:
        seed = random.randbytes(32 if algorithm in ML_DSA else 64)
        assert both.load(algorithm, both.generate(algorithm, {"seed": seed}) | {"seed": seed})
        both.load(algorithm, only(key, "priv") | {"seed": seed}, stricter=True)
        assert not any(both.load(algorithm, {"seed": each}) for each in [b"", *wrong_lengths(seed)])
    # Stock reports success for a signing key, and leaves it as it was.
    for part, public in itertools.product(parts, [other["pub"], *wrong_lengths(other["pub"])]):
        both.replace_public_key(
            algorithm, only(key, part), public, stricter=algorithm in ["ED25519", *ML_DSA]
        )


@pytest.mark.parametrize("algorithm", ALL)
def test_an_option_of_key_generation_is_obeyed_or_refused(both, algorithm, random):
    for name, size in itertools.product(("seed", "dhkem-ikm"), (1, 31, 32, 33, 63, 64, 65)):
        options = {name: random.randbytes(size)}
        key = both.generate(algorithm, options, strictly=True)
        assert both.ours.generate(algorithm, options) == key
    for options in [{"group": "P-256"}, {"group": "x25519"}, {"bits": 256}, {"properties": "provider=none"}]:
        if not both.stock.generate(algorithm, options, strictly=True):
            assert not both.ours.generate(algorithm, options, strictly=True), options
    both.generate(algorithm, {"properties": "provider=default"}, strictly=True, random=True)


@pytest.mark.parametrize("algorithm", ["ED25519", *ML_DSA])
def test_public_keys_in_certificates(both, algorithm, random):
    public = seeded_key(both, algorithm, random)["pub"]
    oid = "2b6570" if algorithm == "ED25519" else f"6086480165030403{17 + ML_DSA.index(algorithm):x}"

    def item(tag, body):
        return bytes([tag, len(body)] if len(body) < 128 else [tag, 0x82, *len(body).to_bytes(2)]) + body

    def encoded(key, parameters=b"", unused_bits=0):
        name = item(0x30, item(6, bytes.fromhex(oid)) + parameters)
        return item(0x30, name + item(3, bytes([unused_bits]) + key))

    assert both.decode(encoded(public)) == public
    for der in [*map(encoded, wrong_lengths(public)), encoded(public, b"\5\0"), encoded(public)[:-1]]:
        assert not both.decode(der)
    both.decode(encoded(public, unused_bits=1))
    both.decode(encoded(public) + b"\0")


def test_key_schedule_options(on_each_openssl, random):
    usual = {"digest": "SHA2-256", "key": random.randbytes(32), "prefix": b"tls13 ", "label": b"key"}
    changes = [
        *({"properties": query} for query in ("", "provider=default", "provider=none", "fips=yes")),
        *({"digest": name} for name in ("SHA2-384", "SHA1", "", "none")),
        *({"label": bytes(size)} for size in (0, 249, 250)),
        *({"data": bytes(size)} for size in (0, 255, 256)),
        *({"key": bytes(size)} for size in (64, 65)),
        *({"salt": bytes(size)} for size in (32, 65)),
        {"key": "text"},
    ]
    modes = ["EXTRACT_ONLY", "expand_only", "EXTRACT_AND_EXPAND", 1, 2, 3]
    results = [
        on_each_openssl.key_schedule(usual | {"mode": mode} | change, length)
        for mode, change, length in itertools.product(modes, changes, (0, 31, 32, 33, 8160, 8161))
    ]
    assert any(results)
