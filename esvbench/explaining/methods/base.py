"""What a kind of result provides. A method is a frozen dataclass, whose fields are its options."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from esvbench.explaining.problem import Problem
from esvbench.results.base import Results
from esvbench.results.rows import Rows
from esvbench.solvers.answers import Answers, EffectAnswers
from esvbench.views.methods.base import Views


class Method(ABC):
    """One kind of result. The defaults serve any method that gives one effect for each feature.

    Attributes:
        name: As `--method` takes it and saved files give it.
        effect_name: The heading of the effects in frames and files.
        views: How its results are printed and drawn.
        explains_predicted_class: Whether it explains each row's class, in place of the chosen targets.
        solver: The name of the wanted solver or "auto", for a method that the planner's solvers answer.
    """

    name: ClassVar[str]
    effect_name: ClassVar[str] = "effect"
    answers_class: ClassVar[type[Answers]] = EffectAnswers
    results_class: ClassVar[type[Results[Any]]] = Results
    views: ClassVar[Views] = Views()
    explains_predicted_class: ClassVar[bool] = False
    solver: str | None = None
    max_group_size: int = 1

    @classmethod
    def make_results(cls, rows: Rows, answers: Answers) -> Results[Any]:
        return cls.results_class(cls.name, rows, answers)

    def before_any_method(self, problem: Problem) -> None:  # noqa: B027
        """Claim rows that another method must not spend first, or refuse the problem at once."""

    @abstractmethod
    def answer(self, problem: Problem) -> Sequence[Answers]:
        """One set of answers for each of the problem's outputs."""

    def compacted(self, answers: Answers, problem: Problem, total_rows: int) -> Answers:
        """One row's answers, without what is too large to keep for each of that many rows."""
        return answers

    def with_lazy_parts(self, answers: Answers, answer_again: Callable[[int], Answers]) -> Answers:
        """Many rows' answers, with a way to what `compacted` dropped. `answer_again` takes a row's index."""
        return answers
