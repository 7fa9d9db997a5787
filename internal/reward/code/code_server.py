"""Carries out the harness's requests on the program's functions and objects. This runs in the program's process."""

from __future__ import annotations

import os
import sys

from code_wire import Peer, from_json

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any


class Server(Peer):
    """The program's end of the connection. Modules that few programs need are imported on first use."""

    def __init__(self, module: ModuleType, source: bytes) -> None:
        super().__init__(first_number=1)
        self.module = module
        self.source = source
        self.event_loop: Any = None
        self.operations.update(
            {
                "load": self.load,
                "call case": self.call_case,
                "call with arrays": lambda *call: __import__("code_arrays").call_and_compare(*call),
                "await": self.wait_for,
                "equal": lambda first, second: __import__("code_equality").equal(first, second),
                "as builtin": lambda value: __import__("code_equality").as_builtin(value),
                "replace": self.replace,
                "seed": lambda module, *arguments: import_module(module).seed(*arguments),
                "chdir": os.chdir,
                "setenv": set_variable,
                "stream": set_stream,
            }
        )

    def serve(self) -> None:
        """Answers requests until the harness closes the pipe."""
        message = self.receive()
        while True:
            reply = self.answer(*message[1:])
            with self.lock:
                message = self.exchange(reply)

    def local_class(self, module: str, name: str) -> type | None:
        if module.startswith("unittest"):
            return None
        is_shared_code = module in ("__main__", "prompt")  # the tests' own module, or the prompt's
        try:
            home = self.module if is_shared_code else import_module(module)
        except ImportError:
            return None
        found = vars(home).get(name)
        return found if issubclass(type(found), type) else None

    def load(self, prelude: str, names: tuple[str, ...], settings: tuple[Any, ...]) -> tuple[Any, ...]:
        """Runs the prompt's code and then the program.

        It returns the program's module, and a (name, value) pair for each of the names that the program defines. A
        method of a class Solution counts as a definition.
        """
        options = dict(settings)
        scope = vars(self.module)
        os.chdir(options["folder"])
        os.environ["TMPDIR"] = options["folder"]
        exec(compile(prelude, "prompt.py", "exec", dont_inherit=True), scope)
        for name in names:  # drop the prompt's definition, which has no body
            scope.pop(name, None)
        if options["leetcode"]:
            __import__("code_leetcode").provide(scope, self.source.decode(), names)
        exec(compile(self.source, "program.py", "exec", dont_inherit=True), scope)
        self.shared.node_classes = {name: scope[name] for name in options["node classes"]}

        found = {name: scope[name] for name in names if name in scope}
        for name in names:
            is_method = not name.startswith("_") and hasattr(scope.get("Solution"), name)
            if is_method and (options["leetcode"] or name not in found):
                found[name] = getattr(scope["Solution"](), name)
        return self.module, tuple(found.items())

    def call_case(self, function: Any, arguments: str) -> Any:
        """Calls a function with arguments that come as JSON, which is much quicker than sharing their lists."""
        return __import__("code_leetcode").call_with_nodes(function, from_json(arguments), vars(self.module))

    def wait_for(self, awaitable: Any) -> tuple[Any, ...]:
        """Returns the result of an awaitable in a tuple, or an empty tuple at the end of an async iterator."""
        if self.event_loop is None:
            self.event_loop = __import__("asyncio").new_event_loop()
        try:
            return (self.event_loop.run_until_complete(awaitable),)
        except StopAsyncIteration:
            return ()

    def replace(self, module: str, path: tuple[str, ...], name: str, value: Any) -> Callable[[], None]:
        """Repeats a test's patch of a module, or of a class in one, and returns the function that undoes it."""
        target: Any = self.module if module == "__main__" else import_module(module)
        for step in path:
            target = getattr(target, step)
        absent = object()
        original = vars(target).get(name, absent)
        setattr(target, name, value)
        if original is absent:
            return lambda: delattr(target, name)
        return lambda: setattr(target, name, original)


def import_module(name: str) -> Any:
    __import__(name)
    return sys.modules[name]


def set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def set_stream(name: str, stream: Any) -> None:
    """Redirects sys.stdin, sys.stdout or sys.stderr. None restores the original."""
    setattr(sys, name, getattr(sys, f"__{name}__") if stream is None else stream)
