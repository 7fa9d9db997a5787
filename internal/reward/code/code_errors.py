"""Exceptions, which travel as copies.

An exception class that only the other side defines gets a mirror here: a class of the same name and ancestry.
"""

from __future__ import annotations

from code_values import attributes

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any


def is_error_class(kind: Any) -> bool:
    return issubclass(type(kind), type) and BaseException in kind.__mro__


def is_mirror(kind: type) -> bool:
    return "__mirror__" in vars(kind)


def is_from_other_process(error: BaseException) -> bool:
    return "__remote_text__" in vars(error)


def remote_text(error: BaseException) -> str:
    return str(vars(error).get("__remote_text__", BaseException.__str__(error)))


def mirror_class(name: str, bases: list[type]) -> type:
    """Makes the mirror of an exception class of the other side.

    The mirror derives from only one inheritance chain of real exceptions. A class that was a ValueError, a
    TypeError and a KeyError at once would pass every test that expects an error.
    """
    bases = bases or [Exception]
    ordinary = [kind for base in bases for kind in base.__mro__ if not is_mirror(kind)]
    is_single_chain = any(all(issubclass(kind, other) for other in ordinary) for kind in ordinary)
    if not is_single_chain:
        bases = bases[:1]
    namespace = {"__mirror__": True, "__str__": remote_text}
    try:
        return type(name, tuple(bases), namespace)
    except TypeError:  # the bases are in an order that Python refuses
        return type(name, (bases[0],), namespace)


def to_parts(error: BaseException) -> list[Any]:
    """Returns an exception's message, its args and its attributes."""
    arguments = error.args
    if isinstance(error, OSError) and error.filename is not None:
        arguments = (error.errno, error.strerror, error.filename)
    try:
        text = str(error)
    except Exception:
        text = ""
    fields = tuple(item for item in attributes(error).items() if not item[0].startswith("__"))
    return [text, arguments, fields]


def from_parts(kind: Any, text: str, arguments: tuple[Any, ...], fields: tuple[Any, ...]) -> BaseException:
    """Rebuilds an exception without running any constructor but a built-in one."""
    # Only a built-in class is sure to accept its args attribute as the arguments of its constructor.
    builtin = next(base for base in kind.__mro__ if base.__module__ == "builtins")
    error: BaseException = builtin.__new__(kind, *arguments)
    try:
        builtin.__init__(error, *arguments)
    except TypeError:
        error.args = tuple(arguments)
    vars(error).update({name: value for name, value in fields if not hasattr(kind, name)})
    vars(error)["__remote_text__"] = str(text)
    return error
