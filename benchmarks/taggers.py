"""Training and serving taggers. They need the slot corpus."""

from __future__ import annotations

import functools
import io
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.utils import rnn

import sequenceprocessing as sp

from .limits import of_peak
from .timing import Result, check, compare

WIDTH, BATCH = 128, 32
SETTINGS = {"features": "word", "dropout": 0, "positions": "sinusoidal"}
# Multiply-adds for each word, forward, without the output layer and attention's scores.
WORK = {"lstm": 2 * 4 * WIDTH * 2 * WIDTH, "transformer": 2 * WIDTH * (4 * WIDTH + 2 * 256)}


@functools.cache
def corpus(part: str) -> sp.Corpus:
    return sp.read_corpus(
        Path(os.environ["SEQUENCEPROCESSING_CORPORA"]) / f"slot-atis-en-{part}.txt"
    )


class Peer(nn.Module):
    """The same network in PyTorch, with our weights."""

    def __init__(self, encoder: str, state: dict[str, Any]) -> None:
        super().__init__()
        self.embedding = nn.Embedding(*state["embedding.weight"].shape)
        self.output = nn.Linear(*state["output.weight"].shape[::-1])
        if encoder == "lstm":
            self.encoder: Any = nn.LSTM(WIDTH, WIDTH, bidirectional=True, batch_first=True)
        else:
            block = nn.TransformerEncoderLayer(WIDTH, 4, 256, dropout=0, batch_first=True)
            self.encoder = nn.TransformerEncoder(block, 2, enable_nested_tensor=False)
        angles = torch.arange(512)[:, None] * 1e4 ** (-torch.arange(0, WIDTH, 2) / WIDTH)
        self.register_buffer(
            "places", torch.stack([angles.sin(), angles.cos()], -1).flatten(1), persistent=False
        )
        self.load_state_dict({name: torch.from_numpy(array) for name, array in state.items()})

    def forward(self, ids: Any, lengths: Any = None, packed: bool = False) -> Any:
        """The scores of the real tokens of a padded batch, or of one sentence."""
        x = self.embedding(ids)
        real = None if lengths is None else torch.arange(ids.shape[1]) < lengths[:, None]
        if not isinstance(self.encoder, nn.LSTM):
            x = self.encoder(
                x + self.places[: ids.shape[1]],
                src_key_padding_mask=None if real is None else ~real,
            )
        elif packed:
            x = rnn.pad_packed_sequence(
                self.encoder(rnn.pack_padded_sequence(x, lengths, True, False))[0], True
            )[0]
        else:  # its reverse pass reads the padding, which is not right, but people do it for speed
            x = self.encoder(x)[0]
        return self.output(x[0] if real is None else x[real])


def ported(encoder: str) -> tuple[Any, Peer, Any]:
    """A tagger, the peer with its weights, and the peer's way from words to ids."""
    tagger = sp.Tagger(encoder, **SETTINGS).fit(corpus("train"), epochs=1, progress=False)
    numbers = {word: i for i, word in enumerate(tagger._fitted().featurizer.words, 1)}
    return (
        tagger,
        Peer(encoder, tagger.state_dict()),
        lambda words: [numbers.get(word, 0) for word in words],
    )


def speeds(result: Result, words: int) -> str:
    return (
        f"{words / result.ours_seconds:,.0f} against {words / result.peer_seconds:,.0f} words/s; "
    )


def training(row: str, encoder: str, scale: int) -> Iterator[Result]:
    """One epoch. Ours is a whole `fit`, set-up included; the peer's is its loop."""
    train, batch_size = corpus("train"), BATCH * scale
    tagger, peer, ids_of = ported(encoder)
    classes = {label: i for i, label in enumerate(tagger.classes_)}
    ids = [torch.tensor(ids_of(sentence.words)) for sentence in train]
    labels = [
        torch.tensor([classes.get(label, 0) for label in sentence.labels]) for sentence in train
    ]
    optimizer = torch.optim.Adam(peer.parameters(), fused=True)

    def scores(batch: Any, packed: bool) -> Any:
        return peer(
            rnn.pad_sequence([ids[i] for i in batch], True),
            torch.tensor([len(ids[i]) for i in batch]),
            packed,
        )

    def epoch(packed: bool) -> None:
        for batch in torch.randperm(len(ids)).split(batch_size):
            optimizer.zero_grad()
            nn.functional.cross_entropy(
                scores(batch.tolist(), packed), torch.cat([labels[i] for i in batch.tolist()])
            ).backward()
            optimizer.step()

    check(
        np.concatenate(tagger.predict_proba(train[:BATCH])),
        scores(range(BATCH), True).softmax(1),
        1e-4,
    )
    peers = {"PyTorch padded": functools.partial(epoch, False)}
    if encoder == "lstm":
        peers["PyTorch packed"] = functools.partial(epoch, True)
    fit = functools.partial(
        sp.Tagger(encoder, **SETTINGS).fit, train, epochs=1, batch_size=batch_size, progress=False
    )
    result, words = (
        compare(row, f"train the {encoder} tagger, batch {batch_size}", fit, peers, rounds=7),
        sum(map(len, train)),
    )
    yield of_peak(
        result, 6 * words * (WORK[encoder] + peer.output.weight.numel()), note=speeds(result, words)
    )


def onnx_session(peer: Peer) -> Any:
    import onnxruntime

    file, options = io.BytesIO(), onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = sp.get_num_threads(), 3
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        example = torch.ones((1, 11), dtype=torch.int64)
        if isinstance(peer.encoder, nn.LSTM):
            torch.onnx.export(
                peer,
                (example,),
                file,
                input_names=["ids"],
                dynamic_axes={"ids": {1: "n"}},
                dynamo=False,
            )
        else:  # the older exporter fixes the length inside attention
            shapes = {"ids": {1: torch.export.Dim("n", max=512)}}
            exported = torch.onnx.export(
                peer, (example,), input_names=["ids"], dynamic_shapes=shapes, verbose=False
            )
            file.write(exported.model_proto.SerializeToString())
    return onnxruntime.InferenceSession(file.getvalue(), options, ["CPUExecutionProvider"])


def serving(encoder: str, scale: int) -> Iterator[Result]:
    """From words to labels, one sentence a call. At scale, a sentence is several joined."""
    test = [sentence.words for sentence in corpus("test")]
    sentences = [
        [word for words in test[i : i + scale] for word in words]
        for i in range(0, len(test), scale)
    ]
    tagger, peer, ids_of = ported(encoder)
    session, classes = onnx_session(peer.eval()), tagger.classes_

    def onnx(words: list[str]) -> Any:
        return session.run(None, {"ids": np.array([ids_of(words)])})[0]

    for words in sentences[:20]:
        check(tagger.predict_proba([words])[0], sp.Softmax()(onnx(words)), 1e-4)
    result = compare(
        "tag",
        f"tag with the {encoder}, a sentence a call",
        lambda: [tagger.predict([words]) for words in sentences],
        {
            "ONNX Runtime": lambda: [
                [classes[i] for i in onnx(words).argmax(1).tolist()] for words in sentences
            ]
        },
    )
    count = sum(map(len, sentences))
    yield of_peak(
        result, 2 * count * (WORK[encoder] + peer.output.weight.numel()), note=speeds(result, count)
    )
