"""Asking the model whether we read it rightly, before any answer is given."""

from collections.abc import Callable
from typing import NoReturn

import numpy as np

from esvbench.adapters.output import Output
from esvbench.data.alignment import Aligned
from esvbench.data.base import Mixes
from esvbench.data.containers import Container, missing_counts, take_rows
from esvbench.errors import ModelError
from esvbench.games.tabular import TabularModel

_MOST_PROBES = 8
_SHARE_OF_SPREAD = 1e-4  # A float32 model rounds about a tenth as differently in batches of different sizes.
_FLOAT32_ROUNDING, _FLOAT64_ROUNDING = 5e-7, 1e-13
_INDEPENDENCE = "a row's output must not depend on the other rows of a batch"

Fetch = Callable[[np.ndarray], Container]  # Rows by number, in our form.


class ModelCheck:
    """Starts by asking the model about the explained rows, as the user gave them.

    Args:
        sample: Look at only this many of the explained rows, and of the background.

    Attributes:
        rows: The explained rows that were asked about.
        scores: The model's scores for them.
        model_rows: What the check has taken beyond that.
    """

    def __init__(self, output: Output, aligned: Aligned, sample: int | None = None) -> None:
        self.output, self._aligned, self._data = output, aligned, aligned.data
        self.rows = _spaced(self._data.row_count, sample)
        self._background_rows = _spaced(self._data.background_size, sample)
        step = TabularModel(output, self._data).batch_rows
        self._batches = [self.rows[start : start + step] for start in range(0, self.rows.size, step)]
        self.scores = np.concatenate([self._ask_explained(batch) for batch in self._batches])
        self.output = output.settled(self.scores)
        self.model_rows = 0
        self.probes: Mixes | None = None
        self._probe_scores = self.scores[:0]

    @property
    def tolerance(self) -> np.ndarray:
        """For each score. It follows their spread: a large offset must not hide noise."""
        seen = np.vstack([self.scores, self._probe_scores])
        with np.errstate(over="ignore"):
            is_float32 = any(
                own.size and (own.astype(np.float32) == own).all() for own in (self.scores, self._probe_scores)
            )
        rounding = _FLOAT32_ROUNDING if is_float32 else _FLOAT64_ROUNDING
        return _SHARE_OF_SPREAD * np.ptp(seen, axis=0) + rounding * np.abs(seen).max()

    def probe(self, allowance: int, has_shortcut: bool, needs_rule: bool) -> None:
        """Ask about an explained row, background rows and mixes of them, within `allowance` model rows.

        Args:
            has_shortcut: Whether to leave room for `agrees`.
            needs_rule: Whether classes will be taken from the scores.
        """
        checks_classes = all(part is not None for part in (self.output.classes, self.output.predict, self.output.rule))
        passes = 1 + checks_classes + has_shortcut
        count = max(count for count in range(_MOST_PROBES + 1) if count * passes + count // 2 <= max(0, allowance))
        if not count:
            return
        background_gaps = self._gaps(self._aligned.own_background, self._background_rows, self._data.background)
        row = int(self._gaps(self._aligned.own_rows, self.rows, self._data.rows).argmax()) if self.rows.size > 1 else 0
        background_rows = self._background_rows[_most_telling(background_gaps, count // 2)]
        self.probes = self._mixes(self.rows[row], background_rows, count)
        self._probe_scores = self.output(self._data.mix(self.probes))
        self.model_rows += len(self._probe_scores) * passes + background_rows.size

        self._compare_explained(row)
        # A model that fills a gap from the rest of its batch shows it best when the row comes alone.
        alone = 1 if background_gaps.any() else background_rows.size
        for places in np.split(np.arange(background_rows.size), [alone]):
            if places.size:
                self._compare_background(background_rows[places], self._probe_scores[1 + places])
        if checks_classes:
            self._check_classes(
                self._probe_scores, self.output.predicted_columns(self._data.mix(self.probes)), needs_rule
            )

    def agrees(self, probe_scores: np.ndarray) -> bool:
        """Whether a shortcut's scores for the probes are the model's."""
        return probe_scores.shape == self._probe_scores.shape and self.is_close(probe_scores, self._probe_scores)

    def is_close(self, scores: np.ndarray, expected: np.ndarray) -> bool:
        return bool((np.abs(scores - expected) <= self.tolerance).all())

    def ask_classes(self, needs_rule: bool) -> np.ndarray:
        """The column of each explained row's class, as the model's own `predict` gives it."""
        predicted = np.concatenate([self.output.predicted_columns(self._data.rows(batch)) for batch in self._batches])
        self.model_rows += 1
        if self.output.rule is not None:
            self._check_classes(self.scores, predicted, needs_rule)
        return predicted

    def _gaps(self, own: Container | None, numbers: np.ndarray, fetch: Fetch) -> np.ndarray:
        return missing_counts(own if own is not None and own.shape[0] == numbers.size else fetch(numbers))

    def _mixes(self, row: int, background_rows: np.ndarray, most: int) -> Mixes:
        """The explained row, then those background rows, then different mixes of them."""
        players, whole = len(self._data.players.names), 1 + background_rows.size
        others = np.r_[0, np.resize(background_rows, most - 1)].astype(np.intp)
        present = np.random.default_rng(0).random((most, players)) < 0.5
        present[0], present[1:whole] = True, False
        firsts: dict[tuple[int, bytes], int] = {}
        for place in range(most):
            firsts.setdefault((0 if present[place].all() else others[place], present[place].tobytes()), place)
        kept = list(firsts.values())
        return Mixes(np.full(len(kept), row), others[kept], present[kept])

    def _ask_own(self, own: Container | None, numbers: np.ndarray, fetch: Fetch) -> np.ndarray:
        """On the user's own input, or in our form where the model cannot take theirs."""
        if own is not None:
            try:
                return self.output(take_rows(own, numbers))
            except ModelError:
                pass
        return self.output(fetch(numbers))

    def _ask_explained(self, numbers: np.ndarray) -> np.ndarray:
        try:
            return self._ask_own(self._aligned.own_rows, numbers, self._data.rows)
        except ModelError as error:
            among_others = self._mixes(numbers[0], self._background_rows[: _MOST_PROBES // 2], _MOST_PROBES)
            if numbers.size == 1 and self._takes(self._data.mix(among_others)):
                _refuse_alone(error)
            raise

    def _takes(self, batch: Container) -> bool:
        try:
            self.output(batch)
        except ModelError:
            return False
        return True

    def _compare_explained(self, place: int) -> None:
        if not self.is_close(self._probe_scores[0], self.scores[place]):
            batch = next(batch for batch in self._batches if self.rows[place] in batch)
            own = self.scores[self.rows.searchsorted(batch)]
            self._name_cause("row", self._data.rows, batch, own, self.scores[place], self._probe_scores[0])

    def _compare_background(self, numbers: np.ndarray, among_others: np.ndarray) -> None:
        try:
            own = self._ask_own(self._aligned.own_background, numbers, self._data.background)
        except ModelError as error:
            _refuse_alone(error)
        if not self.is_close(own, among_others):
            self._name_cause("background", self._data.background, numbers, own, own, among_others)

    def _name_cause(
        self, what: str, fetch: Fetch, numbers: np.ndarray, own: np.ndarray, first: np.ndarray, second: np.ndarray
    ) -> NoReturn:
        """A row got the scores `first` in the batch of those `numbers`, whose scores were `own`, and then `second`."""
        answers = two_answers(first, second)
        ours, again = self.output(fetch(numbers)), self.output(fetch(numbers))
        if not self.is_close(ours, again):
            raise ModelError(f"{answers}; it must be deterministic.")
        if not self.is_close(ours, own):
            raise ModelError(
                f"{answers}: first for the {what} as you gave it, and then with the types that the row and the "
                "background share. Give both the same container and dtypes, the ones that the model was trained on."
            )
        raise ModelError(f"{answers}; it must be deterministic, and {_INDEPENDENCE}.")

    def _check_classes(self, scores: np.ndarray, predicted: np.ndarray, needs_rule: bool) -> None:
        rule, classes = self.output.rule, self.output.classes
        assert rule is not None and classes is not None
        wrong = rule.shortfall(scores, predicted) > 2 * self.tolerance.max()
        if not wrong.any() or (not needs_rule and not wrong.all() and _has_own_threshold(scores, predicted)):
            return
        place = wrong.argmax()
        scores_hint = "" if needs_rule else ", or the method that gives the scores to explain those as they are"
        raise ModelError(
            f"The model's predict gives class {classes[predicted[place]]!r} for a row whose {self.output.quantity} "
            f"points to class {classes[rule(scores)[place]]!r}. Pass model.predict to explain its votes{scores_hint}."
        )


def check_repeated(first: np.ndarray, second: np.ndarray, tolerance: np.ndarray) -> None:
    """An explained row's scores from the check, and from among its own mixes."""
    if not (np.abs(first - second) <= tolerance).all():
        raise ModelError(f"{two_answers(first, second)}; it must be deterministic, and {_INDEPENDENCE}.")


def two_answers(first: np.ndarray, second: np.ndarray) -> str:
    place = np.abs(first - second).argmax()
    return f"The model answered {first.flat[place]:.12g} and then {second.flat[place]:.12g} for the same row"


def _refuse_alone(error: ModelError) -> NoReturn:
    raise ModelError(f"{error} It takes the same row in a larger batch, but {_INDEPENDENCE}.") from error


def _has_own_threshold(scores: np.ndarray, predicted: np.ndarray) -> bool:
    """Whether some cutoff on the second of two scores gives those classes, so that the scores mean what they say."""
    second = scores[:, 1]
    return scores.shape[1] == 2 and second[predicted == 0].max(initial=-np.inf) <= second[predicted == 1].min(
        initial=np.inf
    )


def _spaced(size: int, most: int | None) -> np.ndarray:
    return np.arange(size) if most is None or size <= most else np.arange(most) * (size - 1) // max(1, most - 1)


def _most_telling(gaps: np.ndarray, count: int) -> np.ndarray:
    """The row with the most missing values, and others from all over."""
    others = _spaced(gaps.size, count).tolist()
    return np.array(list(dict.fromkeys([int(gaps.argmax()), *others]))[:count], np.intp)
