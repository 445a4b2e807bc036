"""What annotation tools write, as plain records: a text, and labels or spans under some key."""

from __future__ import annotations

import json
import math
from typing import Any, NamedTuple

from ..roles import names_labels
from ..spans import Mark, as_mark

Fields = dict[str, Any]

UNANNOTATED = "a task that nobody annotated is left out"
_DISPUTED = "a task has annotations that differ; its ground truth is read, or else its latest"
_LABEL_STUDIO = {"annotation_id", "lead_time"}  # in JSON-MIN and CSV
_DOCCANO = {"id", "text", "label", "Comments"}  # in CSV


class Record(NamedTuple):
    fields: Fields
    doubt: str | None = None


def plain(value: Any) -> Record | None:
    """None for a value that is no tool's record."""
    if isinstance(value, list) and list(map(type, value)) == [str, dict]:  # spaCy's pair
        value = {"text": value[0], **value[1]}
    if not isinstance(value, dict):
        return None
    if isinstance(value.get("data"), dict) and "text" not in value:
        runs = value.get("annotations", value.get("completions"))
        if isinstance(runs, list) or value.keys() <= {"id", "data", "meta", "predictions"}:
            return _of_task(value["data"], runs)
    fields = dict(value)
    if isinstance(cats := fields.get("cats"), dict):  # spaCy's
        scores = {name: own for name, own in cats.items() if isinstance(own, (int, float))}
        fields["cats"] = _one_or_several([name for name, own in scores.items() if own >= 0.5])
    if isinstance(groups := fields.get("spans"), dict) and "start" not in groups:  # spaCy's
        del fields["spans"]
        fields.update({f"spans.{name}": spans for name, spans in groups.items()})
    if isinstance(accepted := fields.get("accept"), list):  # Prodigy's
        config = fields.get("config")
        if not (isinstance(config, dict) and config.get("choice_style") == "multiple"):
            fields["accept"] = _one_or_several(accepted)
    if _are_objects(given := fields.get("annotations", []), {"label"}) and not are_spans(given):
        fields["annotations"] = _one_or_several([own["label"] for own in given])  # doccano's
    return Record(fields, UNANNOTATED if is_unannotated(fields) else None)


def _one_or_several(labels: list[Any]) -> Any:
    return labels[0] if len(labels) == 1 else labels


def _are_objects(value: Any, keys: set[str]) -> bool:
    is_list = isinstance(value, list) and bool(value)
    return is_list and all(isinstance(own, dict) and own.keys() >= keys for own in value)


def is_unannotated(fields: Fields) -> bool:
    return fields.keys() >= _LABEL_STUDIO and fields["annotation_id"] in (None, "")


def separator(names: tuple[str, ...]) -> str | None:
    """What joins the labels in a cell, where the columns show which tool wrote them."""
    return "#" if _DOCCANO.issubset(names) else None


def _of_task(data: Fields, runs: list[Any] | None) -> Record:
    """Label Studio's task. Labels that came with its data must not pass for the annotator's."""
    if runs is None:
        return Record(data)
    fields = {f"data.{key}" if names_labels(key) else key: own for key, own in data.items()}
    done = [run for run in runs if isinstance(run, dict)]
    done = [run for run in done if not (run.get("was_cancelled") or run.get("skipped"))]
    done.sort(key=lambda run: (bool(run.get("ground_truth")), str(run.get("created_at", ""))))
    if not done:
        return Record(fields, UNANNOTATED)
    *others, last = (_results(run.get("result")) for run in done)
    doubt = _DISPUTED if any(other != last for other in others) else None
    named = {f"result.{key}" if key in fields else key: own for key, own in last.items()}
    return Record({**fields, **named}, doubt)


def _results(results: Any) -> Fields:
    """By the name of the control that made them. Relations have none."""
    values: dict[str, list[Any]] = {}
    for result in results if isinstance(results, list) else ():
        if isinstance(result, dict) and "from_name" in result and "value" in result:
            values.setdefault(str(result["from_name"]), []).append(result["value"])
    return {
        name: sorted(own, key=repr) if are_spans(own) else labels_of(_one_or_several(own))
        for name, own in values.items()
    }


def labels_of(value: Any) -> Any:
    """A label or a list, from what may stand for one. Spaces around a label are no part of it."""
    if isinstance(value, dict) and value.keys() in ({"choices"}, {"rating"}):  # Label Studio's
        (chosen,) = value.values()
        return labels_of(_one_or_several(chosen) if isinstance(chosen, list) else chosen)
    if isinstance(value, list) and len(value) == 1 and _are_objects(value, {"rating"}):
        return labels_of(value[0])
    if isinstance(value, list):
        return [own.strip() if isinstance(own, str) else _whole(own) for own in value]
    return value.strip() or None if isinstance(value, str) else _whole(value)


def _whole(value: Any) -> Any:
    """pandas writes 1 as 1.0 in a column with gaps, and the gaps as NaN."""
    if isinstance(value, float) and (value.is_integer() or math.isnan(value)):
        return int(value) if value.is_integer() else None
    return value


def of_cell(cell: str) -> Any:
    """A table's label: the cell's text, unless that is spans or choices in JSON."""
    if cell.lstrip().startswith(('{"', '[{"', "[[")):
        try:
            value = json.loads(cell)
        except (ValueError, RecursionError):
            return cell.strip()
        if are_spans(value):
            return value
        if isinstance(value, dict) and isinstance(value.get("choices"), list):
            return labels_of({"choices": value["choices"]})
        if _are_objects(value, {"rating"}) and len(value) == 1:
            return str(labels_of(value))
    return cell.strip() or None


def are_spans(value: Any) -> bool:
    """By the first: a list of three, or an object with a start."""
    first = value[0] if isinstance(value, list) and value else None
    if isinstance(first, dict):
        return "start" in first or "start_offset" in first
    return isinstance(first, list) and len(first) == 3


def _with_integers(span: Any) -> Any:
    if isinstance(span, dict):
        return {key: _whole(value) for key, value in span.items()}
    return list(map(_whole, span)) if isinstance(span, list) else span


def marks_of(spans: Any) -> list[Mark]:
    """Label Studio gives a span a list of labels, and doccano once gave it a label's number."""
    if not isinstance(spans, list):
        raise ValueError(f"expected a list of spans, got {spans!r:.40}")
    marks = []
    for span in map(_with_integers, spans):
        if isinstance(span, dict) and isinstance(span.get("labels"), list):
            marks += [as_mark({**span, "label": label}) for label in span["labels"]]
        elif isinstance(span, dict) and type(span.get("label")) is int:
            marks.append(as_mark({**span, "label": str(span["label"])}))
        elif isinstance(span, list) and list(map(type, span)) == [int, int, int]:
            marks.append(as_mark([*span[:2], str(span[2])]))
        else:
            marks.append(as_mark(span))
    return marks
