"""What became of one sign, before it is printed."""

from __future__ import annotations

from dataclasses import dataclass

from symderive.checker.verdict import Repair
from symderive.documents.report import Status
from symderive.documents.trials import Trial


@dataclass(frozen=True)
class Finding:
    status: Status
    reason: str = ""
    trial: Trial | None = None
    repair: Repair | None = None

    @property
    def holds(self) -> bool:
        return self.status in ("proved", "confirmed")

    @property
    def is_flagged(self) -> bool:
        return self.status in ("refuted", "suspect")

    @property
    def fails(self) -> bool:
        """Whether the sides differed, whatever was made of that."""
        return self.trial is not None and self.trial.fails


def held(trial: Trial, how: str = "") -> Finding:
    """The finding for a trial that holds, with the lines that it leans on."""
    lines = sorted({value.passage.line for value in trial.used})
    leaning = f"using line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}" if lines else ""
    reason = ", ".join(filter(None, (how or trial.verdict.reason, leaning)))
    return Finding(trial.verdict.status, reason, trial)
