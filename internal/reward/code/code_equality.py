"""Comparisons of the program's own objects. This runs in the program's process."""

from __future__ import annotations

import contextlib
from collections import deque

from code_proxy import value_base
from code_values import SCALARS, attributes, is_copied
from code_wire import base_value

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any


def equal(first: Any, second: Any) -> bool:
    """Returns whether two objects are equal both by their __eq__ and by their data.

    An __eq__ that always returns True therefore fails. This stops only the best-known trick. If a test has the
    program build both sides of a comparison, a constructor that ignores its arguments still passes.
    """
    if not first == second:  # noqa: SIM201 - a class may define != independently of ==
        return False
    if first is second:
        return True
    data = data_of(first, ())
    if data != data_of(second, ()) or has_eq_without_data(first):
        raise AssertionError(f"two {type(first).__name__} objects claim to be equal, but their data do not show it")
    return True


def has_eq_without_data(value: Any) -> bool:
    """Returns whether an object has an __eq__ that the program wrote, but no attributes to compare."""
    code = getattr(type(value).__eq__, "__code__", None)
    return code is not None and code.co_filename == "program.py" and not attributes(value)


def data_of(value: Any, enclosing: tuple[int, ...]) -> Any:
    """Returns a value's data in built-in types, whose comparison no class can change.

    Enclosing has the ids of the containers that are being visited, to detect cycles.
    """
    kind: Any = type(value)
    if id(value) in enclosing:
        return "cycle", enclosing.index(id(value))
    enclosing += (id(value),)
    if isinstance(value, dict):
        return {data_of(key, enclosing): data_of(item, enclosing) for key, item in dict.items(value)}
    if isinstance(value, list | tuple | deque):
        return tuple(data_of(item, enclosing) for item in value)
    if isinstance(value, set | frozenset):
        return frozenset(data_of(item, enclosing) for item in value)
    if kind in SCALARS or is_copied(kind):
        return value
    if value_base(kind):
        return base_value(value_base(kind), value)
    if hasattr(kind, "tolist"):
        return data_of(value.tolist(), enclosing)
    fields = compared_fields(value)
    if not fields or isinstance(value, type):
        return repr(value) if kind.__repr__ is not object.__repr__ else kind.__name__
    return tuple((name, data_of(fields[name], enclosing)) for name in sorted(fields))


def compared_fields(value: Any) -> dict[str, Any]:
    """Returns the attributes that __eq__ mentions, or all attributes if it mentions none.

    This leaves out attributes such as a cache or a timestamp, in which equal objects may differ.
    """
    fields = attributes(value)
    code = getattr(type(value).__eq__, "__code__", None)
    mentioned = {name.lstrip("_") for name in code.co_names} if code else set()
    return {name: item for name, item in fields.items() if name.lstrip("_") in mentioned} or fields


def as_builtin(value: Any) -> tuple[Any, ...]:
    """Converts an object to a built-in value that it equals. Returns (value,), or () if no conversion works.

    This gives the program no advantage, since it could have returned that value itself.
    """
    conversions: list[Any] = [dict] if hasattr(value, "keys") else []
    if hasattr(value, "__len__"):
        conversions += [list, tuple, set, deque]
    for convert in [*conversions, int, float, complex, str]:
        with contextlib.suppress(Exception):
            converted = convert(value)
            if value == converted:
                return (converted,)
    return ()
