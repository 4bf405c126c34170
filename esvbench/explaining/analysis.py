"""One call of an `Explainer`: from its rows to games, a plan, answers, their check, and results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from esvbench.data.alignment import Aligned
from esvbench.errors import InputError, ModelError
from esvbench.explaining.advice import Spelling, model_advice
from esvbench.explaining.budget import MOST_CHECK_ROWS, CheckRows, Progress, affordable_check_rows
from esvbench.explaining.checks.model import CheckedModel, check_model
from esvbench.explaining.checks.shortcut import Disagreement, ShortcutCheck
from esvbench.explaining.checks.tolerance import INDEPENDENCE
from esvbench.explaining.driver import Plan, drive, verify_plan
from esvbench.explaining.methods.base import Method
from esvbench.explaining.planner import choose_solver, first_structure
from esvbench.explaining.plans import AllAtOnce, ChangedAnswer, OneByOne
from esvbench.explaining.prepared import PreparedModel
from esvbench.explaining.single_row import SingleRowRoute
from esvbench.explaining.targets import target_columns
from esvbench.explaining.value_functions.base import Batch, Call, ValueFunction
from esvbench.results.base import Results
from esvbench.results.rows import Describer, Sources
from esvbench.solvers.base import Task
from esvbench.system.workers import Pool
from esvbench.views.progress import Waiting


class _Route(NamedTuple):
    """A plan, with what stays in this process: its workers, and all that its answers are checked against."""

    plan: Plan
    pool: Pool
    checked: CheckedModel
    targets: np.ndarray  # rows x targets of columns of the scores.
    check: ShortcutCheck | None  # Of the finished answers.
    shortcut: str | None
    batch: Batch | None = None  # If all the rows are solved at once.


class Analysis(ExitStack):
    """Answers any run of the call's rows. As a context manager, it ends the workers' part in the call."""

    def __init__(
        self, model: PreparedModel, call: Call, methods: Sequence[Method], workers: Any, sources: Sources
    ) -> None:
        super().__init__()
        call.request.check_budget(len(methods))
        self.model, self._call, self._methods = model, call, methods
        self._workers, self._sources = workers, sources
        self.rows = range(call.aligned.data.row_count)
        self._routes = list(self._plan())

    @property
    def row_by_row_pool(self) -> Pool | None:
        """The workers of the plans that take one game at a time, if there is such a plan."""
        return next((route.pool for route in self._routes if isinstance(route.plan, OneByOne)), None)

    def advise(self, waiting: Waiting, spell: Spelling) -> None:
        """Let the notice of a long job say what would shorten it."""

        def advice() -> str:
            plans = [route.plan for route in self._routes if isinstance(route.plan, OneByOne)]
            is_serial = self.row_by_row_pool is None or self.row_by_row_pool.size == 1
            return model_advice(self.model.adapter, self._call, plans[0] if plans else None, is_serial, spell)

        waiting.advice = advice
        if self.row_by_row_pool:
            waiting.watch_first_step()

    def answer(self, rows: range, show: Progress) -> list[Results[Any]]:
        """Results for each method in turn, and within it for each target."""
        results = []
        for route in self._routes:
            try:
                results += self._answer_by(route, rows, show)
            except Disagreement as reason:
                if route.shortcut is None:
                    raise ModelError(f"The explanation is not the model's own: {reason}; {INDEPENDENCE}.") from None
                self._call.dropped.drop(route.shortcut, reason)
                self._routes = list(self._plan())
                return self.answer(rows, show)
        return results

    def single_row_route(self, row: Any, align: Callable[[Any], Aligned]) -> SingleRowRoute | None:
        """Once the call's only row is answered: the same route for later rows of its form, if it called no model."""
        (route,) = self._routes
        batch, plan, call = route.batch, route.plan, self._call
        if batch is None or batch.more_rows is None or not isinstance(plan, AllAtOnce):
            return None
        solver, describer = self.model.solver_for_single_rows(plan.solver), self._describer(route)
        return SingleRowRoute.after(
            row, call.aligned, align, call.request, batch, batch.more_rows, plan, solver, describer
        )

    def _plan(self) -> Iterator[_Route]:
        """Takes every shortcut that applies and has not been dropped."""
        remaining = []
        for method in self._methods:
            if route := self._all_at_once(method):
                yield route
            else:
                remaining.append(method)
        for value_function, methods, call in self._by_output(remaining):
            yield self._one_by_one(value_function, methods, call)

    def _all_at_once(self, method: Method) -> _Route | None:
        call = self._call
        if method.solver is None:
            return None
        batch = first_structure(method.solver, partial(self.model.explained.batch, call))
        if batch is None:
            if method.solver in call.dropped:
                raise InputError(f"solver={method.solver!r} does not apply here: {call.dropped[method.solver]}.")
            return None
        task = Task.exact(batch.targets.shape[1], method.max_group_size)
        solver = choose_solver(batch.games, task, method.solver)
        plan = AllAtOnce(method, solver, batch.games, task)
        pool = self.enter_context(Pool(self._workers if solver.is_worth_spreading else 1, plan))
        return _Route(plan, pool, batch.check.model, batch.targets, batch.check, batch.shortcut, batch)

    def _by_output(self, methods: list[Method]) -> list[tuple[ValueFunction, list[Method], Call]]:
        """A row's class follows from the scores that `predict` goes by. If those are others, the budget is split."""
        explained, call, request = self.model.explained, self._call, self._call.request
        by_class = [method for method in methods if method.explains_predicted_class]
        by_target = [method for method in methods if not method.explains_predicted_class]
        if not by_class:
            return [(explained, methods, call)] if methods else []
        deciding = self.model.deciding
        if not by_target or (request.model_output != "raw" and deciding.output.source == explained.output.source):
            return [(deciding, methods, call)]

        def share(count: int, target: Any) -> Call:
            budget = None if request.budget is None else request.budget // len(methods) * count
            wants_all = request.wants_all_targets and target is not None
            return replace(call, request=replace(request, budget=budget, target=target, wants_all_targets=wants_all))

        return [
            (explained, by_target, share(len(by_target), request.target)),
            (deciding, by_class, share(len(by_class), None)),
        ]

    def _one_by_one(self, value_function: ValueFunction, methods: list[Method], call: Call) -> _Route:
        request, data = call.request, call.aligned.data.detached()
        needs_classes = any(method.explains_predicted_class for method in methods)
        allowance = MOST_CHECK_ROWS
        if request.budget is not None:  # The first row pays for the check.
            unchecked = value_function.row_games(value_function.output, data)
            first_game = unchecked.game(row=0, columns=[0], ask=partial(map, unchecked))  # Only its cost is read.
            allowance = affordable_check_rows(first_game, request.budget, MOST_CHECK_ROWS)
        allowance -= 1  # One row is kept, to repeat the explained row among its own mixes.
        expects_stand_in = value_function.has_stand_in(call)
        adapter, output = value_function.adapter, value_function.output
        checked = check_model(adapter, output, call.aligned, request, allowance, expects_stand_in, needs_classes)
        targets = target_columns(checked.output, request, data.row_count, checked.classes)

        has_base_value = any(method.solver is not None for method in methods)  # Solvers give Shapley values.
        stand_in = value_function.stand_in(call, checked, has_base_value)
        if expects_stand_in and not stand_in and call.dropped:  # The model now needs its full check.
            return self._one_by_one(value_function, methods, call)
        check: ShortcutCheck | None
        if stand_in:
            model, check, more_rows = stand_in.model, stand_in.check, stand_in.check_rows
        else:
            model = value_function.row_games(checked.output, data)
            check = value_function.check_of_answers(call, checked) if has_base_value else None
            more_rows = data.background_size if check else 0
        plan = OneByOne(
            methods=tuple(methods),
            request=request,
            model=model,
            scores=checked.scores,
            tolerance=stand_in.check.tolerance if stand_in else checked.tolerance,
            class_rule=checked.output.rule,
            classes=checked.classes,
            targets=targets,
            check_rows=CheckRows(reserved=MOST_CHECK_ROWS + more_rows, used=checked.model_rows + more_rows),
        )
        pool = self.enter_context(Pool(self._workers, plan, verify=verify_plan))
        return _Route(plan, pool, checked, targets, check, stand_in.shortcut if stand_in else None)

    def _answer_by(self, route: _Route, rows: range, show: Progress) -> list[Results[Any]]:
        checked, chosen = route.checked, slice(rows.start, rows.stop)
        try:
            answered = drive(route.plan, rows, route.pool, show)
        except ChangedAnswer as error:
            checked.rows.refuse_if_form_matters(checked.output, np.array([error.row]), checked.tolerance)
            raise
        aligned = self._call.aligned
        describe = partial(self._describer(route).rows, aligned.labels[chosen], aligned.feature_values(chosen))
        results = []
        for method, by_target in answered.items():
            explained: Any = [checked.classes] if method.explains_predicted_class else route.targets.T
            for answers, columns in zip(by_target, explained, strict=True):
                if route.check:
                    route.check.check_answers(answers, rows, columns[chosen])
                results.append(method.make_results(describe(columns[chosen]), answers))
        return results

    def _describer(self, route: _Route) -> Describer:
        return Describer(route.checked.output, self._sources, dict(self._call.dropped), self.model.explained.name)
