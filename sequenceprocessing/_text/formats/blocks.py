"""What the formats share: blocks of a file, the making of sentences, and labels as cells."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Callable, NamedTuple

from ..labels import Label, composed
from ..layout import Layout, Request
from ..lines import Line
from ..roles import Row, names_labels
from ..sentences import MAX_WORDS, CorpusError, Pair, Sentence
from ..spans import Mark
from ..splitting import SPLITTER, Entity
from .exports import are_spans, marks_of

TOO_LONG = f"a sentence is longer than the limit of {MAX_WORDS:,} words"
_LINE_SEPARATOR = re.compile("[\x85\u2028\u2029]")  # JSON allows them, but readers split at them


class Block(NamedTuple):
    """A stretch of a file: a sentence, or lines between sentences.

    `write` gives its lines back with an answer: a label for the whole, a tuple of such labels,
    None, or a tagger's list. That has a label for each word, or entities if the block is `raw`
    text. Lines between sentences take the label of words in no span.

    A sentence with `marks` has no words yet: only the whole file shows what their offsets count.
    """

    sentence: Sentence | None
    write: Callable[[Any], list[str]]
    raw: bool = False
    lines: Sequence[int] = ()  # the number of each word's line, if they have their own
    doubt: str | None = None  # what is worth a warning
    marks: list[Mark] | None = None
    rejected: bool = False  # whether an annotator said no to its label
    fields: Callable[[], dict[str, Any]] = dict  # all that its record or row holds, by name

    def kept(self) -> Block:
        """Without the means of writing it, which hold on to its lines."""
        return Block(self.sentence, list, self.raw, self.lines, None, self.marks, self.rejected)


def between(*texts: str) -> Block:
    return Block(None, lambda _: list(texts))


def left_out(line: Line, doubt: str) -> Block:
    return between(line.text)._replace(lines=[line.number], doubt=doubt)


def check_length(line: Line, count: int) -> None:
    if count > MAX_WORDS:
        raise line.error(TOO_LONG)


def make_sentence(
    line: Line,
    words: Iterable[str],
    labels: Iterable[Label] | None = None,
    label: Label | None = None,
    text: str | None = None,
) -> Sentence:
    sentence = Sentence(
        list(map(composed, words)),
        None if labels is None else list(map(composed, labels)),
        list(map(composed, label)) if isinstance(label, list) else composed(label),
        line=line.number,
        text=text,
    )
    check_length(line, len(sentence))
    return sentence


def text_block(line: Line, text: str, given: Any, write: Callable[[Any], list[str]]) -> Block:
    """Raw text, with its label, its labels or its spans."""
    if are_spans(given):
        return Block(make_sentence(line, [], text=text), write, raw=True, marks=marks_of(given))
    return Block(make_sentence(line, SPLITTER.words(text), None, given, text), write, raw=True)


def pair_block(
    line: Line, texts: Sequence[Any], given: Any, write: Callable[[Any], list[str]], layout: Layout
) -> Block:
    """A pair and any negatives, with its label. Only a blank row may lack a side."""
    is_blank = layout.every_row and not any(texts)
    for text, column in zip(texts, (layout.text or 0, *layout.partners)):
        if text is not None and not isinstance(text, str):
            raise line.error(f"expected a text in {layout.title(column)}, got {text!r:.40}")
    for text, column in zip(texts, (layout.text or 0, layout.partners[0])):
        if not (is_blank or (text or "").strip()):
            raise line.error(f"a side of the pair is missing, in {layout.title(column)}")
    first, second, *negatives = (text or "" for text in texts)
    sentence = make_sentence(line, [*SPLITTER.words(first), *SPLITTER.words(second)], None, given)
    sentence.pair = Pair(first, second)
    sentence.negatives = tuple(filter(str.strip, negatives))
    return Block(sentence, write, raw=True)


@contextlib.contextmanager
def at_line(line: Line) -> Iterator[None]:
    """A bad value is the file's fault, at this line."""
    try:
        yield
    except CorpusError:
        raise
    except (TypeError, ValueError) as error:
        raise line.error(str(error)) from None


def without_columns(format: str, sample: Sequence[Line], request: Request) -> Layout:
    """The layout of a format that has no columns to choose."""
    if request.chosen():
        raise CorpusError(f"{sample[0].source}: a column was chosen, but the format is {format}")
    return Layout(format)


def paragraphs(lines: Iterable[Line]) -> Iterator[list[Line] | Line]:
    """Each run of lines as a list, and each blank line alone."""
    run: list[Line] = []
    for line in lines:
        if line.text:
            run.append(line)
            check_length(line, len(run))
            continue
        if run:
            yield run
            run = []
        yield line
    if run:
        yield run


def starts_sentence(rows: Sequence[Row], row: Row, layout: Layout) -> bool:
    """Whether `row` is of another sentence than `rows`, by its numbers. A blank one goes on."""
    if layout.sentences is not None:
        for at in (layout.sentences, *layout.documents):
            if row.cells[at].strip() not in ("", rows[0].cells[at].strip()):
                return True
    if layout.positions is None:
        return False
    earlier = rows[-1].cells[layout.positions].strip()
    later = row.cells[layout.positions].strip()
    return later in ("0", "1") and earlier.isdecimal() and (earlier, later) != ("0", "1")


def as_cell(label: Label, forbidden: str = "\t") -> str:
    """A label, or a tuple of them, as text that stays in its cell."""
    label = () if label is None else label
    if isinstance(label, tuple):
        return ",".join(as_cell(own, forbidden + ",") for own in label) or "_"
    cell = str(label)
    breaking = [character for character in forbidden + "\r\n" if character in cell]
    if breaking or not cell.strip():
        cause = f"holds {breaking[0]!r}" if breaking else "is blank"
        raise ValueError(f"the label {cell!r} {cause}, which this format cannot write; use --json")
    return cell


def for_each_word(answer: Any, count: int) -> list[Any]:
    """A tagger's labels, or a classifier's repeated."""
    return answer if isinstance(answer, list) else [answer] * count


def new_name(layout: Layout) -> str:
    """For the column or key that `write` adds."""
    taken = {name.lower() for name in layout.names}
    name = "predicted" if any(map(names_labels, taken)) else "label"
    while name in taken:
        name += "_"
    return name


def entity_records(entities: Iterable[Entity]) -> list[dict[str, Any]]:
    return [{**own._asdict(), "confidence": round(own.confidence, 4)} for own in entities]


def as_json(record: Any) -> str:
    text = json.dumps(record, ensure_ascii=False)
    return _LINE_SEPARATOR.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
