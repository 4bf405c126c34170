"""One game, with what is asked of it and the rows that it may take."""

from dataclasses import dataclass

from esvbench.errors import TooLargeError
from esvbench.explaining.budget import Ledger
from esvbench.explaining.request import Request
from esvbench.games.base import Game
from esvbench.solvers.patterns.table import Rule
from esvbench.system.memory import require_memory

_MOST_COUNTED_PLAYERS = 500  # Past this, a table's size would overflow a float.


@dataclass(frozen=True)
class Problem:
    """
    Attributes:
        outputs: Those of the game's outputs to explain, one for each target.
        class_rule: How the game's outputs give a class, if they do.
        predicted_class: The output that stands for the class of the full coalition.
    """

    game: Game
    outputs: list[int]
    request: Request
    ledger: Ledger
    class_rule: Rule | None = None
    predicted_class: int = 0

    @property
    def table_cost(self) -> float:
        return self.game.table_cost(self.ledger.remaining)

    @property
    def table_size(self) -> float:
        """The number of coalitions of the players that are not null."""
        return 2.0 ** min(_MOST_COUNTED_PLAYERS, self.game.varies.sum())

    @property
    def affords_table(self) -> bool:
        return self.table_cost <= self.ledger.remaining

    def tabulate(self) -> None:
        """Evaluate every coalition, after which the game answers for free."""
        self.ledger.expect(self.table_cost)
        self.game.tabulate()

    def tabulate_if_better(self, usual_coalitions: int, most_coalitions: int) -> None:
        """Tabulate if that is cheaper than a method's usual coalitions, or the only exact way to its most."""
        is_cheaper = self.table_cost <= usual_coalitions * self.game.call_cost
        is_only_way = most_coalitions * self.game.call_cost > self.ledger.per_method
        if (is_cheaper or is_only_way) and self.affords_table:
            self.tabulate()

    def require_table(self, option: str) -> None:
        """Tabulate, or refuse the option that needs the table."""
        if not self.affords_table:
            raise TooLargeError(
                f"{option} needs up to {self.table_cost + 1:,.6g} model rows, more than the budget of "
                f"{self.ledger.limit:,}; raise the budget, join features with groups, or give a number."
            )
        require_memory(16 * self.game.outputs * self.table_size, option)
        self.tabulate()
