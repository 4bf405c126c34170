"""A fitted control variate for the gains along walks.

A walk is exact for interactions of two players, so its noise comes from three or more. The surrogate
fits that noise with games whose Shapley values are known:

- *Triples*: the product of three players' signs. On a walk, its mean gain is the Shapley value plus 2/3
  for each member, less 2 for the member that comes between the other two.
- *Ridges*: curves along the main linear direction, which is how a link function or a vote bends a model.

Each walk is corrected by a fit that never saw it, so a poor fit adds no bias and errors stay honest.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from esvbench.solvers.estimates import ridges
from esvbench.solvers.estimates.walks import Walks
from esvbench.system.jit import inline, kernel
from esvbench.system.simd import popcount
from esvbench.system.threads import one_blas_thread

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
_MOST_STEEP_COMPONENTS = 8  # A threshold is slow to fit, and needs many walks.


@one_blas_thread()
def steadier_gains(walks: Walks) -> np.ndarray:
    """The mean gains less their predicted noise. Each component has its own fit."""
    gains, sizes = walks.mean_gains.copy(), np.bincount(walks.components)
    for component in np.flatnonzero(sizes >= max(_FEWEST_WALKS, len(gains) // _MOST_COMPONENTS)):
        run, size = np.flatnonzero(walks.components == component), sizes[component]
        scale = np.abs(gains[run]).max()
        noisy = np.flatnonzero(np.ptp(gains[run], axis=0) > 1e-10 * scale)
        if noisy.size < 3:
            continue
        ranks = np.ascontiguousarray(walks.positions[np.ix_(run, noisy)].argsort(axis=1).argsort(axis=1))
        means, gaps = gains[np.ix_(run, noisy)] / scale, walks.gain_gaps[np.ix_(run, noisy)] / scale
        forward, backward, folds = means + gaps, means - gaps, np.arange(size) % _FOLDS
        steep = size >= len(gains) // _MOST_STEEP_COMPONENTS and ridges.is_steep(forward)
        for fold in range(_FOLDS):
            train, held = np.flatnonzero(folds != fold)[:_MOST_TRAINING_WALKS], np.flatnonzero(folds == fold)
            slopes, positions = means[train].mean(axis=0), ranks[np.r_[train, held]]
            if not slopes.any() or not np.ptp(means[train], axis=0).any():
                continue
            terms = ridges.wave_noise(slopes, positions)
            if steep:
                curve = ridges.fit_threshold(forward[train], backward[train], ranks[train])
                terms = np.dstack([terms, ridges.threshold_noise(*curve, positions)])
            gains[np.ix_(run[held], noisy)] -= scale * _predict_noise(means[train] - slopes, positions, terms)
    return gains


def _predict_noise(noise: np.ndarray, all_positions: np.ndarray, all_ridges: np.ndarray) -> np.ndarray:
    """Fit the first walks, whose noise is given, and predict that of the others."""
    positions, held_positions = np.split(all_positions, [len(noise)])
    terms, held_terms = np.split(all_ridges, [len(noise)])
    columns, dense, residuals = np.dstack([terms - terms.mean(axis=0), noise]), terms.shape[2], noise
    triples, priors = np.empty((0, 3), np.intp), np.empty(0)
    most = min(_MOST_TRIPLES, noise.size // _GAINS_PER_TRIPLE)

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
        ridge_gram = products[:dense, :dense] + np.eye(dense) * (1e-7 * products.trace())
        system = np.block([[ridge_gram, crossed[:, :dense].T], [crossed[:, :dense], gram]])
        right_side = np.r_[products[:dense, dense], crossed[:, dense]]
        fitted = cho_solve(cho_factor(system, check_finite=False), right_side, check_finite=False)
        priors = fitted[dense:] ** 2 + 0.1 / gram.diagonal()
        predicted = terms @ fitted[:dense] + _triple_noise(triples, fitted[dense:], positions)
        residuals = noise - (predicted - predicted.mean(axis=0))
    return held_terms @ fitted[:dense] + _triple_noise(triples, fitted[dense:], held_positions)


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
