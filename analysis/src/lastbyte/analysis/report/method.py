"""How a run was made, and on what, from its manifest."""

import json
import shlex
from collections import Counter
from typing import Any

from lastbyte.analysis.intervals import TAIL
from lastbyte.analysis.lost_round_trips import OWN_LUCK_ENGINES
from lastbyte.analysis.precision import followed
from lastbyte.analysis.study import Study
from lastbyte.analysis.wording import duration, printable, share
from lastbyte.schema.spelling import counted, plain_number

_NO_NOTE = "The sweep gives no source for these figures."
_ENGINES = {
    "netem": "this machine's Linux TCP stack, in real time, over links that tc netem shaped",
    "virtual": "a User-Mode Linux guest's TCP stack, in virtual time, over links that tc netem shaped",
    "relay": "this machine's Linux TCP stack, in real time, over a packet relay that follows netem's rules",
}


def _sampling(study: Study) -> str:
    cells: Counter[tuple[int, float | None, bool]] = Counter()
    for rules, count in zip(study.run.rules, study.run.counts, strict=True):
        rule = (followed(rules, count) or rules)[-1]
        cells[rule.samples, rule.precision_pct, rule.gated] += 1
    sentences = []
    for (limit, precision_pct, gated), count in cells.items():
        asks = "The sweep asks" if len(cells) == 1 else f"In {counted(count, 'cell')}, the sweep asks"
        sentences.append(
            f"{asks} to sample until each limit is decided, up to {limit:,} samples per cell."
            if gated
            else f"{asks} for {limit:,} samples per cell."
            if precision_pct is None
            else f"{asks} to sample a point's arms together until every median is known within "
            f"{plain_number(precision_pct)}%, up to {limit:,} samples per cell."
        )
    if widened := sum(tail < TAIL for tail in study.run.tails):
        sentences.append(f"Intervals are widened in {counted(widened, 'cell')} that could stop early.")
    return " ".join(sentences)


def method(study: Study) -> list[str]:
    sweep, engine = study.run.sweep, study.run.manifest.engine
    jitter = " and of the jitter"
    if study.run.manifest.jitter_is_rtt_deviation:
        jitter = ". Jitter is the round trip's standard deviation"
    alike = (study.run.link("loss_pct") == study.run.link("uplink_loss_pct")).all()
    lopsided = "" if alike else " that has no figure of its own"
    return [
        f"Each sample is one real TLS 1.3 connection, made on {_ENGINES.get(engine, printable(engine))}. A "
        f"link carries one sample at a time, and the arms take turns on it. {_clock(study)}; with no "
        "transfer, the time to last byte (TTLB) is that of the handshake. Loss applies in each direction"
        f"{lopsided}, and each direction has half of the round trip{jitter}. {_sampling(study)}",
        *_connections_at_once(study),
        *_other_programs(study),
        *_metrics_cache(study),
        *_quic(study),
        *_rounds(study),
        f"A connection fails if it takes over {plain_number(sweep.timeout_s)} s, breaks, or negotiates "
        "anything other than its arm asks for. Failures stay in the data, and rank as slowest in each time "
        "that they did not reach.",
        "Brackets and bands are 95% intervals, from order statistics for a percentile and from those of both "
        f"arms for an increase over {printable(study.run.baseline)}. They assume no distribution, "
        "and each holds by itself, not jointly with the others. They cover chance alone, not the "
        "difference between this testbed and another network. One that rounds to its value is left out. "
        "A “?” is a bound that failures leave open.",
    ]


def _clock(study: Study) -> str:
    from_tls = study.run.link("clock_start") == "tls"
    if not from_tls.any() and all(arm.runs_other_programs for arm in study.run.sweep.arms.values()):
        return "Times count from the first SYN"
    if not from_tls.any():
        return "Times count from just before connect()"
    if from_tls.all():
        return "Times count from the end of TCP's handshake"
    return "Times count from just before connect(), or from its end where the clock starts with TLS"


def _connections_at_once(study: Study) -> list[str]:
    if (study.run.link("connections") == 1).all():
        return []
    return [
        "Where the conditions name several connections, a sample is all of them: they start at once, share "
        "the link, and are timed until the last."
    ]


def _other_programs(study: Study) -> list[str]:
    if not any(arm.runs_other_programs for arm in study.run.sweep.arms.values()):
        return []
    return [
        "An arm with other programs than lastbyte's own starts its client afresh for each sample, and a "
        "sample is all the connections that the client then makes. It is timed at the client's network "
        "device, from the first SYN until the last byte of the responses is there. Such an arm has no time "
        "to first byte, and its programs make their own choices of all that the arm does not set."
    ]


def _cpu_time(study: Study) -> str:
    if study.run.manifest.real_time:
        return "measured"
    ways = {
        "charged as other programs used it" if arm.runs_other_programs else "modelled from a calibration"
        for arm in study.run.sweep.arms.values()
    }
    return "; ".join(sorted(ways, reverse=True))


def _metrics_cache(study: Study) -> list[str]:
    if not study.run.link("metrics_cache").any():
        return []
    return [
        "With the metrics cache on, TCP remembers round-trip times and reordering from the same cell's "
        "earlier connections, never from another arm's. Intervals still take the samples as independent."
    ]


def _quic(study: Study) -> list[str]:
    if study.run.samples["amplification_stalled"].isna().all():
        return []
    return [
        "QUIC connections use ngtcp2 and HTTP/3 in place of Linux's TCP, HTTP/1.1 and TLS's records. Their "
        "times count from just before the ClientHello is made, and their CPU time includes the transport's. "
        "Their arms meet the same losses only until their packets fall out of step, so under loss some "
        "round trips are lost and gained by luck."
    ]


def _rounds(study: Study) -> list[str]:
    if not study.run.shared_rounds:
        return []
    drawn = ", drawn afresh from the populations" if study.run.sweep.populations else ""
    luck = (
        ", and the same draws of loss and jitter" if study.run.manifest.engine not in OWN_LUCK_ENGINES else ""
    )
    return [
        f"In each round, every arm meets the same conditions{drawn}{luck}. Arms are compared in the rounds "
        "that they share. A connection loses a round trip if it alone fails, or ends at least half a round "
        "trip later than the baseline's, beyond the time that its further handshake bytes and CPU work "
        "take. It gains one if the baseline's loses one against it."
    ]


def populations(study: Study) -> list[tuple[str, dict[str, str], list[str]]]:
    """Each one's heading, how its conditions are drawn, and the paragraphs of its note."""
    return [
        (
            f"{printable(each.name)}: {share(each.share_pct)}% of connections",
            {printable(key): printable(words) for key, words in each.conditions.items()},
            [printable(" ".join(part.split())) for part in (each.note or _NO_NOTE).strip().split("\n\n")],
        )
        for each in study.run.sweep.populations
    ]


def machine(study: Study) -> dict[str, str]:
    manifest = study.run.manifest
    host, sessions = manifest.machine, manifest.sessions
    wall_s, connections_s = sum(one.wall_s for one in sessions), study.run.samples["ttlb_ms"].sum() / 1000
    guest = "" if manifest.real_time else f"{manifest.engine_details['kernel']} in the guest, "
    facts = {
        "Started": manifest.created,
        "Engine": manifest.engine,
        "CPU time": _cpu_time(study),
        "CPU": f"{host.cpu}, {host.cores} cores",
        "Kernel": f"{guest}{host.kernel} on the host",
        "Software": _inline(
            {"lastbyte": manifest.lastbyte_version, **manifest.libraries, **manifest.programs}
        ),
        "Curve back end": manifest.curve_backend,
        "Connection": _inline(manifest.connection),
        "Run time": f"{duration(wall_s)}, for {duration(connections_s)} of connections",
    }
    if all(arm.runs_other_programs for arm in study.run.sweep.arms.values()):
        facts["Connection"] = "as the programs choose"
    return {name: printable(value) for name, value in facts.items()}


def records(study: Study) -> dict[str, str]:
    """Parts of the manifest, as they stand there."""
    manifest = study.run.manifest
    parts: dict[str, object] = {
        "The engine's settings": manifest.engine_details,
        "The first link's commands": [lane.model_dump() for lane in manifest.lanes[:1]],
    }
    return {title: json.dumps(part, indent=1) for title, part in parts.items() if part}


def repetition(study: Study) -> list[tuple[str, list[str]]]:
    """Steps to repeat the run: a sentence each, with the lines to type or save."""
    sweep = study.run.sweep
    if sweep.combined:
        return [
            ("Several sweeps filled this folder. manifest.json has each cell's settings and samples.", [])
        ]
    options = ["--engine", study.run.manifest.engine, "--samples", str(sweep.samples)]
    # Before samples had seeds of their own, the run's did not repeat them.
    seed = ["--seed", str(study.run.manifest.seed)] if study.run.samples["seed"].notna().any() else []
    command = [printable(shlex.join(["lastbyte", "run", sweep.source or "sweep.toml", *options, *seed]))]
    if sweep.source:
        return [("To repeat the run:", command)]
    if sweep.text:
        lines = [printable(line.expandtabs()) for line in sweep.text.strip().splitlines()]
        return [("To repeat the run, save this as sweep.toml:", lines), ("Then:", command)]
    again = (
        "The run had no sweep file. manifest.json has its arms and conditions. To repeat it, give its command"
    )
    return [(f"{again} these options:", [printable(shlex.join([*options, *seed]))])]


def _inline(facts: dict[str, Any]) -> str:
    return "; ".join(
        f"{name.replace('_', ' ')} = {value if isinstance(value, str) else json.dumps(value)}"
        for name, value in facts.items()
    )
