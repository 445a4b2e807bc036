"""JSON Lines: a text and its label, words and their tags, or a text and spans of its characters."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Callable

from ..contents import are_texts
from ..layout import Layout, Request, option
from ..lines import Line
from ..roles import SCORE_NAMES, Columns, names_labels
from . import exports
from .blocks import (
    Block,
    as_json,
    at_line,
    between,
    entity_records,
    left_out,
    make_sentence,
    new_name,
    pair_block,
    text_block,
)
from .exports import Fields, Record

_SPAN_KEYS = ("spans", "entities", "ents", "annotations")
_SURROGATE = re.compile("[\ud800-\udfff]")


def _parse(line: Line) -> Record:
    try:
        value = json.loads(line.text)
    except (ValueError, RecursionError) as error:
        cause = str(error).replace("line 1 ", "")
        raise line.error(f"expected a whole JSON object on each line: {cause}") from None
    record = exports.plain(value)
    if record is None:
        got = "an array" if isinstance(value, list) else repr(line.text[:40])
        raise line.error(f"expected a JSON object for each record, got {got}")
    return record


def _names_spans(key: str) -> bool:
    return key.lower() in _SPAN_KEYS or key.startswith("spans.")


def late_labels(sample: Sequence[Line], rest: Iterable[Line], request: Request) -> list[Line]:
    """The first line to fill each key of labels or spans that the sample leaves empty."""

    def filled(line: Line) -> set[str]:
        return {
            key
            for key, value in (_parse(line).fields.items() if line.text else ())
            if value not in (None, "", []) and key not in seen
        }

    seen: set[str] = set()
    for line in sample:
        seen |= filled(line)
    found = []
    for line in rest:
        if keys := filled(line):
            fields = _parse(line).fields
            named = (
                names_labels(key) or _names_spans(key) or key == request.column for key in keys
            )
            if any(named) or any(_are_regions(fields[key]) for key in keys):
                found.append(line)
            seen |= keys
    return found


def _are_regions(value: Any) -> bool:
    """Label Studio's spans, under whatever name its user gave them."""
    return exports.are_spans(value) and "labels" in value[0]


def _is_span(value: Any) -> bool:
    return isinstance(value, (list, dict))


class _Keys:
    """The keys of a sample, as columns, and what kind of list each holds."""

    def __init__(self, place: Line, records: Sequence[Fields], request: Request) -> None:
        self.request = request
        self.names = list(dict.fromkeys(key for record in records for key in record))
        shown = [[_shown(record.get(name)) for name in self.names] for record in records]
        self.columns = Columns(place, self.names, shown, request)
        self.empty: list[int] = []
        self.of_floats: list[int] = []
        self.of_spans: list[int] = []
        self.of_regions: list[int] = []  # these are also of spans
        self.of_labels: list[int] = []
        self.of_strings: list[int] = []  # these are also of labels
        for at, name in enumerate(self.names):
            first = next((record[name] for record in records if record.get(name)), None)
            first = exports.labels_of(first) if isinstance(first, list) else first
            if first is None:
                self.empty.append(at)
            elif isinstance(first, float) or name.lower() in SCORE_NAMES:
                self.of_floats.append(at)
            if first and isinstance(first, list):
                (self.of_spans if _is_span(first[0]) else self.of_labels).append(at)
                if isinstance(first[0], str):
                    self.of_strings.append(at)
                if _are_regions(first):
                    self.of_regions.append(at)

    def words(self) -> int | None:
        if self.request.word_column is not None or self.request.text_column is not None:
            return self.columns.chosen("word_column")
        named = self.columns.named("word_column", self.of_strings)
        return self.columns.named("text_column", self.of_strings) if named is None else named

    def labels(self, words: int | None) -> int | None:
        """Those of the words, or spans. A text's own are found as in a table."""
        columns = self.columns
        rest = columns.others(words)
        found = columns.chosen("column")
        if found is None:
            found = columns.remembered(rest)
        if found is None and words is not None:
            found = columns.named("column", rest)
        if found is None and words is not None:
            found = columns.only("column", [at for at in self.of_labels if at != words])
        return self._spans(words) if found is None else found

    def _spans(self, words: int | None) -> int | None:
        if words is not None and (self.request.tagging or "text" not in self.names):
            return None
        has_more = words is not None or any(map(names_labels, self.names))
        candidates = self.of_spans if has_more else self.of_spans + self.empty
        return self.columns.only("column", [at for at in candidates if self.is_for_spans(at)])

    def fractions(self) -> int | None:
        """Scores are the labels only where nothing else is."""
        return self.of_floats[0] if len(self.of_floats) == 1 else None

    def is_for_spans(self, key: int) -> bool:
        return _names_spans(self.names[key]) or key in self.of_regions


def decide(sample: Sequence[Line], request: Request) -> Layout:
    lines = [line for line in sample if line.text]
    records = [_parse(line).fields for line in lines]
    if not any(records):
        return Layout("jsonl", 1, ("text",), text=0)
    if request.sentence_column is not None:
        raise lines[0].error(f"a line is a sentence, so {option('sentence_column')} has no use")
    keys = _Keys(lines[0], records, request)
    words = keys.words()
    labels = keys.labels(words)
    layout = Layout("jsonl", len(keys.names), words=words, labels=labels)
    if words is not None and _are_pairs(lines[0], keys.names[words], records, request):
        layout = layout._replace(words=None, text=words, partners=(words,))
        if labels is None:
            labels = keys.fractions()
    elif words is None or (labels in keys.of_spans and request.word_column is None):
        layout = keys.columns.of_texts(layout._replace(words=None))
        labels = keys.fractions() if layout.labels is None else layout.labels
        is_empty = labels is not None and labels in keys.empty and keys.is_for_spans(labels)
        layout = layout._replace(spans=labels in keys.of_spans or is_empty)
    elif labels not in keys.of_labels:
        keys.columns.refuse_several(words, labels)
    remembered = None if labels is None else keys.names[labels]
    return layout._replace(names=tuple(keys.names), labels=labels, remembered=remembered)


def _are_pairs(place: Line, key: str, records: Sequence[Fields], request: Request) -> bool:
    """Whether its lists are of two texts, and not of two words."""
    values: list[Any] = [record.get(key) for record in records]
    are_two = (isinstance(own, list) and list(map(type, own)) == [str, str] for own in values)
    found = request.word_column is None and all(are_two) and all(map(are_texts, zip(*values)))
    if found and not request.pairs:
        raise place.error(
            f"a record holds a pair of texts, {values[0]!r:.60}, and this reads one; "
            f"if these are words, give {option('word_column')}"
        )
    return found


def _shown(value: Any) -> str:
    """A value as a table's cell. One that can be neither a text nor a label is as good as empty."""
    value = exports.labels_of(value) if isinstance(value, (dict, list)) else value
    if isinstance(value, (dict, float)) or (isinstance(value, list) and any(map(_is_span, value))):
        return ""
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "" if value is None else str(value)


def read(lines: Iterable[Line], layout: Layout) -> Iterator[Block]:
    return (_block(line, layout) if line.text else between("") for line in lines)


def _block(line: Line, layout: Layout) -> Block:
    fields, doubt = _parse(line)
    key = None if layout.labels is None else layout.names[layout.labels]
    if key is not None and doubt == exports.UNANNOTATED:
        return left_out(line, doubt)
    given = None if key is None else exports.labels_of(fields.get(key))
    # Prodigy's annotator may turn the labels down. Only of a single one does that tell anything.
    verdict = None if key in (None, "answer") else fields.get("answer")
    rejected = verdict == "reject" and key != "accept" and isinstance(given, (str, int))
    if verdict in ("reject", "ignore") and not rejected:
        return between(line.text)
    with at_line(line):
        block = _labelled(line, fields, given, layout, _writer(line, layout))
    return block._replace(doubt=doubt, rejected=rejected, fields=lambda: _as_object(line)[1])


def _as_object(line: Line) -> tuple[str, Fields]:
    """A record as it was written, and its keys; but spaCy's pair becomes an object."""
    value = json.loads(line.text)
    if isinstance(value, dict):
        return line.text, value
    fields = {"text": value[0], **value[1]}
    return as_json(fields), fields


def _writer(line: Line, layout: Layout) -> Callable[[Any], list[str]]:
    def write(answer: Any) -> list[str]:
        key = new_name(layout)
        if isinstance(answer, list) and layout.words is None:
            answer = entity_records(answer)
            if key == "label":
                key = "predicted" if any(map(_names_spans, layout.names)) else "spans"
        elif isinstance(answer, list) and key == "label":
            key = "labels"
        # The record stays as it was written, so that no number is rounded and no key is lost.
        written, fields = _as_object(line)
        while key in fields:
            key += "_"
        return [f"{written[:-1]}, {as_json(key)}: {as_json(answer)}}}"]

    return write


def _labelled(
    line: Line, fields: Fields, given: Any, layout: Layout, write: Callable[[Any], list[str]]
) -> Block:
    if isinstance(given, float):
        given = repr(given)  # as a table has it, since a label is never a float
    read = _paired if layout.partners else _single
    block = read(line, fields, given, layout, write)
    _refuse_surrogates(line, block)
    return block


def _paired(
    line: Line, fields: Fields, given: Any, layout: Layout, write: Callable[[Any], list[str]]
) -> Block:
    texts = [fields.get(layout.names[at]) for at in (layout.text or 0, *layout.partners)]
    if layout.partners == (layout.text,):
        if not isinstance(both := texts[0], list) or len(both) != 2:
            raise line.error(f"expected two texts in {layout.title(layout.partners[0])}")
        texts = both
    return pair_block(line, texts, given, write, layout)


def _single(
    line: Line, fields: Fields, given: Any, layout: Layout, write: Callable[[Any], list[str]]
) -> Block:
    key = layout.names[(layout.text if layout.words is None else layout.words) or 0]
    expected = str if layout.words is None else list
    content = fields.get(key)
    if content is None and key in fields:  # as an empty cell is
        content = expected()
    if not isinstance(content, expected):
        got = f"{content!r:.40}" if key in fields else f"only the keys {', '.join(fields):.80}"
        raise line.error(
            f"expected a {'string' if expected is str else 'list'} as {key!r}, got {got}"
        )
    if isinstance(content, list):
        text = fields.get("text") if isinstance(fields.get("text"), str) else None
        labels, label = (given, None) if isinstance(given, list) else (None, given)
        return Block(make_sentence(line, content, labels, label, text), write)
    if layout.spans:
        marks = exports.marks_of(given or [])
        return Block(make_sentence(line, [], text=str(content)), write, raw=True, marks=marks)
    return text_block(line, str(content), given, write)


def _refuse_surrogates(line: Line, block: Block) -> None:
    """JSON's escapes can write half of an emoji, which no model can read and no file can hold."""
    sentence = block.sentence
    assert sentence is not None
    labels = sentence.label if isinstance(sentence.label, list) else [sentence.label]
    parts = [sentence.text, *sentence.negatives, *sentence.words, *(sentence.labels or ()), *labels]
    parts += [mark.label for mark in block.marks or ()]
    if found := _SURROGATE.search("".join(part for part in parts if isinstance(part, str))):
        raise line.error(f"a lone surrogate, {found[0]!a}: half of a character, or a stray byte")
