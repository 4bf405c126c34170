"""What the shortcuts read of a model and its background. Each part is read once, and kept for later calls."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property, partial
from typing import Any

from esvbench.adapters.base import Adapter, LastStep
from esvbench.adapters.combination import Combination, WeightedSum
from esvbench.adapters.forest import Forest, Unreadable
from esvbench.adapters.output import Kind, LinearTerms, Output
from esvbench.adapters.products import Products
from esvbench.data.base import Data
from esvbench.data.encoding import Encoder, Encoding
from esvbench.errors import ModelError, describe
from esvbench.explaining.budget import MOST_CHECK_ROWS
from esvbench.explaining.checks.model import CheckedModel, check_model
from esvbench.explaining.checks.shortcut import FEWEST_MIXES, BackgroundScores, ShortcutCheck, score_background
from esvbench.explaining.checks.tolerance import Summation
from esvbench.explaining.checks.witnesses import Witnesses, confirm_background
from esvbench.explaining.value_functions.base import Call

# Where all rows are solved at once, a mixed row costs as much as an explained one. Otherwise it costs next to nothing.
ROWS_PER_MIX_IN_A_BATCH, MIXES_PER_SINGLE_ROW = 32, 16
_MOST_KEPT_FORMS = 4


@contextmanager
def in_steps() -> Iterator[None]:
    """For work on a pipeline's steps. If the data is at fault, the whole model will say so when it is called."""
    try:
        yield
    except Exception as error:
        raise Unreadable(f"the pipeline's steps could not be applied by themselves ({describe(error)})") from error


@contextmanager
def in_members() -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise Unreadable(f"one of its members failed by itself ({error})") from error


class ModelReading:
    """What has been read for one of the model's outputs. Two threads may both read a part, which is harmless.

    Args:
        columns: For a wrapper's member, what picks its input from the wrapper's.
    """

    def __init__(self, adapter: Adapter, output: Output, columns: Encoder | None = None) -> None:
        self.adapter, self.output, self._columns = adapter, output, columns
        self._kept_by_form: dict[Hashable, dict[Hashable, Any]] = {}
        self._structures: dict[str, Any] = {}

    @cached_property
    def last_step(self) -> LastStep:
        """The model behind any wrappers and per-column steps, or else the whole model."""
        last = self.adapter.last_step(self.output) or LastStep(None, self.adapter, self.output)
        if self._columns is None:
            return last
        return last._replace(encoder=self._columns.then(last.encoder) if last.encoder else self._columns)

    @property
    def linear_terms(self) -> LinearTerms | None:
        return self.last_step.output.linear_terms

    @property
    def forest(self) -> Forest | None:
        """The last step's trees, if it has any. This and the next two raise `Unreadable` with a reason."""
        forest = None if self.last_step.output.kind == Kind.VOTE else self._read("trees", self.last_step.adapter.forest)
        return forest if forest and forest.trees else None

    @property
    def products(self) -> Products | None:
        return self._read("vectors", self.last_step.adapter.products)

    @property
    def combination(self) -> Combination | None:
        return self._read("members", self.last_step.adapter.combination)

    @property
    def weighted_sum(self) -> WeightedSum:
        """Of a wrapper that is known to be one."""
        assert self.combination and isinstance(self.combination.combine, WeightedSum)
        return self.combination.combine

    @cached_property
    def members(self) -> list[ModelReading]:
        """The readings of the models inside the last step."""
        members = self.combination.members if self.combination else []
        return [ModelReading(member.adapter, member.output, member.encoder) for member in members]

    def of(self, call: Call) -> CallReading:
        return CallReading(self, call, call.aligned.data)

    def kept_for(self, data: Data) -> dict[Hashable, Any]:
        """What is known of the background in that form. Rows with other dtypes or categories give it another."""
        form = data.form
        if form not in self._kept_by_form and len(self._kept_by_form) >= _MOST_KEPT_FORMS:
            self._kept_by_form = {}
        return self._kept_by_form.setdefault(form, {})

    def _read[T](self, what: str, read: Callable[[Output], T | None]) -> T | None:
        """Keeps what was read, or else the reason why it could not be."""
        if what not in self._structures:
            self._structures[what] = self._structure_or_reason(what, read)
        if isinstance(structure := self._structures[what], str):
            raise Unreadable(structure)
        return structure

    def _structure_or_reason(self, what: str, read: Callable[[Output], Any]) -> Any:
        _, adapter, output = self.last_step
        try:
            structure = read(output)
        except Unreadable as reason:
            return str(reason)
        except Exception as error:  # A library has changed its form, and its model can still be called.
            return f"the {what} could not be read ({describe(error)})"
        if structure and not adapter.is_stock_class:
            return f"{adapter.name} is a subclass, which may predict in its own way"
        return structure


class CallReading:
    """A model's reading, together with the rows of one call. `data` is as it reaches that model."""

    def __init__(self, model: ModelReading, call: Call, data: Data) -> None:
        self.model, self.call, self._data = model, call, data

    @cached_property
    def kept(self) -> dict[Hashable, Any]:
        return self.model.kept_for(self._data)

    @cached_property
    def members(self) -> list[CallReading]:
        return [CallReading(member, self.call, self.data_at_last_step) for member in self.model.members]

    def once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Computes only once what depends on the background, and not on the explained rows."""
        if key not in self.kept:
            self.kept[key] = compute()
        return self.kept[key]

    @cached_property
    def data_at_last_step(self) -> Data:
        data, encoder = self._data, self.model.last_step.encoder
        if encoder is None:
            return data
        with in_steps():
            return self.once("encoding", lambda: Encoding(encoder, data)).encode(data)

    def check_model_for_batch(self) -> CheckedModel:
        """The check of a model whose structure will give the answer. No budget limits it."""
        model, call = self.model, self.call
        return check_model(model.adapter, model.output, call.aligned, call.request, MOST_CHECK_ROWS, has_shortcut=True)

    def batch_check(
        self, key: Hashable, checked: CheckedModel, summation: Summation, check_mixes: Callable[[ShortcutCheck], None]
    ) -> ShortcutCheck:
        """Once a reading has passed its first mixes, only calls with many rows add more.

        Args:
            key: Names the reading.
            check_mixes: Sends the check's mixes through the solver, and raises a `Disagreement` if one is wrong.
        """
        witnesses: Witnesses | None = self.kept.get(key)
        if witnesses is not None:
            witnesses.confirm(checked.output)
        mixes = checked.data.row_count // ROWS_PER_MIX_IN_A_BATCH + (FEWEST_MIXES if witnesses is None else 0)
        check = self._check(checked, mixes, summation)
        if check.has_mixes:
            check_mixes(check)
        if witnesses is None:
            self.kept[key] = Witnesses.of(check)
        return check

    def witnesses_of_last_step(self, check: ShortcutCheck) -> Witnesses:
        return Witnesses.of_mixes(check, self.data_at_last_step, self.model.last_step.output)

    def stand_in_check(self, checked: CheckedModel, summation: Summation | None = None) -> ShortcutCheck:
        return self._check(checked, FEWEST_MIXES + MIXES_PER_SINGLE_ROW * checked.data.row_count, summation)

    def _check(self, checked: CheckedModel, mixes: int, summation: Summation | None) -> ShortcutCheck:
        return ShortcutCheck(checked, mixes, cache(partial(self._background_scores, checked, summation)), summation)

    def _background_scores(self, checked: CheckedModel, summation: Summation | None) -> BackgroundScores:
        key = "background scores"
        if key in self.kept:
            confirm_background(self.kept[key], checked)
        return self.once(key, lambda: score_background(checked, summation))
