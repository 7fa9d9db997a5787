"""The conversation between the tests' process and the program's, as lines of JSON.

Either side asks the other to do something, and answers its requests until the reply comes. A value travels in one of
three ways: as a copy (code_values, code_arrays, code_errors), as a container that both sides keep in step
(code_shared), or as a number that stands for an object which stays where it is (code_proxy). Decoding runs none of
the sender's code, so nothing that the program defines can take part in a comparison with an expected value.
"""

from __future__ import annotations

import json
from _thread import RLock
from itertools import count

import code_errors
import code_values
from code_proxy import Proxy, describe_class, is_proxy, proxy_class, value_base
from code_shared import Shared

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any, NoReturn

# A test may patch json.dumps.
to_json = json.JSONEncoder(separators=(",", ":")).encode
from_json = json.JSONDecoder().decode


class Peer:
    """One end of the conversation. It reads descriptor 3 and writes descriptor 4."""

    def __init__(self, first_number: int, most_bytes: int = -1) -> None:
        Proxy.__peer__ = self
        self.reader = open(3, "rb")  # noqa: SIM115 - it lasts as long as the process
        self.writer = open(4, "wb")  # noqa: SIM115
        self.most_bytes = most_bytes
        self.lock = RLock()  # threads take turns to converse
        self.shared = Shared(first_number)
        self.fresh_numbers = count(first_number, 2)  # one side takes the even numbers, and one the odd
        # Both tables hold this side's own and the proxies of the other side's. Nothing leaves them.
        self.objects: dict[int, Any] = {}
        self.classes: dict[int, type] = {}
        self.numbers: dict[int, int] = {}  # by id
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

    # The two sides differ in these.

    def local_class(self, module: str, name: str) -> type | None:
        """Returns this side's version of a class that the other side names, if it has one."""
        raise NotImplementedError

    def unsupported(self, what: str) -> NoReturn:
        raise TypeError(what)

    def lend(self, value: Any) -> None:
        """Is told of each object or class that the other side gets a proxy of."""

    def call_special(self, proxy: Any, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if name != "__next__":
            return self.request("special", proxy, name, arguments, tuple(keywords.items()))
        for item in self.request("next", proxy):
            return item
        raise StopIteration

    # Requests and replies.

    def request(self, operation: str, *arguments: Any) -> Any:
        with self.lock:
            message = self.exchange(("request", operation, *arguments))
            while message[0] == "request":
                message = self.exchange(self.answer(*message[1:]))
        if message[0] == "error":
            raise message[1]
        return message[1]

    def answer(self, operation: str, *arguments: Any) -> tuple[str, Any]:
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
        body = self.encode_all(message)
        changes = self.shared.changes(self.encode_all)
        line = to_json([self.unsent_classes, self.unsent_objects, changes, body])
        self.unsent_classes = []
        self.unsent_objects = []
        self.writer.write(line.encode() + b"\n")
        self.writer.flush()

    def receive(self) -> list[Any]:
        line = self.reader.readline(self.most_bytes)
        if len(line) == self.most_bytes:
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
            return ["copy", kind.__name__, self.encode_all(code_values.take_apart(value))]
        if issubclass(kind, BaseException):
            return ["error", self.class_number(kind), self.encode_all(code_errors.take_apart(value))]
        if code_values.package_of(kind) in ("numpy", "pandas"):
            array = self.encode_array(value)
            if array:
                return array
        return self.encode_object(value)

    def encode_array(self, value: Any) -> Any:
        parts = __import__("code_arrays").take_apart(value)
        return parts and ["array", self.encode_all(parts)]

    def encode_class(self, kind: type) -> Any:
        if kind is code_values.DATA_CLASSES.get(kind.__name__):
            return ["data class", kind.__name__]
        if not is_proxy(kind):
            self.lend(kind)
        return ["class", self.class_number(kind)]

    def encode_object(self, value: Any) -> Any:
        if id(value) in self.numbers:
            return ["object", self.numbers[id(value)]]
        self.lend(value)
        number = next(self.fresh_numbers)
        self.objects[number] = value
        self.numbers[id(value)] = number
        base = value_base(type(value))
        parts = [] if base is None else [base_value(base, value)]
        self.unsent_objects.append([number, [self.class_number(type(value)), self.encode_all(parts)]])
        return ["object", number]

    def class_number(self, kind: type) -> int:
        if id(kind) in self.numbers:
            return self.numbers[id(kind)]
        description = describe_class(kind)
        if code_errors.is_error_class(kind):
            bases = filter(code_errors.is_error_class, kind.__bases__)
            description["error bases"] = [self.class_number(base) for base in bases]
        number = next(self.fresh_numbers)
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
                return code_values.put_together(name, self.decode_all(parts))
            case "object", number:
                return self.decode_object(number)
            case "data class", name:
                return code_values.DATA_CLASSES[name]
            case "class", number:
                return self.decode_class(number)
            case "error", number, parts:
                return code_errors.put_together(self.error_class(number), *self.decode_all(parts))
            case "array", parts:
                return __import__("code_arrays").put_together(*self.decode_all(parts))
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
    """Returns the tuple, number or text in an instance of a subclass, whatever methods that overrides."""
    if base is frozenset:
        return frozenset(frozenset.__iter__(value))
    return base.__getnewargs__(value)[0]


def run_special(target: Any, name: str, arguments: tuple[Any, ...], keywords: tuple[Any, ...]) -> Any:
    if issubclass(type(target), type):  # a class has its instances' methods under the same names
        if not hasattr(type(target), name):
            raise TypeError(f"the class {target.__name__} has no {name}")
        return getattr(type(target), name)(target, *arguments, **dict(keywords))
    return getattr(target, name)(*arguments, **dict(keywords))


def next_or_nothing(iterator: Any) -> tuple[Any, ...]:
    try:
        return (next(iterator),)
    except StopIteration:
        return ()


def copy_of(value: Any, deep: bool) -> Any:
    copy = __import__("copy")
    return copy.deepcopy(value) if deep else copy.copy(value)
