"""CamemBERT: RoBERTa, trained on French."""

from __future__ import annotations

from .roberta import XlmRoberta


class Camembert(XlmRoberta, model_type="camembert"):
    title = "Camembert"
