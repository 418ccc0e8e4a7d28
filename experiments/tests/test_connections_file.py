"""A CSV file of connections gives the same population however it was saved."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lastbyte.experiments.definition.connections import read_connections
from lastbyte.experiments.definition.population import parse_mixture
from lastbyte.schema.errors import InputError

CLEAN = """\
rtt_ms,bandwidth_mbps,transfer_bytes,resumption,weight
35.5,1.5,7800,true,3
1200,20,1250000,false,1
"""
ROWS = [
    {"rtt_ms": 35.5, "bandwidth_mbps": 1.5, "transfer_bytes": 7800, "resumption": True},
    {"rtt_ms": 1200, "bandwidth_mbps": 20, "transfer_bytes": 1_250_000, "resumption": False},
]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)


def saved(folder, text, encoding="utf-8"):
    (path := folder / "connections.csv").write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", ", ").upper().rstrip(),
        "sep=;\n" + EUROPEAN,
        EUROPEAN.replace("1200", "1.200").replace("1250000", "1.250.000").replace("7800", "7.800"),
        EUROPEAN.replace("1250000", "1\u00a0250\u00a0000"),
        CLEAN.replace("1200", '"1,200"').replace("1250000", '"1,250,000"'),
        CLEAN.replace("1250000", "1.25E+06").replace("7800", "7800.0"),
        "Connections, January,,,\n,,,,\n" + CLEAN + ",,,,\n\n",
        f"# {HEADER}\n# from the edge\n{BODY}",
        CLEAN.replace("true,3\n", f"true,3\n\n{HEADER}\n"),
        CLEAN.replace("\n", ',"a,\nb",\n').replace('weight,"a,\nb"', "weight,loss_reason"),
        "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.splitlines()),
        "RTT (s),Bandwidth [kbit/s],transfer_KB,Resumption,Weight\n"
        "0.0355,1500,7.8,Yes,3\n1.2,20000,1250,0,1\n",
        "rtt,bandwidth,transfer,resumption,weight\n35.5 ms,1.5mbit,7.8 KB,1,3\n1.2s,20 Mbps,1250000 B,0,1\n",
        CLEAN + "1,1,1,true,0\n",
    ],
)
def test_a_file_as_people_save_it_holds_the_same_connections(tmp_path, text):
    table = read_connections(saved(tmp_path, text))
    assert [table.draw(uniform) for uniform in (0, 0.74, 0.76, 0.999)] == [ROWS[0]] * 2 + [ROWS[1]] * 2
    assert table.digest == read_connections(saved(tmp_path, CLEAN)).digest


def test_another_encoding_matters_only_where_it_is_read(tmp_path):
    text = CLEAN.replace("\n", ",Zürich\n").replace("weight,Zürich", "weight,Städte")
    assert read_connections(saved(tmp_path, text, "cp1252")).draw(0) == ROWS[0]
    with pytest.raises(InputError, match="CSV in UTF-8"):
        read_connections(saved(tmp_path, text, "utf-16"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "add a header"),
        (BODY, "add a header"),
        (HEADER, "no connection"),
        (CLEAN.replace("35.5", "35,5"), "line 2 has 6 values"),
        (CLEAN + "\nTotal,21.5,1257800,,4\n", "line 5: rtt: 'Total' is not a quantity"),
        (CLEAN.replace("1200", "#DIV/0!"), "line 3: rtt: '#DIV/0!'"),
        (CLEAN.replace("1200", "#N/A"), "rtt_ms is empty"),
        (CLEAN.replace("35.5", "-3"), "line 2: rtt"),
        (CLEAN.replace("1200", "120000"), "line 3: rtt: '120000' is past the limit"),
        (CLEAN.replace("false", "perhaps"), "line 3: resumption"),
        (CLEAN.replace("true,3", "true,"), "line 2: weight is empty"),
        (CLEAN.replace("rtt_ms", "rtt"), "35.5 has no unit: name the column rtt_ms"),
        (CLEAN.replace("weight", "RTT"), "both rtt"),
        (CLEAN.replace("1200", '"12,5"'), "line 3: rtt: '12,5' is not a number with the decimal mark"),
        ('rtt_ms,bandwidth_mbps\n"1,200",5\n', "line 2: rtt: '1,200' could be a decimal"),
        ("rtt_ms;bandwidth_mbps\n35;5\n1.200;5\n", "line 3: rtt: '1.200' could be a decimal"),
        ("rtt_ms,bandwidth,initcwnd\n35,5 MB/s,10\n", "bits or bytes"),
        ("rtt_ms,bandwidth_mbps,initcwnd\n35,5,10.5\n", "whole number"),
        ("rtt_ms\n35\n", "no column bandwidth_mbps"),
        (CLEAN.replace("1200", "NA"), "rtt_ms is empty in 1 row, first on line 3"),
        ("rtt_ms,bandwidth_mbps,jitter_ms\n500,5,50\n20,5,15\n10,5,1\n", "line 3, with 20 ms.*jitter"),
    ],
)
def test_wrong_or_ambiguous_input_names_its_line_and_the_fix(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        parse_mixture({"file": saved(tmp_path, text), "transfer": "1 KB"}, tmp_path)


def test_keys_fill_in_what_the_file_lacks(tmp_path):
    saved(tmp_path, "rtt_ms,loss_pct,queue_bytes\n10,2,\n20,,30000\n")
    keys = {"file": "connections.csv", "rtt": "1 s", "loss": "1%", "link": "dsl", "transfer": "1 KB"}
    mixture = parse_mixture(keys, tmp_path)
    drawn = (mixture.draw(1, number)[1] for number in range(30))
    found = {(each.rtt_ms, each.loss_pct, each.queue_bytes, each.uplink_mbps) for each in drawn}
    assert found == {(10, 2, None, 0.384), (20, 1, 30_000, 0.384)}
    assert parse_mixture(keys, tmp_path, {"rtt": "5 ms"}).draw(1, 0)[1].rtt_ms == 5


@settings(max_examples=40)
@given(
    st.lists(st.integers(1, 2_000_000), min_size=1, max_size=5),
    st.sampled_from([(",", ".", ""), (",", ".", ","), (";", ",", "."), (";", ",", " "), ("\t", ",", "")]),
)
def test_numbers_in_any_locale_are_read_exactly(tmp_path_factory, hundredths, marks):
    delimiter, decimal, thousands = marks
    cells = (f"{each / 100:,.2f}".translate({ord("."): decimal, ord(","): thousands}) for each in hundredths)
    text = f"rtt_ms{delimiter}note\n" + "".join(f'"{cell}"{delimiter}x\n' for cell in cells)
    table = read_connections(saved(tmp_path_factory.mktemp("csv"), text))
    assert np.array_equal(table.columns["rtt_ms"], np.array(hundredths) / 100)
