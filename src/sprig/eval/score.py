"""A measured number with its 95% interval."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

Floats = NDArray[np.float64]
Interval = tuple[float, float]

UNIT = (0.0, 1.0)
UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True)
class Score:
    """`n` counts the images or samples. `threshold` is set when it too had to be measured."""

    value: float
    interval: Interval | None
    n: int
    threshold: float | None = None
    details: Mapping[str, float] = field(default_factory=dict)

    def entry(self) -> dict[str, Any]:
        """As metrics.json has it, where a value that is not finite gives way to a reason."""
        if not math.isfinite(self.value):
            reason = f"the model gave {self.value}"
            return {"value": None, "interval": None, "n": self.n, "reason": reason}
        entry = {"value": self.value, "interval": self.interval and [*self.interval], "n": self.n}
        return entry | ({"details": dict(self.details)} if self.details else {})


Scores = dict[str, Score]


def share(passed: ArrayLike, independent: int | None = None) -> Score:
    """The share of true values, with Wilson's interval for `independent` trials (default: all)."""
    outcomes = np.asarray(passed, bool)
    value, n = float(outcomes.mean()), independent or outcomes.size
    z2 = float(special.ndtri(0.975)) ** 2
    centre = (n * value + z2 / 2) / (n + z2)
    reach = math.sqrt(z2 * (n * value * (1 - value) + z2 / 4)) / (n + z2)
    # Rounding must not leave a value of 0 or 1 outside its interval.
    low, high = np.clip([centre - reach, centre + reach], [0, value], [value, 1]).tolist()
    return Score(value, (low, high), n)


def mean(values: ArrayLike, limits: Interval = UNBOUNDED) -> Score:
    """The mean, with Student's interval cut to `limits`."""
    numbers = np.asarray(values, np.float64)
    value, n = float(numbers.mean()), len(numbers)
    if n < 2 or not math.isfinite(value):
        return Score(value, None, n)
    return Score(value, _around(value, numbers.std(ddof=1) / math.sqrt(n), n, limits), n)


def jackknife(statistic: Callable[[Floats], float], rows: Floats, limits: Interval) -> Score:
    """`statistic` of the sum of `rows` [G, K], with the interval from leaving out each row."""
    total, n = rows.sum(0), len(rows)
    value = statistic(total)
    if n < 2 or not math.isfinite(value):
        return Score(value, None, n)
    error = np.std([statistic(total - row) for row in rows]) * math.sqrt(n - 1)
    return Score(value, _around(value, error, n, limits), n)


def _around(value: float, error: float, n: int, limits: Interval) -> Interval:
    reach = float(special.stdtrit(n - 1, 0.975) * error)
    return max(value - reach, limits[0]), min(value + reach, limits[1])
