"""Settling a file's labels, where that takes all of the file or a word from the caller."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from .formats.blocks import TOO_LONG, Block
from .formats.conllu import NO_VALUE
from .labels import IGNORED, Label, composed
from .layout import Layout, Request, option
from .review import Review
from .sentences import MAX_WORDS, Sentence
from .spans import Mark, apart, checked, counts_utf16, from_utf16, tagged, unnested
from .splitting import SPLITTER

_INTEGER = re.compile(r"(-?[0-9]{1,18})(\.0+)?")
_NO_LABEL = -1  # beside names, as in `datasets`
_OFFSETS = f"give {option('offsets')} 'characters' or 'utf-16'"
_NESTED = f"a word has one tag, so give {option('nested')} 'outer' or 'inner'"


def settled(blocks: list[Block], layout: Layout, request: Request, review: Review) -> list[Block]:
    """The blocks of the corpus's sentences, with their final labels."""
    blocks = _with_negatives(blocks, review)
    names = request.label_names or layout.label_names
    if layout.spans:
        return _with_spans(blocks, request, names, review)
    sentences = [block.sentence for block in blocks if block.sentence is not None]
    if layout.format == "conllu" and all(set(own.labels or ()) <= {NO_VALUE} for own in sentences):
        for sentence in sentences:
            sentence.labels = None
    separator = request.label_separator or layout.separator
    for sentence in sentences:
        _settle(sentence, separator)
        if names:
            with review.at(sentence.line):
                _give_names(sentence, names)
    if not names:
        _merge_numbers(sentences)
    _make_sets(sentences, none_is_empty=layout.format == "fasttext" or bool(separator))
    return blocks


def _with_negatives(blocks: list[Block], review: Review) -> list[Block]:
    """Asked about one label, an annotator's no is the other class. Among several it says little."""
    rejected = [block.sentence for block in blocks if block.rejected and block.sentence is not None]
    if not rejected:
        return blocks
    if len({str(block.sentence.label) for block in blocks if block.sentence is not None}) == 1:
        for sentence in rejected:
            sentence.label = f"not {sentence.label}"
        return blocks
    review.doubt(rejected[0].line, "a rejected label is left out, as the right one is not known")
    return [block for block in blocks if not block.rejected]


def _settle(sentence: Sentence, separator: str | None) -> None:
    """What a file of text can only write as text: several labels, and -100."""
    if separator and isinstance(sentence.label, str):
        parts = filter(None, map(str.strip, sentence.label.split(separator)))
        labels = list(dict.fromkeys(parts))
        sentence.label = labels[0] if len(labels) == 1 else labels
    if sentence.labels and str(IGNORED) in sentence.labels:
        sentence.labels = [IGNORED if own == str(IGNORED) else own for own in sentence.labels]


def _give_names(sentence: Sentence, names: Mapping[int, str]) -> None:
    if sentence.labels:
        found = [_name(label, names) for label in sentence.labels]
        sentence.labels = [IGNORED if label is None else label for label in found]
    if isinstance(sentence.label, list):
        found = [_name(label, names) for label in sentence.label]
        sentence.label = [label for label in found if label is not None]
    elif sentence.label is not None:
        sentence.label = _name(sentence.label, names)


def _name(label: Label, names: Mapping[int, str]) -> str | None:
    """None for a number that stands for no label."""
    digits = _INTEGER.fullmatch(label) if isinstance(label, str) else None
    number = int(digits[1]) if digits else label
    if number in names:
        return str(composed(names[number]))
    if number in (_NO_LABEL, IGNORED):
        return None
    if label in map(composed, names.values()):
        return str(label)
    raise ValueError(
        f"the label {label!r} has no name: {option('label_names')} "
        f"has those from {min(names)} to {max(names)}"
    )


def _merge_numbers(sentences: Sequence[Sentence]) -> None:
    """A table's 1.0 is its 1, if it has both and no other kind of label."""
    labels = {own.label for own in sentences if isinstance(own.label, str)}
    numbers = {label: found[1] for label in labels if (found := _INTEGER.fullmatch(label))}
    if len(numbers) == len(labels) and len(set(numbers.values())) < len(labels):
        for sentence in sentences:
            if isinstance(sentence.label, str):
                sentence.label = numbers[sentence.label]


def _make_sets(sentences: Sequence[Sentence], none_is_empty: bool) -> None:
    """If any text has a list of labels, each has one."""
    if any(isinstance(sentence.label, list) for sentence in sentences):
        for sentence in sentences:
            if sentence.label is None and none_is_empty:
                sentence.label = []
            elif sentence.label is not None and not isinstance(sentence.label, list):
                sentence.label = [sentence.label]


def _with_spans(
    blocks: list[Block], request: Request, names: Mapping[int, str] | None, review: Review
) -> list[Block]:
    given = [(own.sentence, own.marks or []) for own in blocks if own.sentence is not None]
    in_utf16 = request.offsets == "utf-16" if request.offsets else _is_utf16(given, review)
    done = []
    for block, (sentence, marks) in zip(blocks, given):
        text = sentence.text or ""
        with review.at(sentence.line):
            if sentence.label not in (None, []):
                raise ValueError(f"expected a list of spans, got {sentence.label!r:.40}")
            if names:
                marks = [own._replace(label=_name(own.label, names) or own.label) for own in marks]
            spans = checked(text, from_utf16(text, marks) if in_utf16 else marks)
            if request.nested:
                spans = unnested(spans, outer=request.nested == "outer")
            found = tagged(text, apart(spans, _NESTED))
            if len(found) > MAX_WORDS:
                raise ValueError(TOO_LONG)
        found.line = sentence.line
        done.append(block._replace(sentence=found))
        if spans and len(found) > len(SPLITTER.words(text)):
            review.doubt(found.line, "a span cuts a word, which is split there")
        if not names and any(span.label.isdecimal() for span in spans):
            review.doubt(found.line, f"a span's label is a number; give {option('label_names')}")
    return done


def _is_utf16(given: Sequence[tuple[Sentence, list[Mark]]], review: Review) -> bool:
    """As the texts show in which it matters, those with an emoji or the like before a span."""
    lines: dict[Any, int | None] = {}  # the first for each answer
    for sentence, marks in given:
        text = sentence.text or ""
        if not text.isascii() and from_utf16(text, marks) != marks:
            lines.setdefault(counts_utf16(text, marks), sentence.line)
    if True in lines and False in lines:
        with review.at(lines[True]):
            raise ValueError(
                f"these offsets seem to count UTF-16 units, but those of {review.unit} "
                f"{lines[False]} characters; {_OFFSETS}"
            )
    if lines.keys() == {None}:
        review.doubt(
            lines[None],
            "offsets are taken to count characters, but a tool in a browser may count an emoji "
            f"as two UTF-16 units; {_OFFSETS}",
        )
    return True in lines
