"""What a model is made of. A model file holds these, so their meanings are fixed."""

from __future__ import annotations

from typing import NamedTuple

from .._bridge.arguments import as_choice, as_integer, as_real

ENCODERS = ("rnn", "gru", "lstm", "transformer")


class Settings(NamedTuple):
    encoder: str
    seed: int
    embedding_dim: int
    hidden_size: int
    num_layers: int
    num_heads: int
    dim_feedforward: int
    dropout: float
    features: str
    positions: str
    learning_rate: float

    def checked(self) -> Settings:
        sizes = ("embedding_dim", "hidden_size", "num_layers", "num_heads", "dim_feedforward")
        settings = Settings(
            encoder=as_choice(self.encoder, "encoder", ENCODERS),
            seed=as_integer(self.seed, "seed", 0),
            dropout=as_real(self.dropout, "dropout", 0, 0.99),
            features=as_choice(self.features, "features", ("all", "word")),
            positions=as_choice(self.positions, "positions", ("rotary", "sinusoidal")),
            learning_rate=as_real(self.learning_rate, "learning_rate", 0),
            **{name: as_integer(getattr(self, name), name, 1) for name in sizes},
        )
        pairs = 2 * self.num_heads if self.positions == "rotary" else 2
        if self.encoder == "transformer" and (
            self.embedding_dim % pairs or self.embedding_dim % self.num_heads
        ):
            raise ValueError(
                f"embedding_dim: {self.embedding_dim} does not divide into "
                f"{self.num_heads} heads of an even width"
            )
        return settings
