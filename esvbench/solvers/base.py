"""What a solver of Shapley values provides to the planner."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from esvbench.games.base import Game, Games
from esvbench.solvers.answers import ShapleyAnswers


class Task(NamedTuple):
    outputs: list[int]  # Those of the games' outputs to solve.
    budget: int  # The most model rows for each game.
    sample_rows: int  # How many of them an estimate takes at most.
    max_group_size: int
    seed: int
    on_progress: Callable[[float], None] = lambda fraction: None  # For work that makes no model calls.
    precision: float | None = None  # An estimate stops once its errors are this share of its largest value.
    has_expensive_rows: bool = False  # Whether a fit that spares model rows is worth its own time.

    @classmethod
    def exact(cls, outputs: int, max_group_size: int = 1) -> Task:
        """For the Shapley values of all the outputs of games that need no model calls."""
        return cls(list(range(outputs)), budget=0, sample_rows=0, max_group_size=max_group_size, seed=0)


class Solver(ABC):
    name: ClassVar[str]  # As `solver=` takes it, and as results give it.
    needs: ClassVar[str]  # Completes "it needs ...", for when it was asked for and does not apply.
    structure: ClassVar[type[Games] | None] = None  # The kind of games that it needs, if it takes all rows at once.
    is_worth_spreading: ClassVar[bool] = True  # Whether workers gain more than it costs to send them the games.

    @abstractmethod
    def cost(self, games: Games, task: Task) -> float | None:
        """The model rows that the most expensive game would take, or None if the solver does not apply."""

    @abstractmethod
    def solve(self, games: Games, task: Task) -> list[ShapleyAnswers]:
        """One set of answers for each of the task's outputs."""

    def for_single_rows(self) -> Solver:
        """One that may keep what it has worked out, for many calls with one row of the same model each."""
        return self


class GameByGameSolver(Solver):
    """A solver that gains nothing from seeing the games together."""

    @abstractmethod
    def game_cost(self, game: Game, task: Task) -> float: ...

    @abstractmethod
    def solve_game(self, game: Game, task: Task) -> list[ShapleyAnswers]: ...

    def cost(self, games: Games, task: Task) -> float:
        return max(self.game_cost(game, task) for game in games)

    def solve(self, games: Games, task: Task) -> list[ShapleyAnswers]:
        by_game = [self.solve_game(game, task) for game in games]
        return [ShapleyAnswers.joined(by_output) for by_output in zip(*by_game, strict=True)]
