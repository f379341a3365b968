"""One stand-in for the objects of all the seeds, on which `update` can run once for them all.

The stand-in gets an attribute only when the code reads it, and only if the seeds agree on it. Its
tensors share their memory with theirs. Whatever else it changes is held back until `commit`, so
that `undo` can leave every seed as it was.
"""

import copy
import dis
import operator
from collections import deque
from collections.abc import Callable, Container, Sequence
from functools import partial
from itertools import compress, pairwise
from types import CellType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor, nn

from rlkit.stacked import private
from rlkit.stacked.fast_layers import FastForward, FastStep
from rlkit.stacked.tensors import PerSeed, Stacked, Unstackable, copies_by_seed, stacked
from rlkit.support.object_state import find

_SCALARS = (type(None), int, float, str, np.generic, torch.device, range)
_MOST_GROWTH = 20  # calls that meet new objects
_GRADIENT, _LEARNS = operator.attrgetter("grad"), operator.attrgetter("requires_grad")
_DIFFERS = "it reads {}, which is not the same for every seed"
_CHANGES = "it makes or changes {}"


class _Same:
    """In a record of a table, this equals one object alone. A tensor's `==` compares numbers."""

    __slots__ = ("__eq__",)  # so that comparing runs no Python code

    def __init__(self, thing: Any) -> None:
        self.__eq__ = MethodType(operator.is_, thing)  # type: ignore[method-assign]


def _record(table: Any, logs: Container[int] = ()) -> Any:
    """A copy that equals `table` until that changes. The lists in `logs` may grow."""

    def kept(x: Any) -> Any:
        if type(x) in (Stacked, PerSeed, _Unreadable) or (isinstance(x, Tensor) and x.numel() == 1):
            return _Same(x)
        return _record(x, logs) if type(x) is list and id(x) not in logs else x

    if isinstance(table, dict):
        return {key: kept(x) for key, x in table.items()}
    return [kept(x) for x in table]


class _Fixed(list):
    """A list that may only be read."""

    appended: Callable[[], None] = staticmethod(lambda: None)

    def refuse(self, *_: Any) -> Any:
        self.appended()
        raise Unstackable(_CHANGES.format("a list"))

    append = extend = insert = pop = remove = clear = sort = reverse = refuse  # type: ignore[assignment]
    __setitem__ = __delitem__ = __iadd__ = refuse  # type: ignore[assignment]


class _Unreadable:
    """Stands for values that differ between seeds. If they are lists, they can be added to."""

    _name: str

    def __init__(self, name: str, append: Callable[[Any], None] | None = None) -> None:
        vars(self).update({"_name": name} | ({"append": append} if append else {}))

    def refuse(self, *_: Any) -> Any:
        raise Unstackable(_DIFFERS.format(self._name), "Keep it in a tensor, and draw with torch.")

    __len__ = __iter__ = __getitem__ = __setitem__ = __eq__ = __call__ = __repr__ = refuse
    __getattr__ = __setattr__ = __add__ = __radd__ = __mul__ = __rmul__ = refuse
    __class__ = property(refuse)  # type: ignore[assignment]


class _Joined:
    """Each seed's tensor, moved into one that has a seed axis."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        kinds = {(x.shape, x.dtype, x.requires_grad, x.is_leaf and x.grad is None) for x in tensors}
        usual = (x.is_leaf and x.is_contiguous() and not any(private.hooks(x)) for x in tensors)
        if len(kinds) > 1 or not all(usual):
            raise Unstackable("a tensor has a hook, or is not alike for every seed")
        self.tensors, self.stack = tensors, torch.stack([x.detach() for x in tensors])
        for x, place in zip(tensors, self.stack.unbind()):
            x.data = place
        self.stack.requires_grad = self.learns = tensors[0].requires_grad
        self.gradient: Tensor | None = None  # the seeds' gradients are parts of this
        self.memory = [self.stack.detach().numpy()]
        if tensors[0].grad is not None:
            self.stack.grad = torch.stack(list(map(_GRADIENT, tensors)))
            self.share_gradient()
        self.spare = [array.copy() for array in self.memory]

    def share_gradient(self) -> bool:
        """Give the seeds the stack's gradient. True if they now hold other objects."""
        found = self.stack.grad
        if found is not None and self.gradient is not None:
            self.stack.grad = self.gradient.copy_(found)
            return False
        self.stack.grad = self.gradient = None if found is None else found.contiguous().clone()
        for i, x in enumerate(self.tensors):
            x.grad = None if self.gradient is None else self.gradient[i]
        self.memory[1:] = [] if self.gradient is None else [self.gradient.numpy()]
        self.spare = [array.copy() for array in self.memory]
        return True


class Mirror:
    def __init__(self, agents: Sequence[Any], common: Callable[[Any], bool], logs: set[int]):
        """`logs` has the ids of the lists that were seen to grow, and outlives the mirror."""
        for agent in agents:
            _require_own_memory(agent, common)
        self.own, self.logs, self.growth = [vars(agent) for agent in agents], logs, 0
        self.agent, self.attributes = _stand_in(type(agents[0]), self._read)
        self.made: dict[int, tuple[Any, Sequence[Any]]] = {id(agents[0]): (self.agent, agents)}
        self.originals: dict[int, Sequence[Any]] = {id(self.agent): agents}
        self.joined: list[_Joined] = []
        # The stand-in's dicts, each with its record, and with the seeds' dicts and their records.
        self.tables: list[Any] = []
        self.records: list[Any] = []
        self.behind: list[list[Any]] = []
        self.watched: list[Any] = []
        self.watched_records: list[Any] = []
        # Most of a module's tables are empty, and must stay so: the stand-in's, and the seeds'.
        self.empty: list[Any] = []
        self.watched_empty: list[Any] = []
        self._note_tensors()

    def _note_tensors(self) -> None:
        self.size, self.tensors = len(self.made), [x for j in self.joined for x in j.tensors]
        self.learning = [j for j in self.joined if j.stack.requires_grad]
        self.weights = [x for each in self.learning for x in each.tensors]
        self.gradients, self.marks = list(map(_GRADIENT, self.weights)), self._marks()
        self.copies = [pair for j in self.joined for pair in zip(j.spare, j.memory)]

    def _marks(self) -> list[Any]:
        return [*map(Tensor.data_ptr, self.tensors), *map(_LEARNS, self.tensors)]

    def begin(self) -> bool:
        """Prepare for a call. False if the seeds have changed behind the stand-in's back."""
        try:
            if any(self.watched_empty) or self.watched_records != self.watched:
                return False
        except (RuntimeError, ValueError):  # two tensors or arrays were compared
            return False
        gradients = map(_GRADIENT, self.weights)
        if self._marks() != self.marks or not all(map(operator.is_, gradients, self.gradients)):
            return False
        for spare, memory in self.copies:
            spare[...] = memory
        self.attributes.clear()
        self.given: dict[str, Any] = {}
        self.appends: list[tuple[Sequence[Any], list[Any]]] = []
        return True

    def undo(self) -> None:
        for each in self.joined:
            for spare, tensor in zip(each.spare, (each.stack, each.gradient)):
                tensor.data.copy_(torch.from_numpy(spare))  # type: ignore[union-attr]

    def release(self) -> None:
        """A product's rounding can depend on its address, so none may stay at an odd one."""
        for x in (x for each in self.joined for x in each.tensors if x.data_ptr() % 16):
            x.data = x.data.clone()

    # From the seeds to the stand-in

    def _read(self, name: str) -> None:
        for each in list(self.own[0]) if name == "__dict__" else [name]:
            if each not in self.attributes and any(each in own for own in self.own):
                if each in self.given:
                    raise Unstackable(_CHANGES.format(f"`self.{each}`"))
                value = self.join([own[each] for own in self.own], f"`self.{each}`")
                self.attributes[each] = self.given[each] = value

    def join(self, values: Sequence[Any], name: str) -> Any:
        first = values[0]
        if known := self.made.get(id(first)):
            if all(map(operator.is_, values, known[1])):
                return known[0]
        elif all(x is first for x in values):
            return first
        elif all(type(x) is type(first) for x in values):
            if not isinstance(first, _SCALARS):
                return self._join_new(values, name)
            if values.count(first) == len(values):
                return first
            if type(first) in (int, float):
                return PerSeed(values)
        raise Unstackable(_DIFFERS.format(name), "Keep it in a tensor.")

    def _join_new(self, values: Sequence[Any], name: str) -> Any:
        first = values[0]

        def remembered(made: Any) -> Any:
            self.made[id(first)], self.originals[id(made)] = (made, values), values
            return made

        def items(columns: Any) -> list[Any]:
            return [self.join(column, name) for column in zip(*columns, strict=True)]

        if isinstance(first, Tensor) and not nn.parameter.is_lazy(first):
            self.joined.append(_Joined(values))
            return remembered(stacked(self.joined[-1].stack))
        if isinstance(first, tuple):
            return getattr(first, "_make", type(first))(items(values))
        if type(first) in (list, deque):
            alike = type(first) is list and len({len(x) for x in values}) == 1
            if not alike or id(first) in self.logs:
                self.logs.update(map(id, values))
                return remembered(
                    _Unreadable(name, lambda x: self.appends.append((values, self.split(x))))
                )
            made: Any = _Fixed(items(values))
            if not any(isinstance(x, dict | nn.Module) for x in first):
                made.appended = partial(self.logs.update, [*map(id, values)])
            if first and all(isinstance(x, _SCALARS) for x in first):
                return made  # it is read afresh, or stands in its table's record
            self._watch(values)
            return remembered(made)
        if isinstance(first, dict | set) and not any(values):
            self.watched_empty += values
            self.empty.append(made := copy.copy(first))
            return made
        if isinstance(first, dict):
            made = remembered(copy.copy(first))
            made.clear()
            return self._fill(made, values, items)
        if isinstance(first, gymnasium.Space) and values.count(first) == len(values):
            made = remembered(copy.copy(first))
            made.sample = _Unreadable(name).refuse
            return made
        if isinstance(first, FastForward | FastStep):
            return remembered(type(first)(self.join([x.owner for x in values], name)))
        if isinstance(getattr(first, "__self__", None), FastStep):
            return self.join([x.__self__ for x in values], name).zero_grad
        if isinstance(first, FunctionType) and not (first.__defaults__ or _sets_nonlocal(first)):
            code = self.join([x.__code__ for x in values], name)
            cells = [x.__closure__ or () for x in values]
            held = [[cell.cell_contents for cell in own] for own in cells]
            self.watched += cells
            self.watched_records += [tuple(map(CellType, _record(own))) for own in held]
            closure = tuple(map(CellType, items(held)))
            return remembered(FunctionType(code, first.__globals__, closure=closure))
        if _is_plain(first):
            made = remembered(first.__new__(type(first)))
            self._fill(vars(made), [vars(x) for x in values], items)
            return made
        return remembered(_Unreadable(name))

    def _fill(self, table: Any, own: Sequence[Any], items: Callable[[Any], list[Any]]) -> Any:
        table.update(zip(items(own), items([each.values() for each in own])))
        self.tables.append(table), self.records.append(_record(table))  # type: ignore[func-returns-value]
        self.behind.append([own, self._watch(own)])
        return table

    def _watch(self, tables: Sequence[Any]) -> list[Any]:
        records = [_record(table, self.logs) for table in tables]
        self.watched += tables
        self.watched_records += records
        return records

    # From the stand-in to the seeds

    def split(self, value: Any) -> list[Any]:
        """What `value` is for each seed."""
        seeds = range(len(self.own))
        if id(value) in self.originals:
            return list(self.originals[id(value)])
        if isinstance(value, _SCALARS):
            return [value for _ in seeds]
        if type(value) is PerSeed:
            return list(value.numbers)
        if type(value) is Stacked and not (value.requires_grad and value.is_leaf):
            memory = value.stack.untyped_storage().data_ptr()
            if all(memory != each.stack.data_ptr() for each in self.joined):  # it is no view
                return list(copies_by_seed(value.stack.detach()))
        if type(value) in (list, tuple):
            columns = [self.split(item) for item in value]
            return [type(value)([column[i] for column in columns]) for i in seeds]
        if type(value) is dict:
            return [dict(zip(value, own)) for own in self.split([*value.values()])]
        raise Unstackable(_CHANGES.format(f"a {type(value).__name__}"))

    def changes(self) -> list[tuple[Any, Any, list[Any]]]:
        """What the call wrote: a table's number (None for the agent), a key, each seed's value."""
        self.growth += len(self.made) > self.size
        flags = [each.stack.requires_grad != each.learns for each in self.joined]
        if self.growth > _MOST_GROWTH or any(flags) or any(self.empty):
            raise Unstackable(_CHANGES.format("the agent's parts"), "Change tensors in place.")
        if self.given.keys() - self.attributes.keys():
            raise Unstackable("it deletes an attribute")
        found: list[Any] = [
            (None, name, self.split(value))
            for name, value in self.attributes.items()
            if name not in self.given or self.given[name] is not value
        ]
        for i in compress(range(len(self.tables)), map(operator.ne, self.records, self.tables)):
            table, record = self.tables[i], self.records[i]
            for key, value in table.items():
                if key not in record or not (record[key] is value or record[key] == value):
                    parts = value if type(value) is list else [value]
                    if not all(isinstance(x, _SCALARS) for x in (key, *parts)):
                        raise Unstackable(_CHANGES.format(f"`{key!s:.20}`"))
                    found.append((i, key, self.split(value)))
            if record.keys() - table.keys():
                raise Unstackable("it deletes an entry")
        return found

    def commit(self, changes: list[tuple[Any, Any, list[Any]]]) -> None:
        for i, key, values in changes:
            for own, value in zip(self.own if i is None else self.behind[i][0], values):
                own[key] = value
            if i is not None:
                kept = self.tables[i][key]
                if type(kept) is list:
                    kept = self.tables[i][key] = _Fixed(kept)
                for record in self.records[i], *self.behind[i][1]:
                    record[key] = kept
        for lists, values in self.appends:
            for own, value in zip(lists, values):
                own.append(value)
        if len(self.made) > self.size:
            self._note_tensors()
        moved = [j.share_gradient() for j in self.learning if j.stack.grad is not j.gradient]
        if any(moved):
            self._note_tensors()

    def prediction(self, changes: list[tuple[Any, Any, list[Any]]]) -> Callable[[], bool]:
        """A test of whether the seeds, after making the call apart, are as the stand-in is now."""
        stacks = [(j.stack.detach().clone(), copy.deepcopy(j.stack.grad)) for j in self.joined]
        expected = [(x.unbind(), None if g is None else g.unbind()) for x, g in stacks]

        def holds() -> bool:
            gradients = ([x.grad for x in j.tensors] for j in self.joined)
            found = [
                (j.tensors, g[0] if g[0] is None else g) for j, g in zip(self.joined, gradients)
            ]
            tables = (self.own if i is None else self.behind[i][0] for i, _, _ in changes)
            written = [[own.get(key) for own in t] for t, (_, key, _) in zip(tables, changes)]
            return same_bits([found, written], [expected, [values for *_, values in changes]])

        return holds


def same_bits(first: Any, second: Any) -> bool:
    """Whether two nests of tensors and plain values are equal. NaN equals NaN."""
    if isinstance(first, Tensor) and isinstance(second, Tensor):
        a, b = first.numpy(force=True), second.numpy(force=True)
        return a.dtype == b.dtype and np.array_equal(a, b, equal_nan=True)
    if isinstance(first, dict) and isinstance(second, dict):
        return same_bits(list(first.items()), list(second.items()))
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(same_bits, first, second))
    if type(first) is not type(second):
        return False
    return first is second or first == second or (first != first and second != second)


def _is_plain(thing: Any) -> bool:
    """Whether all of its state is in its attributes."""
    made_in_python = type(thing).__new__ is object.__new__ and hasattr(thing, "__dict__")
    return made_in_python or type(thing) is SimpleNamespace


def _sets_nonlocal(function: FunctionType) -> bool:
    return any(step.opname in ("STORE_DEREF", "MAKE_FUNCTION") for step in dis.Bytecode(function))


def _stand_in(kind: type, read: Callable[[str], None]) -> tuple[Any, dict[str, Any]]:
    """An empty instance of a subclass, which calls `read` before it looks for an attribute."""

    def get(self: Any, name: str) -> Any:
        if name not in attributes:
            read(name)
        return object.__getattribute__(self, name)

    made: Any = object.__new__(type(kind.__name__, (kind,), {"__getattribute__": get}))
    attributes = object.__getattribute__(made, "__dict__")
    return made, attributes


def _require_own_memory(agent: Any, common: Callable[[Any], bool]) -> None:
    """Moving a tensor would part it from its views."""
    leaves = find(agent, common).leaves
    starts = (x.data_ptr() if isinstance(x, Tensor) else x.ctypes.data for x in leaves)
    spans = sorted((start, start + x.nbytes) for start, x in zip(starts, leaves) if x.nbytes)
    if any(start < end for (_, end), (start, _) in pairwise(spans)):
        raise Unstackable("two of its tensors share their memory")
