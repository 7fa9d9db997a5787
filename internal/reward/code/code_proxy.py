"""Proxies, which stand in for the objects and classes that stay in the other process."""

from __future__ import annotations

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, ClassVar

    from code_wire import Peer


def dunder_names(names: str, prefixes: tuple[str, ...] = ("",)) -> frozenset[str]:
    """Turns "add sub" into __add__ and __sub__, once with each prefix."""
    return frozenset(f"__{prefix}{name}__" for name in names.split() for prefix in prefixes)


ARITHMETIC = dunder_names("add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor", ("", "r", "i"))
ORDERINGS = dunder_names("lt le gt ge")
TEXT_METHODS = dunder_names("str repr format")
SPECIAL_METHODS = (
    ARITHMETIC
    | ORDERINGS
    | TEXT_METHODS
    | dunder_names("call eq hash bool len iter next reversed contains getitem setitem delitem enter exit fspath")
    | dunder_names("int float complex index abs neg pos invert round dir instancecheck subclasscheck")
    | dunder_names("aiter anext aenter aexit")
)
# The only dunder attributes that a proxy fetches. Libraries trust what they find under others, such as
# __array_interface__.
SPECIAL_ATTRIBUTES = dunder_names("name qualname doc dict wrapped members")
# An instance of a subclass of these types, such as a named tuple, arrives as a real tuple, int and so on, which is
# also a proxy for the instance's attributes.
VALUE_BASES: dict[str, Any] = {kind.__name__: kind for kind in (tuple, int, float, str, bytes, frozenset)}


def get_attribute(proxy: Any, name: str) -> Any:
    if name.startswith("__") and name not in SPECIAL_ATTRIBUTES:
        raise AttributeError(name)
    return Proxy.__peer__.request("getattr", proxy, name)


def forwarded(name: str) -> Callable[..., Any]:
    """Returns a special method that passes its call on to the other process."""

    def method(proxy: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return Proxy.__peer__.call_special(proxy, name, arguments, keywords)

    return method


class Proxy:
    """An object of the other process. It has no attributes of its own, so that it hides none of the object's."""

    __slots__ = ()
    __peer__: ClassVar[Peer]  # the process's only connection
    __getattr__ = get_attribute
    __dir__ = forwarded("__dir__")

    def __setattr__(self, name: str, value: Any) -> None:
        self.__peer__.request("setattr", self, name, value)

    def __delattr__(self, name: str) -> None:
        self.__peer__.request("delattr", self, name)

    def __copy__(self) -> Any:
        return self.__peer__.request("copy", self, False)

    def __deepcopy__(self, memo: Any) -> Any:
        return self.__peer__.request("copy", self, True)


class ProxyClass(type):
    """A class of the other process. The proxies of that class's instances are instances of this class."""

    def __new__(cls, name: str, *_: Any) -> Any:
        Proxy.__peer__.unsupported(f"{name} derives from a class of the other process")

    __getattr__ = get_attribute
    __call__ = forwarded("__call__")
    __iter__ = forwarded("__iter__")  # an Enum class has __iter__, __len__ and __getitem__
    __len__ = forwarded("__len__")
    __getitem__ = forwarded("__getitem__")
    __dir__ = forwarded("__dir__")

    def __bool__(cls) -> bool:
        return True

    def __setattr__(cls, name: str, value: Any) -> None:
        Proxy.__peer__.request("setattr", cls, name, value)

    def __delattr__(cls, name: str) -> None:
        Proxy.__peer__.request("delattr", cls, name)

    def __instancecheck__(cls, value: Any) -> bool:
        return is_proxy(value) and bool(forwarded("__instancecheck__")(cls, value))

    def __subclasscheck__(cls, kind: type) -> bool:
        return is_proxy(kind) and bool(forwarded("__subclasscheck__")(cls, kind))


def is_proxy(value: Any) -> bool:
    """Unlike isinstance, this is not misled by a proxy's __class__."""
    return type(value) is ProxyClass or type(type(value)) is ProxyClass


def value_base(kind: type) -> Any:
    """Returns the type in VALUE_BASES that a class derives from, or None."""
    return next((base for base in VALUE_BASES.values() if base in kind.__mro__), None)


def describe_class(kind: type) -> dict[str, Any]:
    """Returns what the other side needs to make a proxy of a class."""
    ancestors = kind.__mro__[:-1]
    base = value_base(kind)
    return {
        "name": kind.__name__,
        "ancestors": [[str(ancestor.__module__), ancestor.__name__] for ancestor in ancestors],
        "methods": sorted({name for ancestor in ancestors for name in vars(ancestor) if name in SPECIAL_METHODS}),
        "base": base and base.__name__,
        "fields": list(getattr(kind, "_fields", ())) if base is tuple else [],
    }


def proxy_class(description: dict[str, Any], local_equivalent: type | None) -> type:
    """Makes the proxy of a class. To isinstance, its instances are also instances of local_equivalent."""
    bases: tuple[type, ...] = (Proxy,)
    methods = TEXT_METHODS
    namespace: dict[str, Any] = {"__slots__": (), "__doc__": property(lambda proxy: get_attribute(proxy, "__doc__"))}
    if description["base"]:
        bases += (VALUE_BASES[description["base"]],)
        for position, field in enumerate(description["fields"]):
            if not field.startswith("_"):
                namespace[field] = property(lambda row, position=position: row[position])  # type: ignore[misc]
    else:
        methods |= SPECIAL_METHODS.intersection(description["methods"])
        # Without __eq__ an object equals only itself, so the proxy's identity hash is enough.
        if "__eq__" in methods:
            methods |= {"__hash__"}
        else:
            methods -= {"__hash__"}
        if local_equivalent:
            namespace["__class__"] = property(lambda _: local_equivalent)
    namespace.update({name: forwarded(name) for name in methods})
    return type.__new__(ProxyClass, str(description["name"]), bases, namespace)
