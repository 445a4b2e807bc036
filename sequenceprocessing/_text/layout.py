"""What the caller says about a file, and what is then decided about it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple, Union

Column = Union[int, str]  # a number from 0, or a name

WORKBOOK = "an Excel workbook"
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


def option(name: str) -> str:
    """An argument, as Python and the command line spell it."""
    return f"{name}= (--{name.replace('_', '-')})"


class Request(NamedTuple):
    """The arguments of `read_corpus`, and then what a command knows besides."""

    format: str | None = None
    column: Column | None = None
    word_column: Column | None = None
    text_column: Column | None = None
    sentence_column: Column | None = None
    header: bool | None = None
    encoding: str | None = None
    label_names: Mapping[int, str] | None = None
    label_separator: str | None = None
    offsets: str | None = None
    nested: str | None = None
    pair_column: Column | None = None

    remembered: Column | None = None  # a model's column, which serves if the file has it
    classes: Collection[object] = ()  # a model's labels, which show that a column holds labels
    tagging: bool = False  # labels are to be written, so none need be found
    dialogue: bool = False  # the rest of the file may wait for the answer to its first sentence
    of_texts: bool = False  # an answer is wanted for each text, however short, and not each word
    pairs: bool = True  # a row may be a pair of texts; otherwise such a file is refused
    delimiter: str | None = None  # of a table, if its container knows

    def chosen(self) -> dict[str, Column]:
        """The columns that the caller chose, by argument."""
        names = ("column", "word_column", "text_column", "sentence_column", "pair_column")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


class Layout(NamedTuple):
    """Columns count from 0. In JSON Lines they are the keys, in the order of `names`."""

    format: str
    width: int = 0
    names: tuple[str, ...] = ()
    delimiter: str = ""
    quoted: bool = False  # whether a columns file has its cells in quotes
    titles: tuple[int, ...] = ()  # the numbers of the lines above the data that are skipped
    header: int | None = None  # the number of its line

    words: int | None = None
    text: int | None = None
    partners: tuple[int, ...] = ()  # a pair's second text, and any negatives; `text`, if a list
    labels: int | None = None
    key: str | None = None  # within a CoNLL-U field
    spans: bool = False  # whether the labels are spans of characters
    sentences: int | None = None  # a column that changes where a sentence starts
    documents: tuple[int, ...] = ()  # those before it, within which its numbers may start again
    positions: int | None = None  # a column that counts the words of each sentence
    remembered: Column | None = None  # what a model is to remember of the labels' column
    separator: str | None = None  # between the labels in a cell
    label_names: Mapping[int, str] | None = None  # that the file keeps for its numbers

    container: str = ""
    unit: str = "line"  # what the numbers of lines count
    every_row: bool = False  # whether a blank row is a text too, so that no answer loses its row

    def title(self, column: int) -> str:
        name = self.names[column] if column < len(self.names) else ""
        return repr(name) if name else f"column {column}"

    def __str__(self) -> str:
        facts = [self.container or self.format]
        if facts == ["csv"] and self.width > 1:
            facts[0] += f" with {_DELIMITERS[self.delimiter]}"
        if self.titles:
            facts.append(f"skipping {self.unit} {', '.join(map(str, self.titles))}")
        if self.header:
            facts.append(f"a header on {self.unit} {self.header}")
        roles = {
            "words in": self.words,
            "texts in": self.text,
            "paired with": self.partners[0] if self.partners else None,
            "negatives from": self.partners[1] if self.partners[1:] else None,
            "sentences by": self.sentences,
            "spans in" if self.spans else "labels in": self.labels,
        }
        facts += [f"{role} {self.title(at)}" for role, at in roles.items() if at is not None]
        if self.key:
            facts[-1] += f" under {self.key!r}"
        return "; ".join(facts)
