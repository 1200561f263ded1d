"""The one exception that means "your input is wrong" rather than "SPRIG has a bug"."""


class SprigError(ValueError):
    """Bad input. Commands print the message as one line and exit non-zero."""
