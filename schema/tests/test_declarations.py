"""What must hold of every declared setting."""

import pytest

from docs.generator.settings import pages
from lastbyte.schema.arm import ARM_SETTINGS
from lastbyte.schema.conditions import CONDITIONS, Conditions
from lastbyte.schema.errors import InputError
from lastbyte.schema.sampling import SAMPLING

SETTINGS = CONDITIONS | ARM_SETTINGS | SAMPLING


def test_no_key_means_two_things():
    assert len(SETTINGS) == len(CONDITIONS) + len(ARM_SETTINGS) + len(SAMPLING)


@pytest.mark.parametrize(
    "setting", [each for each in SETTINGS.values() if each.kind.most], ids=lambda s: s.key
)
def test_a_range_holds_its_default_and_no_more_than_it_says(setting):
    least, most = setting.kind.range.split(" to ")
    assert (setting.parse(least), setting.parse(most)) == (setting.kind.least, setting.kind.most)
    with pytest.raises(InputError, match=f"^{setting.key}: .* past the limit"):
        setting.parse(f"1{most}")
    if isinstance(setting.default, int | float):
        assert setting.kind.least <= setting.default <= setting.kind.most


def test_conditions_in_words_leave_out_what_goes_without_saying():
    plain = {"rtt_ms": 35, "bandwidth_mbps": 1000, "transfer_bytes": 2048}
    assert str(Conditions.of(**plain)) == "35 ms, 1 Gbit/s, no loss, MTU 1,500, CUBIC, initcwnd 10, 2 KiB"
    words = str(Conditions.of(**plain, uplink_mbps=0.5, loss_pct=1, loss_burst=3, resumption=True))
    assert all(part in words for part in ("500 kbit/s up", "1% loss, bursts of 3", "resumed"))


def test_the_manual_s_tables_are_current():
    for path, text in pages().items():
        assert path.read_text() == text, "run `make format`"
