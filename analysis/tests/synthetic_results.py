"""Result folders with made-up times, for testing what reads them."""

import json
from itertools import product

import numpy as np
import pandas as pd

from lastbyte.analysis.columns import SAMPLE_COLUMNS
from lastbyte.analysis.folder import ResultFolder
from lastbyte.analysis.manifest import Manifest, PopulationRecord
from lastbyte.schema.arm import Arm
from lastbyte.schema.conditions import Conditions
from lastbyte.schema.publication_tables import Cells, parse_publication

POINT = {"rtt_ms": 35.0, "bandwidth_mbps": 10.0, "transfer_bytes": 51200}
ARMS = {"classical": 2500, "hybrid": 8000, "large": 16000}


def grid(**axes):
    """Every combination of the lists among `axes`."""
    lists = {name: values if isinstance(values, list) else [values] for name, values in axes.items()}
    points = [POINT | dict(zip(lists, values, strict=True)) for values in product(*lists.values())]
    return [
        {name: point.pop(name) for name in {"arms"} & set(point)} | vars(Conditions.of(**point))
        for point in points
    ]


def plausible_times(cell, count, random):
    """Handshake and last-byte times of a rough model of TCP."""
    segments = (cell["chain_bytes"] + 700) / 1448
    round_trips = 1 + np.ceil(np.log2(segments / cell["initcwnd"] + 1))
    ms_a_byte = 8e-3 / cell["bandwidth_mbps"]

    def delay(byte_count):
        losses = random.binomial(int(byte_count / 1448) + 2, cell["loss_pct"] / 100, count)
        return (
            byte_count * ms_a_byte
            + random.gamma(losses, cell["rtt_ms"])
            + random.gamma(2, cell["jitter_ms"], count)
        )

    handshake = round_trips * cell["rtt_ms"] + delay(cell["chain_bytes"]) + random.gamma(9, 0.1, count)
    body = cell["rtt_ms"] + delay(cell["transfer_bytes"]) if cell["transfer_bytes"] else 0
    return handshake.round(3), (handshake + body).round(3)


def fixed_times(ttlb_ms):
    """Takes each cell's times from `ttlb_ms(cell)`: one for all its samples, or a list. inf is a time-out."""

    def times(cell, count, _):
        values = np.array(ttlb_ms(cell), float)
        return (np.full(count, values),) * 2 if values.ndim == 0 else (values, values)

    return times


def write_result(path, points=None, arms=ARMS, samples=50, times=plausible_times, disturbed=0, **changes):
    """`arms` maps names to chain sizes. `changes` replaces entries of the manifest, sweep or `settings`."""
    points = [{"arms": list(arms)} | point for point in points or grid()]
    groups = {arm: "X25519MLKEM768" if number else "X25519" for number, arm in enumerate(arms)}
    settings = {
        arm: Arm.parse(
            {"group": groups[arm], "client_hello": "lean", "chain_size": f"{size} B"}
            | changes.get("settings", {}).get(arm, {})
        )
        for arm, size in arms.items()
    }
    rule = {"samples": samples, "precision_pct": changes.get("precision_pct")}
    gated = {"gated": changes.get("gated", False)}
    listed = [
        {"conditions": Conditions.of(**conditions), "rules": dict.fromkeys(names, (rule | gated,))}
        for conditions, names in ((point.copy(), point["arms"]) for point in points)
        if conditions.pop("arms")
    ]
    sweep = {"name": "synthetic", "baseline": next(iter(arms)), "timeout_s": 120.0, "combined": False, **rule}
    sweep |= {"source": None, "text": None, "arms": settings, "points": listed}
    if published := changes.get("published"):
        cells = {place: (point["conditions"], list(point["rules"])) for place, point in enumerate(listed)}
        tables = {"paper": changes.get("paper", {}), "published": published}
        sweep["publication"] = parse_publication(
            tables, Cells(cells, changes.get("baseline", sweep["baseline"]))
        )
    manifest = {
        "lastbyte_version": "0.1.0",
        "created": "2027-01-02T12:00:00+00:00",
        "sweep": {name: changes.get(name, value) for name, value in sweep.items()},
        "chains": {
            arm: {"signature": settings[arm].signature, "chain_bytes": arms[arm], "fingerprint": None}
            for arm in arms
        },
        "seed": 1,
        "engine": "relay",
        "real_time": True,
        "engine_details": {"kernel": "6.12"},
        "machine": {"cpu": "Some CPU", "cores": 2, "kernel": "6.12", "cpu_id": "1", "kernel_build": "1"},
        "libraries": {"OpenSSL": "3.5.0"},
        "curve_backend": "portable",
        "connection": {"cipher": "TLS_AES_128_GCM_SHA256"},
        "lanes": [],
        "jitter_is_rtt_deviation": False,
        "calibration": {},
        "sessions": [{"started": "2027-01-02T12:00:00+00:00", "wall_s": 1.0, "samples": 1, "disturbed": 0}],
    }
    path.mkdir(parents=True, exist_ok=True)
    folder = ResultFolder(path)
    folder.write_manifest(Manifest(**{name: changes.get(name, value) for name, value in manifest.items()}))

    if changes.get("before_publications"):
        stored = json.loads(folder.manifest_path.read_text())
        del stored["sweep"]["publication"]
        folder.manifest_path.write_text(json.dumps(stored))

    random = np.random.default_rng(1)
    columns = {name: [] for name in SAMPLE_COLUMNS}
    for number, point in enumerate(points):
        for arm in point["arms"]:
            cell = (
                point
                | settings[arm].overrides
                | {"point": number, "arm": arm, "chain_bytes": arms[arm], "group": groups[arm]}
            )
            _add_samples(columns, cell | {"disturbed": disturbed}, *times(cell, samples, random))
        if len(columns["arm"]) >= 100_000 or (point is points[-1] and columns["arm"]):
            folder.append(columns)
            columns = {name: [] for name in SAMPLE_COLUMNS}
    return path


POPULATIONS = {"mobile": (60.0, 110), "fixed": (40.0, 30)}  # share, and median RTT


def write_populations(path, rounds=400, arms=ARMS, **changes):
    """Each round has its own link and transfer. A chain over 14 KB takes a round trip more."""
    folder = ResultFolder(write_result(path, arms=arms, samples=rounds, **changes))
    manifest = folder.read_manifest()
    records = [
        PopulationRecord(
            name=name,
            share_pct=share,
            conditions={"rtt": f"about {rtt_ms} ms", "bandwidth": "3, 10 or 30 Mbit/s"},
            note=f"Assumed for {name} users.",
            fingerprint=name,
        )
        for name, (share, rtt_ms) in POPULATIONS.items()
    ]
    point = manifest.sweep.points[0].model_copy(update={"conditions": None})
    sweep = manifest.sweep.model_copy(update={"populations": records, "points": [point]})
    folder.write_manifest(manifest.model_copy(update={"sweep": sweep}))

    random = np.random.default_rng(2)
    shares, rtts_ms = np.array(list(POPULATIONS.values())).T
    kind = random.choice(len(shares), rounds, p=shares / 100)
    drawn = pd.DataFrame(
        {
            "population": np.array(list(POPULATIONS))[kind],
            "rtt_ms": (rtts_ms[kind] * random.lognormal(0, 0.5, rounds)).round(1),
            "bandwidth_mbps": random.choice([3.0, 10.0, 30.0], rounds),
            "transfer_bytes": random.lognormal(9, 1.5, rounds).astype(int) * (random.random(rounds) > 0.1),
            "seed": random.integers(2**48, size=rounds),
        }
    )

    def redraw(rows):
        rows = rows.reset_index(drop=True)
        rows = rows.assign(**drawn.iloc[rows["sample"]].reset_index(drop=True))
        chain, transfer = rows["arm"].map(arms), rows["transfer_bytes"]
        ms_a_byte = 8e-3 / rows["bandwidth_mbps"]
        handshake_ms = (2 + (chain > 14_000)) * rows["rtt_ms"] + chain * ms_a_byte
        ttlb_ms = handshake_ms + (transfer > 0) * rows["rtt_ms"] + transfer * ms_a_byte
        ttfb_ms = (handshake_ms + rows["rtt_ms"]).where(transfer > 0)
        return rows.assign(handshake_ms=handshake_ms, ttfb_ms=ttfb_ms, ttlb_ms=ttlb_ms)

    return change_samples(path, redraw)


def change_samples(path, change):
    folder = ResultFolder(path)
    rows = change(pd.concat(folder.iter_samples()).astype(object)).astype(object)
    for part in path.glob("samples/*"):
        part.unlink()
    folder.append(rows.where(rows.notna(), None).to_dict("list"))
    return path


def _add_samples(columns, cell, handshake_ms, ttlb_ms):
    ok = np.isfinite(ttlb_ms)
    same = dict.fromkeys(columns) | cell
    same |= {"connect_ms": cell["rtt_ms"], "retransmits": 0, "worker": "local", "seed": 1}
    same |= {"certificate_form": "x509", "hello_retry": False, "resumed": False, "early_data_accepted": False}
    same |= {"handshake_bytes_up": 330, "handshake_bytes_down": cell["chain_bytes"] + 700}
    same |= {"client_cpu_ms": 0.3, "server_cpu_ms": 0.6}
    own = {
        "sample": range(len(ok)),
        "status": np.where(ok, "ok", "timeout").tolist(),
        "handshake_ms": np.where(ok, handshake_ms, None),
        "ttfb_ms": np.where(ok, handshake_ms, None),
        "ttlb_ms": np.where(ok, ttlb_ms, None),
    }
    for name, values in columns.items():
        values.extend(own[name] if name in own else [same[name]] * len(ok))


def paper_points(**changes):
    sizes = [0, 51200, 102400, 204800]
    same = {"initcwnd": 20, "loss_unit": "gso"} | changes
    fast, slow = same | {"bandwidth_mbps": 1000.0}, same | {"bandwidth_mbps": 1.0}
    only_large = [
        *grid(**fast, loss_pct=5.0, transfer_bytes=204800),
        *grid(**slow, loss_pct=[0.0, 5.0, 10.0], transfer_bytes=204800),
    ]
    return [
        *grid(**slow, rtt_ms=[35.0, 200.0], loss_pct=[0.0, 1.0, 3.0, 10.0], transfer_bytes=0),
        *grid(**fast, transfer_bytes=sizes),
        *grid(**slow, rtt_ms=200.0, loss_pct=[0.0, 10.0], transfer_bytes=sizes[1:]),
        *grid(**fast, jitter_ms=8.75, jitter_distribution="paretonormal", transfer_bytes=sizes),
        *(point | {"arms": ["large"]} for point in only_large),
    ]
