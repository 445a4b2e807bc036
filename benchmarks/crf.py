"""A CRF's loss, forward and backward, and constrained decoding."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

import sequenceprocessing as sp

from .timing import Result, check, compare

SEQUENCES = 32
LONGEST = 40
LABELS = 17


def with_scan(crf: sp.layers.CRF, scores: sp.Node, labels: sp.Node, lengths: sp.Node) -> sp.Node:
    """The layer's loss, as a user would write it from simple functions."""
    over_labels = sp.ReduceJoin("sequence from, from to -> sequence to", "add", "logsumexp")
    first = np.equal(sp.Positions()(scores, lengths), 0)
    emitted = scores + np.where(first[:, None], crf.start, 0)

    def step(alpha: sp.Node, token: Any) -> Any:
        row, is_first = token
        inflow = over_labels(alpha, crf.transitions)
        alpha = row + np.where(is_first[:, None], 0, inflow)
        return alpha, alpha

    alpha, _ = sp.scan(step, np.zeros(crf.num_labels), (emitted, first), lengths)
    everything = sp.Reduce("sequence label -> sequence", "logsumexp")(alpha + crf.end).sum()

    steps = sp.take(crf.transitions.reshape(-1), labels[:-1] * crf.num_labels + labels[1:])
    gold = np.take_along_axis(emitted, labels[:, None], 1).sum()
    gold += np.where(first[1:], 0, steps).sum()
    gold += sp.take(crf.end, sp.take(labels, np.cumsum(lengths) - 1)).sum()
    return (everything - gold) / lengths.sum()


def in_pytorch(tables: Any, scores: Any, labels: Any, mask: Any) -> Any:
    """The usual loop, over a padded batch of (steps, sequences)."""
    transitions, start, end = tables
    alpha = start + scores[0]
    for row, running in zip(scores[1:], mask[1:]):
        following = (alpha[:, :, None] + transitions).logsumexp(1) + row
        alpha = torch.where(running[:, None], following, alpha)
    gold = (scores.gather(2, labels[..., None])[..., 0] * mask).sum()
    gold += (transitions[labels[:-1], labels[1:]] * mask[1:]).sum()
    gold += start[labels[0]].sum() + end[labels.gather(0, mask.sum(0, keepdim=True) - 1)].sum()
    return ((alpha + end).logsumexp(1).sum() - gold) / mask.sum()


def random_crf(labels: int, rng: np.random.Generator) -> tuple[sp.layers.CRF, sp.Node, sp.Node]:
    """The layer, and inputs for its scores and lengths."""
    g = sp.Graph()
    crf = sp.layers.CRF(g, "crf", labels)
    crf.load_state_dict({name: rng.standard_normal(x.shape) for name, x in crf.parameters.items()})
    return crf, g.input("scores", ("tokens", labels)), g.input("lengths", (None,), dtype="int64")


def loss(scale: int) -> Iterator[Result]:
    rng = np.random.default_rng(0)
    counts = rng.integers(1, LONGEST + 1, SEQUENCES * scale)
    inputs = {
        "scores": rng.standard_normal((counts.sum(), LABELS), np.float32),
        "labels": rng.integers(0, LABELS, counts.sum()),
        "lengths": counts,
    }
    crf, scores, lengths = random_crf(LABELS, rng)
    labels = crf.graph.input("labels", ("tokens",), dtype="int64")

    def padded(packed: Any) -> Any:
        return torch.nn.utils.rnn.pad_sequence(torch.tensor(packed).split(counts.tolist()))

    tables = [torch.tensor(table, requires_grad=True) for table in crf.state_dict().values()]
    batch = padded(inputs["scores"]).requires_grad_()
    gold = padded(inputs["labels"])
    mask = padded(np.ones(counts.sum(), bool))

    def theirs() -> Any:
        value = in_pytorch(tables, batch, gold, mask)
        return value, *torch.autograd.grad(value, [batch, *tables])

    value, of_batch, *of_tables = theirs()
    expected = [of_batch.transpose(0, 1)[mask.T], *of_tables]
    for name, node in [
        ("written with `scan`", with_scan(crf, scores, labels, lengths)),
        ("`layers.CRF`", crf.loss(scores, labels, lengths)),
    ]:
        program = crf.graph.compile(node, wrt=[scores, *crf.parameters.values()])
        found, gradients = program.value_and_grad(inputs)
        check(found, value, 1e-5)
        for ours, wanted in zip(gradients.values(), expected, strict=True):
            check(ours * counts.sum(), wanted * counts.sum(), 1e-4)  # a mean would hide mistakes
        yield compare(
            "crf",
            f"CRF loss, {name}: {len(counts)} sequences of up to {LONGEST}, {LABELS} labels",
            lambda program=program: program.value_and_grad(inputs),
            {"PyTorch": theirs},
        )


def decoding(scale: int) -> Iterator[Result]:
    """Random scores are the hard case: few labels can be ruled out early."""
    rng = np.random.default_rng(0)
    role = np.array(["O", *"BIES" * 250])
    kind = np.array([-1, *np.repeat(range(250), 4)])
    continues = np.isin(role, ["I", "E"])
    inside = np.isin(role, ["B", "I"])
    follows = np.where(continues, inside[:, None] & (kind[:, None] == kind), ~inside[:, None])
    allowed = (~continues, follows, ~inside)
    crf, scores, lengths = random_crf(len(role), rng)
    words = 2000 * scale
    inputs = {"scores": rng.standard_normal((words, len(role)), np.float32), "lengths": [words]}
    program = crf.graph.compile(crf.decode(scores, lengths, allowed))
    state = crf.state_dict()
    start, transitions, end = (
        torch.tensor(np.where(mask, state[name], -np.inf))
        for name, mask in zip(("start", "transitions", "end"), allowed)
    )
    rows = torch.tensor(inputs["scores"])

    @torch.inference_mode()
    def theirs() -> Any:
        totals = [start + rows[0]]
        for row in rows[1:]:
            before = totals[-1] - totals[-1].max()
            totals.append((before[:, None] + transitions).amax(0) + row)
        path = [(totals[-1] + end).argmax()]
        for before in totals[-2::-1]:
            path.append((before + transitions[:, path[-1]]).argmax())
        return torch.stack(path[::-1])

    check(program.run(inputs), theirs(), 0)
    yield compare(
        "crf",
        f"Constrained Viterbi, {len(role):,} IOBES labels, {words:,} words",
        lambda: program.run(inputs),
        {"PyTorch": theirs},
        rounds=5,
    )


def row(scale: int) -> Iterator[Result]:
    yield from loss(scale)
    yield from decoding(scale)
