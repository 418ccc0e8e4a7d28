"""The pacer's decisions, on a clock that the tests move."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from lastbyte.netem.pacing import CPU_S_A_JOB, FIRST_SHARE, LEAST_CORES, MOST_SHARE, Pacer, Usage

CORES = 2
JOB_CORES = 1 / 512
RUN_S = 10_000  # so that set-up is a small part


class Machine:
    """Runs waves of jobs that all expect the same load."""

    def __init__(self, slots=10_000):
        self.time_s = 0.0
        self.pacer = Pacer(CORES, slots, clock=lambda: self.time_s)

    def wave(self, *, cost=1.0, trouble=lambda lanes: 0.0):
        tickets = []
        while self.pacer.has_room(JOB_CORES):
            self.time_s += 1  # past the gap between set-ups
            tickets.append(self.pacer.admit(JOB_CORES))
        self.time_s += RUN_S
        usage = Usage(
            run_s=RUN_S,
            cpu_s=CPU_S_A_JOB + cost * JOB_CORES * RUN_S,
            connections=1,
            troubled=trouble(len(tickets)),
        )
        for ticket in tickets:
            self.pacer.release(ticket, usage)
        return len(tickets)


def test_the_expected_load_and_the_slots_limit_the_lanes():
    assert Machine().wave() == int(FIRST_SHARE * CORES / JOB_CORES)
    assert Machine(slots=7).wave() == 7


def test_jobs_that_cost_more_than_expected_get_fewer_lanes():
    machine = Machine()
    machine.wave(cost=2)
    assert machine.wave(cost=2) == pytest.approx(FIRST_SHARE * CORES / JOB_CORES / 2, rel=0.15)


def test_trouble_cuts_the_lanes_once_and_calm_restores_them():
    machine = Machine()
    first = machine.wave(trouble=lambda _: 1)
    assert 0.5 * first < machine.wave() < 0.8 * first
    assert [machine.wave() for _ in range(10)][-1] == pytest.approx(MOST_SHARE * CORES / JOB_CORES, abs=1)


def test_the_lanes_settle_near_what_the_machine_carries():
    machine = Machine()
    lanes = [machine.wave(trouble=lambda lanes: lanes > 250) for _ in range(40)][10:]
    assert 0.7 * 250 < min(lanes) <= max(lanes) < 1.25 * 250
    assert not machine.pacer.troubled_by_others


def test_noise_that_is_not_ours_does_not_stop_the_run():
    machine = Machine()
    lanes = [machine.wave(trouble=lambda _: 1) for _ in range(20)]
    assert lanes[-1] == pytest.approx(LEAST_CORES / JOB_CORES, abs=1)
    assert machine.pacer.troubled_by_others


def test_a_job_past_the_budget_runs_alone():
    pacer = Pacer(CORES, 10)
    light = pacer.admit(JOB_CORES)
    with ThreadPoolExecutor() as threads:
        heavy = threads.submit(pacer.admit, 2 * CORES)
        assert not wait([heavy], 0.05).done
        pacer.release(light, None)
        assert heavy.result()
    assert not pacer.has_room(JOB_CORES)
