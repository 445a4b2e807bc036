"""How a corpus splits its words, as far as its vocabulary shows."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from .characters import LOWER, MARK, UNSPACED, UPPER, skeleton

LETTER = f"[A-Za-z{LOWER}{UPPER}{MARK}]"
SIDES = {"a": LETTER, "0": "[0-9]"}
CONNECTORS = "-/&'_+.,:"
JOINS = frozenset(a + mark + b for mark in CONNECTORS for a in SIDES for b in SIDES)

# English words that treebanks write as two.
_FUSED = (
    "can not|gon na|wan na|got ta|out ta|do nt|does nt|did nt|ca nt|wo nt|is nt|was nt|are nt|"
    "have nt|would nt|could nt|should nt|i m|i ve|that s|there s|they re|you re"
)
_INNER = re.compile(f"(?=({LETTER}|[0-9])([{CONNECTORS}])({LETTER}|[0-9]))")
_CLITIC = re.compile(f"n't|'{LETTER}{{1,4}}")
_ELISION = re.compile(f"{LETTER}{{1,6}}'")
_TRAILING = re.compile(f"{LETTER}{{4}}[,.!?]$")


class Conventions(NamedTuple):
    """The defaults are for a model that has no training words."""

    # Punctuation that stays inside a word, between a letter `a` or a digit `0` on each side.
    joins: tuple[str, ...] = ("0.0", "0,0", "0:0", "a'a", "a&a", "a_a", "a_0", "0_a", "0_0")
    clitics: tuple[str, ...] = ("n't", "'s", "'m", "'d", "'re", "'ve", "'ll")  # cut from the end
    elisions: tuple[str, ...] = ()  # cut from the start, as l' is
    fused: tuple[str, ...] = ()  # such as "can not"
    known: tuple[str, ...] = ()  # words that stay whole, whatever the rest says
    runs: bool = True  # whether ... and !! are one word
    initials: bool = True  # whether U.S. is one
    addresses: bool = True  # whether a web or mail address is
    mentions: bool = True  # whether @name and #topic are
    attached: bool = False  # whether only spaces part words, so that punctuation stays on them
    straighten: bool = False  # whether curly quotes are read as straight ones
    # Where a word is cut further, as spans of characters showed: see `Parts`.
    borders: tuple[str, ...] = ()
    prefixes: tuple[str, ...] = ()
    suffixes: tuple[str, ...] = ()


def observe(counts: Mapping[str, float]) -> Conventions:
    """All but `known`, from how often each folded word comes. What is not shown stays default."""
    default = Conventions()
    marked = {word: skeleton(word) for word in counts if not word.isalnum()}
    shapes = marked.values()
    total = sum(counts.values())
    clitics = [word for word, shape in marked.items() if _CLITIC.fullmatch(shape)]
    elisions = [word for word, shape in marked.items() if _ELISION.fullmatch(shape)]

    def usual(affix: str, hosts: list[str]) -> bool:
        """Whether it comes more often alone than on a word, and is no rare slip."""
        return counts[affix] >= max(sum(map(counts.__getitem__, hosts)), total / 20_000)

    def shown(pattern: str, alone: str) -> bool:
        """Whether words like this are there, or at least the piece they would leave is not."""
        return alone not in counts or any(map(re.compile(pattern).match, shapes))

    clitics = [c for c in clitics if usual(c, [w for w in marked if w != c and w.endswith(c)])]
    elisions = [e for e in elisions if usual(e, [w for w in marked if w != e and w.startswith(e)])]
    fused = [
        pair
        for pair in _FUSED.split("|")
        if "n't" in clitics
        and all(part in counts for part in pair.split())
        and counts.get(pair.replace(" ", ""), 0) < counts[pair.split()[1]] / 10
    ]
    few = len(counts) < 1000  # too few words to show that something never happens
    apostrophes = "'" in counts or any(word.endswith(default.clitics) for word in marked)
    trailing = sum(counts[word] for word, shape in marked.items() if _TRAILING.search(shape))
    return Conventions(
        joins=_joins(counts, marked),
        clitics=tuple(clitics) if apostrophes or clitics else default.clitics,
        elisions=tuple(elisions),
        fused=tuple(fused),
        runs=few or shown(r"([.!?-])\1", "."),
        initials=few or shown(rf"{LETTER}\.{LETTER}", "."),
        addresses=shown(r"https?://.", "http"),
        mentions=shown(r"@\w", "@") or (shown(f"#{LETTER}", "#") and "@" not in counts),
        attached=trailing > max(sum(counts.get(mark, 0) for mark in ",.!?"), total / 100),
    )


def _joins(counts: Mapping[str, float], marked: Mapping[str, str]) -> tuple[str, ...]:
    inside = dict.fromkeys(JOINS, 0.0)
    for word, shape in marked.items():
        if "://" not in shape and "@" not in shape[1:] and not _CLITIC.fullmatch(shape):
            for before, mark, after in set(_INNER.findall(shape)):
                inside[_side(before) + mark + _side(after)] += counts[word]
    numbers = sum(count for word, count in counts.items() if word.isdigit())
    found = []
    for join in sorted(JOINS):
        alone = counts.get(join[1], 0)
        if not inside[join]:
            unshown = not alone or (join[0] == "0" and not numbers)
            joined = unshown and join in Conventions().joins
        elif join[1] in ".,:":  # these stand alone in any corpus, so that says little
            joined = inside[join] >= (numbers / 500 if join[::2] == "00" else alone / 50)
        else:
            joined = inside[join] >= alone / (4 if join[::2] == "aa" else 20)
        if joined:
            found.append(join)
    return tuple(found)


def _side(character: str) -> str:
    return "0" if character.isdigit() else "a"


def may_be_known(word: str) -> bool:
    """Whether the rules could cut this word."""
    return 1 < len(word) <= 24 and (not word.isalnum() or UNSPACED in skeleton(word))
