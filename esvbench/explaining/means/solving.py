"""From a model, its rows and its background to the answer of their mean game, checked against the model."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from esvbench.errors import InputError, ModelError
from esvbench.explaining.budget import DEFAULT_BUDGET, Progress, no_progress
from esvbench.explaining.checks.model import CheckedModel
from esvbench.explaining.checks.shortcut import MIX, Disagreement, require_close
from esvbench.explaining.checks.tolerance import INDEPENDENCE, tolerance_for
from esvbench.explaining.means.exact import weighted_rows, weights_of
from esvbench.explaining.means.measures import Score
from esvbench.explaining.methods.shapley import DEFAULT_PRECISION
from esvbench.explaining.value_functions.base import Call
from esvbench.explaining.value_functions.interventional.value_function import Interventional
from esvbench.games.means import MeanGame, Measure, Permutations, Steps
from esvbench.games.stand_in import StandInModel
from esvbench.games.tabular import TabularModel, permutation_mixes
from esvbench.solvers.answers import ShapleyAnswers, boxed
from esvbench.solvers.base import Task
from esvbench.solvers.estimates.permutations.sampler import shuffled
from esvbench.solvers.groups.base import Groups
from esvbench.solvers.groups.means import MeanGroups
from esvbench.solvers.means import MeanProblem, by_permutations, by_table
from esvbench.system.memory import require_memory
from esvbench.system.threads import available_cores, core_limit, in_order
from esvbench.system.workers import Pool

_CHECKED_MIXES = 2048
_LOSS_ROUNDING = 1e-4
# A permutation has two rows for each player. Its sample takes 20 bytes for each, and twice that while it grows.
_BYTES_PER_ROW = 20
_WORKED_OUT_ROWS = 1 << 24


@dataclass(frozen=True)
class MeanAnalysis:
    value_function: Interventional
    call: Call
    checked: CheckedModel
    background_scores: np.ndarray
    measure: Measure
    max_group_size: int
    workers: Any
    is_symmetric: bool

    def answer(self, show: Progress) -> ShapleyAnswers:
        return self._from_rows(show) or self._from_mixes(show)

    def _from_rows(self, show: Progress) -> ShapleyAnswers | None:
        checked, is_linear = self.checked, isinstance(self.measure, Score)
        weights = weights_of(self.measure, len(checked.scores), self.is_symmetric)
        summands = weights and weighted_rows(self.value_function, checked.output, weights, self.call, show)
        if not summands or self._empty_value is None:
            return None
        groups = MeanGroups(summands, self.max_group_size, estimate=None if is_linear else self._estimated_groups)
        values, change = groups.shapley_values, self._full_value - self._empty_value
        if not is_linear and abs(values.sum() - change) > _LOSS_ROUNDING * (self._full_value + self._empty_value):
            return None
        base_value = summands[0].answers.base_values[0] if is_linear else self._full_value - values.sum()
        return ShapleyAnswers.exact_without_calls(
            values[None],
            base_values=np.array([base_value]),
            predictions=np.array([base_value + values.sum()]),
            solver=summands[0].answers.solvers[0],
            varies=np.isin(np.arange(values.size), groups.players)[None],
            groups=boxed(groups),
        )

    def _estimated_groups(self) -> Groups:
        """It runs when interactions are first asked for."""
        try:
            answers = self._from_mixes(no_progress)
        except ModelError as error:
            raise ModelError("This needs the model again, and it has changed since; explain the loss again.") from error
        return answers.groups[0]

    @cached_property
    def _full_value(self) -> float:
        scores = self.checked.scores.T[self.measure.columns]
        return float(self.measure(np.arange(scores.shape[1]), scores[..., None]).mean())

    @cached_property
    def _empty_value(self) -> float | None:
        return self.measure.with_no_features(self.background_scores.T[self.measure.columns])

    def _from_mixes(self, show: Progress) -> ShapleyAnswers:
        """By the fastest way that agrees with the model."""
        shortcut = self.value_function.unchecked_stand_in(self.call)
        model = shortcut.model if shortcut else TabularModel(self.checked.output, self.call.aligned.data)
        try:
            if shortcut:
                self._check_on_mixes(model)
            return self._solve(model, show)
        except Disagreement as reason:
            if shortcut is None:
                raise ModelError(f"The explanation is not the model's own: {reason}; {INDEPENDENCE}.") from None
            self.call.dropped.drop(shortcut.name, reason)
            return self._from_mixes(show)

    def _solve(self, model: TabularModel, show: Progress) -> ShapleyAnswers:
        request, game = self.call.request, MeanGame(model, self.measure, self.is_symmetric)
        players = len(model.data.players.names)
        is_read = isinstance(model, StandInModel)
        task = Task(
            outputs=[0],
            budget=request.budget or DEFAULT_BUDGET,
            sample_rows=request.budget or (_WORKED_OUT_ROWS if is_read else DEFAULT_BUDGET),
            max_group_size=self.max_group_size,
            seed=request.seed,
            on_progress=show,
            precision=request.stopping_precision(DEFAULT_PRECISION),
        )
        with Pool(1 if is_read else self.workers, game) as pool:
            problem = MeanProblem(
                game,
                varies=model.is_used if isinstance(model, StandInModel) else np.ones(players, bool),
                full_value=self._full_value,
                empty_value=self._empty_value,
                spread=partial(_on_threads, game) if is_read else pool.map,
                check=partial(self._check_ends, model),
            )
            if problem.table_cost <= task.budget:
                answers = by_table(problem, task)
            else:
                _require_room(task.sample_rows, players)
                answers = by_permutations(problem, task)
        return replace(answers, model_rows=np.zeros(1, int)) if is_read else answers

    def _check_on_mixes(self, model: TabularModel) -> None:
        """Both of the ways in which it gives scores."""
        data, random = model.data, np.random.default_rng(0)
        players = len(data.players.names)
        count = max(1, _CHECKED_MIXES // (2 * players + 2))
        rows, background_rows = (random.integers(size, size=count) for size in (data.row_count, data.background_size))
        permutations = Permutations(rows, background_rows, shuffled(random.random((count, players))))
        mixes, columns = permutation_mixes(*permutations), list(range(self.checked.scores.shape[1]))
        theirs = TabularModel(self.checked.output, self.call.aligned.data).in_batches(mixes)
        try:
            along_permutations = model.along_permutations(*permutations, columns).reshape(len(columns), -1).T
            for ours in (along_permutations, model.in_batches(mixes)):
                _compare(model, ours, theirs, np.maximum(self._tolerance, tolerance_for(theirs)), MIX)
        except ModelError as error:
            raise Disagreement(f"the last step failed by itself ({error})") from error

    def _check_ends(self, model: TabularModel, permutations: Permutations, steps: Steps) -> None:
        """Each permutation leads from a whole background row to a whole explained row."""
        columns = self.measure.columns
        ours = np.hstack([steps.row_scores, steps.background_scores]).T
        theirs = np.vstack(
            [self.checked.scores[permutations.rows], self.background_scores[permutations.background_rows]]
        )
        _compare(model, ours, theirs[:, columns], self._tolerance[columns], "a whole row")

    @cached_property
    def _tolerance(self) -> np.ndarray:
        return tolerance_for(self.checked.scores, self.background_scores)


def _compare(model: TabularModel, ours: np.ndarray, theirs: np.ndarray, tolerance: np.ndarray, what: str) -> None:
    """Only the mean is explained, so a few rows on a steep step of a calibration do no harm."""
    is_close_enough = model.may_be_steep and (np.abs(ours - theirs).mean(axis=0) <= tolerance / 10).all()
    if not is_close_enough:
        require_close(ours, theirs, tolerance, what)


def _on_threads(game: MeanGame, function: Callable[[MeanGame, Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    def on_one_core(item: Any) -> Any:
        with core_limit(1):
            return function(game, item)

    return in_order(on_one_core, items, available_cores())


def _require_room(rows: int, players: int) -> None:
    if rows < 2 * (players + 1):
        raise InputError(f"The budget must cover one permutation, which takes {2 * (players + 1):,} rows.")
    require_memory(float(_BYTES_PER_ROW * rows), f"An estimate from {rows:,} rows")
