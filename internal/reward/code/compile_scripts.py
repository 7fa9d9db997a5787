"""Reads modules' sources by name as JSON, and prints their .pyc files in the same way, in base64."""

import base64
import json
import marshal
import sys
from importlib.util import MAGIC_NUMBER

# The flags, and the source's time and size. Python checks neither of the last two where there is no source.
HEADER = MAGIC_NUMBER + bytes(12)


def compiled(name: str, source: str) -> str:
    code = compile(source, name + ".py", "exec", dont_inherit=True)
    return base64.b64encode(HEADER + marshal.dumps(code)).decode()


print(json.dumps({name: compiled(name, source) for name, source in json.load(sys.stdin.buffer).items()}))
