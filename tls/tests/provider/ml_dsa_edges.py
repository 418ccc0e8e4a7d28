"""ML-DSA signatures with any z and any hints that we choose (FIPS 204).

Under a public key whose t1 is zero the challenge drops out of Algorithm 8, which then finds w = A z.
So we can pick z and the hints first, and compute the hash that makes them a signature.
"""

import hashlib

import numpy as np

Q = 8380417
N = 256
# Table 1: k, l, gamma1, gamma2, beta, omega, and the challenge's bytes.
PARAMETERS = {
    "ML-DSA-44": (4, 4, 2**17, (Q - 1) // 88, 78, 80, 32),
    "ML-DSA-65": (6, 5, 2**19, (Q - 1) // 32, 196, 55, 48),
    "ML-DSA-87": (8, 7, 2**19, (Q - 1) // 32, 120, 75, 64),
}
_POWERS = np.array([pow(1753, exponent, Q) for exponent in range(2 * N)])
_EXPONENTS = np.outer([2 * int(f"{i:08b}"[::-1], 2) + 1 for i in range(N)], range(N))
_NTT = _POWERS[_EXPONENTS % (2 * N)].T
_INVERSE_NTT = _POWERS[-_EXPONENTS % (2 * N)] * pow(N, -1, Q) % Q


def pack(values, bits):
    return np.packbits(np.ravel(values)[:, None] >> np.arange(bits) & 1, bitorder="little").tobytes()


def _uniform_polynomial(seed):
    triples = np.frombuffer(hashlib.shake_128(seed).digest(3 * 300), np.uint8).reshape(-1, 3)
    candidates = triples @ [1, 2**8, 2**16] % 2**23
    return candidates[candidates < Q][:N]


class OpenKey:
    def __init__(self, algorithm, random):
        self.k, self.l, self.gamma1, self.gamma2, beta, self.omega, self.challenge_bytes = PARAMETERS[
            algorithm
        ]
        self.z_limit = self.gamma1 - beta
        self.random = random
        rho = random.randbytes(32)
        self.public = rho + bytes(320 * self.k)
        self.matrix = np.array(
            [[_uniform_polynomial(rho + bytes([s, r])) for s in range(self.l)] for r in range(self.k)]
        )

    def small_z(self):
        return np.random.default_rng(self.random.getrandbits(32)).integers(-1000, 1000, (self.l, N))

    def w(self, z):
        return (self.matrix * (z @ _NTT % Q)).sum(axis=1) % Q @ _INVERSE_NTT % Q

    def z_that_gives(self, value):
        """A short z, and a place where w has this value."""
        z, unit = self.small_z(), np.zeros((self.l, N), int)
        z[0, 0], unit[0, 0] = 0, 1
        w = self.w(z)
        for place, slope in np.ndenumerate(self.w(unit)):
            z[0, 0] = ((value - w[place]) * pow(int(slope), -1, Q) + Q // 2) % Q - Q // 2
            if abs(z[0, 0]) < self.z_limit:
                return z, place
        raise AssertionError("no z is short enough")

    def encode_hints(self, places):
        """Algorithm 20, which keeps the order and the repeats of `places` within a row."""
        columns = bytes(column for _, column in sorted(places, key=lambda place: place[0]))
        return columns.ljust(self.omega, b"\0") + bytes(
            sum(row <= last for row, _ in places) for last in range(self.k)
        )

    def sign(self, message, z, hints=(), backwards=False):
        """`backwards` moves the high bits the other way than Algorithm 40 does, and so spoils it."""
        w, steps = self.w(z), (Q - 1) // (2 * self.gamma2)
        high = (w + self.gamma2 - 1) // (2 * self.gamma2)
        low = w - high * 2 * self.gamma2 - (high == steps)
        for place in set(hints):
            high[place] += 1 if (low[place] > 0) != backwards else -1
        mu = hashlib.shake_256(hashlib.shake_256(self.public).digest(64) + b"\0\0" + message).digest(64)
        challenge = hashlib.shake_256(mu + pack(high % steps, (steps - 1).bit_length()))
        encoded_z = pack(self.gamma1 - z, self.gamma1.bit_length())
        return challenge.digest(self.challenge_bytes) + encoded_z + self.encode_hints(hints)
