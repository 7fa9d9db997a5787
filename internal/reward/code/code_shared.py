"""Mutable containers that both processes hold.

Each side has its own copy of a list, a dict or a node that has been sent. Every message carries what its sender has
changed in them. So a program can sort its argument in place, and a test can append to a list of the program's.
"""

from __future__ import annotations

import sys
from collections import Counter, OrderedDict, defaultdict, deque
from itertools import count
from operator import is_

from code_values import attributes

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

SEQUENCES = (list, set, deque, bytearray)
MAPPINGS = (dict, Counter, OrderedDict, defaultdict)
CONTAINERS: dict[str, type] = {kind.__name__: kind for kind in (*SEQUENCES, *MAPPINGS)}


def contents(container: Any) -> list[Any]:
    """Returns a sequence's items, or else the keys followed by the values."""
    if type(container) in SEQUENCES:
        return list(container)
    mapping = container if type(container) in MAPPINGS else attributes(container)
    return [*mapping, *mapping.values()]


def refill(container: Any, items: list[Any]) -> None:
    """Replaces the contents of a container with items in the form that contents returns."""
    if type(container) in SEQUENCES:
        container.clear()
        add = container.update if type(container) is set else container.extend
        add(items)
        return
    half = len(items) // 2
    pairs = dict(zip(items[:half], items[half:], strict=True))
    if type(container) in MAPPINGS:
        container.clear()
        container.update(pairs)
        return
    for name in attributes(container).keys() - pairs.keys():
        object.__delattr__(container, name)
    for name, item in pairs.items():
        if not name.startswith("__"):
            object.__setattr__(container, name, item)


class Copy:
    """This side's copy of a container, and its contents as the other side knows them."""

    __slots__ = ("container", "last_synced")

    def __init__(self, container: Any) -> None:
        self.container = container
        self.last_synced: list[Any] = []

    def is_unreferenced(self) -> bool:
        """Returns whether the container's only references are self.container and the argument of getrefcount."""
        return sys.getrefcount(self.container) <= 2


class SharedContainers:
    """This side's copies of all shared containers. The two sides know each by the same number."""

    def __init__(self, first_number: int) -> None:
        self.unused_numbers = count(first_number, 2)  # one side takes the even numbers, and one the odd
        self.copies: dict[int, Copy] = {}
        self.numbers: dict[int, int] = {}  # maps a container's id() to its number
        self.unsent: list[int] = []  # the numbers of containers that the other side has not been told of
        # Filling a set asks the other side for its items' hashes, so new messages can be exchanged while an earlier
        # message is half applied. This counts such half-applied messages.
        self.half_applied = 0
        self.released: list[int] = []  # the numbers of containers to forget once no message is half applied
        # Classes that hold only data, such as ListNode. Each side has its own definition under the same name.
        self.node_classes: dict[str, type] = {}

    def can_hold(self, kind: type) -> bool:
        return kind is CONTAINERS.get(kind.__name__) or kind is self.node_classes.get(kind.__name__)

    def number_of(self, container: Any) -> int:
        """Returns the number of a container, and starts to share it if it is new."""
        if id(container) not in self.numbers:
            number = next(self.unused_numbers)
            self.add(number, container)
            self.unsent.append(number)
        return self.numbers[id(container)]

    def add(self, number: int, container: Any) -> None:
        self.copies[number] = Copy(container)
        self.numbers[id(container)] = number

    def forget(self, number: int) -> None:
        del self.numbers[id(self.copies.pop(number).container)]

    def changes(self, encode_all: Callable[[Any], list[Any]]) -> list[Any]:
        """Returns the containers that the other side must create, refill and forget to match this side."""
        if self.half_applied:
            return [[], [], []]
        created = []
        refilled = []
        # This uses a queue, since recursion would overflow on a long linked list.
        queue = deque(self.copies)
        while queue:
            number = queue.popleft()
            copy = self.copies[number]
            items = contents(copy.container)
            waiting = len(self.unsent)
            if len(items) != len(copy.last_synced) or not all(map(is_, items, copy.last_synced)):
                refilled.append([number, encode_all(items)])
                copy.last_synced = items
            queue.extend(self.unsent[waiting:])
        for number in self.unsent:
            created.append([number, *describe(self.copies[number].container, encode_all)])
        self.unsent = []
        # Containers that nothing refers to are dropped, or every call would compare the containers of all earlier
        # calls.
        unused = []
        for number in list(self.copies):
            if self.copies[number].is_unreferenced():
                unused.append(number)
                self.forget(number)
        return [created, refilled, unused]

    def apply(self, changes: list[Any], body: list[Any], decode_all: Callable[[Any], list[Any]]) -> list[Any]:
        """Applies the other side's changes, and returns the decoded body of its message."""
        created, refilled, unused = changes
        self.released += unused
        self.half_applied += 1
        for number, name, options in created:
            if name in CONTAINERS:
                self.add(number, create(name, *decode_all(options)))
            else:
                self.add(number, object.__new__(self.node_classes[name]))
        for number, items in reversed(refilled):  # a node must be filled before a set that holds it hashes it
            copy = self.copies[number]
            refill(copy.container, decode_all(items))
            copy.last_synced = contents(copy.container)
        message = decode_all(body)
        self.half_applied -= 1
        while self.released and not self.half_applied:
            self.forget(self.released.pop())
        return message


def describe(container: Any, encode_all: Callable[[Any], list[Any]]) -> list[Any]:
    """Returns the arguments with which create makes an empty container of the same kind."""
    option: Any = None
    if type(container) is deque:
        option = container.maxlen
    elif type(container) is defaultdict:
        option = container.default_factory
    return [type(container).__name__, encode_all([option])]


def create(name: str, option: Any) -> Any:
    if name == "deque":
        return deque(maxlen=option)
    if name == "defaultdict":
        return defaultdict(option)
    return CONTAINERS[name]()
