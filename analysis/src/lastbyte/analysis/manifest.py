"""What manifest.json holds."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from lastbyte.analysis.columns import SAMPLE_COLUMNS
from lastbyte.schema.arm import ARM_SETTINGS, Arm
from lastbyte.schema.conditions import BY_COLUMN, Conditions, End
from lastbyte.schema.publication import Publication
from lastbyte.schema.sampling import Rule

FORMAT_VERSION = 2
KNOWN_COLUMNS = list(dict.fromkeys([*SAMPLE_COLUMNS, *ARM_SETTINGS]))


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Machine(_Record):
    cpu: str
    cpu_id: str | None
    cores: int
    kernel: str
    kernel_build: str | None


class Installation(_Record):
    """A machine, and the code on it."""

    lastbyte_version: str
    machine: Machine
    curve_backend: str
    libraries: dict[str, str]


class Platform(Installation):
    """All that measures."""

    engine: str
    real_time: bool
    engine_details: dict[str, JsonValue]  # as the engine describes its kernel


class Point(_Record):
    conditions: Conditions | None  # None: each round draws its own, from the sweep's populations
    rules: dict[str, Annotated[list[Rule], Field(min_length=1)]]  # of each arm that runs here, oldest first


class PopulationRecord(_Record):
    name: str
    share_pct: float  # of the rounds, on average
    conditions: dict[str, str]  # by key, how it is drawn, in words; keys at their defaults are left out
    note: str | None  # its sources and assumptions
    fingerprint: str  # of all that decides its draws


class SweepRecord(_Record):
    """The cells of all the sweeps that filled the folder. The rest is that of the latest."""

    name: str
    source: str | None  # a shipped sweep's name
    text: str | None  # of the user's file
    samples: int
    precision_pct: float | None
    timeout_s: float
    baseline: str
    combined: bool  # whether the latest sweep, run by itself, would give another result
    arms: dict[str, Arm]
    populations: list[PopulationRecord] = []
    points: Annotated[list[Point], Field(min_length=1)]  # samples name theirs by its place here
    publication: Publication | None = None

    @model_validator(mode="after")
    def _draw_from_populations_or_fix_conditions(self) -> Self:
        drawn = [point.conditions is None for point in self.points]
        if drawn != ([True] if self.populations else [False] * len(drawn)):
            raise ValueError("populations go with one point, and only that one has no conditions")
        return self

    @model_validator(mode="after")
    def _publish_only_of_listed_cells(self) -> Self:
        listed = {(place, arm) for place, point in enumerate(self.points) for arm in point.rules}
        for exhibit in self.publication.exhibits if self.publication else ():
            if not (exhibit.is_whole() and exhibit.needed_cells() <= listed):
                raise ValueError(f"the published values of {exhibit.source} do not fit the sweep's cells")
        return self


class Chain(_Record):
    """As it was built."""

    signature: str
    chain_bytes: int
    fingerprint: str | None  # of the user's certificate files


class CpuModel(_Record):
    steps_ns: dict[str, list[int]]  # equally likely times of each step of a handshake
    byte_ns: float  # of application data


Calibration = dict[End, CpuModel]


class Lane(_Record):
    link: dict[str, JsonValue]
    commands: JsonValue


class Session(_Record):
    started: str
    wall_s: float
    samples: int
    disturbed: int


class Manifest(Platform):
    format_version: int = FORMAT_VERSION
    columns: list[str] = KNOWN_COLUMNS  # that its writer knew: a reader fills in the later ones
    created: str
    seed: int
    connection: dict[str, JsonValue]  # the TLS choices that no setting changes
    jitter_is_rtt_deviation: bool = True  # or else half of it is netem's own parameter in each direction
    sessions: list[Session]
    sweep: SweepRecord
    chains: dict[str, Chain]
    calibration: dict[str, dict[str, Calibration]]  # by arm, and by the kind of its handshake
    programs: dict[str, str] = {}  # the versions or hashes of those that arms name, such as nginx
    lanes: list[Lane]

    @model_validator(mode="after")
    def _hold_only_known_words(self) -> Self:
        """They end up in commands when a sample is replayed."""
        stated = [vars(point.conditions) for point in self.sweep.points if point.conditions]
        stated += [arm.overrides for arm in self.sweep.arms.values()]
        for column, value in {pair for values in stated for pair in values.items()}:
            kind = BY_COLUMN[column].kind
            if value is None and BY_COLUMN[column].default is None:
                continue
            if (isinstance(value, str) or kind.dtype == "category") and kind.parse(value) != value:
                raise ValueError(f"{column} is {value!r}")
        return self

    @model_validator(mode="after")
    def _list_every_arm(self) -> Self:
        named = [arm for point in self.sweep.points for arm in point.rules]
        if not named:
            raise ValueError("sweep.points lists no cell")
        for arm in dict.fromkeys([self.sweep.baseline, *named, *self.sweep.arms]):
            for where, table in (("sweep.arms", self.sweep.arms), ("chains", self.chains)):
                if arm not in table:
                    raise ValueError(f"{where}.{arm} is missing")
        return self
