"""One text, cut into words in two ways, and labels that go from one way to the other."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterable, Sequence

from .characters import MARK, STOP, UNSPACED, skeleton
from .labels import Label
from .schemes import Scheme, Span, is_tag
from .splitting import Passage

_TIGHT = re.compile(f"[{UNSPACED}{STOP}]")


def joined(words: Sequence[str]) -> tuple[str, Passage] | None:
    """The text that words came from, if some are in a script that is written with no spaces."""
    if not _TIGHT.search(skeleton("".join(words))):
        return None
    parts = []
    passage = Passage(list(words), [], [])
    was_tight = True
    for word in words:
        shape = skeleton(word).strip(MARK)
        parts.append(word if was_tight or _TIGHT.match(shape) else f" {word}")
        passage.ends.append((passage.ends[-1] if passage.ends else 0) + len(parts[-1]))
        passage.starts.append(passage.ends[-1] - len(word))
        was_tight = _TIGHT.match(shape[-1:]) is not None
    return "".join(parts), passage


def holders(given: Passage, wanted: Passage) -> list[int]:
    """For each wanted word, the given word in which it starts, or else the one after it."""
    last = len(given.words) - 1
    return [min(bisect.bisect_right(given.ends, start), last) for start in wanted.starts]


def relabelled(
    labels: Sequence[Label], given: Passage, wanted: Passage, scheme: Scheme | None
) -> list[Label]:
    """The labels of the given words, for the wanted ones. A span stays one span."""
    sources = holders(given, wanted)
    found = [labels[source] for source in sources]
    if scheme is None or scheme.name == "plain":
        return found
    for _, start, end in scheme.spans(labels):
        inside = range(bisect.bisect_left(sources, start), bisect.bisect_left(sources, end))
        for place, tag in zip(inside, scheme.tags(labels[start], len(inside))):
            found[place] = tag
    return found


def tags_at(starts: Sequence[int], spans: Iterable[Span]) -> list[str]:
    """BIO tags for the words that begin at `starts`, from spans of characters."""
    tags = ["O"] * len(starts)
    for label, start, end in spans:
        first = bisect.bisect_left(starts, start)
        for place in range(first, bisect.bisect_left(starts, end)):
            tags[place] = f"{'B' if place == first else 'I'}-{label}"
    return tags


def all_tags(classes: Iterable[Label], scheme: Scheme) -> set[Label]:
    """Every tag that spans of these types may need, however many words they have."""
    tags = [label for label in classes if is_tag(label) and label != scheme.outside]
    return {own for label in tags for length in (1, 3) for own in scheme.tags(label, length)}
