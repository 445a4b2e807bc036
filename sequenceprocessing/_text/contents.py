"""What a column's cells show it to hold."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

from .schemes import Scheme, is_tag

_NUMBER = re.compile(r"[-+]?[0-9]+([-.,][0-9]+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]+")
_LIST = re.compile(r"""\[(['"(\[{].*|-?[0-9]+([, ].*)?)?\]""", re.DOTALL)
_RATING = '[{"rating":'  # Label Studio's way to write one number
_ITEM = re.compile(r"""[^\s,'"\[\]]+""")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def have_decimal_commas(values: Sequence[str]) -> bool:
    """Whether all are numbers, and some are written as 2,5 is."""
    return all(map(is_number, filter(None, values))) and any(map(_DECIMAL_COMMA.fullmatch, values))


def are_tags(values: Sequence[str]) -> bool:
    """Whether nearly all are O or such as B-LOC."""
    if set(values) == {"O"}:
        return True
    scheme = Scheme.of_sentences([values])
    return scheme is not None and sum(map(scheme.is_stray, values)) <= len(values) / 5


def are_texts(values: Sequence[str]) -> bool:
    """Whether most hold several words, or are long runs of a script that has no spaces."""
    several = sum(" " in v or (len(v) > 7 and min(v) > "\u0e00") for v in values)
    return 2 * several > len(values)


def counts_up(values: Sequence[str]) -> bool:
    """Whether these number rows, or the words of each sentence."""
    if len(values) < 2 or not all(value.isdecimal() and len(value) < 19 for value in values):
        return False
    numbers = list(map(int, values))
    steps = [b - a for a, b in zip(numbers, numbers[1:])]
    restarts = sum(step != 1 and b <= 1 for step, b in zip(steps, numbers[1:]))
    return steps.count(1) > restarts and steps.count(1) + restarts >= 0.9 * len(steps)


def are_prose(values: Sequence[str]) -> bool:
    """Whether most are too long for a word, and differ from the one above."""
    runs = [value for value, _ in itertools.groupby(values)]
    return 2 * sum(value.count(" ") > 1 for value in runs) > max(len(values), 2)


def are_lists(values: Sequence[str]) -> bool:
    """Whether most are lists, as Python or JSON writes them."""
    lists = [value for value in values if not value.startswith(_RATING) and _LIST.fullmatch(value)]
    return 2 * len(lists) > len(values)


def are_runs_of_tags(values: Sequence[str]) -> bool:
    """Whether these are such as `O B-LOC`, and not such as `B-PARTY NAME`."""
    cells = list(map(_ITEM.findall, values))
    later = (item for cell in cells for item in cell[1:])
    has_runs = any(item == "O" or is_tag(item) for item in later)
    return has_runs and are_tags(list(itertools.chain(*cells)))


def are_aligned(texts: Sequence[str], values: Sequence[str]) -> bool:
    """Whether each value has as many parts as its text has words, and not by chance."""
    counts = [len(text.split()) for text in texts]
    return len(set(counts)) > 2 and counts == [len(value.split()) for value in values]


def count_runs(values: Sequence[str]) -> int:
    """How many runs these come in; or 0 if each is alone, or if they return to an earlier one."""
    runs = [value for value, _ in itertools.groupby(filter(None, values))]
    return len(runs) if len(runs) == len(set(runs)) < len(values) else 0


def have_digits(values: Sequence[str]) -> bool:
    return all(re.search("[0-9]", value) for value in values if value)


def repeat(cells: Sequence[str]) -> bool:
    """Whether they come again and again, as labels do."""
    return len(set(cells)) <= 0.75 * len(cells)
