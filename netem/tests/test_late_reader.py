"""A reader wakes at once in virtual time and late in real time. TCP must not be able to tell."""

from dataclasses import replace

from traffic_jobs import frames, link, program, run_well, tcp_job

LONGEST_ACK_BYTES = 66


def test_a_late_reader_sends_as_many_acks(virtual_engine):
    """With fewer, CUBIC's HyStart would end slow start later on a link with jitter."""

    def acks(late_us):
        job = tcp_job(link(35, 1000, initcwnd=20), 0, capture=True)
        outcome = run_well(virtual_engine, replace(job, client=program("waking_client", 200_000, late_us)))
        return sum(len(frame) <= LONGEST_ACK_BYTES for _, frame in frames(outcome.captures["client"]))

    assert acks(late_us=200) == acks(late_us=0) > 200_000 / 1448 / 2
