"""Whether draws follow a distribution."""

from collections import Counter

import numpy as np
from scipy.stats import chisquare


def assert_drawn_from(draws, chances):
    """A chi-squared test, with the outcomes that are too rare for it pooled."""
    counts = Counter(draws)
    assert all(chances.get(outcome, 0) > 0 for outcome in counts)
    seen = np.array([counts[outcome] for outcome in chances])
    due = np.array(list(chances.values())) * len(draws) / sum(chances.values())
    common = due >= 5
    assert common.sum() >= 8, "too few likely outcomes for the test to mean anything"
    seen, due = ([*part[common], part[~common].sum() + 5] for part in (seen, due))
    assert chisquare(seen, due).pvalue > 1e-3
