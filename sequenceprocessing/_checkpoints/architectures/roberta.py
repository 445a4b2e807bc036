"""RoBERTa and XLM-R: BERT, with positions that start after the padding token's id."""

from __future__ import annotations

from ..config import Config
from .base import HeadLayout
from .bert import Bert
from .readout import Dense, Readout


class Roberta(Bert, model_type="roberta"):
    title = "Roberta"
    prefix = "roberta."
    types_pairs = False
    counts_from_padding = True
    defaults = {
        **Bert.defaults,
        "vocab_size": 50265,
        "pad_token_id": 1,
    }

    def configure(self, config: Config) -> None:
        super().configure(config)
        self.longest = self.positions - self.padding - 1

    def text_head(self) -> HeadLayout:
        dense = Dense("classifier.dense", self.width, "Tanh")
        return HeadLayout(Readout(("cls",), (dense,)), self.head_dropout, "classifier.out_proj")


class XlmRoberta(Roberta, model_type="xlm-roberta"):
    title = "XLMRoberta"
    defaults = {**Bert.defaults, "pad_token_id": 1}
