"""The program's process. It never sees a test, and nothing here is trusted: the program can replace all of it."""

from __future__ import annotations

import builtins
import os
import sys

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def new_module(name: str) -> dict[str, Any]:
    module = sys.modules[name] = type(sys)(name)
    module.__file__ = "program.py"
    return vars(module)


def run(path: str, scope: dict[str, Any]) -> None:
    with open(path, "rb") as source:
        code = compile(source.read(), path, "exec", dont_inherit=True)
    exec(code, scope)


def serve() -> None:
    """Does what the tests ask of the program's functions and objects, until they hang up."""
    from code_wire import Channel, decode, encode

    scope = new_module("program")
    objects: list[Any] = []
    numbers: dict[int, int] = {}

    def refer(value: Any) -> int:
        if id(value) not in numbers:
            numbers[id(value)] = len(objects)
            objects.append(value)
        return numbers[id(value)]

    def load(prelude: str, names: list[str]) -> list[int | None]:
        exec(compile(prelude, "prompt.py", "exec", dont_inherit=True), scope)
        for name in names:  # the prompt's own version has no body
            scope.pop(name, None)
        run("program.py", scope)
        for name in names:
            if name not in scope and hasattr(scope.get("Solution"), name):  # as on LeetCode
                scope[name] = getattr(scope["Solution"](), name)
        return [refer(scope[name]) if name in scope else None for name in names]

    operations: dict[str, Callable[..., Any]] = {
        "load": load,
        "call": lambda function, keywords, *arguments: function(*arguments, **keywords),
        "item": lambda container, key: container[key],
        **{name: getattr(builtins, name) for name in ("getattr", "setattr", "bool", "len", "str", "iter", "next")},
    }
    channel = Channel()
    while True:
        operation, *given = channel.receive()
        try:
            arguments = [decode(data, objects.__getitem__) for data in given]
            value = encode(operations[operation](*arguments), refer)
            after = [encode(argument, refer) for argument in arguments]
            reply = {"value": value, "changed": [[i, data] for i, data in enumerate(after) if data != given[i]]}
        except BaseException as error:
            kind = next(base for base in type(error).__mro__ if base.__module__ == "builtins")
            reply = {"error": kind.__name__, "text": str(error)[:200]}
        channel.send(reply)


def main() -> None:
    vars(builtins).update(exit=sys.exit, quit=sys.exit)  # site adds these, and it is not loaded
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)
    mode, sys.argv = sys.argv[1], ["program.py"]
    os.write(1, b"started\n")  # from here on, what goes wrong is the program's doing
    if mode == "serve":
        serve()
    else:
        run("program.py", new_module("__main__"))


main()
