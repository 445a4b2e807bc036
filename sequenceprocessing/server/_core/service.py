"""The models of a server, and how a request finds one."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping
from typing import Any

from ..._bridge.arguments import as_instance
from ..._models.api.model import Model
from ..._models.api.serving import facts_of
from .engine import Engine
from .limits import Limits
from .metrics import Metrics
from .refusals import Busy, Invalid, Unknown, log

KINDS = ("embedder", "reranker", "classifier", "regressor", "tagger")


class Served:
    """A model, and the account of its queue."""

    def __init__(self, name: str, model: Any, room: int, metrics: Metrics) -> None:
        if not as_instance(name, "a model's name", str) or not name.isprintable():
            raise ValueError(f"a model's name: expected printable characters, got {name!r}")
        if not isinstance(model, Model):
            raise TypeError(f"{name}: expected a model, such as an Embedder, got {model!r:.60}")
        self.name = name
        self.model: Any = model
        self.facts = facts_of(model)
        self.observe_batch = metrics.batches.labels(name).observe
        self._room = room
        self._queued = 0
        self._truncated = metrics.truncated.labels(name)
        self._has_cut = False
        metrics.queued.labels(name).set_function(lambda: self._queued)

    def reserve(self, tokens: int) -> int:
        """Gives what to `release`.

        A request counts for at most a quarter of the queue, so one of any size can get in. It may
        take half of the room that is left, so large ones never shut out small ones.
        """
        share = min(tokens, max(self._room // 4, 1))
        if self._queued and self._queued + 2 * share > self._room:
            raise Busy(f"the queue of {self.name} is full; try again shortly")
        self._queued += share
        return share

    def release(self, share: int) -> None:
        self._queued -= share

    def note_cut(self, count: int) -> None:
        self._truncated.inc(count)
        if not self._has_cut:
            self._has_cut = True
            log.warning(
                "%s has cut an input to the tokens that it reads; from now on only responses and "
                "metrics say so, and the setting `long` chooses another way",
                self.name,
            )


class Service:
    def __init__(self, models: Mapping[str, Any], limits: Limits) -> None:
        if not isinstance(models, Mapping):
            raise TypeError(f"models: expected a dict of them by name, got {models!r:.60}")
        if not models:
            raise ValueError("models: expected at least one")
        self.limits = limits
        self.metrics = Metrics()
        self.engine = Engine()
        self.started = int(time.time())
        self.models = {
            name: Served(name, model, limits.max_queued_tokens, self.metrics)
            for name, model in models.items()
        }

    def choose(self, name: str | None, *tiers: Collection[str]) -> Served:
        """The model of that name, or else the only one of the first tier of kinds that has any."""
        named = self.models.get(name or "")
        if named and any(named.facts.kind in kinds for kinds in tiers):
            return named
        for kinds in tiers:
            able = [own for own in self.models.values() if own.facts.kind in kinds]
            if len(able) == 1:
                return able[0]
            if able:
                names = ", ".join(repr(own.name) for own in able)
                if name:
                    raise Unknown(f"model: expected one of {names}, got {name!r:.80}")
                raise Invalid(f"model: several could answer, so name one of {names}")
        raise Unknown(f"model: this server has no {' or '.join(tiers[0])}")
