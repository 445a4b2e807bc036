"""What a server takes on."""

from __future__ import annotations

from typing import NamedTuple

from ..._bridge.arguments import as_choice, as_integer
from ..._models.network.long import WAYS


class Limits(NamedTuple):
    long: str = "cut"
    max_body_bytes: int = 16 * 2**20
    max_inputs: int = 2048
    max_queued_tokens: int = 250_000  # for each model

    def checked(self) -> Limits:
        as_choice(self.long, "long", WAYS)
        for name in self._fields[1:]:
            as_integer(getattr(self, name), name, 1)
        return self
