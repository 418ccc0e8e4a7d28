"""The connection settings of an arm."""

import pytest

from lastbyte.schema.arm import Arm
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.errors import InputError


def test_settings_as_people_type_them():
    typed = Arm.parse(
        {"group": "mlkem768", "first_key_share": "secp256r1", "provider": "OpenSSL", "record_size": "4 kib"}
    )
    assert typed == Arm.parse(
        {"group": "ML-KEM-768", "first_key_share": "P-256", "provider": "openssl", "record_size": "4096 B"}
    )


def test_early_data_implies_resumption():
    assert Arm.parse({"early_data": True}).overrides == {"resumption": True}
    assert Arm.parse({"early_data": False}).overrides == {}


def test_where_both_set_a_key_the_arm_wins():
    point = Conditions.of(rtt_ms=1, bandwidth_mbps=1, transfer_bytes=0, initcwnd=4, resumption=True)
    met = Arm.parse({"initcwnd": 20, "resumption": "no"}).meeting(point)
    assert (met.initcwnd, met.client_initcwnd, met.resumption) == (20, 4, False)
    assert Arm.parse({}).meeting(point) == point


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"group": "Kyber768"}, "ML-KEM-768"),
        ({"first_key_share": "x25519-mlkem768"}, "first_key_share is the arm's group"),
        ({"early_data": True, "resumption": False}, "write resumption = true"),
        ({"early_data": True, "first_key_share": "X25519"}, "remove one"),
        ({"resumption": True, "tickets": 2}, "write tickets = 1"),
        ({"tickets": True}, "this is a count"),
        ({"tickets": 17}, "16"),
        ({"client_hello": "browsers!"}, "did you mean 'browser'"),
        ({"client_hello": "17 KiB"}, "to 16 KiB"),
        ({"record_size": "17 KiB"}, "to 16 KiB"),
        ({"record_size": 4096}, "has no unit"),
        ({"provider": "boringssl"}, "lastbyte, openssl"),
    ],
    ids=str,
)
def test_wrong_settings_are_refused_with_the_fix(settings, message):
    with pytest.raises(InputError, match=message):
        Arm.parse(settings)
