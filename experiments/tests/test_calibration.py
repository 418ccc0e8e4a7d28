"""Calibration against the real programs."""

from dataclasses import replace
from statistics import median

import pytest

from lastbyte.experiments.certs.issue import issue
from lastbyte.experiments.drivers.own.calibration import QUANTILES, calibrate
from lastbyte.schema.arm import Arm
from lastbyte.schema.errors import RunError


def calibrated(**settings):
    arm = Arm.parse({"signature": "Ed25519"} | settings)
    return calibrate(arm, issue(arm), resumed=arm.early_data)


def test_each_end_has_the_steps_of_its_handshake():
    calibration = calibrated(first_key_share="X25519", client_signature="Ed25519", tickets=1)
    shared = {"start", "hello", "second_hello", "certificate", "certificate_verify", "finished", "records"}
    assert set(calibration["server"].steps_ns) == shared
    assert set(calibration["client"].steps_ns) == shared | {"extensions", "certificate_request", "tickets"}
    for end in calibration.values():
        assert end.byte_ns > 0
        assert all(len(times) == QUANTILES and times == sorted(times) for times in end.steps_ns.values())


def test_a_resumed_handshake_has_no_certificate_steps():
    calibration = calibrated(early_data=True)
    assert "certificate" not in calibration["client"].steps_ns
    assert "end_of_early_data" in calibration["server"].steps_ns


def test_the_tail_of_ml_dsa_signing_survives():
    # Signing takes a geometric number of tries with a mean above 4, so the 99th percentile has over 15.
    times_ns = calibrated(signature="ML-DSA-44", provider="openssl")["server"].steps_ns["hello"]
    assert times_ns[-1] > 1.8 * median(times_ns)


def test_an_arm_that_cannot_connect_is_an_error():
    arm = Arm.parse({"signature": "Ed25519"})
    credentials = issue(arm)
    with pytest.raises(RunError, match="wrong_name"):
        calibrate(arm, replace(credentials, server_name="elsewhere.test"), resumed=False)
    with pytest.raises(RunError, match="no private key"):
        calibrate(arm, replace(credentials, server=replace(credentials.server, key=b"")), resumed=False)
