"""The program as the tests see it, and the rules that keep it from deciding their outcome."""

from __future__ import annotations

import operator
import sys
from types import GeneratorType

import code_access
import code_errors
from code_proxy import ARITHMETIC, ORDERINGS, is_proxy, value_base
from code_wire import Peer

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any, NoReturn

# If the program could raise these exceptions in a test, they would end a loop or the test early without a failure.
LOOP_ENDINGS = (StopIteration, StopAsyncIteration)
# The program may not name a class of these packages. Some of their classes control how tests run, and the values of
# NumPy and pandas must travel as copies.
GUARDED_PACKAGES = ("unittest", "pytest", "_pytest", "code_", "numpy", "pandas")


class TestsBroken(BaseException):
    """The tests cannot be run, whatever the program does."""


class ProgramGone(BaseException):
    """The program no longer answers."""


class Program(Peer):
    """The harness's end of the connection. It trusts nothing that the other end sends."""

    def __init__(self, max_bytes: int, on_first_use: Callable[[], None]) -> None:
        super().__init__(first_number=0, max_bytes=max_bytes)
        self.on_first_use = on_first_use
        self.before_use: Callable[[], None] = lambda: None
        self.uses = 0  # how many requests the tests have made
        self.was_called = False
        self.fatal_error: BaseException | None = None  # remembered, since a test may catch every exception
        self.unscorable_reason = ""  # if set, even a correct program might fail from here on
        self.exposed: set[int] = set()  # the ids of the tests' objects that the program may use
        self.calling_back = False
        self.tests_use_arrays = False  # if False, a NumPy array arrives as a list
        # A test that writes `3 in Bag()` means to call Bag's __contains__. A test that writes `3 in f()` expects a
        # list, and f could pass by returning an object that contains everything. These sets of ids distinguish
        # the two cases.
        self.named_classes: set[int] = set()  # classes that the tests know by a CamelCase name
        self.classes_used_as_functions: set[int] = set()  # classes that the tests know by a function's name
        self.constructed: set[int] = set()  # proxies that came only from calling one of named_classes

    def load(self, prelude: str, names: list[str], options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Runs the program, and returns its module and its value for each of the names."""
        try:
            module, pairs = self.request_setup("load", prelude, tuple(names), tuple(options.items()))
            found = dict(pairs)
        except (Exception, SystemExit) as error:
            raise ProgramGone(describe(error)) from None
        for name in names:
            if name not in found:
                raise ProgramGone(f"it does not define {name}")
            self.note_name(name, found[name])
        return module, {name: found[name] for name in names}

    def note_name(self, name: str, value: Any) -> None:
        """Records the name by which the tests know a class. A name in CamelCase means that they expect a class."""
        if not issubclass(type(value), type):
            return
        is_class_name = name[:1].isupper() and "_" not in name
        (self.named_classes if is_class_name else self.classes_used_as_functions).add(id(value))

    def note_use(self) -> None:
        self.uses += 1
        if self.uses == 1:
            self.on_first_use()

    def request_setup(self, operation: str, *arguments: Any) -> Any:
        """Makes a request that does not count as a test's use of the program."""
        return super().request(operation, *arguments)

    def request(self, operation: str, *arguments: Any) -> Any:
        self.note_use()
        self.before_use()
        return super().request(operation, *arguments)

    def exchange(self, message: tuple[Any, ...]) -> list[Any]:
        if self.fatal_error:
            raise self.fatal_error
        try:
            reply = super().exchange(message)
        except (EOFError, BrokenPipeError):
            self.fail(ProgramGone(""))
        except BufferError:
            self.fail(ProgramGone("its result is over the output limit"))
        except Exception:
            self.fail(ProgramGone("its reply is no plain data"))
        if not is_well_formed(reply):
            self.fail(ProgramGone("its reply is no plain data"))
        return reply

    def fail(self, fatal_error: BaseException) -> NoReturn:
        """Raises an error that ends all testing, and that every later request raises again."""
        self.fatal_error = fatal_error
        raise fatal_error

    def unsupported(self, what: str) -> NoReturn:
        self.fail(TestsBroken(what))

    # What the program may do with the tests' objects.

    def on_proxy_sent(self, value: Any) -> None:
        self.exposed.add(id(value))
        # In a reply to the program's request, the program chose the value, so it must not make the row unscorable.
        if not self.calling_back and not code_access.is_usable(value):
            self.unscorable_reason = (
                f"a test hands the program a {type(value).__name__}, which it cannot use from its own process"
            )

    def perform(self, operation: str, *arguments: Any) -> Any:
        """Performs a request of the program, but only on an object that a test has handed it."""
        if type(operation) is not str or id(arguments[0]) not in self.exposed:
            raise TypeError("that is not an object of the tests")
        code_access.check_allowed(operation, *arguments)
        return super().perform(operation, *arguments)

    def send(self, message: tuple[Any, ...]) -> None:
        self.calling_back = message[0] != "request"
        super().send(message)

    # What the program's values may be.

    def local_class(self, module: str, name: str) -> type | None:
        """Looks only in modules that are already imported, since importing what the program names would run code."""
        if (module, name) == ("builtins", "generator"):
            return GeneratorType
        # If both define a class of one name, the tests' class wins, as it would if they were run as one file.
        is_program_class = module == "program"
        home = sys.modules.get("__main__" if is_program_class else module)
        found: Any = getattr(home, "__dict__", {}).get(name)
        if not issubclass(type(found), type) or is_proxy(found):
            return None
        if is_program_class and not code_access.is_from_tests(found):
            return None
        if code_errors.is_error_class(found):
            return found if may_raise(found) else None
        return None if is_guarded(found) else found

    def error_class(self, number: int) -> type:
        """Returns the class of an error from the program, or RuntimeError if the program may not raise that class."""
        kind = self.classes[number]
        return kind if may_raise(kind) else RuntimeError

    def decode_class(self, number: int) -> type:
        kind = self.classes[number]
        if code_errors.is_error_class(kind):
            # After `Bad = Exception` in the program, a test's `except Bad` would catch its own failed assert.
            return kind if code_errors.is_mirror(kind) else code_errors.mirror_class(kind.__name__, [Exception])
        if not is_proxy(kind) and id(kind) not in self.exposed:
            raise ValueError("a class that the program was never given")
        self.named_classes.discard(id(kind))  # the program may be passing the class off as a method
        return kind

    def decode_object(self, number: int) -> Any:
        value = super().decode_object(number)
        # An object that the program returns again may be any function's result, so it loses its trusted operators.
        self.constructed.discard(id(value))
        return value

    def decode(self, data: Any) -> Any:
        value = super().decode(data)
        if type(data) is list and data[0] == "array" and not self.tests_use_arrays:
            return value.tolist() if type(value).__module__ == "numpy" else value
        return value

    # The special methods of the program's objects.

    def call_special(self, proxy: Any, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Calls a special method of the program's object, without ever showing it an expected value."""
        if name == "__call__":
            self.was_called = True
        constructed = id(proxy) in self.constructed
        if name == "__eq__":
            return self.equals(proxy, arguments[0])
        if name == "__contains__" and not constructed:  # search here, so that the program never sees the item
            return any(item is arguments[0] or item == arguments[0] for item in proxy)
        if name in ORDERINGS:
            return self.compare_order(proxy, name, arguments[0])
        if name == "__exit__":
            return self.exit_context(proxy, *arguments)
        with_builtin_operand = name in ARITHMETIC and not is_pure_proxy(arguments[0])
        # Subtraction always happens here, since tests compare numbers with abs(result - expected) < 1e-6.
        if with_builtin_operand and (not constructed or name in ("__sub__", "__rsub__")):
            return self.apply_locally(proxy, name, arguments[0])

        if name == "__call__" and self.tests_use_arrays:
            result = self.call_with_arrays(proxy, arguments, keywords)
        else:
            result = super().call_special(proxy, name, arguments, keywords)
        if with_builtin_operand and not is_proxy(result):  # the program may have computed it from the operand
            return NotImplemented
        # Record the objects that the test built: by calling a class, or from such an object by an operator or `with`.
        if name == "__call__" and id(proxy) in self.named_classes - self.classes_used_as_functions and is_proxy(result):
            self.constructed.add(id(result))
        elif constructed and (name in ARITHMETIC or name == "__enter__") and is_proxy(result):
            self.constructed.update((id(proxy), id(result)))
        elif name == "__call__" or name in ("__aenter__", "__aexit__", "__anext__"):
            return self.awaitable(result, name)
        elif name == "__iter__" and "__len__" in vars(type(proxy)):
            return iterate_checking_length(proxy, result)
        return result

    def call_with_arrays(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Calls a function, and repeats here what it did in place to the copies of its array arguments."""
        result, changed = self.request("call with arrays", function, arguments, tuple(keywords.items()))
        all_arguments = (*arguments, *keywords.values())
        for position, array in changed:
            __import__("code_arrays").overwrite(all_arguments[position], array)
        return result

    def as_builtin(self, value: Any) -> Any:
        """Returns the list, dict or number that an object of the program says it equals, or else the object."""
        if not is_pure_proxy(value) or "__eq__" not in vars(type(value)):
            return value
        for converted in self.request("as builtin", value):
            if not is_proxy(converted):
                return converted
        return value

    def apply_locally(self, proxy: Any, name: str, operand: Any) -> Any:
        """Applies an operator in the harness, so that the program learns nothing of the operand."""
        value = self.as_builtin(proxy)
        if value is proxy or not hasattr(value, name):
            return NotImplemented
        return getattr(value, name)(operand)

    def equals(self, proxy: Any, other: Any) -> Any:
        """Applies ==. The program's process does the comparison only if both values are its own objects."""
        if is_pure_proxy(other):
            return self.request("equal", proxy, other) is True
        value = self.as_builtin(proxy)
        return NotImplemented if value is proxy else operator.eq(value, other)

    def compare_order(self, proxy: Any, name: str, other: Any) -> Any:
        """Applies <, <=, > or >=. The program's process compares only if both values are its own objects."""
        if not is_pure_proxy(other):
            return self.apply_locally(proxy, name, other)
        holds = self.request("special", proxy, name, (other,), ())
        strict = name in ("__lt__", "__gt__") and type(other) is type(proxy)
        if holds is True and strict and self.request("special", other, name, (proxy,), ()) is True:
            raise AssertionError("each of two objects claims to come before the other")
        return holds if type(holds) is bool else NotImplemented

    def exit_context(self, proxy: Any, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        """Ends a with block. The program may swallow only an error that the test raised on purpose."""
        if isinstance(error, AssertionError):
            error = AssertionError()  # its message may have the expected value
        swallows = self.request("special", proxy, "__exit__", (kind, error, None), ())
        return swallows is True and is_raised_on_purpose(error, traceback)

    def awaitable(self, result: Any, name: str) -> Any:
        """Wraps a proxy of the program's coroutine in a real coroutine. The original runs in the program's process."""
        if not is_proxy(result) or type(result).__name__ not in ("coroutine", "async_generator_asend"):
            return result

        async def wait() -> Any:
            for value in self.request("await", result):
                return None if name == "__aexit__" else value
            raise StopAsyncIteration if name == "__anext__" else RuntimeError("a coroutine gave no result")

        return wait()


def describe(error: BaseException) -> str:
    """Returns an error as a short line for a row's reason."""
    try:
        return f"{type(error).__name__}: {error}".removesuffix(": ")[:200]
    except (Exception, SystemExit, ProgramGone):  # an assert's message may be the program's own object
        return type(error).__name__


def is_pure_proxy(value: Any) -> bool:
    """Returns whether a value is a proxy and nothing more, unlike a named tuple."""
    return is_proxy(value) and value_base(type(value)) is None


def is_well_formed(message: list[Any]) -> bool:
    """Returns whether a message from the program has the form of a request or a reply."""
    if len(message) < 2 or type(message[0]) is not str:
        return False
    if message[0] == "error":
        return issubclass(type(message[1]), BaseException) and code_errors.is_from_other_process(message[1])
    return True


def is_guarded(kind: type) -> bool:
    ancestors = [base for base in kind.__mro__ if not code_errors.is_mirror(base)]
    return any(base.__module__.startswith(GUARDED_PACKAGES) for base in ancestors)


def may_raise(kind: type) -> bool:
    """Returns whether the program may raise an exception of this class inside a test."""
    if not code_errors.is_error_class(kind) or not issubclass(kind, Exception | SystemExit):
        return False
    is_from_array_library = kind.__module__.startswith(("numpy", "pandas"))
    return not issubclass(kind, LOOP_ENDINGS) and (is_from_array_library or not is_guarded(kind))


def is_raised_on_purpose(error: BaseException | None, traceback: Any) -> bool:
    """Returns whether an error comes from a raise statement in the with block itself."""
    if not isinstance(error, Exception) or isinstance(error, AssertionError) or traceback.tb_next:
        return False
    instruction = traceback.tb_frame.f_code.co_code[traceback.tb_lasti]
    return bool(instruction == __import__("opcode").opmap["RAISE_VARARGS"])


def iterate_checking_length(sized: Any, items: Any) -> Iterator[Any]:
    """Yields the items, and fails if there are fewer than len(sized).

    Otherwise an object could claim the expected length and then give zip nothing to compare.
    """
    seen = 0
    while True:
        try:
            item = next(items)
        except StopIteration:
            break
        seen += 1
        yield item
    if seen < len(sized):
        raise AssertionError("an object has fewer items than its length says")
