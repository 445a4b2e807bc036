"""MPNet: RoBERTa, with a learnt bias for the distance from a query to a key."""

from __future__ import annotations

import numpy as np

from ..._bridge.arrays import Array
from ..._functions.structure.rearrange import take
from ..._ir.node import Node
from ..config import Config
from .bert import Names
from .blocks import Blocks
from .roberta import Roberta

BUCKETS = 32
REACH = 91  # the distance at which the last bucket starts


def _buckets() -> Array:
    """For each key - query from -REACH to REACH: exact up to 8, and then logarithmic."""
    offsets = np.arange(-REACH, REACH + 1)
    distances = np.abs(offsets)
    far = 8 + np.floor(np.log2(np.maximum(distances, 8) ** 2 / 64)).astype(np.int64)
    buckets: Array = np.where(distances < 8, distances, far) + (offsets > 0) * (BUCKETS // 2)
    return buckets


class MpNet(Roberta, model_type="mpnet"):
    title = "MPNet"
    prefix = "mpnet."
    only = {**Roberta.only, "relative_attention_num_buckets": BUCKETS}
    defaults = {**Roberta.defaults, "vocab_size": 30527}
    names = Names(
        query="attention.attn.q",
        key="attention.attn.k",
        value="attention.attn.v",
        attended="attention.attn.o",
        attention_norm="attention.LayerNorm",
    )

    def configure(self, config: Config) -> None:
        super().configure(Config({**config.given, "pad_token_id": 1}, self.defaults))
        self.head_dropout = self.dropout
        self.types = 0

    def tables(self, b: Blocks) -> list[Node]:
        table = b.parameter("encoder.relative_attention_bias.weight", BUCKETS, self.heads)
        return [take(table, _buckets()).T]
