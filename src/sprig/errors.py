"""The one exception that means "your input is wrong", and the warnings that it was changed."""


class SprigError(ValueError):
    """Bad input. Commands print the message as one line and exit non-zero."""


class InputChanged(UserWarning):
    """The result is that of a resized picture or of a caption that lost something."""


class CaptionChanged(InputChanged):
    """`loss` completes "the caption ...", so that a command can count those that share it."""

    def __init__(self, caption: str, loss: str) -> None:
        super().__init__(caption, loss)
        self.caption, self.loss = caption, loss

    def __str__(self) -> str:
        start = self.caption if len(self.caption) <= 60 else f"{self.caption:.60}..."
        return f'the caption "{start}" {self.loss}'
