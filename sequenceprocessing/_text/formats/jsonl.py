"""JSON Lines: a text and its label, words and their tags, or a text and spans of its characters."""

from __future__ import annotations

import bisect
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..layout import Layout, Request, option
from ..lines import Line
from ..roles import Columns, names_labels
from ..sentences import CorpusError, Sentence
from .blocks import SPLITTER, Block, as_json, between, entity_records, make_sentence, new_name

_SPAN_KEYS = ("spans", "entities")
_Record = dict[str, Any]
_Span = tuple[int, int, str]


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


def decide(sample: Sequence[Line], request: Request) -> Layout:
    lines = [line for line in sample if line.text]
    records = list(map(_parse, lines))
    names = list(dict.fromkeys(key for record in records for key in record))
    if not names:
        return Layout("jsonl", 1, ("text",), text=0)
    values = [[record[name] for record in records if record.get(name)] for name in names]
    shown = [[_shown(record.get(name)) for name in names] for record in records]
    columns = Columns(lines[0], names, shown, request)
    layout = Layout("jsonl", len(names), tuple(names))

    def holding(test: Any) -> list[int]:
        """The keys whose first value that is not empty is a list, of items that pass."""
        firsts = [own[0] if own else None for own in values]
        return [at for at, own in enumerate(firsts) if isinstance(own, list) and test(own[0])]

    labels = columns.chosen("column")
    words = columns.chosen("word_column")
    if words is None and request.text_column is None:
        strings = holding(lambda item: isinstance(item, str))
        words = columns.named("word_column", strings)
        if words is None:
            words = columns.named("text_column", strings)
    if labels is None:
        labels = columns.remembered(columns.others(words))
    spans = holding(_is_span) + [at for at, own in enumerate(values) if not own]
    if labels is None and words is not None:
        labels = columns.named("column", columns.others(words))
        if labels is None:
            labels = columns.only("column", [at for at in holding(_is_tag) if at != words])
    if labels is None and (words is None or ("text" in names and not request.tagging)):
        keys = [at for at in spans if names[at].lower() in _SPAN_KEYS]
        if words is not None or any(names_labels(names[at]) for at in columns.others(*keys)):
            keys = [at for at in keys if values[at]]  # an empty list gives way
        labels = columns.only("column", keys)
    if labels in holding(_is_span) and request.word_column is None:
        words = None  # offsets are into the text
    if words is not None:
        if labels not in holding(_is_tag):
            columns.refuse_several(words, labels)
        layout = layout._replace(words=words, labels=labels)
    else:
        settled = request._replace(column=labels)
        layout = Columns(lines[0], names, shown, settled).of_texts(layout)
        labels = layout.labels
        if labels is not None and labels in spans:
            layout = layout._replace(
                spans=bool(values[labels]) or names[labels].lower() in _SPAN_KEYS
            )
    if request.sentence_column is not None:
        raise lines[0].error(f"a line is a sentence, so {option('sentence_column')} has no use")
    return layout._replace(names=tuple(names), remembered=None if labels is None else names[labels])


def _is_tag(item: Any) -> bool:
    return not _is_span(item)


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


def _span(given: Any, text: str) -> _Span:
    """From Prodigy's object or doccano's list."""
    fields = given
    if isinstance(given, dict):
        fields = [given.get(key, given.get(key + "_offset")) for key in ("start", "end", "label")]
    if not isinstance(fields, list) or list(map(type, fields)) != [int, int, str] or not fields[2]:
        raise ValueError(f"expected a span's start, end and label, got {given!r:.60}")
    start, end, label = fields
    if not 0 <= start < end <= len(text) or not SPLITTER.words(text[start:end]):
        raise ValueError(f"the span {start} to {end} holds no word of the {len(text)} characters")
    if isinstance(given, dict) and given.get("text", text[start:end]) != text[start:end]:
        raise ValueError(
            f"the span {start} to {end} holds {text[start:end]!r:.40}, not {given['text']!r:.40}; "
            "offsets count characters"
        )
    return start, end, label.strip()


def _with_spans(line: Line, text: str, given: Any) -> Sentence:
    """Words in BIO. A word that a span cuts is split there."""
    if not isinstance(given, list):
        raise ValueError(f"expected a list of spans, got {given!r:.40}")
    spans = sorted({_span(span, text) for span in given})
    for earlier, later in zip(spans, spans[1:]):
        if later[0] < earlier[1]:
            raise ValueError(f"the spans {list(earlier)} and {list(later)} overlap")
    edges = sorted({edge for start, end, _ in spans for edge in (start, end)})
    starts = []
    words = []
    for _, start, end in SPLITTER.places(text):
        inside = edges[bisect.bisect_right(edges, start) : bisect.bisect_left(edges, end)]
        for first, last in zip([start, *inside], [*inside, end]):
            starts.append(first)
            words.append(text[first:last])
    labels = ["O"] * len(words)
    for start, end, label in spans:
        first = bisect.bisect_left(starts, start)
        last = bisect.bisect_left(starts, end)
        labels[first:last] = [f"B-{label}"] + [f"I-{label}"] * (last - first - 1)
    return make_sentence(line, words, labels, None, text)
