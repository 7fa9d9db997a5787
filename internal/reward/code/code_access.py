"""What the program may do with an object that a test hands it.

Such an object stays in the harness, where following a few of its attributes could reach the tests themselves. So
the program may only call a function and advance an iterator. It may also use the public attributes and operators of
a stream, a mock, or an instance of a class that the tests define. It can only hold and return any other object.
"""

from __future__ import annotations

import io
import sys

from code_proxy import SPECIAL_METHODS, TEXT_METHODS, dunder_names, value_base

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any

ALWAYS_ALLOWED = TEXT_METHODS | dunder_names("call iter len bool hash instancecheck fspath")


def is_from_tests(kind: type) -> bool:
    return kind.__module__ in ("__main__", "prompt")


def is_mock(value: Any) -> bool:
    mock = sys.modules.get("unittest.mock")
    return mock is not None and issubclass(type(value), mock.NonCallableMock)


def is_accessible(value: Any) -> bool:
    """Returns whether the program may use an object's attributes."""
    kind = value if issubclass(type(value), type) else type(value)
    if any(base.__module__ == "unittest.case" for base in kind.__mro__):
        return False
    return is_from_tests(kind) or is_mock(value) or issubclass(type(value), io.IOBase) or is_namespace(value)


def is_namespace(value: Any) -> bool:
    return type(value).__name__ in ("SimpleNamespace", "Namespace") or value_base(type(value)) is not None


def is_usable(value: Any) -> bool:
    """Returns whether a correct program can do with a proxy all that it would do with the value itself."""
    kind = type(value)
    if kind is object or kind.__name__ == "dict_values":
        return True
    # A database's connection can be called and its cursor is an iterator, but a program needs their methods.
    is_simple = kind.__module__ in ("builtins", "functools", "itertools", "operator", "abc", "enum")
    if is_simple and (callable(value) or hasattr(kind, "__next__")):
        return True
    return is_accessible(value) or hasattr(kind, "__fspath__")


def check_allowed(operation: str, target: Any, *arguments: Any) -> None:
    """Raises an error unless the program may perform this operation on the target."""
    if operation == "next":
        return
    if operation == "copy":
        if not is_accessible(target):
            raise TypeError(f"the program cannot copy the tests' {type(target).__name__}")
        return
    name = arguments[0]
    if type(name) is not str:
        raise TypeError("a name must be text")
    if operation == "special":
        if name not in (SPECIAL_METHODS if is_accessible(target) else ALWAYS_ALLOWED):
            raise TypeError(f"the program cannot use {name} of the tests' {type(target).__name__}")
    elif not may_access(target, name, reading=operation == "getattr"):
        raise AttributeError(name)


def may_access(target: Any, name: str, reading: bool) -> bool:
    """Returns whether the program may read an attribute or, if not reading, set or delete it."""
    if name in ("__name__", "__qualname__", "__doc__"):  # a decorator copies these attributes
        return reading
    if name.startswith("_") or not is_accessible(target):
        return False
    if is_mock(target):  # a mock's own attributes configure it, or hold what the test will check
        return name != "method_calls" and not hasattr(sys.modules["unittest.mock"].NonCallableMock, name)
    if issubclass(type(target), type):
        return reading and name != "mro"
    if value_base(type(target)) is not None:  # str.format can follow attributes
        return reading and not hasattr(value_base(type(target)), name)
    # The program may not replace a method, because the test may call that method afterwards.
    return reading or not callable(getattr(type(target), name, None))
