"""The cap on what a whole run may cost."""

import math
from dataclasses import dataclass

from stuart.agent.usage import Tally
from stuart.errors import Refused


class OverBudget(Refused):
    """The run has spent all that it may."""


@dataclass
class Budget:
    """In dollars. As with an ask's caps, a resumed run starts again from nothing."""

    cap: float = math.inf
    spent: float = 0

    @property
    def left(self) -> float:
        return self.cap - self.spent

    @property
    def ending(self) -> str:
        return f"Stopped at the cap of ${self.cap:g} for the run. --max-total-cost raises it."

    def charge(self, usage: Tally) -> None:
        self.spent += usage.cost or 0

    def require_some(self) -> None:
        if self.left <= 0:
            raise OverBudget(self.ending)
