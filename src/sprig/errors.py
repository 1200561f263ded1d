"""The one exception that means "your input is wrong", and the warnings that it was changed."""


class SprigError(ValueError):
    """Bad input. Commands print the message as one line and exit non-zero."""


class Undrawable(SprigError):
    """Prompts that the model refuses. Each one's cause completes "it asks for ..."."""

    SHOWN = 5

    def __init__(self, causes: dict[str, str], repertoire: str) -> None:
        super().__init__(causes, repertoire)
        self.causes, self.repertoire = causes, repertoire

    def __str__(self) -> str:
        each = [f'"{_start(prompt)}" asks for {cause}' for prompt, cause in self.causes.items()]
        if len(each) > self.SHOWN:
            each[self.SHOWN :] = [f"and {len(each) - self.SHOWN:,} more prompts are refused"]
        return f"{'; '.join(each)}. {self.repertoire}"


class InputChanged(UserWarning):
    """The result is that of a resized picture or of a caption that lost something."""


class CaptionChanged(InputChanged):
    """`loss` completes "the caption ...", so that a command can count those that share it."""

    def __init__(self, caption: str, loss: str) -> None:
        super().__init__(caption, loss)
        self.caption, self.loss = caption, loss

    def __str__(self) -> str:
        return f'the caption "{_start(self.caption)}" {self.loss}'


def _start(caption: str) -> str:
    return caption if len(caption) <= 60 else f"{caption:.60}..."
