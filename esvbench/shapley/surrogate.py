"""A fitted control variate for the gains along walks.

A walk is exact for interactions of two players, so its noise comes from three or more. The surrogate
fits that noise with games whose Shapley values are known:

- *Triples*: the product of three players' signs. On a walk, its mean gain is the Shapley value plus 2/3
  for each member, less 2 for the member that comes between the other two.
- *Waves*: sines along the main linear direction, which is how a sigmoid or other link bends a model.

Each walk is corrected by a fit that never saw it, so a poor fit adds no bias and errors stay honest.
"""

from functools import cache

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import roots_legendre

from esvbench.system.jit import inline, kernel
from esvbench.system.simd import popcount

_FEWEST_WALKS = 15
_MOST_COMPONENTS = 64  # With more, independent walks already average the noise out.
_FOLDS = 5
_ROUNDS = 3  # Each looks for triples in what the last one left unexplained.
_MOST_TRAINING_WALKS = 1500
_SCREENED_PLAYERS = 48  # Triples are sought among this many of the noisiest players.
_MOST_TRIPLES = 750
_GAINS_PER_TRIPLE = 8
_LEAST_EVIDENCE = 2.6**2  # A triple's squared z-score.
_FULL_EVIDENCE = 4.0**2  # Below this a triple may be chance, so it is shrunk harder.
_FREQUENCIES = np.array([0.5, 1.0, 1.5, 2.2, 3.0])  # Per standard deviation of the linear direction.


def reduce_variance(gains: np.ndarray, positions: np.ndarray, firsts: np.ndarray, sizes: np.ndarray) -> None:
    """Subtract predicted noise from walks x players of gains, in place, for each component's run of walks."""
    worthwhile = sizes >= max(_FEWEST_WALKS, len(gains) // _MOST_COMPONENTS)
    for first, size in zip(firsts[worthwhile], sizes[worthwhile], strict=True):
        own = gains[first : first + size]
        scale = np.abs(own).max()
        noisy = np.flatnonzero(np.ptp(own, axis=0) > 1e-10 * scale)
        if noisy.size < 3:
            continue
        ranks = np.ascontiguousarray(positions[first : first + size, noisy].argsort(axis=1).argsort(axis=1))
        observed, folds = own[:, noisy] / scale, np.arange(size) % _FOLDS
        for fold in range(_FOLDS):
            train, held = np.flatnonzero(folds != fold)[:_MOST_TRAINING_WALKS], np.flatnonzero(folds == fold)
            own[np.ix_(held, noisy)] -= scale * _predict_noise(observed[train], ranks[train], ranks[held])


def _predict_noise(gains: np.ndarray, positions: np.ndarray, held_positions: np.ndarray) -> np.ndarray:
    walks = len(gains)
    slopes = gains.mean(axis=0)
    noise = residuals = gains - slopes
    if not (noise.any() and slopes.any()):
        return np.zeros(held_positions.shape)
    waves, held_waves = np.split(_wave_noise(slopes, np.vstack([positions, held_positions])), [walks])
    columns = np.dstack([waves - waves.mean(axis=0), noise])
    dense = _FREQUENCIES.size
    triples, priors = np.empty((0, 3), np.intp), np.empty(0)
    most = min(_MOST_TRIPLES, gains.size // _GAINS_PER_TRIPLE)

    for round_number in range(_ROUNDS + 1):
        variances = (residuals**2).mean(axis=0)
        precisions = 1 / (variances + 0.05 * variances.mean() + 1e-12 * (noise**2).mean())
        if round_number:
            room = most * round_number // _ROUNDS - len(triples)
            found, found_priors = _find_triples(residuals, precisions, positions, triples, room)
            if not len(found):
                break
            triples, priors = np.vstack([triples, found]), np.r_[priors, found_priors]

        # Ridge regression, with each player's gains weighted by their precision.
        weighted = columns * precisions[:, None]
        products = np.tensordot(weighted, columns, axes=([0, 1], [0, 1]))
        gram, crossed = _triple_products(triples, positions, precisions, weighted)
        gram[np.diag_indices_from(gram)] += 1 / priors
        wave_gram = products[:dense, :dense] + np.eye(dense) * (1e-7 * products.trace())
        system = np.block([[wave_gram, crossed[:, :dense].T], [crossed[:, :dense], gram]])
        right_side = np.r_[products[:dense, dense], crossed[:, dense]]
        fitted = cho_solve(cho_factor(system, check_finite=False), right_side, check_finite=False)
        priors = fitted[dense:] ** 2 + 0.1 / gram.diagonal()
        predicted = waves @ fitted[:dense] + _triple_noise(triples, fitted[dense:], positions)
        residuals = noise - (predicted - predicted.mean(axis=0))
    return held_waves @ fitted[:dense] + _triple_noise(triples, fitted[dense:], held_positions)


_quadrature = cache(roots_legendre)


def _wave_noise(slopes: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """[walk, player, wave]: the gains of sin(frequency * slopes . signs), less its Shapley values."""
    angles = slopes[:, None] * _FREQUENCIES / np.sqrt(slopes @ slopes + slopes.sum() ** 2 / 3)
    # A Shapley value is the expected gain when others are present with chance t, integrated over t.
    # That is a polynomial in t here, so Gauss-Legendre quadrature is exact.
    nodes, weights = _quadrature(slopes.size // 2 + 1)
    factors = np.cos(angles) + 1j * nodes[:, None, None] * np.sin(angles)
    shapley = np.tensordot(weights, (factors.prod(axis=1, keepdims=True) / factors).real, 1) * np.sin(angles)
    return _wave_gains(np.exp(2j * angles), np.exp(-1j * angles.sum(axis=0)), positions.argsort(axis=1)) - shapley


def _find_triples(
    residuals: np.ndarray, precisions: np.ndarray, positions: np.ndarray, known: np.ndarray, room: int
) -> tuple[np.ndarray, np.ndarray]:
    """The new triples that best match the residuals, and a prior variance for each one's coefficient."""
    screened = np.sort(np.argsort(precisions, kind="stable")[:_SCREENED_PLAYERS])
    # Player a is between b and c where the signs of their distances from a multiply to -1.
    places = positions[:, screened].astype(np.float32)
    scaled = (residuals * precisions)[:, screened].astype(np.float32)
    matches = np.empty((screened.size,) * 3, np.float32)
    for player in range(screened.size):
        signs = np.sign(places - places[:, [player]])
        matches[player] = signs.T @ (signs * scaled[:, [player]])
    information = len(residuals) * 8 / 9 * precisions[screened]
    candidates, evidence = _score_triples(matches, information, _LEAST_EVIDENCE)
    code = precisions.size ** np.arange(3)
    new = np.flatnonzero(~np.isin(screened[candidates] @ code, known @ code))
    best = new[np.argsort(-evidence[new], kind="stable")[:room]]
    trust = np.minimum(1, evidence[best] / _FULL_EVIDENCE) ** 2
    return screened[candidates[best]], trust * evidence[best] / information[candidates[best]].sum(axis=1)


@inline
def _middle(triple: np.ndarray, places: np.ndarray) -> int:
    """Which of the three members comes between the other two."""
    a, b, c = places[triple[0]], places[triple[1]], places[triple[2]]
    return ((b < a) != (b < c)) + 2 * ((c < a) != (c < b))


@kernel
def _wave_gains(turns: np.ndarray, start: np.ndarray, orders: np.ndarray) -> np.ndarray:
    gains = np.empty((len(orders), len(turns), start.size))
    for walk in range(len(orders)):
        for wave in range(start.size):
            phase = start[wave]
            for player in orders[walk]:
                before, phase = phase.imag, phase * turns[player, wave]
                gains[walk, player, wave] = phase.imag - before
    return gains


@kernel
def _score_triples(matches: np.ndarray, information: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    triples, evidence, count = np.empty((matches.size // 6, 3), np.intp), np.empty(matches.size // 6), 0
    for a in range(len(matches)):
        for b in range(a):
            for c in range(b):
                match = matches[a, b, c] + matches[b, a, c] + matches[c, a, b]
                evidence[count] = match * match / (information[a] + information[b] + information[c])
                triples[count, 0], triples[count, 1], triples[count, 2] = a, b, c
                count += evidence[count] > least
    return triples[:count], evidence[:count]


@kernel
def _triple_noise(triples: np.ndarray, coefficients: np.ndarray, positions: np.ndarray) -> np.ndarray:
    noise = np.zeros(positions.shape)
    for walk in range(len(positions)):
        for term in range(len(triples)):
            middle = _middle(triples[term], positions[walk])
            for member in range(3):
                noise[walk, triples[term, member]] += coefficients[term] * (2 / 3 - 2 * (member == middle))
    return noise


@kernel
def _triple_products(
    triples: np.ndarray, positions: np.ndarray, precisions: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The centred triples' inner products with each other, by counting bits, and with centred columns."""
    walks, terms = len(positions), len(triples)
    in_middle = np.zeros((3 * terms, walks // 64 + 1), np.int64)
    counts, crossed = np.zeros(3 * terms), np.zeros((terms, columns.shape[2]))
    for walk in range(walks):
        for term in range(terms):
            middle = _middle(triples[term], positions[walk])
            in_middle[3 * term + middle, walk >> 6] |= 1 << (walk & 63)
            counts[3 * term + middle] += 1
            for column in range(columns.shape[2]):
                crossed[term, column] -= 2 * columns[walk, triples[term, middle], column]

    gram, owners = np.zeros((terms, terms)), triples.ravel()
    for one in range(owners.size):
        for other in range(owners.size):
            if owners[one] == owners[other]:
                both = 0
                for word in range(in_middle.shape[1]):
                    both += popcount(in_middle[one, word] & in_middle[other, word])
                centred = both - counts[one] * counts[other] / walks
                gram[one // 3, other // 3] += 4 * precisions[owners[one]] * centred
    return gram, crossed
