"""Reading a wrapper through its members. Each is checked against itself, and the way they combine against the whole."""

from collections.abc import Callable

import numpy as np

from esvbench.adapters.combination import Combine
from esvbench.data.containers import Container
from esvbench.explaining.checks.shortcut import MIX, MemberCheck, ShortcutCheck, require_close
from esvbench.explaining.checks.tolerance import Summation, summation_of
from esvbench.explaining.value_functions.interventional.base import ReadGames, ReadStandIn, no_targets
from esvbench.explaining.value_functions.reading import CallReading, in_members
from esvbench.games.combined import CombinedModel, MemberModel, ScoresForm
from esvbench.games.summed import SummedGames


def read_games(reading: CallReading, read_member: Callable[[CallReading], ReadGames]) -> ReadGames:
    """For a weighted sum."""
    combine = reading.model.weighted_sum
    with in_members():
        read = list(map(read_member, reading.members))
        summation = _summation(reading, combine, [one.summation for one in read])
    # What later calls use must hold nothing of this call's rows.
    encoders, makers = [member.last_step.encoder for member in reading.model.members], [one.games_of for one in read]

    def games_of(batch: Container, targets: np.ndarray) -> SummedGames:
        members = [
            make(encoder.terms(batch) if encoder else batch, no_targets(len(targets)))
            for encoder, make in zip(encoders, makers, strict=True)
        ]
        return SummedGames.of(members, combine).of_scores(targets)

    def check_mixes(targets: np.ndarray, check: ShortcutCheck) -> None:
        by_member = []
        for member, one in zip(reading.members, read, strict=True):
            with in_members():
                own_check = _check_of(member, check, range(1), one.summation)
                every_score = np.arange(len(targets))[:, None] % own_check.model.scores.shape[1]
                one.check_mixes(every_score, own_check)
                by_member.append(own_check.mixed_scores.T)
        require_close(combine(by_member).T, check.mixed_scores, check.tolerance, MIX)

    games = SummedGames.of([one.games for one in read], combine)
    return ReadGames(games, games_of, check_mixes, summation, key=tuple(one.key for one in read))


def read_stand_in(reading: CallReading, read_member: Callable[[CallReading], ReadStandIn]) -> ReadStandIn:
    combination, data = reading.model.combination, reading.data_at_last_step
    assert combination
    with in_members():
        read = list(map(read_member, reading.members))
        members = [MemberModel(one.model, _form_of(member)) for member, one in zip(reading.members, read, strict=True)]
    model = CombinedModel(reading.model.last_step.output, data, members, combination)

    def check(check: ShortcutCheck) -> None:
        own_checks = []
        for member, one in zip(reading.members, read, strict=True):
            with in_members():
                own_checks.append(_check_of(member, check, range(data.row_count), one.summation))
                one.check(own_checks[-1])
        of_rows = model.combined([own.model.scores for own in own_checks])
        of_mixes = model.combined([own.mixed_scores for own in own_checks])
        check.check_scores(of_rows, of_mixes)
        if model.may_be_steep:  # All its parts have passed, so what is left is their rounding, magnified.
            check.tolerance = check.tolerance + np.abs(model.row_outputs - of_rows).max(axis=0)
        else:
            check.check_stand_in(model)

        def check_estimates(rows: range) -> None:
            for own in own_checks:
                own.check_estimates(rows)

        check.check_estimates = check_estimates

    return ReadStandIn(model, check, _summation(reading, combination.combine, [one.summation for one in read]))


def _check_of(member: CallReading, whole: ShortcutCheck, rows: range, summation: Summation) -> MemberCheck:
    return MemberCheck(whole, member.model.last_step.output, member.data_at_last_step, rows, summation)


def _form_of(member: CallReading) -> ScoresForm:
    def ask() -> ScoresForm:
        output, data = member.model.last_step.output, member.data_at_last_step
        width = output(data.background(slice(1))).shape[1]
        return ScoresForm(width, np.asarray(output.function(data.background(slice(1)))).dtype)

    return member.once("form", ask)


def _summation(reading: CallReading, combine: Combine, of_members: list[Summation]) -> Summation:
    has_float32 = any(_form_of(member).dtype == np.float32 for member in reading.members)
    return summation_of(combine, of_members).with_float32(has_float32)
