"""The errors that end a lab with one message in place of a traceback."""


class LabError(Exception):
    """The lab itself cannot go on; the text names the cause."""


class LabTimeout(LabError):
    """Something awaited did not happen in time."""
