"""A reader of pickles that hold plain data, which imports nothing and calls nothing that they name.

`pickle.Unpickler` is not enough, even with `find_class` replaced: a few bytes make it allocate
gigabytes for its memo, or hash a nest of tuples for ever. So `pickletools` parses the instructions,
and the few that PyTorch writes are carried out here.
"""

from __future__ import annotations

import pickletools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, BinaryIO, Callable

MOST_INSTRUCTIONS = 500_000  # a tensor takes about 30
MOST_DEPTH = 16
LONGEST_TEXT = 4096

_LITERALS = {
    *("BININT", "BININT1", "BININT2", "INT", "LONG1", "BINFLOAT", "NONE"),
    *("BINUNICODE", "SHORT_BINUNICODE", "BINSTRING", "SHORT_BINSTRING"),
}
_TUPLE_SIZES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


def unpickle(
    stream: BinaryIO, known: Mapping[str, object], persistent: Callable[[Any], Any]
) -> Any:
    """The stream's next pickle. An OrderedDict comes as a dict, and all keys are strings.

    `known` has what stands for each other "module.name" that it may use; a function there gets the
    tuple of a call's arguments. `persistent` gives the object for a persistent id.
    """
    machine = _Machine({"collections.OrderedDict": _ordered_dict, **known}, persistent)
    try:
        for name, argument in _instructions(stream):
            machine.step(name, argument)
        return machine.stack.pop()
    except (IndexError, KeyError):
        raise ValueError("its pickle is damaged: it uses a value that it has not made") from None


def _instructions(stream: BinaryIO) -> Iterator[tuple[str, Any]]:
    try:
        for count, (opcode, argument, _) in enumerate(pickletools.genops(stream)):
            if count == MOST_INSTRUCTIONS:
                raise ValueError(f"it has over {MOST_INSTRUCTIONS:,} instructions")
            if isinstance(argument, str) and len(argument) > LONGEST_TEXT:
                raise ValueError(f"it has a string of over {LONGEST_TEXT:,} characters")
            yield opcode.name, argument
    except (ValueError, DeprecationWarning) as error:  # the warning is of a bad escape
        raise ValueError(f"its pickle is cut short, damaged or too long: {error!s:.200}") from None


def _set_items(target: Any, items: Sequence[Any]) -> None:
    keys, values = items[::2], items[1::2]
    if type(target) is not dict or len(keys) != len(values):
        raise ValueError("its pickle is damaged: expected a dict, and a value for each key")
    if any(type(key) is not str for key in keys):
        raise ValueError("its pickle has a dict with a key that is not a string")
    target.update(zip(keys, values))


def _ordered_dict(arguments: tuple[Any, ...]) -> dict[str, Any]:
    """Python 2 passes a list of pairs. It is used up, or one list could be copied without end."""
    pairs = arguments[0] if arguments else []
    if type(pairs) is not list or any(type(pair) is not list or len(pair) != 2 for pair in pairs):
        raise ValueError("its pickle is damaged: expected pairs for an OrderedDict")
    made: dict[str, Any] = {}
    _set_items(made, [item for pair in pairs for item in pair])
    pairs.clear()
    return made


class _Machine:
    """The stack and the memo of one pickle."""

    def __init__(self, known: Mapping[str, object], persistent: Callable[[Any], Any]) -> None:
        self.stack: list[Any] = []
        self._below: list[list[Any]] = []  # the stack as it was at each mark
        self._memo: dict[int, Any] = {}
        self._depths: dict[int, tuple[int, object]] = {}  # by id, which holding the object keeps
        self._known = known
        self._persistent = persistent

    def step(self, name: str, argument: Any) -> None:
        if name in _LITERALS:
            self.stack.append(argument)
        elif name in _TUPLE_SIZES:
            self._push_tuple(self._pop(_TUPLE_SIZES[name]))
        elif name in _ACTIONS:
            _ACTIONS[name](self, argument)
        elif name not in ("PROTO", "FRAME", "STOP"):
            raise ValueError(f"its pickle has the instruction {name}, which weights do not need")

    def _pop(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def _mark(self) -> None:
        _check_depth(len(self._below) + 1)
        self._below.append(self.stack)
        self.stack = []

    def _pop_to_mark(self) -> list[Any]:
        items, self.stack = self.stack, self._below.pop()
        return items

    def _holding(self, container: Any, items: Sequence[Any]) -> Any:
        """Notes how deep a container is, now that it gets these items."""
        inner = max((self._depths.get(id(item), (0,))[0] for item in items), default=0)
        depth = max(inner + 1, self._depths.get(id(container), (0,))[0])
        _check_depth(depth)
        self._depths[id(container)] = depth, container
        return container

    def _push_tuple(self, items: list[Any]) -> None:
        self.stack.append(self._holding(tuple(items), items))

    def _append(self, items: list[Any]) -> None:
        if type(self.stack[-1]) is not list:
            raise ValueError("its pickle is damaged: expected a list to add to")
        self._holding(self.stack[-1], items).extend(items)

    def _set(self, items: list[Any]) -> None:
        _set_items(self._holding(self.stack[-1], items), items)

    def _remember(self, index: int) -> None:
        if index > MOST_INSTRUCTIONS:
            raise ValueError(f"its pickle asks for a memo of {index:,} entries")
        self._memo[index] = self.stack[-1]

    def _look_up(self, parts: Sequence[Any]) -> None:
        if any(type(part) is not str for part in parts):
            raise ValueError("its pickle is damaged: expected the name of a module")
        name = ".".join(parts)
        if name not in self._known:
            raise ValueError(
                f"its pickle names {name!r:.200}, which is not part of a dict of plain tensors; "
                "nothing in it was run"
            )
        self.stack.append(self._known[name])

    def _call(self) -> None:
        function, arguments = self._pop(2)
        if not callable(function) or type(arguments) is not tuple:
            raise ValueError("its pickle is damaged: expected a function and its arguments")
        self.stack.append(function(arguments))

    def _drop_attributes(self) -> None:
        """Those of a state dict hold its modules' versions."""
        self.stack.pop()
        if type(self.stack[-1]) is not dict:
            raise ValueError("its pickle sets the state of something that is not a dict")


def _check_depth(depth: int) -> None:
    if depth > MOST_DEPTH:
        raise ValueError(f"its pickle is nested over {MOST_DEPTH} deep")


_ACTIONS: dict[str, Callable[[_Machine, Any], None]] = {
    "NEWTRUE": lambda m, _: m.stack.append(True),
    "NEWFALSE": lambda m, _: m.stack.append(False),
    "EMPTY_LIST": lambda m, _: m.stack.append([]),
    "EMPTY_DICT": lambda m, _: m.stack.append({}),
    "MARK": lambda m, _: m._mark(),
    "TUPLE": lambda m, _: m._push_tuple(m._pop_to_mark()),
    "APPEND": lambda m, _: m._append(m._pop(1)),
    "APPENDS": lambda m, _: m._append(m._pop_to_mark()),
    "SETITEM": lambda m, _: m._set(m._pop(2)),
    "SETITEMS": lambda m, _: m._set(m._pop_to_mark()),
    "BINPUT": _Machine._remember,
    "LONG_BINPUT": _Machine._remember,
    "MEMOIZE": lambda m, _: m._remember(len(m._memo)),
    "BINGET": lambda m, index: m.stack.append(m._memo[index]),
    "LONG_BINGET": lambda m, index: m.stack.append(m._memo[index]),
    "GLOBAL": lambda m, names: m._look_up(names.split(" ")),
    "STACK_GLOBAL": lambda m, _: m._look_up(m._pop(2)),
    "REDUCE": lambda m, _: m._call(),
    "BUILD": lambda m, _: m._drop_attributes(),
    "BINPERSID": lambda m, _: m.stack.append(m._persistent(m.stack.pop())),
}
