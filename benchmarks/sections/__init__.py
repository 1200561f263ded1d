"""Each module has a `rows()` that takes its measurements."""

SECTIONS = (
    "kernels",
    "derivations",
    "v01",
    "bind",
    "tasks",
    "limits",
    "scale",
    "data",
    "trainer",
    "commands",
    "release",
)
