"""Prints, as JSON, where this interpreter is and which files it needs in a sandbox."""

import contextlib
import json
import os
import site
import sys

PYTHON_3_10 = 0x030A0000


def startup_files() -> "list[str]":
    """Returns the shared libraries of the interpreter and its standard modules, and its configuration."""
    # Spack and Nix keep each library in a folder of its own, which shows only once the library is loaded.
    for module in ("ctypes", "decimal", "hashlib", "zlib", "bz2", "lzma", "sqlite3"):
        with contextlib.suppress(ImportError):
            __import__(module)
    with open("/proc/self/maps") as maps:
        loaded = {line.split(maxsplit=5)[-1].strip() for line in maps if ".so" in line}
    return [*sorted(loaded), os.path.join(sys.base_prefix, "lib"), os.path.join(sys.prefix, "pyvenv.cfg")]


def import_path() -> "list[str]":
    """Returns the folders of the standard library and of the installed packages.

    The rest of sys.path is left out, because a project that was installed with `pip install -e` has its data there.
    """
    wanted = [os.path.dirname(os.__file__), *site.getsitepackages()]
    return [folder for folder in sys.path if folder in wanted or os.path.basename(folder) == "lib-dynload"]


def main() -> None:
    if sys.hexversion < PYTHON_3_10:
        sys.exit("it is older than Python 3.10")
    print(json.dumps({"Executable": sys.executable, "Path": import_path(), "Libraries": startup_files()}))


main()
