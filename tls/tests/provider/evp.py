"""libcrypto's EVP interface, in a process of its own because a process holds one libcrypto.

`python evp.py LIBCRYPTO [PROVIDER]` answers each pickled call of a function here, with None for a refusal.
It imports nothing that would load Python's own libcrypto.
"""

import ctypes
import pickle
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_void_p

KEYPAIR = 0x87
ROOM = 16384


class Refused(Exception):
    pass


class Param(ctypes.Structure):
    _fields_ = [("key", c_char_p), ("type", c_uint), ("data", c_char_p), ("size", c_size_t), ("_", c_size_t)]


def _params(values):
    def param(name, value):
        if isinstance(value, int):
            kind, data = 1, bytes(c_int(value))
        else:
            kind, data = (4, value.encode()) if isinstance(value, str) else (5, value)
        return Param(name.encode(), kind, data, len(data), -1)

    return (Param * (len(values) + 1))(*(param(*each) for each in values.items()))


def _new(function, *arguments):
    pointer = ctypes.CFUNCTYPE(c_void_p)((function, crypto))(*arguments)
    if not pointer:
        raise Refused
    return c_void_p(pointer)


def _do(function, *arguments):
    if not hasattr(crypto, function) or crypto[function](*arguments) <= 0:
        raise Refused


def _sized(data):
    return data, c_size_t(len(data))


class _Output:
    def __init__(self, room=ROOM):
        self.buffer, self.length = ctypes.create_string_buffer(ROOM), c_size_t(room)
        self.arguments = self.buffer, byref(self.length)

    def __bytes__(self):
        return self.buffer.raw[: self.length.value]


def _set_strictly(context, options):
    """As `-pkeyopt` does: a name that the algorithm does not list is refused."""
    for name, value in options.items():
        command, text = (f"hex{name}", value.hex()) if isinstance(value, bytes) else (name, str(value))
        _do("EVP_PKEY_CTX_ctrl_str", context, command.encode(), text.encode())


def _context(key):
    return _new("EVP_PKEY_CTX_new_from_pkey", None, key, None)


def _named_context(algorithm):
    return _new("EVP_PKEY_CTX_new_from_name", None, algorithm.encode(), None)


def _key(algorithm, parts):
    key, context = c_void_p(), _named_context(algorithm)
    _do("EVP_PKEY_fromdata_init", context)
    _do("EVP_PKEY_fromdata", context, byref(key), KEYPAIR, _params(parts))
    return key


def _part(key, name):
    out = _Output()
    _do("EVP_PKEY_get_octet_string_param", key, name.encode(), out.buffer, out.length, byref(out.length))
    return bytes(out)


def _public(key):
    return _part(key, "pub" if crypto.EVP_PKEY_can_sign(key) else "encoded-pub-key")


def holder(algorithm):
    manager = _new("EVP_KEYMGMT_fetch", None, algorithm.encode(), None)
    return ctypes.string_at(
        _new("OSSL_PROVIDER_get0_name", _new("EVP_KEYMGMT_get0_provider", manager))
    ).decode()


def _new_key(algorithm, options, strictly=False):
    key, context = c_void_p(), _named_context(algorithm)
    _do("EVP_PKEY_keygen_init", context)
    if strictly:
        _set_strictly(context, options)
    else:
        _do("EVP_PKEY_CTX_set_params", context, _params(options))
    _do("EVP_PKEY_generate", context, byref(key))
    return key


def generate(algorithm, options, strictly=False):
    key = _new_key(algorithm, options, strictly)
    return {"pub": _public(key), "priv": _part(key, "priv")}


def load(algorithm, parts, check=None):
    key = _key(algorithm, parts)
    if check:
        _do(f"EVP_PKEY_{check}", _context(key))
    return _public(key)


def replace_public_key(algorithm, parts, public):
    key = _key(algorithm, parts)
    _do("EVP_PKEY_set1_encoded_public_key", key, *_sized(public))
    return _public(key)


def decode(der):
    return _public(_new("d2i_PUBKEY", None, byref(c_char_p(der)), ctypes.c_long(len(der))))


def _start(verb, interface, algorithm, parts, options):
    """Gives the function that signs or verifies, and its context."""
    key = _key(algorithm, parts)
    if interface.startswith("digest"):
        context, inner = _new("EVP_MD_CTX_new"), c_void_p()
        digest = b"SHA512" if interface == "digest, named" else None
        early = None if interface == "digest, strictly" else _params(options)
        _do(f"EVP_Digest{verb.title()}Init_ex", context, byref(inner), digest, None, None, key, early)
        _set_strictly(inner, {} if early else options)
        return f"EVP_Digest{verb.title()}", context
    context = _context(key)
    if interface == "prehashed":
        _do(f"EVP_PKEY_{verb}_init_ex", context, _params(options))
    else:
        named = _new(
            "EVP_SIGNATURE_fetch", None, (interface.partition(" as ")[2] or algorithm).encode(), None
        )
        _do(f"EVP_PKEY_{verb}_message_init", context, named, _params(options))
    return f"EVP_PKEY_{verb}", context


def sign(algorithm, parts, message, options, interface="digest", room=ROOM):
    out = _Output(room)
    _do(*_start("sign", interface, algorithm, parts, options), *out.arguments, *_sized(message))
    return bytes(out)


def verify(algorithm, parts, message, signature, options, interface="digest"):
    _do(*_start("verify", interface, algorithm, parts, options), *_sized(signature), *_sized(message))
    return True


def derive(parts, public, room=ROOM):
    out, context = _Output(room), _context(_key("X25519", parts))
    _do("EVP_PKEY_derive_init", context)
    _do("EVP_PKEY_derive_set_peer", context, _key("X25519", {"pub": public}))
    _do("EVP_PKEY_derive", context, *out.arguments)
    return bytes(out)


def encapsulate(algorithm, parts, options, rooms=(ROOM, ROOM)):
    (ciphertext, secret), context = map(_Output, rooms), _context(_key(algorithm, parts))
    _do("EVP_PKEY_encapsulate_init", context, _params(options))
    _do("EVP_PKEY_encapsulate", context, *ciphertext.arguments, *secret.arguments)
    return bytes(ciphertext), bytes(secret)


def decapsulate(algorithm, parts, ciphertext, room=ROOM):
    """Without parts, under a new key."""
    out, context = _Output(room), _context(_key(algorithm, parts) if parts else _new_key(algorithm, {}))
    _do("EVP_PKEY_decapsulate_init", context, None)
    _do("EVP_PKEY_decapsulate", context, *out.arguments, *_sized(ciphertext))
    return bytes(out)


def key_schedule(options, length):
    out, context = _Output(length), _new("EVP_KDF_CTX_new", _new("EVP_KDF_fetch", None, b"TLS13-KDF", None))
    _do("EVP_KDF_derive", context, out.buffer, out.length, _params(options))
    return bytes(out)


if __name__ == "__main__":
    crypto = ctypes.CDLL(sys.argv[1])
    for provider in ["default", *sys.argv[2:]]:
        _new("OSSL_PROVIDER_load", None, provider.encode())
    _do("EVP_set_default_properties", None, b"?provider=lastbyte")
    while sys.stdin.buffer.peek(1):
        name, arguments, keywords = pickle.load(sys.stdin.buffer)
        try:
            answer = globals()[name](*arguments, **keywords)
        except Refused:
            answer = None
        crypto.ERR_clear_error()
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.flush()
