"""From a question to a query on one table. A word that no part of the query explains voids it."""

import operator
import re
from collections.abc import Callable, Sequence
from datetime import date

from agent.answer.database import periods
from agent.answer.database import vocabulary as say
from agent.answer.database.query import Filter, Operation, Query
from agent.search.keywords import stems
from agent.search.tables import Column, Table
from agent.words import HAN, is_function_word, keywords

Likeness = Callable[[str, Sequence[str]], Sequence[float]]
"""How close in meaning a word is to each of some others, up to 1."""

SAME_NAME, SAME_VALUE = 0.65, 0.85
"""The likeness that it takes. A wrong value gives wrong rows, so it takes more."""
_MOST_OPTIONS = 2000
_HAN = re.compile(f"[{HAN}]")
_OPERATORS = {"≥": operator.ge, "≤": operator.le, ">": operator.gt, "<": operator.lt}


def parse_query(question: str, table: Table, today: date, likeness: Likeness) -> Query:
    return _Parser(question, table, today, likeness).parse()


class _Parser:
    """Each step blanks out the words that it has understood."""

    def __init__(self, question: str, table: Table, today: date, likeness: Likeness) -> None:
        self.text = re.sub(r"'s\b", " ", question.casefold().replace("’", "'")).replace(
            "n't", " not"
        )
        self.table, self.today, self.likeness = table, today, likeness
        self.query = Query(table)
        self.query.is_listing = bool(say.LISTING.search(self.text))
        self.query.is_question = self.query.is_listing or len(self.text.split()) < 5
        self.question = self.text

    def parse(self) -> Query:
        query, name = self.query, self.table.name
        query.mentioned = [c for c in self.table.columns if _shares_a_word(c.name, self.text)]
        query.names_table = _shares_a_word(name, self.text)
        self._blanks()
        self._overdue()
        self._comparisons()
        self._period()
        self._options()
        self._states()
        self._operation()
        self._names([name, *(column.name for column in self.table.columns)])
        self._checkboxes()
        return query

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.search(self.text):
            self._blank(match)
        return match

    def _blank(self, match: re.Match[str]) -> None:
        self.text = f"{self.text[: match.start()]} ; {self.text[match.end() :]}"

    def _negated(self, match: re.Match[str]) -> bool:
        if negation := say.NEGATED.search(match.string, 0, match.start()):
            self.text = self.text.replace(negation[0], " ", 1)
        return bool(negation)

    def _add(self, column: Column, label: str, test: Callable[..., object]) -> None:
        rows = (at for at, value in enumerate(column.values) if value is not None and test(value))
        self.query.filters.append(Filter(column, f"{column.name} {label}", frozenset(rows)))

    def _add_options(self, column: Column, options: Sequence[str], negated: bool) -> None:
        label = f"{'≠' if negated else '='} {' / '.join(options)}"
        self._add(column, label, lambda own: set(options).isdisjoint(own) == negated)

    def _column(
        self, kind: str, usual: re.Pattern[str] | None, named_first: bool = True
    ) -> Column | None:
        """The one that the question names, else the usual one, else the only one."""
        fitting = [column for column in self.table.columns if column.kind == kind]
        named = [column for column in self.query.mentioned if column.kind == kind and named_first]
        named.sort(key=lambda column: -len(set(stems(column.name)) & set(stems(self.question))))
        typical = [c for c in fitting if usual and usual.search(c.name)]
        return next(iter(named + typical), fitting[0] if len(fitting) == 1 else None)

    def _number_column(self) -> Column | None:
        about_money = bool(say.COSTLY.search(self.question) or re.search("[€$£¥]", self.question))
        column = self._column("number", say.MONEY_COLUMN if about_money else None)
        if column and about_money:
            if not (
                say.MONEY_COLUMN.search(column.name)
                or re.search("[€$£¥元]", "".join(column.cells[:9]))
            ):
                return None
            self.text = say.COSTLY.sub(
                lambda m: m[0] if say.SMALLEST.search(m[0]) else " ", self.text
            )
        return column

    def _status(self) -> Column | None:
        columns = (c for c in self.table.columns if c.kind in ("text", "checkbox"))
        return next((column for column in columns if say.STATUS_COLUMN.search(column.name)), None)

    def _add_state(self, state: str) -> bool:
        if not (column := self._status()):
            return False
        if column.kind == "checkbox" and state in ("done", "unfinished"):
            self._add(
                column, "= Yes" if state == "done" else "= No", lambda v: v == (state == "done")
            )
            return True
        states = {option: _state_of(option) for option in _options_of(column)}
        wanted = ("done", "cancelled") if state == "unfinished" else (state,)
        if options := [option for option in states if states[option] in wanted]:
            self._add_options(column, options, negated=state == "unfinished")
        return bool(options) or state == "unfinished"

    def _overdue(self) -> None:
        if (column := self._column("date", say.DEADLINE_COLUMN)) and self._take(say.OVERDUE):
            self._add(column, f"< {self.today}", lambda day: day < self.today)
            self._add_state("unfinished")

    def _comparisons(self) -> None:
        between = rf"between ({say.AMOUNT}) and ({say.AMOUNT})"
        self.text = re.sub(between, r"at least \1 at most \4", self.text)
        for sign, pattern in say.COMPARISONS.items():
            if pattern.search(self.text) and (column := self._number_column()):
                match = self._take(pattern)
                assert match
                limit = _amount(*filter(None, match.groups()))
                compare = _OPERATORS[sign]
                self._add(column, f"{sign} {limit:,.10g}", lambda v, c=compare, x=limit: c(v, x))

    def _period(self) -> None:
        if not (column := self._column("date", say.DEADLINE_COLUMN)):
            return
        if found := periods.find_period(self.text, self.today, list(filter(None, column.values))):
            (first, last), match = found
            self._blank(match)
            self._add(column, periods.describe((first, last)), lambda day: first <= day <= last)
        if any(used.column is column for used in self.query.filters):
            self.text = say.DATED.sub(" ", self.text)

    def _options(self) -> None:
        """Values that the question spells out, and people by their first or last name."""
        found = []
        for column in self.table.columns:
            for option in _options_of(column):
                if match := _mention(option, self.text):
                    found.append((match, column, option))
        # "Not started" wins over "Started", and "Mei Lin" over "Mei Chen".
        found.sort(key=lambda each: (-len(each[0][0]), each[1] not in self.query.mentioned))
        taken: list[tuple[re.Match[str], Column]] = []
        chosen: dict[tuple[str, bool], tuple[Column, list[str]]] = {}
        for match, column, option in found:
            clashes = (
                m.start() < match.end()
                and match.start() < m.end()
                and (m.span(), c) != (match.span(), column)
                for m, c in taken
            )
            if not any(clashes):
                taken.append((match, column))
                chosen.setdefault((column.name, self._negated(match)), (column, []))[1].append(
                    option
                )
        for match, _ in taken:
            self.text = self.text.replace(match[0], " ; ", 1)
        for (_, negated), (column, options) in chosen.items():
            self._add_options(column, options, negated)

    def _states(self) -> None:
        stated = any(used.column is self._status() for used in self.query.filters)
        for state, pattern in say.STATES.items():
            if not (match := pattern.search(self.text)):
                continue
            idle = stated and state == "unfinished"  # As in "What is left in progress?"
            negated = say.NEGATED.search(self.text, 0, match.start())
            if idle or (not negated and self._add_state(state)):
                self._blank(match)

    def _blanks(self) -> None:
        if match := say.LACKING.search(self.text):
            for column in self.query.mentioned:
                if column.kind != "checkbox" and _shares_a_word(column.name, match[1]):
                    rows = frozenset(at for at, cell in enumerate(column.cells) if not cell)
                    self.query.filters.append(Filter(column, f"{column.name} = –", rows))
                    self.text = say.DATED.sub(" ", self.text.replace(match[0], f" {match[1]}"))

    def _operation(self) -> None:
        query = self.query
        if limit := self._take(say.LIMIT):
            word = limit[1] or limit[2]
            query.limit = int(word) if word.isdigit() else say.SMALL_NUMBERS.index(word) + 2
            self.text += " largest" * bool(limit[1] and not say.SMALLEST.search(self.text))
        found = self._by_date() or self._by_person() or self._by_number()
        query.operation, query.target = found or ("list", None)

    def _by_date(self) -> tuple[Operation, Column] | None:
        if not (dates := self._column("date", say.DEADLINE_COLUMN)):
            return None
        latest, earliest, upcoming = map(self._take, (say.LATEST, say.EARLIEST, say.NEXT))
        if upcoming:
            self._add(dates, f"≥ {self.today}", lambda day: day >= self.today)
            self._add_state("unfinished")
        if latest or earliest or upcoming:
            self.text = say.DATED.sub(" ", self.text)
            return "largest" if latest else "smallest", dates
        return None

    def _by_person(self) -> tuple[Operation, Column] | None:
        people = self._column("text", say.PERSON_COLUMN, named_first=False)
        return ("count by", people) if people and self._take(say.WHO_MOST) else None

    def _by_number(self) -> tuple[Operation, Column | None] | None:
        compared = any(used.column.kind == "number" for used in self.query.filters)
        named = any(column.kind == "number" for column in self.query.mentioned)
        if self._take(say.COUNT):
            self._take(say.SUM)
            return ("sum", self._number_column()) if named and not compared else ("count", None)
        if not (named or say.COSTLY.search(self.question) or say.BY_SIZE.search(self.question)):
            return None
        operations: list[tuple[re.Pattern[str], Operation]] = [
            (say.SMALLEST, "smallest"),
            (say.LARGEST, "largest"),
            (say.AVERAGE, "average"),
            (say.SUM, "sum"),
        ]
        for pattern, operation in operations:
            if self._take(pattern):
                self._take(pattern)  # "Top 3" and "most" say it twice.
                return operation, self._number_column()
        says_which = self.query.names_table or self.query.filters
        return (
            ("sum", self._number_column())
            if says_which and say.HOW_MUCH.search(self.question)
            else None
        )

    def _names(self, names: Sequence[str]) -> None:
        """Strike the table's and the columns' names, and what is left by its meaning."""
        query, known = self.query, {stem for name in names for stem in stems(name)}
        for part in sorted((stem for stem in known if _HAN.match(stem)), key=len):
            self.text = self.text.replace(part, " ")
        query.names_rows = bool(self._status() and say.TASKS.search(self.text))
        text = say.FILLER_CHINESE.sub(" ", self.text)
        for word in dict.fromkeys(keywords(text)):
            if set(stems(word)) <= known | say.FILLER:
                continue
            query.names_a_row |= not self.table.title_stems.isdisjoint(stems(word))
            if query.names_a_row or not self._by_meaning(word, names):
                query.unexplained += [word] * say.PLAIN_VERBS.isdisjoint(stems(word))

    def _by_meaning(self, word: str, names: Sequence[str]) -> bool:
        # Any two short Chinese words embed alike.
        if self.query.unexplained[1:] or (_HAN.match(word) and _HAN.search("".join(names))):
            return False
        free = [c for c in self.table.columns if not any(f.column is c for f in self.query.filters)]
        options = [(c, option) for c in free if len(own := _options_of(c)) <= 12 for option in own]
        options = [(c, option) for c, option in options if not _is_name(option)][:60]
        scores = list(self.likeness(word, [*names, *(option for _, option in options)]))
        best = max(range(len(scores)), key=scores.__getitem__)
        if scores[best] < (SAME_NAME if best < len(names) else SAME_VALUE):
            return False
        if best == 0:
            self.query.names_table = True
        elif best < len(names):
            self.query.mentioned.append(self.table.columns[best - 1])
        else:
            column, option = options[best - len(names)]
            match = re.search(re.escape(word), self.text)
            self._add_options(column, [option], bool(match and self._negated(match)))
        return True

    def _checkboxes(self) -> None:
        ticked = not re.search(r"\b(?:not|never|skip\w*|miss\w*)\b|[没未]", self.question)
        for column in self.query.mentioned:
            if column.kind == "checkbox" and not any(
                f.column is column for f in self.query.filters
            ):
                self._add(column, "= Yes" if ticked else "= No", lambda value: value == ticked)
                self.text = re.sub(r"\bnot\b", " ", self.text)
        if re.search(r"\b(?:not|no|without|except)\b", self.text) and ticked is False:
            self.query.unexplained.append("not")


def _shares_a_word(name: str, text: str) -> bool:
    return bool((set(stems(name)) - {"today"}) & set(stems(text)))


def _options_of(column: Column) -> list[str]:
    if column.kind != "text":
        return []
    options = dict.fromkeys(option for own in column.values for option in own if len(option) <= 40)
    return list(options)[:_MOST_OPTIONS]


def _is_name(option: str) -> bool:
    return option.istitle() and 2 <= len(option.split()) <= 3 and not _state_of(option)


def _mention(option: str, text: str) -> re.Match[str] | None:
    folded = option.casefold().strip()
    for form in [folded, *(folded.split() if _is_name(option) else [])]:
        if form in text and len(form) > 1 and not is_function_word(form):
            edge = "" if _HAN.search(form) else "[a-z0-9]"
            pattern = f"(?<!{edge}){re.escape(form)}s?(?!{edge})" if edge else re.escape(form)
            if match := re.search(pattern, text):
                return match
    return None


def _state_of(option: str) -> str | None:
    return next((state for state, pattern in say.STATES.items() if pattern.search(option)), None)


def _amount(digits: str, multiplier: str = "") -> float:
    if digits[0].isdigit():
        return float(digits.replace(",", "")) * say.MULTIPLIERS.get(multiplier, 1)
    total = last = 0
    for sign in digits.replace("两", "二"):
        if sign in "十百":
            total, last = total + (last or 1) * (10 if sign == "十" else 100), 0
        else:
            last = "一二三四五六七八九".index(sign) + 1
    return (total + last) * say.MULTIPLIERS.get(multiplier, 1)
