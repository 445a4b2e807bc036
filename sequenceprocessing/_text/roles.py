"""Which column is which: by the caller's word, or else by the usual names, or else by contents."""

from __future__ import annotations

import itertools
import re
from collections.abc import Container, Sequence
from typing import NamedTuple

from .._feedback import warn
from .contents import (
    are_aligned,
    are_lists,
    are_prose,
    are_runs_of_tags,
    are_tags,
    are_texts,
    count_runs,
    counts_up,
    have_digits,
    is_number,
    repeat,
)
from .labels import composed
from .layout import Column, Layout, Request, option
from .lines import Line
from .pairs import find_pair, may_be_side, names_negative, names_pair
from .schemes import is_tag
from .suspicions import as_number

# For each argument, groups of usual names. An earlier group wins; two names of one are ambiguous.
_USUAL = {
    "text_column": (
        "text texts",
        "sentence review reviewtext content body message comment document tweet utterance "
        "question query description sms",
        "title headline",
    ),
    "word_column": ("word words token tokens form",),
    "sentence_column": (
        "sentenceid sentid sentenceidx sentenceindex sentenceno sentencenumber sentencenum",
        "sentence sent sid",
    ),
    "column": (
        "label labels",
        "tag tags ner nertag nertags netag bio iob entity class category target intent sentiment",
        "pos upos postag postags topic polarity rating labeltext labelname",
        "labelid labelidx labelindex classid classidx classindex categoryid intentid",
        "cats accept",
    ),
}
_RANKS = {
    role: {name: rank for rank, names in enumerate(groups) for name in names.split()}
    for role, groups in _USUAL.items()
}
_ANY_NAME = {"id", "index", "idx", "lemma", "chunk", "xpos"}.union(*_RANKS.values())
_OF_WORDS = {"tag", "ner", "nertag", "netag", "iob", "pos", "upos", "xpos", "postag", "lemma"}
_HOLDS = {
    "text_column": "texts",
    "word_column": "words",
    "sentence_column": "sentence numbers",
    "column": "labels",
}
SCORE_NAMES = ("score", "scores", "rating", "stars", "similarity", "relevance")
_ID = re.compile(r"^$|(^|[\W_])(id|idx|index)$")
_BOOKKEEPING = {"annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement"}
SUGGESTED = "suggested"  # the column that we add to a worksheet
LEADING_ROWS = 10  # among which a header is looked for


class Row(NamedTuple):
    line: Line  # with all the text of the row, if that has several lines
    cells: list[str]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def names_labels(name: str) -> bool:
    return _plain(name) in _RANKS["column"]


def named_header(rows: Sequence[Row], request: Request, least: int) -> int | None:
    """The first of the leading rows to hold a chosen name, or `least` of the usual ones."""
    chosen = {_plain(name) for name in request.chosen().values() if isinstance(name, str)}
    for index, (line, cells) in enumerate(rows[:LEADING_ROWS]):
        names = [_plain(cell) for cell in cells]
        found = [at for at, name in enumerate(names) if name in _ANY_NAME or name in chosen]
        others = [row.cells for row in rows if row.cells != cells]
        telling = [at for at in found if len(found) == 1 or names_labels(cells[at])]
        if any(row[at : at + 1] == [cells[at]] for row in others for at in telling):
            continue  # a name does not come again, as the label "question" does
        if any(len(cell) > 1 and is_tag(cell) for cell in cells):
            continue
        is_spaced = cells == line.text.split() and "\t" not in line.text
        if is_spaced and 2 * len(found) <= len(cells) and chosen.isdisjoint(names):
            continue  # prose has such words too
        is_first = not any(len(list(filter(None, row.cells))) >= len(cells) for row in rows[:index])
        brief = all(cell.count(" ") < 3 and not is_number(cell) for cell in cells)
        if len(found) >= 2 and (is_first or len(found) == len(cells)):
            return index
        is_telling = len(found) >= least or names_pair(names)
        if is_first and (chosen.intersection(names) or (brief and is_telling)):
            return index
    return None


class Columns:
    """The columns of a sample, with their names if it has a header.

    `paragraphs` is how many parts the blank lines cut it into.
    """

    def __init__(
        self,
        place: Line,
        names: Sequence[str],
        rows: Sequence[Sequence[str]],
        request: Request,
        paragraphs: int = 1,
    ) -> None:
        self.paragraphs = paragraphs
        self.place = place
        self.names = [name.strip() for name in names]
        self.request = request
        self.width = len(names or rows[0])
        self.values = [[row[at].strip() for row in rows] for at in range(self.width)]
        # Label Studio adds these to every row.
        is_export = {"annotation_id", "lead_time"} <= set(self.names)
        self._asides = [
            at for at, name in enumerate(self.names) if name in _BOOKKEEPING and is_export
        ]
        if self.width > 2:
            self._asides += [at for at, name in enumerate(self.names) if name.lower() == SUGGESTED]

    def filled(self, column: int) -> list[str]:
        return list(filter(None, self.values[column]))

    def find(self, column: Column) -> int | None:
        """A name as it is spelt, or else in any letter case; or a number."""
        if isinstance(column, int):
            return column % self.width if -self.width <= column < self.width else None
        for spelling in (composed, str.lower, _plain):
            found = [at for at, name in enumerate(self.names) if spelling(name) == spelling(column)]
            if len(found) > 1:
                raise self.ambiguous("column", found)
            if found:
                return found[0]
        return None

    def chosen(self, role: str) -> int | None:
        column = getattr(self.request, role)
        found = None if column is None else self.find(column)
        if found is None and column is not None:
            advice = "; give a number" if isinstance(column, str) and not self.names else ""
            raise self.place.error(
                f"there is no column {column!r}: the file has {self.width}, counted from 0: "
                f"{self.listing(range(self.width))}{advice}"
            )
        return found

    def remembered(self, among: Sequence[int]) -> int | None:
        """The model's column, if the file has it. A number means nothing beside a header."""
        column = self.request.remembered
        if column is None or isinstance(column, int) == bool(self.names):
            return None
        found = self.find(column)
        return found if found in among else None

    def named(self, role: str, among: Sequence[int]) -> int | None:
        ranks = {at: _RANKS[role].get(_plain(self.names[at])) for at in among if self.names}
        best = min((rank for rank in ranks.values() if rank is not None), default=None)
        found = [at for at, rank in ranks.items() if rank is not None and rank == best]
        return self.only(role, found)

    def only(self, role: str, candidates: Sequence[int]) -> int | None:
        if len(candidates) > 1 and not (role == "column" and self.request.tagging):
            raise self.ambiguous(role, candidates)
        return candidates[0] if candidates else None

    def listing(self, columns: Sequence[int]) -> str:
        def shown(at: int) -> str:
            name = f" {self.names[at]!r}" if self.names else ""
            return f"{at}{name}" + "".join(f" (as in {v[:30]!r})" for v in self.filled(at)[:1])

        return ", ".join(map(shown, columns[:20]))

    def ambiguous(self, role: str, candidates: Sequence[int]) -> Exception:
        return self.place.error(
            f"cannot tell which column holds the {_HOLDS[role]}: {self.listing(candidates)}; "
            f"give {option(role)}"
        )

    def others(self, *taken: int | None) -> list[int]:
        """The remaining columns, but for those that are blank in name and in contents."""
        return [
            at
            for at in range(self.width)
            if at not in (*taken, *self._asides)
            and (self.filled(at) or (self.names and self.names[at]))
        ]

    def sentence_column(self) -> int | None:
        if (chosen := self.chosen("sentence_column")) is not None:
            return chosen
        taken = (self.chosen("word_column"), self.chosen("column"))
        if (named := self.named("sentence_column", self.others(*taken))) is not None:
            return named
        leading = self.others(*taken)[: self.width - 2 + sum(at is not None for at in taken)]
        found = list(itertools.takewhile(lambda at: have_digits(self.values[at]), leading))
        runs = {at: count_runs(self.values[at]) for at in self.others(*taken)}
        if self.paragraphs == 1:  # any column may serve, once another is plainly the labels
            labels = [at for at in range(self.width) if at == taken[1] or self._holds_labels(at)]
            long = range(3, len(self.values[0]) // 3 + 1)
            found += [at for at in runs if labels and at not in labels and runs[at] in long]
        # Of documents and their sentences, the sentences are more.
        found = [at for at in found if runs[at] >= self.paragraphs]
        return max(found, key=runs.__getitem__, default=None)

    def _holds_labels(self, column: int) -> bool:
        is_named = bool(self.names) and names_labels(self.names[column])
        return is_named or are_tags(self.values[column])

    def _has_name(self, names: Container[str]) -> bool:
        return any(_plain(name) in names for name in self.names)

    def are_named_for_texts(self) -> bool:
        return self._has_name(_RANKS["text_column"])

    def are_named_for_words(self) -> bool:
        return self._has_name(_RANKS["word_column"]) or self._has_name(_OF_WORDS)

    def holds_texts(self) -> bool:
        """Whether a row is a text, and not a word."""
        request = self.request
        if request.text_column is not None:
            return True
        if request.word_column is not None or request.sentence_column is not None:
            return False
        has_words = self._has_name(_RANKS["word_column"])
        in_paragraphs = self.paragraphs > 1
        long = [at for at in self.others() if are_texts(self.filled(at))]
        if any(map(are_tags, self.values)):  # as the classes B-movie and E-book are, too
            is_named = any(_plain(self.names[at]) == "text" for at in long if self.names)
            has_texts = is_named or any(map(are_prose, self.values))
            return has_texts and not has_words and not in_paragraphs
        if has_words:
            return any(len(set(self.values[at])) > 0.9 * len(self.values[at]) for at in long)
        if in_paragraphs and (not long or (self.width > 2 and self._begins_with_words(long))):
            return False
        return bool(long) or self.are_named_for_texts() or names_pair(list(map(_plain, self.names)))

    def _begins_with_words(self, long: Sequence[int]) -> bool:
        first = self.values[0]
        return 0 not in long and not have_digits(first) and 3 * len(set(first)) > len(first)

    def of_words(self, layout: Layout) -> Layout:
        """Completes a layout in which a row is a word."""
        is_divided = layout.format == "columns" and self.paragraphs > 1  # by blank lines alone
        sentences = None if is_divided else self.sentence_column()
        labels = self.chosen("column")
        words = self.chosen("word_column")
        if words is None:
            words = self.named("word_column", self.others(labels, sentences))
        counting = [at for at in self.others(words, labels) if counts_up(self.values[at])]
        if words is None:
            words = self._word_column(self.others(labels, sentences), labels)
        if labels is None:
            rest = self.others(words, sentences, *(at for at in counting if at < words))
            labels = self._word_labels(rest)
        if labels == words:
            raise self.place.error(f"column {labels} cannot hold both the words and the labels")
        self.refuse_several(words, labels)
        leading = [at for at in self.others(labels) if at < min(sentences or 0, words)]
        documents = tuple(at for at in leading if count_runs(self.values[at]))
        restarting = [at for at in counting if at < words and at not in (labels, sentences)]
        layout = layout._replace(
            words=words, labels=labels, sentences=sentences, documents=documents
        )
        return self._remembering(layout._replace(positions=restarting[-1] if restarting else None))

    def _word_column(self, candidates: list[int], labels: int | None) -> int:
        """The first that holds neither numbering nor tags."""

        def is_numbering(at: int) -> bool:
            values = self.values[at]
            if len(candidates) + (labels is not None) == 2:
                return counts_up(values) and not are_tags(self.values[-1])
            return all(map(is_number, values)) or (have_digits(values) and count_runs(values) > 0)

        found = [at for at in candidates if not is_numbering(at)]
        if len(found) > 1 and are_tags(self.values[found[0]]):
            found = [at for at in found if not are_tags(self.values[at])] or found
        if not found:
            return candidates[0] if candidates else 0
        values = self.values[found[0]]
        if len(found) > 2 and len(values) >= 20 and 20 * len(set(values)) <= len(values):
            varied = [at for at in found if 4 * len(set(self.values[at])) > len(values)]
            if varied:  # the first only names a document, or the like
                raise self.ambiguous("word_column", found)
        return found[0]

    def known_labels(self, rest: list[int]) -> int | None:
        found = self.remembered(rest)
        return self.named("column", rest) if found is None else found

    def _word_labels(self, rest: list[int]) -> int | None:
        found = self.known_labels(rest)
        return rest[-1] if found is None and rest else found

    def of_texts(self, layout: Layout) -> Layout:
        """Completes a layout in which a row is a text. It may have its labels already."""
        labels = self.chosen("column") if layout.labels is None else layout.labels
        text = self.chosen("text_column")
        tags = [at for at in self.others(text) if are_runs_of_tags(self.filled(at))]
        if text is None:
            candidates = self.others(labels, *tags) or self.others(labels)
            sides = self.others(labels, self.remembered(self.others(labels)))
            text, *partners = self._named_pair(sides) or self._text_columns(candidates)
        else:
            partners = [at for at in [self.chosen("pair_column")] if at is not None]
        if partners and not self.request.pairs:
            raise self.place.error(
                f"a row holds a pair of texts, {self.listing([text, *partners])}, and this reads "
                f"one; to choose a side, give {option('text_column')}"
            )
        if partners and self.names:
            rest = self.others(text, labels, *partners)
            partners += [at for at in rest if names_negative(_plain(self.names[at]))]
        if labels is None:
            labels = self._text_labels(self.others(text, *partners), tags, bool(partners))
        if labels in (text, *partners):
            raise self.place.error(f"column {labels} cannot hold both the texts and the labels")
        if not layout.spans:
            self.refuse_several(text, labels)
        return self._remembering(
            layout._replace(text=text, partners=tuple(partners), labels=labels)
        )

    def _named_pair(self, among: Sequence[int]) -> Sequence[int] | None:
        named = [at for at in among if self.names and not names_labels(self.names[at])]
        filled = filter(self.filled, named)
        return find_pair({at: (_plain(self.names[at]), self.filled(at)) for at in filled})

    def refuse_several(self, content: int, labels: int | None) -> None:
        """Refuses cells that hold several labels, each of which would be taken for one class."""
        if labels is None or self.request.tagging:
            return
        cells = self.filled(labels)
        if are_runs_of_tags(cells) or are_aligned(self.values[content], self.values[labels]):
            cause = (
                "a tag for each word in one cell; "
                'write a word a row, or JSON Lines with "tokens" and "tags"'
            )
        elif are_lists(cells):
            cause = "lists written as text; write JSON Lines, as pandas' to_json does"
        else:
            return
        raise self.place.error(f"column {self.listing([labels])} has {cause}")

    def _text_columns(self, candidates: list[int]) -> Sequence[int]:
        """One, or the two of a pair."""
        wordy = [at for at in candidates if not all(map(is_number, self.filled(at) or ["?"]))]
        # An empty column gives way, unless each row needs its answer and later ones may fill it.
        filled = [at for at in wordy if self.filled(at)]
        if not self.request.tagging and any(are_texts(self.filled(at)) for at in filled):
            wordy = filled
        named = self.named("text_column", wordy)
        if named is not None:
            return [named]
        labels = self.named("column", candidates) if len(wordy) > 1 else None
        found = [at for at in wordy if at != labels] or candidates
        found = [at for at in found if are_texts(self.filled(at))] or found
        if (
            len(found) == 2
            and all(may_be_side(self.filled(at)) for at in found)
            and self.request.pairs
        ):
            return found
        if len(found) > 1:  # labels come again and again, and texts do not
            found = [at for at in found if not repeat(self.filled(at))] or found
        if len(found) > 1:
            sizes = {at: sum(map(len, self.values[at])) for at in found}
            found = [at for at in found if 2 * sizes[at] > max(sizes.values())] or found
            if len(found) == 1 and all(are_prose(self.values[at]) for at in sizes):
                warn(
                    f"{self.place.source}: of the texts in {self.listing(list(sizes))}, only the "
                    f"longest are read; give {option('text_column')}"
                )
        text = self.only("text_column", found)
        if text is None:
            raise self.place.error("no column is left for the texts")
        return [text]

    def _text_labels(self, rest: list[int], tags: list[int], are_pairs: bool) -> int | None:
        if (found := self.known_labels(rest)) is not None:
            return found
        if tags:
            return tags[0]
        named = [at for at in rest if self.names and _plain(self.names[at]) in SCORE_NAMES]
        if are_pairs and named:  # beside single texts, a score may well be only an aside
            return self.only("column", named)

        def is_identifier(at: int) -> bool:
            values = self.filled(at)
            distinct = len(set(values)) == len(values)
            return not values or (distinct and (len(values) >= 20 or counts_up(values)))

        rest = [at for at in rest if not (self.names and _ID.search(self.names[at].lower()))]
        candidates = [at for at in rest if not is_identifier(at)]
        scores = [at for at in rest if self._holds_scores(at)]
        likely = [at for at in candidates if repeat(self.filled(at))] or candidates
        return self.only("column", likely or scores[: len(scores) == 1])

    def _holds_scores(self, column: int) -> bool:
        is_named = bool(self.names) and _plain(self.names[column]) in SCORE_NAMES
        numbers = list(map(as_number, self.filled(column)))
        return is_named or (None not in numbers and any(own % 1 for own in numbers if own))

    def _remembering(self, layout: Layout) -> Layout:
        """A name is worth remembering, and so is a number that the caller had to give."""
        layout = layout._replace(width=self.width, names=tuple(self.names))
        if layout.labels is None or not (self.names or self.request.column is not None):
            return layout
        name = self.names[layout.labels] if self.names else ""
        return layout._replace(remembered=name or layout.labels)
