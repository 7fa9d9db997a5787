"""Plain data between the tests' process and the program's, as lines of JSON.

Decoding builds only the types named here, so nothing that the program defines can take part in a comparison.
Any other object stays where it is, and travels as a number.
"""

from __future__ import annotations

import json
from collections import Counter, OrderedDict, deque

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset, "deque": deque}
MAPPINGS: dict[str, Any] = {"Counter": Counter, "OrderedDict": OrderedDict, "dict": dict}
# Types that are rebuilt from their text, and their modules.
TEXTUAL = {"Decimal": "decimal", "Fraction": "fractions", "date": "datetime", "datetime": "datetime"}


def encode(value: Any, refer: Callable[[Any], int]) -> Any:
    if value is None or isinstance(value, bool | float | str):
        return value
    if isinstance(value, int):
        return value if int.bit_length(value) < 64 else ["int", hex(value)]
    for tag, kind in COLLECTIONS.items():
        if isinstance(value, kind):
            return [tag, [encode(item, refer) for item in value]]
    for tag, kind in MAPPINGS.items():
        if isinstance(value, kind):
            return [tag, [[encode(key, refer), encode(item, refer)] for key, item in value.items()]]
    if isinstance(value, bytes | bytearray):
        return ["bytes" if isinstance(value, bytes) else "bytearray", value.hex()]
    if isinstance(value, complex):
        return ["complex", [value.real, value.imag]]
    if isinstance(value, range):
        return ["range", [value.start, value.stop, value.step]]
    name, module = type(value).__name__, type(value).__module__
    if module == "builtins" and name in ("dict_keys", "dict_items"):
        return [name, encode(list(value), refer)]
    if TEXTUAL.get(name) == module:
        return [name, str(value)]
    if module == "numpy" and hasattr(value, "tolist"):
        return encode(value.tolist(), refer)
    return ["object", refer(value)]


def decode(data: Any, resolve: Callable[[int], Any]) -> Any:
    if data is None or isinstance(data, bool | int | float | str):
        return data
    tag, content = data
    if tag in COLLECTIONS:
        return COLLECTIONS[tag]([decode(item, resolve) for item in content])
    if tag in MAPPINGS:
        return MAPPINGS[tag]({decode(key, resolve): decode(item, resolve) for key, item in content})
    if tag in TEXTUAL:
        kind = getattr(__import__(TEXTUAL[tag]), tag)
        return getattr(kind, "fromisoformat", kind)(str(content))
    match tag:
        case "int":
            return int(content, 16)
        case "bytes":
            return bytes.fromhex(content)
        case "bytearray":
            return bytearray.fromhex(content)
        case "complex":
            return complex(*content)
        case "range":
            return range(*content)
        case "dict_keys":
            return dict.fromkeys(decode(content, resolve)).keys()
        case "dict_items":
            return dict(decode(content, resolve)).items()
        case "object":
            return resolve(int(content))
    raise ValueError("unknown kind of value")


class Channel:
    """Reads descriptor 3 and writes descriptor 4."""

    def __init__(self) -> None:
        self.reader, self.writer = open(3, "rb"), open(4, "wb")  # noqa: SIM115 - they last as long as the process

    def send(self, message: Any) -> None:
        self.writer.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
        self.writer.flush()

    def receive(self, most: int = -1) -> Any:
        line = self.reader.readline(most)
        if len(line) == most:
            raise OverflowError
        if not line.endswith(b"\n"):
            raise EOFError
        return json.loads(line)
