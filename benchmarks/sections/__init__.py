"""Each module has a `rows()` that takes its measurements."""

SECTIONS = (
    "kernels",
    "derivations",
    "v01",
    "bind",
    "limits",
    "scale",
    "data",
    "trainer",
    "commands",
)
