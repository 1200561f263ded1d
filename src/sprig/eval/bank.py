"""The 32 fixed prompts whose samples are shown during training and in the report."""

PROMPT_GROUPS = {
    "single objects": (
        "a red circle",
        "a blue square",
        "a green triangle",
        "a yellow star",
        "a large striped orange diamond",
        "a large checkered purple rectangle",
        "a small cyan cross",
        "a large dotted magenta ring",
    ),
    "relations": (
        "a red circle to the left of a blue square",
        "a red circle to the right of a blue square",
        "a green circle above a yellow square",
        "a green circle below a yellow square",
        "a large orange star to the left of a small purple ring",
        "a small cyan triangle to the right of a large magenta cross",
        "a large striped blue diamond above a large red rectangle",
        "a large purple cross below a small orange circle",
    ),
    "counts": (
        "a scene with two shapes on a white background",
        "a scene with three shapes on a gray background",
        "a scene with five shapes on a black background",
    ),
    "containment": ("a large yellow circle inside a blue frame",),
    "sizes": ("a small purple square", "a large purple square"),
    "backgrounds": (
        "a large red diamond on a sky background",
        "a large cyan star on a black background",
    ),
    "held out": ("a blue triangle", "a red ring", "a green star", "a yellow cross"),
    "partial": ("a triangle", "a striped circle"),
    "CLEVR style": (
        "a large red metal cube to the left of a small blue rubber sphere",
        "a scene with four objects, including a green metal cylinder",
    ),
}

PROMPT_BANK = tuple(prompt for group in PROMPT_GROUPS.values() for prompt in group)
