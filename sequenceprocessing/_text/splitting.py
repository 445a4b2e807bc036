"""From raw text to sentences and words, each with its place in the caller's string."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._bridge.arguments import as_choice, as_flag
from .characters import (
    CHUNK,
    EMOJI,
    FLAG,
    JOINER,
    MARK,
    STOP,
    STRAIGHT,
    UNSPACED,
    folded,
    skeleton,
)
from .conventions import JOINS, LETTER, SIDES, Conventions, may_be_known, observe
from .parts import MarkedWord, Parts, learn_parts, marked_words
from .sentences import Sentence, as_strings

LONGEST_SENTENCE = 400  # words; a longer run is cut, so that memory does not grow with a document
LONGEST_WORD = 10_000  # characters; a longer run is cut, likewise
MAX_KNOWN = 50_000
_CACHED_CHUNKS = 20_000
_LONGEST_CACHED = 40

_Cuts = Iterable[tuple[int, int]]

_MARKS = f"[{MARK}{JOINER}]*"
_ALPHANUMERIC = f"[{LETTER[1:-1]}0-9{JOINER}]"
_NAME = f"[{_ALPHANUMERIC[1:-1]}_]"
# Every repeat that can fail is bounded, so that no text takes quadratic time.
_IN_ADDRESS = f"[{_NAME[1:-1]}/#=&%+~@$*-]"
_PATH = rf"(?:[.,:;!?']{{0,3}}{_IN_ADDRESS}|\({_IN_ADDRESS}{{1,64}}\))"
_ADDRESS = (
    rf"(?i:(?:https?|ftp)://|www\.){_PATH}+"
    rf"|{_NAME}[{_NAME[1:-1]}.+-]{{0,63}}@{_NAME}+(?:[.-]{_NAME}+)*"
    rf"|(?:[A-Za-z0-9-]{{1,63}}\.){{1,4}}(?:com|org|net|edu|gov|io)(?!{_NAME})(?:/{_PATH}*)?"
)
_TITLES = "mr mrs ms dr prof st mt jr sr gen gov sen rep rev capt lt col sgt vs inc ltd corp"
_ABBREVIATIONS = frozenset(f"{_TITLES} co no fig al cf ca approx etc dept vol pp".split())
_END = re.compile(f"[.!?{STOP}]+")
_CLOSERS = frozenset("\"')]}’”»」』）")
_BLANK_LINE = re.compile(r"\n[^\n]*\n|\r[^\r]*\r|[\f\u2029]")
LINE_END = re.compile(r"[\n\r\v\f\x85\u2028\u2029]")


class Entity(NamedTuple):
    """`text` is the document from `start` up to, but not including, `end`."""

    label: Any
    start: int
    end: int
    text: str
    confidence: float


class Passage(NamedTuple):
    """A sentence of a document: word `i` is written from `starts[i]` up to `ends[i]`."""

    words: list[str]
    starts: list[int]
    ends: list[int]


def _word_pattern(rules: Conventions) -> re.Pattern[str]:
    """Matches one word of a skeleton. Each alternative is tried before those after it."""
    inner = set(rules.joins)
    if rules.clitics or rules.elisions:  # they are cut from the word that they are written on
        inner |= {"a'a", "0'a"}
    joins = [f"(?<={SIDES[j[0]]}){re.escape(j[1])}(?={SIDES[j[2]]})" for j in sorted(inner)]
    kinds = [
        (rules.attached, f"[^{UNSPACED}{STOP}]+"),
        (rules.addresses, _ADDRESS),
        (rules.mentions, f"(?<!{_NAME})(?:@|#(?={LETTER})){_NAME}+"),
        (rules.initials, rf"(?:{LETTER}\.){{2,}}(?!{LETTER})|(?i:{_TITLES.replace(' ', '|')})\."),
        (True, f"[0-9#*]{MARK}{{2}}"),  # a key cap
        (True, f"{_ALPHANUMERIC}+(?:(?:{'|'.join(joins) or '(?!)'}){_ALPHANUMERIC}+)*"),
        (True, f"{FLAG}{{2}}|{EMOJI}(?:{MARK}|{JOINER}{EMOJI}?)*"),
        (rules.runs, r"[.!?]{2,}|(?P<repeated>[-*=_~+<>#$])(?P=repeated)+"),
        (True, f".{_MARKS}"),
    ]
    return re.compile("|".join(pattern for wanted, pattern in kinds if wanted))


class Splitter:
    """Splits text by a corpus's conventions, in one pass. Threads may share one."""

    def __init__(self, conventions: Conventions | None = None) -> None:
        self.conventions = conventions or Conventions()
        self._cache: dict[str, _Cuts] = {}
        rules = [frozenset(getattr(self.conventions, name)) for name in Parts._fields]
        self._parts = Parts(*rules) if any(rules) else None

    @property
    def cuts_words(self) -> bool:
        """Whether it has learnt to give parts of words."""
        return self._parts is not None

    @classmethod
    def learn(cls, words: Iterable[str], annotated: Iterable[Sentence] = ()) -> Splitter:
        """From the words of a corpus, each as often as it comes, and its sentences with spans."""
        whole = cls._of_counts(Counter(words))
        marked: Counter[MarkedWord] = Counter()
        for sentence in annotated:
            if sentence.text is not None and sentence.spans is not None:
                places = whole.places(sentence.text)
                marked.update(marked_words(sentence.text, sentence.spans, places))
        return cls(whole.conventions._replace(**learn_parts(marked)._asdict()))

    @classmethod
    def of_vocabulary(cls, words: Sequence[str]) -> Splitter:
        """From distinct words, the commonest first. Zipf's law stands in for their counts."""
        return cls._of_counts({word: len(words) / rank for rank, word in enumerate(words, 1)})

    @classmethod
    def _of_counts(cls, given: Mapping[str, float]) -> Splitter:
        counts: dict[str, float] = {}
        for word, count in given.items():
            key = folded(word)
            counts[key] = counts.get(key, 0) + count
        curly = sum(count for word, count in given.items() if word.translate(STRAIGHT) != word)
        straight = sum(count for word, count in given.items() if "'" in word or '"' in word)
        rules = observe(counts)._replace(straighten=straight > 10 * curly)
        by_rule = cls(rules)
        known = [
            word
            for word in sorted(filter(may_be_known, counts), key=lambda word: -counts[word])
            if _is_usually_whole(word, by_rule.words(word), counts)
        ]
        return cls(rules._replace(known=tuple(known[:MAX_KNOWN])))

    def to_dict(self) -> dict[str, Any]:
        """Rules for parts of words are left out unless in use, as older readers refuse them."""
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in self.conventions._asdict().items()
            if value or name not in Parts._fields
        }

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Splitter:
        checked: dict[str, Any] = {}
        for name, value in dict(fields).items():
            default = getattr(Conventions(), as_choice(name, "splitter", Conventions._fields))
            is_flag = isinstance(default, bool)
            checked[name] = as_flag(value, name) if is_flag else tuple(as_strings(value, name))
        for join in checked.get("joins", ()):
            as_choice(join, "joins", sorted(JOINS))
        return cls(Conventions(**checked))

    def __reduce__(self) -> tuple[Any, ...]:
        return Splitter, (self.conventions,)

    def words(self, text: str) -> list[str]:
        """All the words of a text, whatever its sentences."""
        return [word for word, _, _ in self.places(text)]

    def places(self, text: str) -> Iterator[tuple[str, int, int]]:
        """Each word, with its start and its end."""
        straighten = self.conventions.straighten
        for match in CHUNK.finditer(text):
            offset, after = match.span()
            if after - offset > LONGEST_WORD:
                yield from self._places_in_windows(text, offset, after)
                continue
            chunk = match[0]
            if straighten and not chunk.isascii():
                chunk = chunk.translate(STRAIGHT)
            for start, end in self._cache.get(chunk) or self._cut(chunk):
                yield chunk[start:end], offset + start, offset + end

    def _places_in_windows(
        self, text: str, first: int, after: int
    ) -> Iterator[tuple[str, int, int]]:
        """For a long run with no space. A window has room for the last word that starts in it."""
        done = first
        while done < after:
            offset = max(done - 1, first)  # the patterns look one character back
            window = text[offset : min(done + 2 * LONGEST_WORD, after)]
            if self.conventions.straighten:
                window = window.translate(STRAIGHT)
            for start, end in self._scan(window, done - offset, min(LONGEST_WORD, len(window))):
                done = offset + end
                yield window[start:end], offset + start, done

    def sentences(self, text: str, lines: bool = False) -> Iterator[Passage]:
        """Sentences end at a stop or a blank line, and with `lines` at every line end."""
        breaks = (LINE_END if lines else _BLANK_LINE).search
        current = Passage([], [], [])
        after = 0  # the word before
        for word, start, end in self.places(text):
            if current.words and (
                breaks(text, after, start) or _ends_before(current.words, word, after < start)
            ):
                yield current
                current = Passage([], [], [])
            elif len(current.words) == LONGEST_SENTENCE:
                cut = _gentlest_cut(current.words)
                yield Passage(current.words[:cut], current.starts[:cut], current.ends[:cut])
                current = Passage(current.words[cut:], current.starts[cut:], current.ends[cut:])
            current.words.append(word)
            current.starts.append(start)
            current.ends.append(end)
            after = end
        if current.words:
            yield current

    @functools.cached_property
    def _pattern(self) -> re.Pattern[str]:
        return _word_pattern(self.conventions)

    @functools.cached_property
    def _known(self) -> dict[str, bool]:
        """Each start of a known word, and whether it is a whole one."""
        known = self.conventions.known
        starts = {word[:length]: False for word in known for length in range(1, len(word))}
        return {**starts, **dict.fromkeys(known, True)}

    @functools.cached_property
    def _fused(self) -> dict[str, int]:
        return {pair.replace(" ", ""): pair.find(" ") for pair in self.conventions.fused}

    def _cut(self, chunk: str) -> _Cuts:
        """The words of a run of characters that has no space."""
        if len(chunk) > _LONGEST_CACHED:
            return self._scan(chunk, 0, len(chunk))
        if len(self._cache) >= _CACHED_CHUNKS:
            self._cache.clear()
        cuts = self._cache[chunk] = tuple(self._scan(chunk, 0, len(chunk)))
        return cuts

    def _scan(self, chunk: str, start: int, stop: int) -> _Cuts:
        """The words that start from `start` up to `stop`, in their parts."""
        words = self._whole_words(chunk, start, stop)
        if (parts := self._parts) is None:
            return words
        return ((at + a, at + b) for at, end in words for a, b in parts.of(chunk[at:end]))

    def _whole_words(self, chunk: str, start: int, stop: int) -> _Cuts:
        shape = skeleton(chunk)
        while start < stop:
            end = self._end_of_word(shape, start)
            if whole := self._end_of_known(chunk, shape, start, end):
                yield start, whole
                start = whole
                continue
            if cut := self._affix_cut(chunk[start:end]):
                yield start, start + cut
                start += cut
            yield start, end
            start = end

    def _end_of_word(self, shape: str, start: int) -> int:
        match = self._pattern.match(shape, start, start + LONGEST_WORD)
        return match.end() if match else start + 1

    def _end_of_known(self, chunk: str, shape: str, start: int, end: int) -> int | None:
        """The end of the longest known word that starts here, and ends where a word may."""
        found = None
        while (whole := self._known.get(folded(chunk[start:end]))) is not None:
            if whole:
                found = end
            if end == len(chunk):
                break
            end = self._end_of_word(shape, end)
        return found

    def _affix_cut(self, word: str) -> int:
        """Where a word is cut after an elision, before a clitic or between two fused; else 0."""
        if len(word) > _LONGEST_CACHED:
            return 0
        key = folded(word)
        if "'" not in key:
            return max(self._fused.get(key, 0), 0)
        for elision in self.conventions.elisions:
            if key.startswith(elision) and key != elision:
                return skeleton(word).find("'") + 1
        for clitic in self.conventions.clitics:
            if key.endswith(clitic) and key != clitic:
                return max(skeleton(word).rfind("'") - clitic.find("'"), 0)
        return 0


SPLITTER = Splitter()  # by the default rules


def _is_usually_whole(word: str, pieces: list[str], counts: Mapping[str, float]) -> bool:
    """Whether a word that the rules cut is a convention, as e-mail is, and no slip, as `it.` is."""
    if len(pieces) < 2 or "".join(pieces) != word:
        return False
    if UNSPACED in skeleton(word):
        return True
    weight = 1 if word[-1] in ".,!?:;" else 20  # a stop is often left on a word by mistake
    return weight * counts[word] >= min(counts.get(piece, 0) for piece in pieces)


def _ends_before(words: list[str], word: str, spaced: bool) -> bool:
    """Whether `word` starts a new sentence after `words`. `spaced`: with a space before it."""
    if words[-1][-1].isalnum():
        return False
    last = len(words) - 1
    while last > max(len(words) - 4, 0) and words[last] in _CLOSERS:
        last -= 1
    stop = skeleton(words[last])
    if stop[-1] == STOP:
        return word not in _CLOSERS and not _END.fullmatch(skeleton(word))
    if not spaced or stop[-1] not in ".!?" or word in (",", ";", ")", "]"):
        return False
    if stop[-1] != ".":
        return last == len(words) - 1 or not word[0].islower()
    # The stop may be part of its word, as in Mr. and in a corpus that leaves punctuation attached.
    stem = words[last].rstrip(".") or (words[last - 1] if last else "")
    if stem.lower() in _ABBREVIATIONS or (len(stem.rpartition(".")[2]) == 1 and stem[-1].isalpha()):
        return False
    if word[0].isdigit():
        return not stem.isdigit()
    return not word.islower() or (len(stem) > 3 and not stop.endswith(".."))


def _gentlest_cut(words: list[str]) -> int:
    """After the last punctuation of the second half, or else between two words in lower case."""
    places = range(len(words) - 1, len(words) // 2, -1)
    after_punctuation = (i for i in places if words[i - 1] in (".", ",", ";", ":", "，", "、"))
    in_lower_case = (i for i in places if words[i - 1].islower() and words[i].islower())
    return next(after_punctuation, 0) or next(in_lower_case, len(words))
