"""The method: agree first, warm up, then alternate and take the median ratio."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

import sequenceprocessing as sp

Call = Callable[[], Any]
smoke = False  # run each call once, for its result alone
chosen_rounds: int | None = None  # in place of each row's own


class Result(NamedTuple):
    row: str
    workload: str
    peer: str
    ours_seconds: float
    peer_seconds: float
    ratio: float  # the peer's time over ours: the median of the rounds
    low: float  # and its quartiles
    high: float
    note: str = ""


def check(ours: Any, theirs: Any, tolerance: float) -> None:
    """Raises unless the results agree, relative to the largest of them."""
    if isinstance(ours, dict):
        ours, theirs = list(ours.values()), [theirs[name] for name in ours]
    if isinstance(ours, (list, tuple)):
        for a, b in zip(ours, theirs, strict=True):
            check(a, b, tolerance)
        return
    theirs = np.asarray(theirs.detach() if hasattr(theirs, "detach") else theirs)
    scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * scale)


def seconds(call: Call, repeat: int) -> float:
    start = time.perf_counter()
    for _ in range(repeat):
        call()
    return (time.perf_counter() - start) / repeat


def repeats(call: Call, span: float = 0.03) -> int:
    """Warms a call up, and says how many fill a span of time."""
    first = seconds(call, 1)
    return (
        1 if first > 0.3 else max(1, int(span / seconds(call, max(1, min(50, int(span / first))))))
    )


def best_seconds(call: Call) -> float:
    repeat = repeats(call)
    return min(seconds(call, repeat) for _ in range(5))


def alternate(calls: Mapping[Any, Call], rounds: int = 11, pause: float = 0.15) -> dict[Any, list]:
    """Each call's time in each round. The pause lets the last one's workers stop spinning."""
    if smoke:
        return {name: [seconds(call, 1)] * 2 for name, call in calls.items()}
    counts = {name: repeats(call) for name, call in calls.items()}
    times: dict[Any, list[float]] = {name: [] for name in calls}
    for _ in range(chosen_rounds or rounds):
        for name, call in calls.items():
            time.sleep(pause if sp.get_num_threads() > 1 else 0)
            if counts[name] > 1:
                call()
            times[name].append(seconds(call, counts[name]))
    return times


def ratio(row: str, workload: str, ours: list[float], peers: Mapping[str, list[float]]) -> Result:
    """Our times against those of the fastest peer."""
    peer = min(peers, key=lambda name: statistics.median(peers[name]))
    ratios = [theirs / own for own, theirs in zip(ours, peers[peer])]
    low, middle, high = statistics.quantiles(ratios, method="inclusive")
    medians = statistics.median(ours), statistics.median(peers[peer])
    return Result(row, workload, peer, *medians, middle, low, high)


def compare(
    row: str,
    workload: str,
    ours: Call,
    peers: Mapping[str, Call],
    rounds: int = 11,
    pause: float = 0.15,
) -> Result:
    """Times ours against the fastest peer."""
    times = alternate({"": ours, **peers}, rounds, pause)
    return ratio(row, workload, times.pop(""), times)
