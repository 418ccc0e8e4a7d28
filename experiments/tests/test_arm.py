"""The connection settings of an arm."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pydantic import ValidationError

from lastbyte.experiments.algorithms import GROUPS
from lastbyte.experiments.arm import Arm


def test_settings_as_people_type_them():
    typed = Arm(group="mlkem768", first_key_share="secp256r1", provider="OpenSSL", record_size="4 kib")
    assert typed == Arm(group="ML-KEM-768", first_key_share="P-256", provider="openssl", record_size="4096 B")


def test_early_data_implies_resumption():
    assert Arm(early_data=True).resumption
    assert not Arm(early_data=False).resumption
    assert Arm(early_data=False, resumption=True).resumption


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
        ({"record_size": "17 KiB"}, 'to "16 KiB"'),
        ({"record_size": 4096}, "has no unit"),
        ({"provider": "boringssl"}, "lastbyte, openssl"),
    ],
    ids=str,
)
def test_wrong_settings_are_refused_with_the_fix(settings, message):
    with pytest.raises(ValidationError, match=message):
        Arm(**settings)


@given(
    st.fixed_dictionaries(
        {},
        optional={
            "group": st.sampled_from(list(GROUPS)),
            "first_key_share": st.sampled_from(list(GROUPS)),
            "resumption": st.booleans(),
            "early_data": st.booleans(),
            "tickets": st.integers(0, 2),
            "record_size": st.integers(256, 16384).map("{} B".format),
            "provider": st.sampled_from(["lastbyte", "openssl"]),
        },
    )
)
def test_an_arm_survives_json(settings):
    try:
        arm = Arm(**settings)
    except ValidationError:
        assume(False)
    assert Arm.model_validate(arm.model_dump(mode="json")) == arm
