"""From a model and raw texts to a smaller model."""

from __future__ import annotations

import numbers
from typing import Any, Callable, TypeVar

from ..._bridge.arguments import as_flag, as_integer
from ..._files.container import Path, check_writable
from ..pretrained.encoder import PretrainedEncoder
from ..tasks.classification import Classification
from ..teaching.distilling import students
from ..teaching.distilling.course import teach
from ..teaching.distilling.material import gather
from ..teaching.distilling.subjects import Subject, subject_of
from ..training.history import Epoch
from .embedder import Embedder
from .learner import Learner
from .model import Model
from .reranker import Reranker

M = TypeVar("M", bound=Model[Any])


def distil(
    teacher: M,
    texts: Any,
    student: int | M | None = None,
    labelled: Any = None,
    dev: Any = 0.05,
    *,
    excerpts: int | None = None,
    epochs: int | None = None,
    learning_rate: float | None = None,
    seed: int | None = None,
    callback: Callable[[Epoch], object] | None = None,
    checkpoint: Path | None = None,
    progress: bool = True,
) -> M:
    """A smaller model of the teacher's class, trained on its answers to unlabelled `texts`.

    `student` is None for the fastest good one, a number for so many of the teacher's layers, or an
    unfitted model to train. `labelled` is gold data to mix in: a corpus, or a pair (X, y). `dev` is
    the share of the texts to hold out, or gold data. The student's `distillation_` says how it did
    on those. A classifier also answers so many `excerpts` of each text: by default 4, and fewer for
    more texts. With `checkpoint`, the same call resumes, and does not ask the teacher again.
    """
    if not isinstance(teacher, Model):
        raise TypeError(f"teacher: expected a model, such as a Classifier, got {teacher!r:.60}")
    if callback is not None and not callable(callback):
        raise TypeError(f"callback: expected a function, got {type(callback).__name__}")
    if checkpoint is not None:
        check_writable(checkpoint)
    subject = subject_of(teacher._fitted())
    model: Any = student
    if isinstance(student, Model):
        kind = _given(subject, teacher, student)
    else:
        kind = _chosen(subject, teacher, student)
        model = object.__new__(type(teacher))
        model._recall({**teacher._describe(), "settings": kind.settings.to_json()})

    overrides = {"epochs": epochs, "learning_rate": learning_rate, "seed": seed}
    settings = kind.settings.replace(**{k: v for k, v in overrides.items() if v is not None})
    task = model._new_task(settings.checked())
    material = gather(subject, texts, labelled, dev, excerpts, task.settings.seed)
    shown = as_flag(progress, "progress")
    network, history, report = teach(kind, task, material, callback, checkpoint, shown)
    model._take(network)
    model.history_ = history
    model.distillation_ = report
    taught: M = model
    return taught


def _chosen(subject: Subject, teacher: Model[Any], layers: object) -> students.Student:
    encoder = subject.teacher.encoder
    depth = encoder.description.architecture.depth if isinstance(encoder, PretrainedEncoder) else 0
    if layers is None:
        if isinstance(teacher, Reranker):
            raise ValueError(
                "student: a reranker's must read two texts together, "
                "so give a number of layers, or another Reranker"
            )
        if isinstance(teacher, Embedder) and not depth:
            raise ValueError("teacher: it is static already, and no student is faster")
        return (students.Table if isinstance(teacher, Embedder) else students.Quick.usual)(subject)
    if not isinstance(layers, numbers.Integral) or isinstance(layers, bool):
        raise TypeError(
            f"student: expected None, a number of layers or a {type(teacher).__name__}, "
            f"got {layers!r:.60}"
        )
    if depth < 2:
        raise ValueError("student: a number needs a pretrained teacher with layers to spare")
    if isinstance(subject.task, Classification):
        subject.task.require_head("student")
    return students.Layers(subject, as_integer(layers, "student", 1, depth - 1))


def _given(subject: Subject, teacher: Model[Any], student: Any) -> students.Student:
    if student.kind != teacher.kind:
        raise TypeError(
            f"student: expected a model of the teacher's class, {type(teacher).__name__}, "
            f"got {type(student).__name__}"
        )
    if student is teacher or (isinstance(student, Learner) and student._network is not None):
        raise ValueError("student: it is trained already, and would be lost; give a new one")
    if isinstance(student, Embedder):
        return students.Projected(subject, student._fitted())
    student._settings.refuse(["class_weight"], "a student learns its teacher's probabilities")
    student._settings.refuse(["patience"], "the held-out texts are kept for the report")
    if student._network and student._task().classes == subject.task.classes:
        return students.Continued(subject, student._network)
    lent = subject.task.settings.pretrained
    if lent is not None and student._settings.subword_vectors == lent:
        return students.Quick(subject, student._settings)
    return students.Student(subject, student._settings)
