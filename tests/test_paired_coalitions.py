"""The fit to a game's paired coalitions. Each piece has a game on which the estimate is far worse without it."""

from itertools import combinations
from math import comb

import literal
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from esvbench import explain, solve
from esvbench.experiments.peers.accuracy import games
from esvbench.experiments.peers.accuracy.problems import PAIRS, SHAPLEY, values_of, values_of_products
from esvbench.games.tables import masks_to_coalitions
from esvbench.solvers.estimates.paired import covariance
from esvbench.solvers.estimates.paired.covariance import Covariance, Sides
from esvbench.solvers.estimates.paired.curve import LogisticCurve
from esvbench.solvers.estimates.paired.pieces import INTERACTION, Contrast, Points
from esvbench.solvers.estimates.paired.sample import EVEN, ODD
from esvbench.solvers.estimates.paired.sampler import PairSampler
from esvbench.solvers.estimates.paired.surrogate import Surrogate
from esvbench.solvers.estimates.paired.terms import Terms


def check_pieces(pieces, table, parity):
    players = literal.players_of(table)
    for size in (1, 2, 3) if parity == ODD else (2,):
        groups = np.array(list(combinations(range(players), size))[::3])
        if parity == ODD:
            contrast, expected = (
                Contrast.of_group(size),
                [literal.group_value(table, int((1 << g).sum())) for g in groups],
            )
        else:
            contrast, expected = INTERACTION, [literal.interaction(table, *pair) for pair in groups.tolist()]
        assert_allclose(sum(piece.values_of(groups, contrast) for piece in pieces), expected, atol=1e-10)


@pytest.mark.slow
@settings(max_examples=12)
@given(st.integers(4, 7), st.sampled_from([ODD, EVEN]), st.integers(0, 99))
def test_a_surrogates_values_are_those_of_its_table(players, parity, seed):
    random, everyone = np.random.default_rng(seed), masks_to_coalitions(range(1 << players), players)
    is_larger = 2 * everyone.sum(axis=1) > players
    members = random.integers(1, 1 << players, 6)
    patterns = np.where((np.bitwise_count(members) % 2 == 1) == (parity == ODD), -1, members & 5)
    surrogate = Surrogate(
        Covariance(parity, random.random(9), random.random(players)),
        random.permutation(everyone[~is_larger])[:5],
        random.normal(size=5),
        random.permutation(players),
        Terms(members, patterns),
        random.normal(size=6),
        LogisticCurve(4 * random.normal(size=players), 1.5),
        0.7,
    )
    table = surrogate(everyone ^ is_larger[:, None]) * np.where(is_larger, parity, 1)
    check_pieces(surrogate.pieces(), table, parity)
    check_pieces([Points(everyone, table)], table, parity)


@pytest.mark.parametrize("parity", [ODD, EVEN])
def test_the_gradient_of_the_likelihood_is_right(monkeypatch, parity):
    class Checked(Exception):
        pass

    def check(objective, start, **options):
        assert_allclose(objective(start)[1], approx_fprime(start, lambda x: objective(x)[0], 1e-6), atol=1e-3)
        raise Checked

    monkeypatch.setattr(covariance, "minimize", check)
    sample = PairSampler(lambda coalitions: coalitions[:, :1] * 1.0, 8, 0, False).grow_to(30)
    with pytest.raises(Checked):
        covariance.tuned_covariance(Sides.of(sample.coalitions), np.sin(np.arange(30)), parity, np.arange(1, 9))


@pytest.mark.slow
@given(st.integers(6, 13), st.lists(st.integers(24, 5000), min_size=1, max_size=3), st.booleans())
def test_no_pair_is_drawn_twice(players, counts, seeks_curve):
    asked = []

    def vote(coalitions):
        asked.extend(map(bytes, coalitions))
        return 1.0 * (coalitions @ np.arange(players) > 2 * players)[:, None]

    sampler = PairSampler(vote, players, 0, seeks_curve)
    for count in sorted(counts):
        sample = sampler.grow_to(count)
        assert len(asked) == len(set(asked)) == 2 * len(sample.probabilities) == min(2 * count, 1 << players)
        assert not sample.coalitions[0].any() and ((sample.probabilities > 0) & (sample.probabilities <= 1)).all()
    assert_allclose(sample.values[0], vote(sample.coalitions))


@pytest.mark.slow
def test_pairs_drawn_near_a_threshold_still_stand_for_all():
    def vote(coalitions):
        return 1.0 * (coalitions @ np.arange(1, 19) > 100)[:, None]

    samples = [PairSampler(vote, 18, seed, True).grow_to(600) for seed in range(20)]
    totals = np.mean([np.bincount(sample.sizes, 1 / sample.probabilities) for sample in samples], axis=0)
    assert_allclose(totals, [comb(18, size) / (1 + (size == 9)) for size in range(10)], rtol=0.15)
    is_near = [abs(~sample.coalitions @ np.arange(1, 19) - 100) < 4 for sample in samples]
    assert np.mean(is_near) > 0.25  # It would be 0.1 by chance.


def test_the_benchmarks_closed_forms_agree_with_tables():
    for problem in (games.voting([3, 1, 4, 1, 5, 9, 2], 13), games.maximum(8), games.rare_events(11)):
        exact = values_of(explain(problem.model, problem.row, problem.background))
        for quantity, truth in problem.truth.items():
            assert_allclose(truth, exact[quantity], atol=1e-12)


def relative_error(problem, calls, quantity=SHAPLEY):
    runs = [
        solve(lambda coalitions: problem.model(1.0 * coalitions), players=problem.row.size, budget=calls, seed=s)
        for s in range(3)
    ]
    values = np.array([values_of_pairs(run) if quantity == PAIRS else run.shapley for run in runs])
    assert_allclose(runs[0].shapley.sum(), runs[0].prediction - runs[0].base_value, atol=1e-8)
    return np.sqrt(np.mean((values - problem.truth[quantity]) ** 2) / np.mean(problem.truth[quantity] ** 2))


def values_of_pairs(result):
    return result.interactions.to_numpy()[np.triu_indices(len(result.shapley), 1)]


def products(factors, present, absent):
    def game(coalitions):
        return np.where(coalitions[:, None], present, absent).prod(axis=2) @ factors

    return games.Problem.of_game(game, values_of_products(factors, present, absent))


@pytest.mark.slow
def test_the_process_learns_which_players_interact():
    strengths = 0.8 * 0.8 ** np.arange(30)[None]
    problem = products(np.ones(1), 1 + strengths, 1 - strengths)
    assert relative_error(problem, 600) < 0.01 and relative_error(problem, 600, PAIRS) < 0.05


@pytest.mark.slow
def test_the_logistic_curve_learns_a_vote():
    assert relative_error(games.voting(list(range(1, 26)), 170), 1500) < 0.04


@pytest.mark.slow
def test_the_correction_removes_most_of_the_surrogates_bias():
    """The mean over seeds shows the bias. The surrogate alone is off by about 0.002."""
    weights = np.arange(14)

    def vote(coalitions):
        return 1.0 * (coalitions @ weights > 45)

    truth = solve(vote, players=14).shapley
    mean = np.mean([solve(vote, players=14, budget=4500, seed=seed).shapley for seed in range(8)], axis=0)
    assert np.linalg.norm(mean - truth) / np.linalg.norm(truth) < 0.0007


@pytest.mark.slow
def test_sign_products_recover_a_polynomial():
    is_member = np.random.default_rng(0).permuted(np.tile(np.arange(30), (25, 1)), axis=1) < 3
    problem = products(np.linspace(1, 2, 25), np.ones(is_member.shape), np.where(is_member, -0.5, 1))
    assert relative_error(problem, 2000) < 1e-3


@pytest.mark.slow
def test_terms_are_found_among_weak_players_of_a_wide_game():
    positions = np.random.default_rng(0).permutation(140)[:54].reshape(18, 3)
    is_member = (np.arange(140) == positions[..., None]).any(axis=1)
    problem = products(0.7 ** np.arange(18), np.ones(is_member.shape), np.where(is_member, -0.5, 1))
    assert relative_error(problem, 10_000) < 0.005


@pytest.mark.slow
def test_rules_recover_rare_events():
    positions = np.random.default_rng(0).permuted(np.tile(np.arange(30), (5, 1)), axis=1)
    is_barred, is_needed = positions < 3, (positions >= 3) & (positions < 6)
    assert relative_error(products(np.arange(1.0, 6), 1.0 * ~is_barred, 1.0 * ~is_needed), 3000) < 0.02


def test_sizes_in_which_the_game_varies_get_the_most_pairs():
    def game(coalitions):
        return (coalitions.sum(axis=1) == 9)[:, None] * coalitions[:, :3].all(axis=1, keepdims=True) * 1.0

    counts = np.bincount(PairSampler(game, 40, 0, False).grow_to(8000).sizes)
    assert counts[9] > 3 * counts[14]


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_a_game_does_not_matter(unit):
    def game(coalitions):
        return np.sqrt(coalitions @ np.arange(20.0))

    plain = solve(game, players=20, budget=400)
    scaled = solve(lambda coalitions: unit * game(coalitions), players=20, budget=400)
    assert (abs(scaled.shapley / unit - plain.shapley) < plain.std_error).all()
    assert_allclose(scaled.std_error / unit, plain.std_error, rtol=0.5)
