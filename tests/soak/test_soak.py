import math

from soak.rounds import soak


def test_a_short_soak_is_steady():
    report = soak(rounds=3, seconds=3.5, seed=1)

    assert not report.faults, "\n".join(report.faults)
    assert report.healthy_ms(0.9) < math.inf
    assert {"OK", "DEADLINE_EXCEEDED", "WORKER_CRASHED"} <= report.endings.keys()
    assert len(report.troubles) == 3
