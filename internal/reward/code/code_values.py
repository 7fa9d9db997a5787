"""Immutable values, which can travel between the two processes as copies."""

from __future__ import annotations

from collections import Counter, OrderedDict, defaultdict, deque

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# JSON carries these types as they are.
SCALARS = frozenset({type(None), bool, int, float, str})

# The classes that may themselves be a value, as in defaultdict(list). Calling them does no harm.
DATA_CLASSES: dict[str, type] = {
    kind.__name__: kind
    for kind in (
        *SCALARS,
        *(complex, bytes, bytearray, tuple, list, set, frozenset, dict, range),
        *(deque, Counter, OrderedDict, defaultdict),
    )
}


def build_datetime(datetime: Any, text: str, zone: str | None, fold: int) -> Any:
    moment = datetime.datetime.fromisoformat(text)
    if zone is None:
        return moment
    return moment.replace(tzinfo=__import__("zoneinfo").ZoneInfo(zone), fold=fold)


# For each class: its module, the parts of a value, and how to build the value from that module and the parts.
COPIED: dict[str, tuple[str, Callable[[Any], Any], Callable[..., Any]]] = {
    "tuple": ("builtins", tuple, lambda _, *items: items),
    "frozenset": ("builtins", tuple, lambda _, *items: frozenset(items)),
    "int": ("builtins", lambda n: [hex(n)], lambda _, text: int(text, 16)),
    "bytes": ("builtins", lambda b: [b.hex()], lambda _, text: bytes.fromhex(text)),
    "complex": ("builtins", lambda z: [z.real, z.imag], lambda _, *parts: complex(*parts)),
    "range": ("builtins", lambda r: [r.start, r.stop, r.step], lambda _, *parts: range(*parts)),
    "slice": ("builtins", lambda s: [s.start, s.stop, s.step], lambda _, *parts: slice(*parts)),
    "dict_keys": ("builtins", tuple, lambda _, *keys: dict.fromkeys(keys).keys()),
    "dict_items": ("builtins", tuple, lambda _, *items: dict(items).items()),
    "NotImplementedType": ("builtins", lambda _: [], lambda _: NotImplemented),
    "ellipsis": ("builtins", lambda _: [], lambda _: ...),
    "Decimal": ("decimal", lambda d: [str(d)], lambda module, text: module.Decimal(text)),
    "Fraction": ("fractions", lambda f: f.as_integer_ratio(), lambda module, *parts: module.Fraction(*parts)),
    "date": ("datetime", lambda d: [d.isoformat()], lambda module, text: module.date.fromisoformat(text)),
    "time": ("datetime", lambda t: [t.isoformat()], lambda module, text: module.time.fromisoformat(text)),
    "datetime": ("datetime", lambda d: [d.isoformat(), getattr(d.tzinfo, "key", None), d.fold], build_datetime),
    "timedelta": (
        "datetime",
        lambda d: [d.days, d.seconds, d.microseconds],
        lambda module, *parts: module.timedelta(*parts),
    ),
    "timezone": ("datetime", lambda z: [z.utcoffset(None)], lambda module, offset: module.timezone(offset)),
    "ZoneInfo": ("zoneinfo", lambda z: [z.key], lambda module, key: module.ZoneInfo(key)),
    "PosixPath": ("pathlib", lambda p: [str(p)], lambda module, text: module.Path(text)),
    "UUID": ("uuid", lambda u: [u.hex], lambda module, text: module.UUID(text)),
    "Pattern": ("re", lambda p: [p.pattern, p.flags], lambda module, *parts: module.compile(*parts)),
}


def package_of(kind: type) -> str:
    """Returns the top-level package that defines a class, such as numpy."""
    return str(kind.__module__).partition(".")[0]


def is_copied(kind: type) -> bool:
    return kind.__name__ in COPIED and COPIED[kind.__name__][0] == package_of(kind)


def to_parts(value: Any) -> Any:
    """Returns the simpler values from which from_parts rebuilds a value."""
    _, parts_of, _ = COPIED[type(value).__name__]
    return parts_of(value)


def from_parts(name: str, parts: list[Any]) -> Any:
    module, _, build = COPIED[name]
    return build(__import__(module), *parts)


def attributes(value: Any) -> dict[str, Any]:
    """Returns what an object holds, in its __dict__ or in slots."""
    found = dict(getattr(value, "__dict__", ()))
    for base in type(value).__mro__:
        if "__slots__" not in vars(base):
            continue
        for name, member in vars(base).items():
            if type(member).__name__ == "member_descriptor" and hasattr(value, name):
                found[name] = getattr(value, name)
    return found
