"""A caption as words and signs."""

import re

_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)?|\d+|\n|([^\w\s])\1*")


def split_words(caption: str) -> list[str]:
    """In lower case. A run of one sign counts as that sign, and a line break is a sign too."""
    text = caption.strip().lower().replace("’", "'")
    return [match[1] or match[0] for match in _WORD.finditer(text)]
