"""The entry point of the program's process.

This process never sees a test. Nothing in it is trusted, because the program can replace all of it.
"""

from __future__ import annotations

import builtins
import os
import sys


def main() -> None:
    """Runs program.py as a script in the mode "main". In the mode "serve", the harness calls its functions."""
    vars(builtins).update(exit=sys.exit, quit=sys.exit)  # the module site, which is not loaded, would add these
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)
    mode = sys.argv[1]
    sys.argv = ["program.py"]
    with open("program.py", "rb") as file:
        source = file.read()
    module = type(sys)("program" if mode == "serve" else "__main__")
    module.__file__ = "program.py"
    sys.modules[module.__name__] = module
    os.write(1, b"started\n")  # any later failure is the program's fault
    if mode == "serve":
        from code_server import Server

        Server(module, source).serve()
    else:
        exec(compile(source, "program.py", "exec", dont_inherit=True), vars(module))


main()
