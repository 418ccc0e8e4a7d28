"""From a block to the job that runs it, and from the job's outcome to samples."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from lastbyte.experiments.drivers.other import commands, nginx, setting_up
from lastbyte.experiments.drivers.other.checks import Seen
from lastbyte.experiments.drivers.other.installed import version_of
from lastbyte.experiments.rounds import Block, PreparedArm, Recording, Sample, Trial
from lastbyte.netem.commands import lane_key
from lastbyte.netem.job import Job, Outcome, Turn, Visits
from lastbyte.netem.visits import read_visits
from lastbyte.schema.conditions import Conditions, Processors
from lastbyte.schema.errors import RunError
from lastbyte.schema.programs import OURS

_START_UP_S = 600
_BROWSER_STALLS_S = 0.03
_WAITS_A_VISIT = 3  # for its first SYN, its end and its close


def _shell(command: str) -> tuple[str, ...]:
    return "/bin/sh", "-c", command


def commands_of(prepared: PreparedArm, met: Conditions) -> dict[str, str]:
    return {
        "server": commands.server(prepared),
        "warm-up": commands.warm_up(prepared),
        "client": commands.client(prepared, met),
    }


@dataclass(frozen=True)
class OtherPrograms:
    one_transfer_a_server: bool  # as a user's server is told it when it starts

    def calibrate(self, arm: PreparedArm, conditions: Conditions) -> None:
        """The guest's kernel charges their CPU time as they use it."""

    def job_key(self, trial: Trial) -> Hashable:
        met = trial.conditions
        transfer = met.transfer_bytes if self.one_transfer_a_server else met.transfer_bytes > 0
        return trial.arm, lane_key(Turn.of(met)), met.resumption, met.connections, transfer

    def job(self, block: Block) -> Job:
        arm, first = block.arms[block.trials[0].arm], block.trials[0].conditions
        for program, version in arm.versions.items():
            if version_of(program) != version:
                raise RunError(f"a worker has {program} {version_of(program)}, not {version}")
        run, met = commands_of(arm, first), [trial.conditions for trial in block.trials]
        sizes = {0, setting_up.WARM_UP_BYTES, *(each.transfer_bytes for each in met)}
        return Job(
            turns=[Turn.of(trial.conditions, trial.round.seed) for trial in block.trials],
            server=_shell(run["server"]),
            client=_shell(run["client"]),
            files=setting_up.files(arm) | (nginx.files(arm) if arm.settings.server == "nginx" else {}),
            deadline_s=_START_UP_S + _WAITS_A_VISIT * block.timeout_s * len(met),
            capture=block.recorded,
            collect=(setting_up.KEY_LOG,) * block.recorded,
            visits=Visits(
                port=setting_up.PORT,
                timeout_s=block.timeout_s,
                warm_up=_shell(run["warm-up"]),
                variables=setting_up.variables(arm, first, recorded=block.recorded),
                turn_variables=[setting_up.client_variables(each) for each in met],
                processors=[each.part(Processors) for each in met],
                blank_files={f"bytes/{size}": size for size in sizes if arm.settings.server != OURS},
                own_stalls_s=_BROWSER_STALLS_S * (arm.settings.client == "chromium"),
            ),
        )

    def samples(self, block: Block, outcome: Outcome) -> Iterator[Sample]:
        key_log = outcome.files.get(setting_up.KEY_LOG, b"")
        recording = Recording(outcome.captures, key_log) if block.recorded else None
        visits = list(read_visits(outcome.client_output))
        if visits and visits[0].ending.startswith("server"):  # which would be no different for the rest
            visits *= len(block.trials)
        for turn, (trial, visit) in enumerate(zip(block.trials, visits, strict=False)):
            values = Seen(visit, block.arms[trial.arm], trial.conditions).values(block.timeout_s)
            # A program that fails would fail again, however calm the machine.
            delayed = turn in outcome.disturbed_turns and values["status"] == "ok"
            yield Sample(trial, values, delayed or visit.missed_packets, recording)
