"""Prints, as JSON, where this interpreter is and which files it needs in a sandbox."""

import contextlib
import json
import os
import site
import sys


def main() -> None:
    if sys.hexversion < 0x030A0000:
        sys.exit("it is older than Python 3.10")
    # Spack and Nix keep each library in a folder of its own, which shows once it is loaded.
    for module in ("ctypes", "decimal", "hashlib", "zlib", "bz2", "lzma", "sqlite3"):
        with contextlib.suppress(ImportError):
            __import__(module)
    with open("/proc/self/maps") as maps:
        loaded = {line.split(maxsplit=5)[-1].strip() for line in maps if ".so" in line}
    libraries = [*sorted(loaded), os.path.join(sys.base_prefix, "lib"), os.path.join(sys.prefix, "pyvenv.cfg")]
    # Not all of sys.path: a project that is installed in place has its data there.
    standard = os.path.dirname(os.__file__)
    packages = site.getsitepackages()
    path = [p for p in sys.path if p in (standard, *packages) or os.path.basename(p) == "lib-dynload"]
    print(json.dumps({"Executable": sys.executable, "Path": path, "Libraries": libraries}))


main()
