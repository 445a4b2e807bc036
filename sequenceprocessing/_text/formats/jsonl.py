"""JSON Lines: a text and its label, words and their tags, or a text and spans of its characters."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..layout import Layout, Request, option
from ..lines import Line
from ..roles import Columns, names_labels
from ..sentences import CorpusError, Sentence
from ..spans import apart, as_mark, checked, tagged
from ..splitting import SPLITTER
from .blocks import Block, as_json, between, entity_records, make_sentence, new_name

_SPAN_KEYS = ("spans", "entities")
_Record = dict[str, Any]


def _parse(line: Line) -> _Record:
    if line.text.lstrip().startswith("["):
        raise line.error("expected a whole JSON object on each line, got an array")
    try:
        record = json.loads(line.text)
    except (ValueError, RecursionError) as error:
        cause = str(error).replace("line 1 ", "")
        raise line.error(f"expected a whole JSON object on each line: {cause}") from None
    if not isinstance(record, dict):
        raise line.error(f"expected a JSON object on each line, got {line.text[:40]!r}")
    return record


def _is_span(value: Any) -> bool:
    return isinstance(value, (list, dict))


class _Keys:
    """The keys of a sample, as columns, and what kind of list each holds."""

    def __init__(self, place: Line, records: Sequence[_Record], request: Request) -> None:
        self.request = request
        self.names = list(dict.fromkeys(key for record in records for key in record))
        shown = [[_shown(record.get(name)) for name in self.names] for record in records]
        self.columns = Columns(place, self.names, shown, request)
        self.empty: list[int] = []
        self.of_spans: list[int] = []
        self.of_labels: list[int] = []
        self.of_strings: list[int] = []  # these are also of labels
        for at, name in enumerate(self.names):
            first = next((record[name] for record in records if record.get(name)), None)
            if first is None:
                self.empty.append(at)
            elif isinstance(first, list):
                (self.of_spans if _is_span(first[0]) else self.of_labels).append(at)
                if isinstance(first[0], str):
                    self.of_strings.append(at)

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

    def is_for_spans(self, key: int) -> bool:
        return self.names[key].lower() in _SPAN_KEYS


def decide(sample: Sequence[Line], request: Request) -> Layout:
    lines = [line for line in sample if line.text]
    records = list(map(_parse, lines))
    if not any(records):
        return Layout("jsonl", 1, ("text",), text=0)
    if request.sentence_column is not None:
        raise lines[0].error(f"a line is a sentence, so {option('sentence_column')} has no use")
    keys = _Keys(lines[0], records, request)
    words = keys.words()
    labels = keys.labels(words)
    layout = Layout("jsonl", len(keys.names), words=words, labels=labels)
    if words is None or (labels in keys.of_spans and request.word_column is None):
        layout = keys.columns.of_texts(layout._replace(words=None))
        labels = layout.labels
        is_empty = labels is not None and labels in keys.empty and keys.is_for_spans(labels)
        layout = layout._replace(spans=labels in keys.of_spans or is_empty)
    elif labels not in keys.of_labels:
        keys.columns.refuse_several(words, labels)
    remembered = None if labels is None else keys.names[labels]
    return layout._replace(names=tuple(keys.names), remembered=remembered)


def _shown(value: Any) -> str:
    """A value as a table's cell. One that can be neither a text nor a label is as good as empty."""
    if isinstance(value, (dict, float)) or (isinstance(value, list) and any(map(_is_span, value))):
        return ""
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "" if value is None else str(value)


def read(lines: Iterable[Line], layout: Layout) -> Iterator[Block]:
    return (_block(line, layout) if line.text else between("") for line in lines)


def _is_rejected(record: _Record, layout: Layout) -> bool:
    """Whether Prodigy's annotator turned these labels down."""
    if layout.labels is None or layout.names[layout.labels] == "answer":
        return False
    return record.get("answer") in ("reject", "ignore")


def _block(line: Line, layout: Layout) -> Block:
    record = _parse(line)
    if _is_rejected(record, layout):
        return between(line.text)

    def write(answer: Any) -> list[str]:
        key = new_name(layout)
        if isinstance(answer, list) and layout.words is None:
            answer = entity_records(answer)
            if key == "label":
                key = "predicted" if set(_SPAN_KEYS).intersection(layout.names) else "spans"
        elif isinstance(answer, list) and key == "label":
            key = "labels"
        while key in record:
            key += "_"
        # The record stays as it was written, so that no number is rounded and no key is lost.
        return [f"{line.text[:-1]}, {as_json(key)}: {as_json(answer)}}}"]

    try:
        sentence = _sentence(line, record, layout)
    except CorpusError:
        raise
    except (TypeError, ValueError) as error:
        raise line.error(str(error)) from None
    doubt = None
    if layout.spans and len(sentence) > len(SPLITTER.words(sentence.text or "")):
        doubt = "a span cuts a word, which is split there; offsets count characters"
    return Block(sentence, write, raw=layout.words is None, doubt=doubt)


def _trimmed(labels: Any) -> Any:
    """As in a table, spaces around a label are no part of it."""
    if isinstance(labels, list):
        return [label.strip() if isinstance(label, str) else label for label in labels]
    return labels.strip() or None if isinstance(labels, str) else labels


def _sentence(line: Line, record: _Record, layout: Layout) -> Sentence:
    given = None if layout.labels is None else _trimmed(record.get(layout.names[layout.labels]))
    key = layout.names[(layout.text if layout.words is None else layout.words) or 0]
    content = record.get(key)
    expected = str if layout.words is None else list
    if not isinstance(content, expected):
        got = f"{content!r:.40}" if key in record else f"only the keys {', '.join(record):.80}"
        raise line.error(
            f"expected a {'string' if expected is str else 'list'} as {key!r}, got {got}"
        )
    if isinstance(content, list):
        text = record.get("text") if isinstance(record.get("text"), str) else None
        if isinstance(given, list):
            return make_sentence(line, content, given, None, text)
        return make_sentence(line, content, None, given, text)
    if layout.spans:
        return _with_spans(line, content, given or [])
    return make_sentence(line, SPLITTER.words(content), None, given, content)


def _with_spans(line: Line, text: str, given: Any) -> Sentence:
    if not isinstance(given, list):
        raise ValueError(f"expected a list of spans, got {given!r:.40}")
    sentence = tagged(text, apart(checked(text, map(as_mark, given))))
    sentence.line = line.number
    return sentence
