"""One line of a checkup."""

from typing import NamedTuple


class Check(NamedTuple):
    subject: str
    found: str
    advice: str = ""
    """What to do. Only a fault has any."""

    def __str__(self) -> str:
        return f"{'FAULT' if self.advice else 'ok':5}  {self.subject}: {self.found}" + f"\n{'':7}{self.advice}" * bool(
            self.advice
        )
