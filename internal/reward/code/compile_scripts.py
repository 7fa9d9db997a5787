"""Compiles the embedded modules.

It reads a JSON object that maps their names to their sources, and prints one that maps them to .pyc files in
base64.
"""

import base64
import json
import marshal
import sys
from importlib.util import MAGIC_NUMBER

# The 12 zero bytes are a .pyc file's flags and its source's time and size, which Python ignores without a source.
HEADER = MAGIC_NUMBER + bytes(12)


def compiled(name: str, source: str) -> str:
    code = compile(source, name + ".py", "exec", dont_inherit=True)
    return base64.b64encode(HEADER + marshal.dumps(code)).decode()


sources = json.load(sys.stdin.buffer)
print(json.dumps({name: compiled(name, source) for name, source in sources.items()}))
