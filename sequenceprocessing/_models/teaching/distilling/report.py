"""How near a student came, and how much faster and smaller it is."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...._feedback import warn
from ...network.network import Network
from .material import Material
from .subjects import Rows, Subject

FEW_TEXTS = 1000
TIMED_SECONDS = 0.5  # that the teacher is to take in each round of timing
ROUNDS = 3


class Distillation(NamedTuple):
    """Agreement and scores are on texts that the student never saw. Print it."""

    measure: str  # of the agreement, and of the scores
    agreement: float  # with the teacher; 1 is the most
    held_out: int  # texts, or a tagger's sentences
    trained_on: int
    speed_up: float  # on this machine, from texts to answers
    weights: int
    teacher_weights: int
    tested: int = 0  # of those held out, how many have gold labels
    score: float | None = None  # against those
    teacher_score: float | None = None

    def __str__(self) -> str:
        lines = [
            f"agreement: {self.agreement:.1%} ({self.measure}) on {self.held_out:,} held-out "
            f"texts, after training on {self.trained_on:,}",
            f"speed: {self.speed_up:,.{int(self.speed_up < 10)}f} times the teacher's",
            f"size: {self.weights:,} weights, where the teacher has {self.teacher_weights:,}",
        ]
        if self.tested:
            lines.insert(
                1,
                f"score: {self.score:.1%} on {self.tested:,} with gold labels, "
                f"where the teacher has {self.teacher_score:.1%}",
            )
        return "\n".join(lines)


def _weights(network: Network) -> int:
    return sum(math.prod(own.shape) for own in network.tensors().values())


def _speed_up(subject: Subject, student: Network, texts: Sequence[Any]) -> float:
    """The two take turns, each time on texts that the student's cache of words has not met."""

    def seconds(network: Network, some: Sequence[Any]) -> float:
        began = time.perf_counter()
        subject.answer(network, some)
        return time.perf_counter() - began

    count = 8
    while seconds(subject.teacher, texts[:count]) < TIMED_SECONDS and count * ROUNDS < len(texts):
        count *= 2
    seconds(student, texts[-1:])  # which compiles its program
    rounds = [texts[start : start + count] for start in range(0, len(texts), count)[:ROUNDS]]
    return float(
        np.median([seconds(subject.teacher, own) / seconds(student, own) for own in rounds])
    )


def examine(subject: Subject, student: Network, material: Material, answers: Rows) -> Distillation:
    """It warns of a student that does not seem fit to stand in for its teacher."""
    texts = [material.texts[place] for place in material.held]
    speed_up = _speed_up(subject, student, texts)
    ends = np.cumsum(list(map(subject.rows_in, texts)))
    found = np.split(subject.ask(student, texts), ends[:-1])
    expected = [answers[place] for place in material.held]
    report = Distillation(
        measure=subject.measure,
        agreement=subject.agreement(expected, found, student.task),
        held_out=len(texts),
        trained_on=len(material.learnt) + len(material.labelled),
        speed_up=speed_up,
        weights=_weights(student),
        teacher_weights=_weights(subject.teacher),
    )
    if material.tested:
        places, gold = zip(*material.tested)
        by_place = dict(zip(material.held, found))
        report = report._replace(
            tested=len(gold),
            score=subject.agreement(gold, [by_place[i] for i in places], student.task),
            teacher_score=subject.agreement(gold, [answers[i] for i in places], subject.task),
        )

    # Where nearly every text has one answer, a student that learnt nothing would agree well.
    mean = np.concatenate(expected).mean(0)
    constant = [np.broadcast_to(mean, own.shape) for own in expected]
    chance = subject.agreement(expected, constant, subject.task)
    is_better = report.score is not None and report.score > (report.teacher_score or 0)
    if report.agreement <= max(subject.enough, (1 + chance) / 2) and not is_better:
        blind = f", where one answer for all gives {chance:.1%}" if chance > 0.5 else ""
        warn(
            f"the student agrees with its teacher only to {report.agreement:.1%} "
            f"({report.measure}){blind}; give more texts like those that it will meet, "
            "or a larger student, such as some of the teacher's layers"
        )
    return report


def check_amount(material: Material) -> None:
    if (count := len(material.learnt) + len(material.labelled)) < FEW_TEXTS:
        warn(
            f"texts: {count:,} are few to learn from, and an agreement on {len(material.held):,} "
            "is rough; they need no labels, so give ten thousand or more"
        )
