"""Layers over packed batches: one (tokens, features) matrix and a vector of lengths.

A layer takes its graph and a name, and then PyTorch's arguments. Its parameters have PyTorch's
names and layouts, so `layer.load_state_dict(module.state_dict())` ports a trained module.
"""

from ._attention import (
    MultiheadAttention,
    RotaryPositions,
    SinusoidalPositions,
    TransformerDecoderLayer,
    TransformerEncoderLayer,
)
from ._basic import Embedding, Layer, LayerNorm, Linear, Pooling, RMSNorm
from ._convolution import Conv1d
from ._crf import CRF
from ._recurrent import GRU, LSTM, RNN

__all__ = [
    "CRF",
    "GRU",
    "LSTM",
    "RNN",
    "Conv1d",
    "Embedding",
    "Layer",
    "LayerNorm",
    "Linear",
    "MultiheadAttention",
    "Pooling",
    "RMSNorm",
    "RotaryPositions",
    "SinusoidalPositions",
    "TransformerDecoderLayer",
    "TransformerEncoderLayer",
]
