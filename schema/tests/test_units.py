import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lastbyte.schema import units
from lastbyte.schema.errors import InputError

PARSERS = [
    units.milliseconds,
    units.megabits_per_s,
    units.byte_count,
    units.percent,
    units.packets,
    units.number,
]


@pytest.mark.parametrize(
    ("parse", "spellings", "value"),
    [
        (
            units.milliseconds,
            ["35ms", "35 ms", "0.035s", " 35 MS ", "35\u00a0ms", "35000 µs", ".035 sec"],
            35,
        ),
        (units.seconds, ["2 min", "120s", "120000ms"], 120),
        (
            units.megabits_per_s,
            ["1mbit", "1 Mbps", "1 mbps", "1 Mbit/s", "1 MBIT/S", "1000 kbit", "1e6 bps"],
            1,
        ),
        (units.megabits_per_s, ["1 Gb/s", "1gbit"], 1000),
        (units.byte_count, ["200KiB", "200 kib", "204800 B", "204.8 kB"], 204_800),
        (units.byte_count, ["2.5 KB", "2500 bytes"], 2500),
        (units.byte_count, [0, "0", "0 KiB", "-0"], 0),
        (units.percent, ["0.1%", "0.1 %"], 0.1),
        (units.packets, [10, "10", "10 segments"], 10),
    ],
)
def test_spellings_agree(parse, spellings, value):
    assert [parse(each) for each in spellings] == [value] * len(spellings)


@pytest.mark.parametrize(
    ("parse", "value", "choices"),
    [
        (units.percent, 0.1, ['"0.1%"', '"10%"']),
        (units.percent, 3, ['"3 %"']),
        (units.milliseconds, 35, ['"35 ms"', '"35 s"']),
        (units.milliseconds, "35 m", ['"35 ms"']),
        (units.megabits_per_s, "1 MBps", ['"1 Mbit/s"', '"8 Mbit/s"']),
        (units.megabits_per_s, "1 MB/s", ['"1 Mbit/s"', '"8 Mbit/s"']),
        (units.byte_count, "2,500 KB", ["2.500 KB", "2500 KB"]),
        (units.byte_count, "200k", ['"200 KiB"', '"200 KB"']),
    ],
)
def test_ambiguous_values_are_refused_with_the_choices(parse, value, choices):
    with pytest.raises(InputError) as refusal:
        parse(value)
    assert [choice for choice in choices if choice not in str(refusal.value)] == []


@pytest.mark.parametrize("parse", PARSERS)
@pytest.mark.parametrize("value", [True, "", "-1 ms", float("nan"), float("inf"), [1], "1 2 ms", "1e999"])
def test_nonsense_is_refused(parse, value):
    with pytest.raises(InputError):
        parse(value)


@given(st.integers(0, 10**7))
def test_seconds_and_milliseconds_give_the_very_same_number(microseconds):
    in_seconds = f"{microseconds // 10**6}.{microseconds % 10**6:06} s"
    in_milliseconds = f"{microseconds // 1000}.{microseconds % 1000:03}ms"
    assert units.milliseconds(in_seconds) == units.milliseconds(in_milliseconds) == microseconds / 1000


@given(st.sampled_from(PARSERS), st.text("0123456789.,e-+ %mskKMBibtp/"))
def test_any_text_gives_a_finite_amount_or_a_message(parse, text):
    with contextlib.suppress(InputError):
        assert 0 <= parse(text) < float("inf")
