"""The part of pytest that data sets use. Tests get it as `pytest`, whether or not pytest is installed.

The real pytest would have to import from a folder, rewrite the tests on disk and load the user's plugins.
"""

from __future__ import annotations

import builtins
import math
import re
from collections.abc import Mapping
from numbers import Number

from code_proxy import Proxy, is_proxy
from code_suite import Failed, Skipped

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

DEFAULT_RELATIVE_ERROR = 1e-6
DEFAULT_ABSOLUTE_ERROR = 1e-12


def __getattr__(name: str) -> NoReturn:
    if name.startswith("_"):
        raise AttributeError(name)
    Proxy.__peer__.unsupported(f"they use pytest.{name}, which is not supported")


class approx:
    """pytest.approx. It compares in the harness, so the program never sees the expected value."""

    __array_ufunc__ = None  # NumPy then leaves `array == approx(...)` to this class

    def __init__(self, expected: Any, rel: Any = None, abs: Any = None, nan_ok: bool = False) -> None:
        self.expected = expected
        self.relative = rel
        self.absolute = abs
        self.nan_ok = nan_ok

    def __repr__(self) -> str:
        return f"approx({self.expected!r})"

    def __eq__(self, actual: object) -> bool:
        return self.matches(actual, self.expected)

    def matches(self, actual: Any, expected: Any) -> bool:
        actual = to_builtin(actual)
        expected = to_builtin(expected)
        kind = type(actual)
        if isinstance(expected, Mapping):
            alike = issubclass(kind, dict) and actual.keys() == expected.keys()
            return alike and all(self.matches(actual[key], expected[key]) for key in expected)
        if isinstance(expected, list | tuple):
            alike = issubclass(kind, list | tuple) and len(actual) == len(expected)
            return alike and all(map(self.matches, actual, expected))
        if isinstance(expected, bool):
            return actual is expected
        if issubclass(type(expected), Number) and issubclass(kind, Number):
            return self.is_close(actual, expected)
        return (actual == expected) is True

    def is_close(self, actual: Any, expected: Any) -> bool:
        if actual == expected:
            return True
        size = builtins.abs(expected)
        if math.isnan(size):
            return self.nan_ok and math.isnan(builtins.abs(actual))
        if math.isinf(size):
            return False
        allowed = DEFAULT_ABSOLUTE_ERROR if self.absolute is None else self.absolute
        if self.relative is not None or self.absolute is None:  # abs alone turns the relative error off
            relative = DEFAULT_RELATIVE_ERROR if self.relative is None else self.relative
            allowed = max(allowed, float(relative) * float(size))
        return bool(builtins.abs(actual - expected) <= allowed)


def to_builtin(value: Any) -> Any:
    """Returns a value in built-in types."""
    if is_proxy(value):
        program: Any = Proxy.__peer__
        return program.as_builtin(value)
    return value.tolist() if hasattr(value, "tolist") else value


class ExceptionInfo:
    """The value of `with raises(...) as info`."""

    value: BaseException

    def __init__(self, expected: Any, pattern: Any) -> None:
        self.expected = expected
        self.pattern = pattern

    def __enter__(self) -> ExceptionInfo:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        if error is None:
            fail("it did not raise the expected error")
        if not isinstance(error, self.expected):
            return False
        self.value = error
        self.type = kind
        self.typename = kind.__name__
        return self.pattern is None or self.match(self.pattern)

    def match(self, pattern: Any) -> bool:
        assert re.search(pattern, str(self.value)), f"the message {str(self.value)!r} does not match"
        return True

    def errisinstance(self, kind: Any) -> bool:
        return isinstance(self.value, kind)

    def exconly(self) -> str:
        return f"{self.typename}: {self.value}"


def raises(expected_exception: Any, *call: Any, **keywords: Any) -> ExceptionInfo:
    if not call:
        return ExceptionInfo(expected_exception, keywords.get("match"))
    with ExceptionInfo(expected_exception, None) as caught:
        call[0](*call[1:], **keywords)
    return caught


def fail(reason: str = "", **_: Any) -> NoReturn:
    raise Failed(reason)


def skip(reason: str = "", **_: Any) -> NoReturn:
    raise Skipped(reason)


xfail = skip


def importorskip(name: str, *_: Any, **__: Any) -> Any:
    return __import__("importlib").import_module(name)


def main(*_: Any, **__: Any) -> int:
    """Does nothing, because the harness runs the tests."""
    return 0


class Mark:
    """A mark such as pytest.mark.skipif, with its arguments."""

    def __init__(self, name: str, arguments: tuple[Any, ...] = (), keywords: dict[str, Any] | None = None) -> None:
        self.name = name
        self.arguments = arguments
        self.keywords = keywords or {}

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Decorates a function or a class, or else takes the mark's arguments."""
        if len(arguments) != 1 or keywords or not callable(arguments[0]):
            return Mark(self.name, self.arguments + arguments, self.keywords | keywords)
        target = arguments[0]
        target.pytestmark = [*marks_of(target), self]
        return target


def marks_of(holder: Any) -> list[Mark]:
    return as_marks(getattr(holder, "pytestmark", ()))


def as_marks(marks: Any) -> list[Mark]:
    return [marks] if isinstance(marks, Mark) else list(marks)


class Marks:
    """pytest.mark, which has a mark of every name."""

    def __getattr__(self, name: str) -> Mark:
        return Mark(name)


mark = Marks()


class param:
    def __init__(self, *values: Any, marks: Any = (), id: Any = None) -> None:
        self.values = values
        self.marks = as_marks(marks)


class Fixture:
    """A function that is decorated with pytest.fixture."""

    def __init__(
        self,
        function: Callable[..., Any],
        scope: str = "function",
        params: Any = None,
        autouse: bool = False,
        name: str | None = None,
        ids: Any = None,
    ) -> None:
        self.function = function
        self.scope = scope if scope in ("function", "class") else "module"  # there is only one module
        self.params = None if params is None else list(params)
        self.autouse = autouse
        self.name = name or function.__name__
        self.is_method = False


def fixture(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    if function is None:
        return lambda decorated: Fixture(decorated, **options)
    return Fixture(function, **options)
