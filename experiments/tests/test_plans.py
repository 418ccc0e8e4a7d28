"""What each plan makes of a chain, and which form each sample meets."""

import pytest
from prerequisites import opened
from running import exported, lastbyte

from lastbyte.analysis.folder import ResultFolder
from lastbyte.experiments.certs import files
from lastbyte.experiments.certs.issue import issue
from lastbyte.experiments.definition.defaults import comparison
from lastbyte.experiments.definition.file import load_sweep
from lastbyte.experiments.drivers.own.checks import Expectation
from lastbyte.experiments.drivers.own.rehearsal import rehearse
from lastbyte.experiments.rounds import PreparedArm
from lastbyte.schema.arm import Arm
from lastbyte.schema.certificates import PLANS
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.errors import InputError

EVERY_ARM = ["classical", "hybrid", *list(PLANS)[1:]]


def server(**given):
    return issue(Arm.parse(given)).server


def test_plans_change_the_keys_and_signatures_that_they_name():
    today, leaf_only, suppressed, falcon = (
        server(plan=each) for each in ("today", "leaf-only", "suppressed", "falcon")
    )
    assert (leaf_only.signature, leaf_only.issuer_signatures) == ("ML-DSA-44", today.issuer_signatures)
    assert leaf_only.chain_bytes - today.chain_bytes == pytest.approx(1312 - 256, abs=30)
    assert (suppressed.chain_pem.count(b"BEGIN"), suppressed.issuer_signatures) == (1, ("ML-DSA-44",) * 3)
    saved = 3 * (1312 - 897) + 5 * (2420 - 666)
    assert server(plan="drop-in").chain_bytes - falcon.chain_bytes == pytest.approx(saved, abs=40)


@pytest.mark.parametrize("plan", PLANS)
def test_every_plan_takes_a_leaf_that_is_sent_alone(plan, tmp_path):
    files.write(issue(Arm.parse({"signature": "P-256", "chain_length": 1})), tmp_path)
    identity = server(plan=plan, like=tmp_path / "chain.pem", sent_alone=True)
    assert identity.signature == PLANS[plan].get("signature", "ECDSA-P256")
    assert identity.chain_pem.count(b"BEGIN") == 1


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({"plan": "mtc-standalone", "fresh_landmarks": "50%"}, "no effect without the plan mtc-landmark"),
        ({"standalone_depth": 5}, "no effect without the plan"),
        ({"plan": "mtc-landmark", "sct_signature": "P-256"}, "no chain and no SCTs"),
        ({"plan": "mtc-landmark", "landmark_depth": 41}, "past the limit"),
    ],
)
def test_a_setting_that_does_not_fit_the_plan_is_refused(given, advice):
    with pytest.raises(InputError, match=advice):
        Arm.parse(given)


def test_which_arms_are_compared():
    def arms(**chain):
        return list(comparison({}, None, chain, {}).arms)

    assert arms() == ["classical", "hybrid", "hybrid-mldsa"]
    assert arms(like="chain.pem") == EVERY_ARM
    assert arms(like="chain.pem", plan=["Falcon", "today", "falcon"]) == ["classical", "hybrid", "falcon"]
    shipped = load_sweep("plans").arms.values()
    assert {(arm.plan, arm.overrides["initcwnd"], arm.overrides["transport"]) for arm in shipped} == {
        (plan, window, transport) for plan in PLANS for window in (10, 20) for transport in ("tcp", "quic")
    }


def test_another_form_than_the_arms_is_a_failure():
    arm = Arm.parse({"plan": "mtc-landmark"})
    credentials = issue(arm)
    ends = rehearse(arm, credentials.swapped(), [1], resumed=False)
    met = Conditions.of(transfer_bytes=1, rtt_ms=1, bandwidth_mbps=1)
    statuses = [
        Expectation.of(PreparedArm(arm, each), resumed=False).values(
            *ends["client"], *ends["server"], met, 60
        )["status"]
        for each in (credentials, credentials.swapped())
    ]
    assert statuses == ["wrong_certificate_form", "ok"]


def test_a_share_of_clients_gets_the_standalone_form_and_a_replay_repeats_it(tmp_path):
    with opened("virtual", max_slots=1):
        pass
    out = tmp_path / "out"
    flags = ["--plan", "mtc-landmark", "--fresh-landmarks", "70%", "--samples", 60, "--seed", 1]
    lastbyte("compare", *flags, "--engine", "virtual", "--out", out)
    samples = exported(out)
    assert set(samples["status"]) == {"ok"}
    assert set(samples.query("arm == 'hybrid'")["certificate_form"]) == {"x509"}
    forms = samples.query("arm == 'mtc-landmark'").groupby("certificate_form")
    assert 32 < forms.size()["mtc-landmark"] < 52
    sent = forms["handshake_bytes_down"].median()
    assert sent["mtc-standalone"] - sent["mtc-landmark"] == 5257 - 755
    assert set(ResultFolder(out).read_manifest().calibration["mtc-landmark"]) == {
        "full",
        "full, mtc-standalone",
    }
    number = forms["sample"].min()["mtc-standalone"]
    replay = lastbyte(
        "explain", out, "--arm", "mtc-landmark", "--sample", number, "--out", tmp_path / "again"
    )
    assert "mtc-standalone of" in replay.stdout
