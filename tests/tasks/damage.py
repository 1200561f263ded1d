import copy
import json

from hypothesis import strategies as st

ODD = [None, True, -1, 0, 3, 2**14, 2**40, 10**400, 1.5, float("nan"), "", "x", [], [1], {}, [[]]]


def _places(value):
    keys = list(value) if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


@st.composite
def altered(draw, document):
    """Valid JSON, with one value of `document` dropped or replaced."""
    document = copy.deepcopy(document)
    places = list(_places(document))
    parent, key = places[draw(st.integers(0, len(places) - 1))]
    if draw(st.integers(0, 7)) == 7:
        del parent[key]
    else:
        parent[key] = draw(st.sampled_from(ODD))
    return json.dumps(document).encode()
