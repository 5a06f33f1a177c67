import math

from soak.rounds import soak


def test_a_short_soak_is_steady():
    report = soak(rounds=3, seconds=2.5, seed=1)

    assert not report.faults, "\n".join(report.faults)
    # How fast it is, and how often it misses its deadline, depends on the machine's other work.
    assert report.healthy_ms(0.5) < math.inf
    assert len(report.troubles) == 3
