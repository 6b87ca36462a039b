"""What a user asks of a session."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Wish:
    guest: str
    # A bash command line; empty for a shell.
    command: str
    directory: str
    # The terminal's size, as "24x80", or "pipes" for no terminal.
    window: str
    variables: dict[str, str]

    @property
    def has_terminal(self) -> bool:
        return self.window != "pipes"
