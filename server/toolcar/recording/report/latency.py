"""A distribution of latencies in constant memory, some of which are only "at least this long"."""

import math
from collections import Counter

from msgspec import Struct

# Each bucket is 2% wider than the last.
_PER_E = 50
CUT_SHORT = ("DEADLINE_EXCEEDED", "CANCELLED")


class Estimate(Struct):
    ms: float
    # So many calls were cut short that the true figure is unknown, and no less than this.
    at_least: bool = False


class Latencies:
    def __init__(self) -> None:
        self.finished: Counter[int] = Counter()
        self.cut_short: Counter[int] = Counter()

    def add(self, microseconds: int, *, cut_short: bool = False) -> None:
        bucket = round(math.log(microseconds or 1) * _PER_E)
        (self.cut_short if cut_short else self.finished)[bucket] += 1

    def __len__(self) -> int:
        return self.finished.total() + self.cut_short.total()

    def percentile(self, share: float) -> Estimate:
        """Kaplan and Meier's estimate: a call that was cut short counts for as long as it ran."""
        running, slower, bucket = len(self), 1.0, 0
        for bucket in sorted(self.finished.keys() | self.cut_short.keys()):
            slower *= 1 - self.finished[bucket] / running
            if slower <= 1 - share + 1e-9:
                return Estimate(_ms(bucket))
            running -= self.finished[bucket] + self.cut_short[bucket]
        return Estimate(_ms(bucket), at_least=True)

    def share_over(self, ms: float) -> float:
        both = self.finished + self.cut_short
        return sum(count for bucket, count in both.items() if _ms(bucket) > ms) / len(self)

    def histogram(self) -> list[tuple[float, int, int]]:
        """Each bucket's milliseconds, finished calls and calls that were cut short."""
        buckets = sorted(self.finished.keys() | self.cut_short.keys())
        return [(_ms(bucket), self.finished[bucket], self.cut_short[bucket]) for bucket in buckets]


def _ms(bucket: int) -> float:
    return float(f"{math.exp(bucket / _PER_E) / 1000:.3g}")
