"""The calls that show what a function, aggregate or procedure does. No I/O here."""

import json
import re
from collections import Counter
from random import Random
from typing import NamedTuple

from bird_interact.core.schema import NUMERIC, ColumnKind, Routine, Table
from bird_interact.core.twin import Cell
from bird_interact.grading.writes.arguments import is_money, is_searched_for, plausible, search_terms
from bird_interact.grading.writes.probes import Probe, may_write, without_messages
from bird_interact.grading.writes.sample_values import SampleValues, named_like
from bird_interact.grading.writes.sweeps import is_a_formula, sweeps
from bird_interact.grading.writes.themes import Theme
from bird_interact.sql.constants import as_number
from bird_interact.sql.lexer import mentions, words
from bird_interact.sql.text_forms import text_forms

_CALLS, _EDGE_CALLS = 12, 24
_ARRAY_SIZES, _USUAL_ARRAY_SIZES = (2, 3, 4, 7, 12), (3, 3, 3)
_A_TEXT_TO_CUT, _CUTS = "Marmalade", (5, 8, 9, 10)
_THRESHOLDS = (2, 10, 100, 500, 5000)
_OF_AN_AGE = re.compile("days|weeks|months", re.IGNORECASE)
_CUTTING = ("limit", "offset", "fetch", "rank", "dense_rank", "row_number")
_MOST_SEARCHED = 3
_MOST_ROWS = 5  # beside the first, for an aggregate
_OTHERWISE_THE_SECOND_TIME = ("nextval", "delete", "truncate")
_OF_LETTERS = re.compile(r"\\[dD]|0-9|A-Z|\[:(digit|upper):\]|length\s*\(")
_MIXTURES, _LONGEST_MIXTURE = ("Ab3", "ab3", "Abc", "AB3", "Ab3!", "1234567890"), 1000
_OF_A_RUN, _RUNS = re.compile(r"(?:\]|\\[sW])\+"), ("Red  Oak", "Oak, Ash & Elm 2")
_SPLITTING = ("string_to_array", "string_to_table", "regexp_split_to_array", "regexp_split_to_table")
_OF_DOCUMENTS = ("_array_elements", "_to_recordset")
_FIELD = re.compile(r"[(,]\s*(\w+) (?:int|integer|bigint|numeric)\b", re.IGNORECASE)
_FOLDING = re.compile(r"\b(?:lower|upper|b?trim)\s*\(\s*([\w.$]+)\s*\)", re.IGNORECASE)
_EXAMPLE = re.compile(r"""['"‘“]([^'"‘’“”]{1,40})['"’”]|(?:like|such as|e\.g\.|example),? (\S*\d[^\s,;?]*(?<!\.))""")


def _by_name_or_place(at: int, name: str) -> str:
    """A pattern for an argument in a body."""
    return rf"(?:\b{re.escape(name)}\b|\${at + 1})" if name else rf"\${at + 1}"


def _telling_sizes(routine: Routine, at: int, name: str, kind: ColumnKind) -> list[Cell]:
    """For a limit, fewer than a twin has rows. For a write's threshold, first those that change the fewest."""
    argument = _by_name_or_place(at, name)
    body = routine.definition.partition("\n")[2]

    def stands(place: str) -> bool:
        return re.search(place.format(argument), body, re.IGNORECASE) is not None

    sizes: list[Cell] = []
    if may_write(routine) and stands(r"<=?\s*{0}|{0}\s*>"):
        sizes += _THRESHOLDS
    elif may_write(routine) and (stands(r">=?\s*{0}|{0}\s*<") or _OF_AN_AGE.search(name)):
        sizes += _THRESHOLDS[::-1]
    return sizes + ([1, 2, 3, 12] if kind == "integer" and not words(body).isdisjoint(_CUTTING) else [])


def _mixed_texts(routine: Routine, lengths: list[Cell]) -> list[str]:
    """For a function that goes by a text's length and kinds of letters: each mixture, at each length that it names."""
    if "from" in words(routine.definition) or not _OF_LETTERS.search(routine.definition):
        return []
    named = [length for length in lengths if isinstance(length, int) and len(_MIXTURES[0]) < length <= _LONGEST_MIXTURE]
    return [(mixture * length)[:length] for length in named[:6] for mixture in _MIXTURES]


def _is_an_amount(routine: Routine, at: int, name: str) -> bool:
    """An argument that is held against a bound or computed with, unlike a key or a month."""
    argument = _by_name_or_place(at, name)
    sign = r"(?:(?<!<)>=?|<(?!>)=?|[-+*/]|\bbetween\b)"
    return re.search(rf"{sign}\s*{argument}|{argument}\s*{sign}", routine.definition, re.IGNORECASE) is not None


def _is_tested_for_its_sign(routine: Routine, at: int, name: str) -> bool:
    argument = _by_name_or_place(at, name)
    tests = rf"{argument}\s*[<>]=?\s*\(?0(?![.\d])|\b0\s*[<>]=?\s*{argument}"
    return re.search(tests, routine.definition, re.IGNORECASE) is not None


class _Signature(NamedTuple):
    names: list[str]  # of the columns that its arguments are held against, or else their own
    kinds: list[ColumnKind]  # that both sides take
    labels: list[tuple[str, ColumnKind]]  # as declared
    compared: dict[int, str]


class SampleCalls:
    def __init__(self, values: SampleValues) -> None:
        self._values = values
        self._written: dict[tuple[str, str], list[Cell]] = {}  # the arguments of writing calls, by name and kind
        self._year = int(max(values.days(), default="2020")[:4])
        self._signatures: dict[Routine, _Signature] = {}

    def of_all(self, pairs: list[tuple[Routine, Routine]]) -> list[Probe]:
        """Those that add rows come first, and those that only read come again after each that writes."""
        writers = [pair for pair in pairs if may_write(pair[0])]
        writers.sort(key=lambda pair: ("refresh" in (found := words(pair[0].definition)), "insert" not in found))
        writes = [self._calls(*pair) for pair in writers]
        reads = [probe for pair in pairs if pair not in writers for probe in self._calls(*pair)]
        adds_first = bool(writers) and "insert" in words(writers[0][0].definition)  # which loses nothing to read
        return ([] if adds_first else reads) + [probe for calls in writes for probe in calls + reads]

    def _tables_in(self, routine: Routine) -> list[Table]:
        return [table for table in self._values.tables.values() if mentions(routine.definition, table.name)]

    def _likely(self, routine: Routine, name: str, declared: str) -> list[Cell]:
        """Arguments that no column holds: the request's examples, and the years and months of the twin's days."""
        kind, days = self._values.dialect.kind_of(declared), sorted(set(self._values.days()))
        days = days[:1] + days[-1:]
        if kind == "text":
            examples = [quoted or bare for quoted, bare in _EXAMPLE.findall(self._values.request)]
            if "execute" in words(self._values.solution):  # it may take a table's name
                examples += [
                    table.name for table in self._values.tables.values() if table.sql_name in self._values.rows
                ][:2]
            examples = [text for text in examples if not self._values.is_only_written(text)]
            months = [day[:7] for day in days if "'yyyy-mm'" in self._values.solution]
            return [
                *examples[:4],
                *self._values.patterned,
                *months,
                *([] if re.search("date|time", self._values.solution) else ["12"]),
            ]
        if kind == "array":
            element = self._values.dialect.kind_of(declared.removesuffix("[]"))
            sizes = [*_ARRAY_SIZES, *([0] if "empty" in words(self._values.request) else [])]
            if sum(each.endswith("[]") for each in routine.argument_types) > 1:  # they may go together, item by item
                sizes = list(_USUAL_ARRAY_SIZES)
            lists = [
                [str(self._values.usual_value(name.removesuffix("s"), element)) for _ in range(size)] for size in sizes
            ]
            return ["{" + json.dumps(some, ensure_ascii=False)[1:-1] + "}" for some in lists if "None" not in some]
        if kind == "integer" and not words(self._values.solution).isdisjoint(("year", "yyyy")):
            return [int(day[:4]) for day in days]
        return ["1 day", "5 days", "1 month", "1 year"] if declared == "interval" else []

    def _lists(self, routine: Routine, kind: ColumnKind) -> list[Cell]:
        """Where it takes a text apart at commas, or a document into its objects: a few of the twin's values in one."""
        values, found = self._values, words(routine.definition)
        tables = self._tables_in(routine)
        read = [(table, each) for table in tables for each in table.columns if mentions(routine.definition, each.name)]
        if kind == "text" and not found.isdisjoint(_SPLITTING):
            cells = (list(dict.fromkeys(map(str, values.cells(*each)))) for each in read)
            return [",".join(some[start : start + 3]) for some in cells for start in (0, 3) if some[start:]]
        if kind != "json" or not any(word.endswith(_OF_DOCUMENTS) for word in found):
            return []
        keys = [text for text in values.texts if text.isidentifier()] + _FIELD.findall(routine.definition)
        objects = [{key: int(as_number(values.usual_value(key, "integer")) or 1) for key in keys} for _ in range(6)]
        return [json.dumps(objects[start:end]) for start, end in ((0, 1), (1, 3), (3, 6))]

    def _argument(self, cell: Cell, declared: str, number: int) -> str:
        if (
            table := self._values.tables.get(declared.rpartition(".")[2].strip('"'))
        ) and table.primary_key:  # a whole row
            order = ", ".join(map(self._values.dialect.quote, table.primary_key))
            return f"(SELECT t FROM {declared} t ORDER BY {order} LIMIT 1 OFFSET {number % 4})"
        return f"CAST({self._values.literal(cell)} AS {declared})"

    def _may_be_whole(self, name: str, declared: str) -> bool:
        """Of an argument: the request leaves its type open, and no column like it holds fractions."""
        kinds = {column.name.lower(): column.kind for table in self._values.tables.values() for column in table.columns}
        is_named = not words(self._values.request).isdisjoint(words(declared) | {"float", "fraction", "fractions"})
        return not (is_named or is_money(name)) and all(
            kinds[other] not in NUMERIC[1:] for other in named_like(name, kinds)
        )

    def _compared_with(self, routine: Routine, at: int, name: str) -> str | None:
        """The column that the routine holds an argument against, whatever that is called."""
        argument, column = rf"(?:{re.escape(name)}|\${at + 1})" if name else rf"\${at + 1}", r'(?:\w+\.)?"?(\w+)"?'
        sign, columns = (
            r"\s*[<>=]{1,2}\s*",
            {c.name.lower() for table in self._values.tables.values() for c in table.columns},
        )
        tests = rf"{column}{sign}(?:\w+\.)?{argument}\b|(?<!\w){argument}{sign}{column}"
        body = _FOLDING.sub(r"\1", _FOLDING.sub(r"\1", routine.definition))
        found = (before or after for before, after in re.findall(tests, body, re.IGNORECASE))
        return next((each.lower() for each in found if each.lower() in columns), None)

    def _held_in(self, name: str, routine: Routine) -> list[Cell]:
        """The twin's values in the columns of this name that it may read, the commonest first."""
        tables = self._tables_in(routine)
        columns = [(table, column) for table in tables for column in table.columns if column.name.lower() == name]
        cells = Counter(cell for each in columns for cell in self._values.cells(*each))
        return [cell for cell, _ in cells.most_common() if cell is not None]

    def _search_terms(self, routine: Routine, at: int, name: str) -> list[str]:
        """Where it looks for an argument inside a column: the starts, middles and ends of some of its texts."""
        if not is_searched_for(routine.definition, _by_name_or_place(at, name)):
            return []
        tables = self._tables_in(routine)
        columns = [each.name.lower() for table in tables for each in table.columns if each.kind == "text"]
        read = [column for column in columns if mentions(routine.definition, column)]
        texts = [str(cell) for column in read for cell in self._held_in(column, routine)[:_MOST_SEARCHED]]
        return search_terms(texts, self._values.request)

    def _signature(self, mine: Routine, theirs: Routine) -> _Signature:
        kinds = [self._values.dialect.kind_of(declared) for declared in mine.argument_types]
        names = [*mine.argument_names, *[""] * len(kinds)]
        labels = list(zip(names, kinds, strict=False))
        compared = {at: found for at in range(len(kinds)) if (found := self._compared_with(mine, at, names[at]))}
        names = [compared.get(at, name) for at, name in enumerate(names)]
        for at, (ours, declared) in enumerate(zip(mine.argument_types, theirs.argument_types, strict=False)):
            if (
                kinds[at] in NUMERIC
                and self._values.dialect.kind_of(declared) == "integer"
                and self._may_be_whole(names[at], ours)
            ):
                kinds[at] = "integer"
        return _Signature(names, kinds, labels, compared)

    def with_theme(self, mine: Routine, theirs: Routine, theme: Theme) -> Probe:
        if mine not in self._signatures:
            self._signatures[mine] = self._signature(mine, theirs)
        (names, kinds, labels, compared), chance = self._signatures[mine], self._values.chance
        days = sorted(chance.choices(theme.days, k=len(kinds))) if theme.days and chance.random() < 0.5 else []

        def argument(at: int) -> Cell:
            if days and kinds[at] in ("date", "timestamp"):
                return days[at].isoformat()
            if kinds[at] in NUMERIC and _is_an_amount(mine, at, labels[at][0]) and chance.random() < 0.8:
                is_negative = _is_tested_for_its_sign(mine, at, labels[at][0]) and chance.random() < 0.3
                return str(theme.number(kinds[at]) * (-1 if is_negative else 1))
            held = self._held_in(compared[at], mine) if at in compared else []
            cell = chance.choice(held) if held else self._values.usual_value(names[at], kinds[at])
            return theme.text(cell) if kinds[at] == "text" else cell

        rows = [list(map(argument, range(len(kinds)))) for _ in range(3 if mine.kind == "aggregate" else 1)]
        rows = [plausible(mine, labels, cells, self._values.request, self._year) for cells in rows]
        number = chance.randrange(_CALLS)
        return Probe("call", *(self._call(each, rows, number) for each in (mine, theirs)), routine=mine)

    def _calls(self, mine: Routine, theirs: Routine) -> list[Probe]:
        (names, kinds, labels, compared), probes = self._signature(mine, theirs), []
        edges = [
            (at, cell) for at, kind in enumerate(kinds) if kind in NUMERIC for cell in self._values.near_constants(kind)
        ]
        edges += [(at, text) for at, kind in enumerate(kinds) if kind == "text" for text in self._values.texts]
        edges = self._values.chance.sample(edges, min(len(edges), _EDGE_CALLS))
        edges += [
            (at, cell)
            for at, declared in enumerate(mine.argument_types)
            for cell in self._likely(mine, names[at], declared)
        ]
        edges += [(at, cell) for at, kind in enumerate(kinds) for cell in self._lists(mine, kind)]
        mixed = _mixed_texts(mine, self._values.near_constants("integer"))
        mixed += _RUNS if _OF_A_RUN.search(mine.definition) and "regexp_replace" in words(mine.definition) else ()
        if {"like", "length"} <= words(mine.definition):
            mixed += text_forms(without_messages(mine.definition), Random(0))
        edges += [(at, text) for at, kind in enumerate(kinds) if kind == "text" for text in mixed]
        for at, column in compared.items():  # so that the calls reach all the twin's rows, and not a few by luck
            edges += [(at, cell) for cell in self._held_in(column, mine)[:_EDGE_CALLS]]
        for at, (name, kind) in enumerate(labels):
            edges += [(at, text) for text in (self._search_terms(mine, at, name) if kind == "text" else ())]
        edges += [(at, None) for at in range(len(kinds)) if "null" in words(self._values.request)]
        for at, label in enumerate(labels):  # one that writes gets half, or it might undo all that the others did
            earlier = list(dict.fromkeys(self._written.get(label, ())))[:_EDGE_CALLS]
            edges += [(at, cell) for cell in earlier[:: 2 if may_write(mine) else 1]]
        open_numbers = [at for at, kind in enumerate(kinds) if kind in NUMERIC and at not in compared]
        first = [{at: size} for at in open_numbers for size in _telling_sizes(mine, at, names[at], kinds[at])]
        if set(kinds) == {"text", "integer"} and "length" in words(mine.definition):
            first += [{kinds.index("text"): _A_TEXT_TO_CUT, kinds.index("integer"): cut} for cut in _CUTS]
        if "null" in words(self._values.request):
            first.append(dict.fromkeys(range(len(kinds))))
        given = first + [dict([edge]) for edge in edges] + [{}] * _CALLS
        for number, some in enumerate(given):
            cells = [self._values.usual_value(name, kind) for name, kind in zip(names, kinds, strict=False)]
            for at, cell in some.items():
                cells[at] = cell
            cells = plausible(mine, labels, cells, self._values.request, self._year)
            cells = cells[: len(cells) - (mine.optional_arguments if number % 4 == 3 else 0)]
            for label, cell in zip(labels, cells, strict=False) if may_write(mine) else ():
                self._written.setdefault(label, []).append(cell)
            rows = [cells]
            for _ in range(1 + number % _MOST_ROWS if mine.kind == "aggregate" else 0):
                rows.append([self._values.usual_value(name, kind) for name, kind in zip(names, kinds, strict=False)])
            rows += rows[-1:] if len(rows) > 1 and number % 2 else []  # so that one value is the commonest
            probes.append(Probe("call", *(self._call(each, rows, number) for each in (mine, theirs)), routine=mine))
        if is_a_formula(mine, self._values.tables.values()):
            usual = [
                [self._values.usual_value(*label) for _ in range(_CALLS)] for label in zip(names, kinds, strict=False)
            ]
            shared = [(name, kind) for (name, _), kind in zip(labels, kinds, strict=True)]
            probes += sweeps(mine, theirs, shared, usual, self._values)
        is_repeated = not kinds and not words(mine.definition).isdisjoint(_OTHERWISE_THE_SECOND_TIME)
        return list(dict.fromkeys(probes)) * (2 if is_repeated else 1)

    def _call(self, routine: Routine, rows: list[list[Cell]], number: int) -> str:
        """An aggregate is given all the rows, and anything else has only one."""
        typed = [zip(cells, routine.argument_types, strict=False) for cells in rows]
        listed = [", ".join(self._argument(cell, declared, number) for cell, declared in row) for row in typed]
        if routine.kind != "aggregate":
            return f"{'CALL' if routine.kind == 'procedure' else 'SELECT * FROM'} {routine.sql_name}({listed[0]})"
        columns = ", ".join(f"column{at + 1}" for at in range(len(routine.argument_types))) or "*"
        return f"SELECT {routine.sql_name}({columns}) FROM (VALUES {', '.join(f'({row or 1})' for row in listed)}) t"
