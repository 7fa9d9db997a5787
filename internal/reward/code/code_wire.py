"""The remote calls between the harness and the program's process, sent as lines of JSON.

Either side may send a request, and answers the other side's requests until its own reply comes. A value travels in
one of three ways: as a copy (code_values, code_arrays, code_errors), as a container that both sides keep
synchronized (code_shared), or as a number that stands for an object which stays where it is (code_proxy).

Decoding runs none of the sender's code, so nothing that the program defines can take part in a comparison with an
expected value.
"""

from __future__ import annotations

import json
from _thread import RLock
from itertools import count

import code_errors
import code_values
from code_proxy import Proxy, describe_class, is_proxy, proxy_class, value_base
from code_shared import SharedContainers

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any, NoReturn

# These are bound now, because a test may patch json.dumps or json.loads.
to_json = json.JSONEncoder(separators=(",", ":")).encode
from_json = json.JSONDecoder().decode


class Peer:
    """One end of the connection. It reads file descriptor 3 and writes file descriptor 4."""

    def __init__(self, first_number: int, max_bytes: int = -1) -> None:
        Proxy.__peer__ = self
        self.reader = open(3, "rb")  # noqa: SIM115 - it lasts as long as the process
        self.writer = open(4, "wb")  # noqa: SIM115
        self.max_bytes = max_bytes
        self.lock = RLock()  # only one thread at a time may make requests
        self.shared = SharedContainers(first_number)
        self.unused_numbers = count(first_number, 2)  # one side takes the even numbers, and one the odd
        # These map numbers to this side's objects and classes, and to its proxies of the other side's.
        # Entries are never removed.
        self.objects: dict[int, Any] = {}
        self.classes: dict[int, type] = {}
        self.numbers: dict[int, int] = {}  # the reverse of both, by id()
        self.unsent_classes: list[Any] = []
        self.unsent_objects: list[Any] = []
        self.announced: dict[int, Any] = {}  # the other side's new objects, until a value mentions them
        self.operations: dict[str, Callable[..., Any]] = {
            "getattr": getattr,
            "setattr": setattr,
            "delattr": delattr,
            "copy": copy_of,
            "special": run_special,
            "next": next_or_nothing,
        }

    # The harness and the program's side override these methods.

    def local_class(self, module: str, name: str) -> type | None:
        """Returns this side's version of a class that the other side names, or None."""
        raise NotImplementedError

    def unsupported(self, what: str) -> NoReturn:
        """Reports something that cannot work across two processes."""
        raise TypeError(what)

    def on_proxy_sent(self, value: Any) -> None:
        """A hook, called with each object or class that is sent as a proxy."""

    def call_special(self, proxy: Any, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Calls a special method, such as __len__, of the object behind a proxy."""
        if name != "__next__":
            return self.request("special", proxy, name, arguments, tuple(keywords.items()))
        for item in self.request("next", proxy):  # the reply is (item,), or () at the end
            return item
        raise StopIteration

    # Requests and replies.

    def request(self, operation: str, *arguments: Any) -> Any:
        """Has the other side perform one of its operations, and returns the result or raises the error."""
        with self.lock:
            message = self.exchange(("request", operation, *arguments))
            while message[0] == "request":
                message = self.exchange(self.answer(*message[1:]))
        if message[0] == "error":
            raise message[1]
        return message[1]

    def answer(self, operation: str, *arguments: Any) -> tuple[str, Any]:
        """Performs a request of the other side, and returns the reply."""
        try:
            return "value", self.perform(operation, *arguments)
        except BaseException as error:
            return "error", error

    def perform(self, operation: str, *arguments: Any) -> Any:
        return self.operations[operation](*arguments)

    def exchange(self, message: tuple[Any, ...]) -> list[Any]:
        self.send(message)
        return self.receive()

    def send(self, message: tuple[Any, ...]) -> None:
        """Writes a message, with the new classes, new objects and changed containers that it depends on."""
        body = self.encode_all(message)
        changes = self.shared.changes(self.encode_all)
        line = to_json([self.unsent_classes, self.unsent_objects, changes, body])
        self.unsent_classes = []
        self.unsent_objects = []
        self.writer.write(line.encode() + b"\n")
        self.writer.flush()

    def receive(self) -> list[Any]:
        """Reads a message. It raises BufferError if the line is too long, and EOFError if the other side is gone."""
        line = self.reader.readline(self.max_bytes)
        if len(line) == self.max_bytes:
            raise BufferError
        if not line.endswith(b"\n"):
            raise EOFError
        classes, objects, changes, body = from_json(line.decode())
        for number, description in classes:
            self.learn_class(number, description)
        self.announced.update(objects)
        return self.shared.apply(changes, body, self.decode_all)

    # Encoding.

    def encode_all(self, values: Iterable[Any]) -> list[Any]:
        items = list(values)
        if code_values.SCALARS.issuperset(map(type, items)):
            return items
        return [self.encode(item) for item in items]

    def encode(self, value: Any) -> Any:
        """Returns a value as JSON data: a scalar as it is, and anything else as a list that starts with a tag."""
        kind = type(value)
        if kind in code_values.SCALARS and (kind is not int or value.bit_length() < 64):
            return value
        if issubclass(kind, type):
            return self.encode_class(value)
        if is_proxy(value):
            return ["object", self.numbers[id(value)]]
        if self.shared.can_hold(kind):
            return ["shared", self.shared.number_of(value)]
        if code_values.is_copied(kind):
            return ["copy", kind.__name__, self.encode_all(code_values.to_parts(value))]
        if issubclass(kind, BaseException):
            return ["error", self.class_number(kind), self.encode_all(code_errors.to_parts(value))]
        if code_values.package_of(kind) in ("numpy", "pandas"):
            array = self.encode_array(value)
            if array:
                return array
        return self.encode_object(value)

    def encode_array(self, value: Any) -> Any:
        """Returns None for a value of NumPy or pandas that cannot be copied."""
        parts = __import__("code_arrays").to_parts(value)
        return parts and ["array", self.encode_all(parts)]

    def encode_class(self, kind: type) -> Any:
        if kind is code_values.DATA_CLASSES.get(kind.__name__):
            return ["data class", kind.__name__]
        if not is_proxy(kind):
            self.on_proxy_sent(kind)
        return ["class", self.class_number(kind)]

    def encode_object(self, value: Any) -> Any:
        if id(value) in self.numbers:
            return ["object", self.numbers[id(value)]]
        self.on_proxy_sent(value)
        number = next(self.unused_numbers)
        self.objects[number] = value
        self.numbers[id(value)] = number
        base = value_base(type(value))
        parts = [] if base is None else [base_value(base, value)]
        self.unsent_objects.append([number, [self.class_number(type(value)), self.encode_all(parts)]])
        return ["object", number]

    def class_number(self, kind: type) -> int:
        """Returns the number of a class, and queues its description if the other side does not know it yet."""
        if id(kind) in self.numbers:
            return self.numbers[id(kind)]
        description = describe_class(kind)
        if code_errors.is_error_class(kind):
            bases = filter(code_errors.is_error_class, kind.__bases__)
            description["error bases"] = [self.class_number(base) for base in bases]
        number = next(self.unused_numbers)
        self.classes[number] = kind
        self.numbers[id(kind)] = number
        self.unsent_classes.append([number, description])
        return number

    # Decoding.

    def decode_all(self, items: list[Any]) -> list[Any]:
        if code_values.SCALARS.issuperset(map(type, items)):
            return list(items)
        return [self.decode(item) for item in items]

    def decode(self, data: Any) -> Any:
        if type(data) in code_values.SCALARS:
            return data
        match data:
            case "shared", number:
                return self.shared.copies[number].container
            case "copy", name, parts:
                return code_values.from_parts(name, self.decode_all(parts))
            case "object", number:
                return self.decode_object(number)
            case "data class", name:
                return code_values.DATA_CLASSES[name]
            case "class", number:
                return self.decode_class(number)
            case "error", number, parts:
                return code_errors.from_parts(self.error_class(number), *self.decode_all(parts))
            case "array", parts:
                return __import__("code_arrays").from_parts(*self.decode_all(parts))
        raise ValueError("unknown kind of value")

    def decode_object(self, number: int) -> Any:
        if number not in self.objects:
            kind, parts = self.announced.pop(number)
            proxy_kind = self.classes[kind]
            if not is_proxy(proxy_kind):
                raise ValueError("an object of a class that is not the sender's")
            proxy = (value_base(proxy_kind) or object).__new__(proxy_kind, *self.decode_all(parts))
            self.objects[number] = proxy
            self.numbers[id(proxy)] = number
        return self.objects[number]

    def decode_class(self, number: int) -> type:
        return self.classes[number]

    def error_class(self, number: int) -> type:
        return self.classes[number]

    def learn_class(self, number: int, description: dict[str, Any]) -> None:
        """Makes this side's stand-in for a class that the other side has described."""
        if number in self.classes:
            raise ValueError("a class is described twice")
        ancestors = (self.local_class(module, name) for module, name in description["ancestors"])
        if "error bases" not in description:
            kind = proxy_class(description, next(filter(None, ancestors), None))
        else:
            local = next(ancestors)
            if local and code_errors.is_error_class(local):
                self.classes[number] = local
                return
            bases = [self.error_class(base) for base in description["error bases"]]
            kind = code_errors.mirror_class(description["name"], bases)
        self.classes[number] = kind
        self.numbers[id(kind)] = number


def base_value(base: Any, value: Any) -> Any:
    """Returns the tuple, number or text in an instance of a subclass, bypassing any methods that it overrides."""
    if base is frozenset:
        return frozenset(frozenset.__iter__(value))
    return base.__getnewargs__(value)[0]


def run_special(target: Any, name: str, arguments: tuple[Any, ...], keywords: tuple[Any, ...]) -> Any:
    """Calls a special method as Python's operators do."""
    if issubclass(type(target), type):  # use the metaclass: target.__len__ would be the instances' method
        if not hasattr(type(target), name):
            raise TypeError(f"the class {target.__name__} has no {name}")
        return getattr(type(target), name)(target, *arguments, **dict(keywords))
    return getattr(target, name)(*arguments, **dict(keywords))


def next_or_nothing(iterator: Any) -> tuple[Any, ...]:
    """Returns the next item in a tuple, or an empty tuple at the end. StopIteration itself never travels."""
    try:
        return (next(iterator),)
    except StopIteration:
        return ()


def copy_of(value: Any, deep: bool) -> Any:
    copy = __import__("copy")
    return copy.deepcopy(value) if deep else copy.copy(value)
