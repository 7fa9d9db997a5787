"""The program's process. It never sees a test, and nothing here is trusted: the program can replace all of it."""

from __future__ import annotations

import builtins
import os
import sys


def main() -> None:
    vars(builtins).update(exit=sys.exit, quit=sys.exit)  # site adds these, and it is not loaded
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)
    mode = sys.argv[1]
    sys.argv = ["program.py"]
    with open("program.py", "rb") as file:
        source = file.read()
    module = type(sys)("program" if mode == "serve" else "__main__")
    module.__file__ = "program.py"
    sys.modules[module.__name__] = module
    os.write(1, b"started\n")  # from here on, what goes wrong is the program's doing
    if mode == "serve":
        from code_server import Server

        Server(module, source).serve()
    else:
        exec(compile(source, "program.py", "exec", dont_inherit=True), vars(module))


main()
