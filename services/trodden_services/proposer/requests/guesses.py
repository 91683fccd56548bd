"""Conditions on single values that held in every supporting task."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from trodden.procedures.evaluation import Pending, evaluator
from trodden.procedures.expressions import IT, NOW, Const, Expr, Get, Ref, apply, names, nodes
from trodden.procedures.model import expressions
from trodden.procedures.words import blanks, gist, is_blank, numbers_in, unit_of
from trodden.values import Json, canonical, plain, type_name
from trodden_services.proposer.places import Place, is_prose
from trodden_services.proposer.profile import is_label, is_personal, names_a_state
from trodden_services.proposer.requests.assembly import Draft
from trodden_services.proposer.requests.facts import Facts, Field, Guard, Rows
from trodden_services.proposer.requests.moments import as_moment
from trodden_services.proposer.requests.phrasings import MANY_TASKS
from trodden_services.proposer.requests.quantities import is_amount, quantity_of
from trodden_services.proposer.requests.relations import Relations
from trodden_services.proposer.requests.scattered import scattered
from trodden_services.proposer.requests.sentences import outline_of

_MARGIN = 0.1
_RUNS_OUT = re.compile(
    r"expir|valid|until|deadline|cut.?off|(?<![a-z])(due|ends?|closes)(?![a-z])", re.IGNORECASE
)
_MOST_WORDINGS = 6
_RARE = 0.03
"""The share of ordinary tasks that one guard may turn away for being unusual."""


def _firsts(values: Sequence[tuple[str, Json]], key: Callable[[Json], object] = canonical) -> frozenset[str]:
    """The first task to show each value."""
    return frozenset({key(value): task for task, value in reversed(values)}.values())


def _rounded(number: float, rounding: str) -> Json:
    """To three figures, so that a bound is not one person's amount."""
    return plain(float(Context(prec=3, rounding=rounding).create_decimal(repr(number))))


class Guesser:
    def __init__(self, draft: Draft, rows: Rows, against: Rows) -> None:
        self._draft, self._profile = draft, draft.profile
        self._facts = Facts(rows, [*draft.inputs, *draft.subjects])
        self._others = Facts(against, draft.subjects)
        self._many = self._facts.tasks >= MANY_TASKS
        self._chosen_from = {(tool, listing) for tool, listing in draft.subjects.values() if listing}
        used = [node for step in draft.steps for expr in expressions(step) for node in nodes(expr)]
        self._filtered_by = {node.path for node in used if isinstance(node, Get) and node.of == Ref(IT)}
        self._taken_apart = {
            name for node in used if isinstance(node, Get) and is_blank(node.path) for name in names(node)
        }
        self._fields = [field for field in self._facts.columns if not self._is_passed_over(field)]
        self._wording = " ".join(
            p.lower() for phrasing in draft.phrasings for p in phrasing.parts if isinstance(p, str)
        )

    def _is_passed_over(self, field: Field) -> bool:
        """The items that were not chosen matter only in what they were told apart by."""
        tool, within = self._draft.subjects.get(field.subject, ("", None))
        passed_over = within is None and (tool, field.place.listing) in self._chosen_from
        return passed_over and field.place.path not in self._filtered_by

    def guards(self) -> Iterator[Guard]:
        for subject in self._draft.subjects:
            if shape := self._facts.shape(subject):
                kinds = [self._facts.values(f) for f in self._facts.columns if f.subject == subject]
                witnesses = frozenset().union(*(_firsts(values, type_name) for values in kinds))
                yield Guard(apply("shaped", Ref(subject), Const(shape)), witnesses, self._many)
        for field in self._fields:
            values = self._facts.values(field)
            yield from self._status(field, values)
            yield from self._number(field, values)
            yield from self._age(field, values)
        for subject in self._draft.subjects if self._many else ():
            yield from self._occasional(subject)
        yield from self._sizes()
        yield from Relations(self._draft, self._facts, self._fields).guards()
        for field in sorted(self._others.seen - self._facts.seen, key=repr):
            if field.place.listing is None and field.place.path:
                yield Guard(apply("lacks", Ref(field.subject), Const(list(field.place.path))), standing=False)

    def _status(self, field: Field, values: list[tuple[str, Json]]) -> Iterator[Guard]:
        if field.subject not in self._draft.subjects or not values:
            return
        tool, within = self._draft.subjects[field.subject]
        place = Place(within or field.place.listing, field.place.path)
        known = self._profile.statuses(tool, place) if not (within and field.place.listing) else []
        seen = {canonical(value): value for _, value in values if is_label(value)}
        allowed = [seen[key] for key in sorted(seen) if self._profile.is_common_value(tool, place, seen[key])]
        if known and allowed:
            named = len(seen) == 1 and isinstance(allowed[0], str) and allowed[0].lower() in self._wording
            standing = self._many or named or (len(seen) == 1 and self._facts.tasks > 1)
            # A long tail, as of towns or brands, describes a record. To hold to its head would cost too much.
            rare = {task for task, value in values if value not in allowed}
            if self._many and len(rare) > _RARE * self._facts.tasks and not names_a_state(place):
                standing = False
            test = (
                apply("equals", field.value, Const(allowed[0]))
                if len(allowed) == 1
                else apply("one_of", field.value, Const(allowed))
            )
            flag = not any(isinstance(value, str) for value in known)
            telling = named or (
                self._many and (len(allowed) < len(known) or (len(seen) == 1 and (flag or bool(place.path))))
            )
            yield Guard(field.must(test), _firsts(values), standing, telling, is_status=len(seen) == 1)
        elif not place.listing and all(
            is_prose(scope[field.subject], place.path, value)
            for (_, scope), (_, value) in zip(self._facts.rows, values, strict=False)
        ):
            yield from self._prose(field, values)
            if self._many and len({len(blanks(text)) for _, text in values}) > 1:
                yield from self._shifting_numbers(field, values)

    def _prose(self, field: Field, values: list[tuple[str, Json]]) -> Iterator[Guard]:
        least, tasks = self._profile.policy.constant_tasks, defaultdict(set)
        for task, value in values:
            tasks[gist(value)].add(task)
        outline = outline_of(values, least) if self._many and len(tasks) > 1 else None
        common = sorted(wording for wording, having in tasks.items() if len(having) >= least)
        rare = sum(len(having) for wording, having in tasks.items() if wording not in common)
        if not rare and not (outline and len(common) > _MOST_WORDINGS):
            standing = self._many or field.subject in self._taken_apart
            condition = apply("reads_like", field.value, Const(common))
            yield Guard(condition, _firsts(values, gist), standing, self._many and "_" not in tasks)
        elif outline:
            yield Guard(apply("follows", field.value, Const(outline)), telling=True)
        elif self._many and rare <= _RARE * self._facts.tasks:
            yield Guard(apply("reads_like", field.value, Const(common)), telling=True)

    def _shifting_numbers(self, field: Field, texts: list[tuple[str, Json]]) -> Iterator[Guard]:
        """Where only some names look like codes, a number is not always the same field of its sentence."""
        rows = [[(task, number) for number in numbers_in(text)] for task, text in texts]
        for position, column in enumerate(zip(*rows, strict=False), 1):
            if is_amount((), list(column), self._profile):
                number = apply("nth_number", field.value, Const(position))
                yield from self._range(number, list(column), field.must, standing=True)

    def _number(self, field: Field, values: list[tuple[str, Json]]) -> Iterator[Guard]:
        if quantity := quantity_of(field, self._facts, self._profile):
            yield from self._range(quantity.value, quantity.values, field.must, self._many)
            if (
                isinstance(values[0][1], str)
                and len(units := {unit_of(text) for _, text in values}) <= _MOST_WORDINGS
                and units != {""}
            ):
                yield Guard(field.must(apply("one_of", apply("unit", field.value), Const(sorted(units)))))
            whole = all(isinstance(value, int) for _, value in quantity.values)
            if whole and field.subject in self._draft.inputs:
                yield Guard(field.must(apply("is_whole", quantity.value)), standing=self._many)
            codes = sorted({number for _, number in quantity.values})
            if whole and self._many and 1 < len(codes) <= _MOST_WORDINGS:
                # A number that stands for a state has no "between".
                test = field.must(apply("one_of", quantity.value, Const(codes)))
                yield Guard(test, _firsts(values), standing=names_a_state(field.place))

    def _occasional(self, subject: str) -> Iterator[Guard]:
        tool, within = self._draft.subjects[subject]
        chosen = [] if within else [listing.path for other, listing in self._chosen_from if other == tool]
        for field, values in scattered(self._facts, subject).items():
            place, tasks = Place(None, field.path), defaultdict(set)
            for task, value in values:
                tasks[value].add(task)
            if len(dict(values)) < MANY_TASKS or any(field.path[: len(path)] == path for path in chosen):
                continue
            if is_amount(field.path, values, self._profile):
                yield from self._range(Ref(IT), values, field.must, standing=True)
            elif all(map(is_label, tasks)) and len(tasks) <= _MOST_WORDINGS and not is_personal(place):
                common = [v for v in tasks if len(tasks[v]) >= self._profile.policy.constant_tasks]
                test = apply("one_of", Ref(IT), Const(sorted(common, key=canonical)))
                yield Guard(field.must(test), _firsts(values))

    def _range(
        self, value: Expr, values: list[tuple[str, Json]], must: Callable[[Expr], Expr], standing: bool
    ) -> Iterator[Guard]:
        (lowest, low), (highest, high) = (choose(values, key=lambda pair: pair[1]) for choose in (min, max))
        if low == high:
            telling = low == 0 and self._facts.tasks > 1
            if self._many or low in (0, 1):
                yield Guard(
                    must(apply("equals", value, Const(plain(low)))),
                    frozenset(),
                    standing or telling,
                    telling and standing,
                )
                return
        margin = _MARGIN * (high - low)
        floor = max(low - margin, low / 2) if low >= 0 else low - margin
        ceiling = high + margin
        if all(isinstance(number, int) for _, number in values):
            floor, ceiling = math.ceil(floor), math.floor(ceiling)
        bounds = Const(_rounded(floor, ROUND_FLOOR)), Const(_rounded(ceiling, ROUND_CEILING))
        yield Guard(
            must(apply("between", value, *bounds)), frozenset({lowest, highest}), standing, has_margin=True
        )
        top, bottom = self._edge(high, ROUND_FLOOR, values), self._edge(low, ROUND_CEILING, values)
        yield Guard(must(apply("at_most", value, top)), frozenset({highest}), False)
        yield Guard(must(apply("at_most", bottom, value)), frozenset({lowest}), False)

    def _edge(self, number: float, rounding: str, values: list[tuple[str, Json]]) -> Const:
        """A price that many tasks met is nobody's own, and rounding would turn them all away."""
        sharers = {task for task, value in values if value == number}
        shared = len(sharers) >= self._profile.policy.constant_tasks
        return Const(plain(number) if shared else _rounded(number, rounding))

    def _age(self, field: Field, values: list[tuple[str, Json]]) -> Iterator[Guard]:
        """Records age as a matter of course, so age counts only where it explains a refusal or is a limit."""
        if not field.place.listing and all(as_moment(value) for _, value in values):
            age = apply("days_between", field.value, Ref(NOW))
            with suppress(Pending):
                ages = [(task, evaluator(age)(scope)) for task, scope in self._facts.rows]
                if _RUNS_OUT.search("".join(field.place.path[-1:])) and all(days < 1 for _, days in ages):
                    # A date without a time holds to the end of that day.
                    grace = 0 if all(days <= 0 for _, days in ages) else 1
                    yield Guard(
                        field.must(apply("at_most", age, Const(grace))),
                        standing=self._many,
                        telling=self._many,
                    )
                yield from (
                    guard._replace(standing=False) for guard in self._range(age, ages, field.must, False)
                )

    def _sizes(self) -> Iterator[Guard]:
        tasks = [task for task, _ in self._facts.rows]
        for (subject, listing), sizes in self._facts.sizes.items():
            tool, within = self._draft.subjects.get(subject, ("", None))
            if tool and (self._many or within or (tool, listing) not in self._chosen_from):
                count = apply("count", listing.of(Ref(subject)))
                yield from self._range(
                    count, list(zip(tasks, sizes, strict=True)), lambda test: test, self._many
                )
