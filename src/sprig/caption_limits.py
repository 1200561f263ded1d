"""What any caption must be, whoever reads it."""

MAX_CAPTION = 100_000  # characters
NO_ENCODER = "none"
"""The `encoder` of a model or a dataset that has no captions."""
WORDS = "words:"
"""Before a model's name, it asks for that model's word vectors alone."""


def caption_fault(caption: object) -> str | None:
    """What keeps `caption` from being one, if anything, to follow "a caption that"."""
    if not isinstance(caption, str):
        return "is not text"
    if len(caption) > MAX_CAPTION:
        return f"has {len(caption):,} characters, past the limit of {MAX_CAPTION:,}"
    if caption.encode(errors="replace").decode() != caption:
        return "is not Unicode text: it holds stray bytes or half a Unicode character"
    return None
