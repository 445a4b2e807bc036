"""The whole way: ask the teacher, train the student, and examine it."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Callable

from ...._feedback import TruncationWarning, warn
from ...._files.container import Path
from ...network.network import Network
from ...network.parts import Task
from ...training.fit import fit
from ...training.history import Epoch
from .answers import Answers, Examiner
from .imitation import Imitation
from .material import Material
from .report import Distillation, check_amount, examine
from .students import Student


@contextlib.contextmanager
def _cuts() -> Iterator[list[int]]:
    """Collects the places of the texts that calls cut, in place of a warning from each."""
    places: list[int] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TruncationWarning)
        yield places
    for own in caught:
        if isinstance(own.message, TruncationWarning):
            places += own.message.places
        else:
            warn(own.message)


def teach(
    student: Student,
    task: Task,
    material: Material,
    callback: Callable[[Epoch], object] | None,
    checkpoint: Path | None,
    progress: bool,
) -> tuple[Network, list[Epoch], Distillation]:
    """The student's network for `task`, ready to answer; its epochs; and the report."""
    subject = student.subject
    check_amount(material)
    examiner = Examiner(subject.teacher, checkpoint, progress)

    def asked(name: str, texts: Sequence[Any]) -> Answers:
        ask = partial(subject.ask, subject.teacher)
        return examiner.answers(name, texts, ask, list(map(subject.rows_in, texts)), subject.width)

    with _cuts() as cut:
        answers = asked("texts", material.texts)
    if cut:
        message = f"texts: the teacher read only the start of {len(cut):,}, which are too long"
        warn(TruncationWarning(f"{message} for it; split them"))
    lessons = [(material.texts[i], answers[i]) for i in material.learnt] + material.labelled
    whole = len(lessons)
    if material.added:
        with _cuts():
            more = asked("excerpts", material.excerpts)
        lessons += [(material.excerpts[i], more[i]) for i in material.added]

    texts, rows = zip(*lessons)
    data = subject.pose(task, texts, rows, student.is_new)
    network, history = fit(
        Imitation(task, student, whole),
        *student.start(task, texts, rows, examiner),
        data,
        callback=callback,
        checkpoint=checkpoint,
        progress=progress,
    )
    network.task = task
    with _cuts():
        return network, history, examine(subject, network, material, answers)
