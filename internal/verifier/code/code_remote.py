"""The program as the tests see it, from their own process."""

from __future__ import annotations

import builtins
from collections import deque

from code_wire import Channel, decode, encode

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn


class Broken(BaseException):
    """The tests cannot be run, whatever the program does."""


class Gone(BaseException):
    """The program no longer answers."""


class Program:
    def __init__(self, most: int, on_first_use: Callable[[], None]) -> None:
        self.channel, self.most, self.on_first_use = Channel(), most, on_first_use
        self.objects: dict[int, Remote] = {}
        self.used = False
        self.trouble: BaseException | None = None  # kept, since a test may catch everything

    def load(self, prelude: str, names: list[str]) -> dict[str, Remote]:
        reply = self.exchange(["load", prelude, encode(names, self.refer)])
        if "error" in reply:
            raise Gone(f"{reply['error']}: {reply.get('text')}")
        found = {}
        for at, name in enumerate(names):
            try:
                found[name] = self.resolve(int(reply["value"][1][at]))
            except Exception:
                raise Gone(f"it does not define {name}") from None
        return found

    def request(self, operation: str, *arguments: Any) -> Any:
        message = [operation, *(encode(argument, self.refer) for argument in arguments)]
        if not self.used:
            self.used = True
            self.on_first_use()
        reply = self.exchange(message)
        if "error" in reply:
            raise rebuild_error(str(reply["error"]), str(reply.get("text")), operation)
        try:
            for at, data in reply["changed"]:
                overwrite(arguments[at], decode(data, self.resolve))
            return decode(reply["value"], self.resolve)
        except Exception:
            self.fail(Gone("its reply is no plain data"))

    def exchange(self, message: list[Any]) -> dict[str, Any]:
        if self.trouble:
            raise self.trouble
        try:
            self.channel.send(message)
            return dict(self.channel.receive(self.most))
        except (EOFError, BrokenPipeError):
            self.fail(Gone(""))
        except OverflowError:
            self.fail(Gone("its result is over the output limit"))
        except Exception:
            self.fail(Gone("its reply is no plain data"))

    def fail(self, trouble: BaseException) -> NoReturn:
        self.trouble = trouble
        raise trouble

    def refer(self, value: Any) -> int:
        if not isinstance(value, Remote):
            self.fail(Broken(f"a test hands the program a {type(value).__name__}, which is no plain data"))
        return value._number

    def resolve(self, number: int) -> Remote:
        return self.objects.setdefault(number, Remote(self, number))


def rebuild_error(name: str, text: str, operation: str) -> Exception:
    """Returns the program's exception as one that a test can expect, but that cannot end a loop or the run."""
    if name == "StopIteration" and operation == "next":
        return StopIteration()
    kind = getattr(builtins, name, None)
    if isinstance(kind, type) and issubclass(kind, Exception) and not issubclass(kind, StopIteration | ImportError):
        return kind(text)
    return RuntimeError(f"{name}: {text}")


def overwrite(argument: Any, changed: Any) -> None:
    """Repeats what the program did to an argument in place."""
    if isinstance(argument, list | bytearray | deque):
        argument.clear()
        argument.extend(changed)
    elif isinstance(argument, dict | set):
        argument.clear()
        argument.update(changed)


class Remote:
    """An object in the program's process. It equals only itself, and has no order and no arithmetic."""

    _program: Program
    _number: int

    def __init__(self, program: Program, number: int) -> None:
        vars(self).update(_program=program, _number=number)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._program.request("call", self, keywords, *arguments)

    def __getattr__(self, name: str) -> Any:
        # Libraries trust what they find under names such as __array_interface__.
        if name.startswith("__") or name in ("_program", "_number"):
            raise AttributeError(name)
        return self._program.request("getattr", self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        self._program.request("setattr", self, name, value)

    def __getitem__(self, key: Any) -> Any:
        return self._program.request("item", self, key)

    def __bool__(self) -> bool:
        return bool(self._program.request("bool", self))

    def __len__(self) -> int:
        return int(self._program.request("len", self))

    def __str__(self) -> str:
        return str(self._program.request("str", self))

    def __iter__(self) -> Any:
        return self._program.request("iter", self)

    def __next__(self) -> Any:
        return self._program.request("next", self)
