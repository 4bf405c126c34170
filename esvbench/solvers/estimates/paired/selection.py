"""Least squares on a growing and shrinking choice of terms."""

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular

from esvbench.solvers.estimates.paired.terms import NO_TERMS, Terms
from esvbench.system.jit import kernel

_EVIDENCE = 2.5  # The squared z-score that a term needs, for each of its members.
_FEW_ROWS = 100  # With so few it needs twice that, since a handful of large residuals can then pass for a term.
_KEPT_SHARE = 0.5  # Of that, to stay once it is in.
_DEPENDENT = 1e-7  # A column with less than this share outside the others' span is passed over.
_EXACT = 1e-22  # Of the target's squared size.


class TermSelection:
    """Fits whitened columns: the terms, and some given ones. Only the first `rows` count; the others are held out.

    Attributes:
        coefficients: Those of the terms come first, and then those of the given columns.
        residuals: These cover the held-out rows too.
    """

    def __init__(self, target: np.ndarray, given: np.ndarray, rows: int) -> None:
        self._target, self.terms, self._columns = target, NO_TERMS, given
        self.use(given, rows)

    def use(self, given: np.ndarray, rows: int) -> None:
        """Fits the same terms with other given columns, and another number of rows."""
        self.rows = rows
        self._columns = np.hstack([self._columns[:, : self.terms.total], given])
        self._gram = self._columns[:rows].T @ self._columns[:rows]
        self._solve()

    @property
    def is_exact(self) -> bool:
        return self.variance * self.rows <= _EXACT * (self._target @ self._target)

    def strongest_first(self) -> Terms:
        sizes = np.abs(self.coefficients) * np.sqrt(self._gram.diagonal())
        return self.terms.take(np.argsort(-sizes[: self.terms.total]))

    def add(self, candidates: Terms, columns: np.ndarray, most: int) -> None:
        """Adds the best candidate, then the best beside that, and so on while they have the evidence."""
        seen = columns[: self.rows]
        gram, crossed = seen.T @ seen, self._columns[: self.rows].T @ seen
        explained = solve_triangular(self._root, crossed, lower=True, check_finite=False)
        chosen = _forward_selection(
            gram=gram - explained.T @ explained,
            matches=self.residuals[: self.rows] @ seen,
            needed=self._evidence_needed(candidates),
            least=_DEPENDENT * gram.diagonal() + 1e-300,
            squares=self.variance * self._freedom,
            freedom=self._freedom,
            most=min(most, self._freedom // 2),
        )
        if chosen.size:
            crossed = crossed[:, chosen]
            self._gram = np.block([[gram[np.ix_(chosen, chosen)], crossed.T], [crossed, self._gram]])
            self.terms = candidates.take(chosen).joined(self.terms)
            self._columns = np.hstack([columns[:, chosen], self._columns])
            self._solve()

    def prune(self) -> None:
        """Drop the terms that later ones have made needless."""
        if not self.terms.total:
            return
        spreads = (lapack.dtrtri(self._root, lower=True)[0] ** 2).sum(axis=0)
        evidence = (self.coefficients**2 / spreads)[: self.terms.total]
        kept = evidence > _KEPT_SHARE * self.variance * self._evidence_needed(self.terms)
        if not kept.all():
            columns = np.r_[np.flatnonzero(kept), self.terms.total : len(self._gram)]
            self.terms, self._columns = self.terms.take(kept), self._columns.take(columns, axis=1)
            self._gram = self._gram[np.ix_(columns, columns)]
            self._solve()

    def _evidence_needed(self, terms: Terms) -> np.ndarray:
        return _EVIDENCE * (1 + _FEW_ROWS / self.rows) * terms.sizes

    @property
    def _freedom(self) -> int:
        return max(1, self.rows - len(self._gram))

    def _solve(self) -> None:
        guard = np.diag(1e-13 * self._gram.diagonal() + 1e-300)
        self._root = cholesky(self._gram + guard, lower=True, check_finite=False)
        products = self._target[: self.rows] @ self._columns[: self.rows]
        self.coefficients = cho_solve((self._root, True), products, check_finite=False)
        self.residuals = self._target - self._columns @ self.coefficients
        self.variance = (self.residuals[: self.rows] ** 2).sum() / self._freedom


@kernel
def _forward_selection(
    gram: np.ndarray,
    matches: np.ndarray,
    needed: np.ndarray,
    least: np.ndarray,
    squares: float,
    freedom: int,
    most: int,
) -> np.ndarray:
    """Chooses columns by a Cholesky factorisation of the Gram matrix that pivots on how much each explains."""
    sizes = np.diag(gram).copy()  # The squared length of what each column has outside the chosen ones.
    factor, chosen = np.empty((most, len(gram))), np.empty(most, np.intp)
    for count in range(most):
        best, best_margin = -1, 0.0
        for column in range(sizes.size):
            margin = matches[column] ** 2 / sizes[column] - needed[column] * squares / (freedom - count)
            if sizes[column] > least[column] and margin > best_margin:
                best, best_margin = column, margin
        if best < 0:
            return chosen[:count]
        row, root = gram[best].copy(), np.sqrt(sizes[best])
        for earlier in range(count):
            share = factor[earlier, best]
            for column in range(row.size):
                row[column] -= share * factor[earlier, column]
        chosen[count] = best
        match = matches[best] / root
        for column in range(row.size):
            factor[count, column] = row[column] / root
            matches[column] -= match * factor[count, column]
            sizes[column] -= factor[count, column] ** 2
        squares = max(squares - match**2, 1e-12 * squares)
    return chosen
