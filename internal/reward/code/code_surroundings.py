"""Process state that tests expect to share with the program.

When a test changes the working folder, the environment, a stream, a seed or a patched attribute in the harness, the
same change is made in the program's process.
"""

from __future__ import annotations

import os
import sys
from os import getcwd  # imported by name, since a test may patch os.getcwd

from code_access import is_from_tests
from code_proxy import is_proxy

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from code_remote import Program

STREAMS = ("stdin", "stdout", "stderr")
# The sandbox refuses or ignores these calls, so a test that relies on one of them does not test what it means to.
FILE_EVENTS = frozenset({"os.chmod", "os.chown", "os.utime", "os.symlink", "os.link"})
PROCESS_EVENTS = frozenset({"subprocess.Popen", "os.fork", "os.system", "socket.bind", "socket.connect"})
# The only classes that a test may unpickle. The program may have written the file, and other classes can run code.
PICKLED_CLASSES = {
    "builtins": ("set", "frozenset", "complex", "range", "slice", "bytearray", "list", "dict", "int"),
    "collections": ("Counter", "OrderedDict", "defaultdict", "deque"),
    "datetime": ("date", "datetime", "time", "timedelta", "timezone"),
    "decimal": ("Decimal",),
    "fractions": ("Fraction",),
}


class Surroundings:
    """Watches the harness's process state, and remembers the state that was last sent to the program."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.folder = getcwd()
        self.environment = os.environ
        self.variables = dict(os.environ)
        self.streams = {name: getattr(sys, name) for name in STREAMS}
        program.before_use = self.synchronize
        sys.addaudithook(self.audit)

    def synchronize(self) -> None:
        """Gives the program the tests' working folder, environment variables and redirected streams."""
        folder = getcwd()
        if folder != self.folder:
            self.folder = folder
            self.program.request_setup("chdir", folder)
        variables = dict(self.environment)
        changed = variables.items() ^ self.variables.items()
        for name, _ in changed:
            self.program.request_setup("setenv", name, variables.get(name))
        self.variables = variables
        for name in STREAMS:
            stream = getattr(sys, name)
            if stream is not self.streams[name]:
                self.streams[name] = stream
                self.program.request_setup("stream", name, None if stream is getattr(sys, f"__{name}__") else stream)

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Restricts unpickling, and records calls that the sandbox does not allow. This is a sys audit hook."""
        if event == "pickle.find_class":
            module, name = arguments
            if name not in PICKLED_CLASSES.get(module, ()):
                raise TypeError(f"a test may not unpickle {module}.{name}")
        elif event in PROCESS_EVENTS or (event in FILE_EVENTS and sys._getframe(1).f_code.co_filename == "tests.py"):
            self.program.unscorable_reason = f"a test uses {event}, which the sandbox does not allow"

    def follow_seeds(self, module_name: str) -> None:
        """Wraps random.seed or numpy.random.seed, so that it also seeds the program's generator."""
        __import__(module_name)
        module: Any = sys.modules[module_name]
        seed_here = module.seed

        def seed(*arguments: Any, **keywords: Any) -> None:
            seed_here(*arguments, **keywords)
            self.program.request_setup("seed", module_name, *arguments, *keywords.values())

        module.seed = seed

    def follow_patches(self) -> None:
        """Makes unittest.mock.patch reach the program. All its forms go through the two methods replaced here."""
        patcher: Any = __import__("unittest.mock").mock._patch
        start = patcher.__enter__
        stop = patcher.__exit__
        undo_actions: dict[int, Callable[[], None]] = {}

        def start_both(patch: Any) -> Any:
            result = start(patch)
            undo_actions[id(patch)] = self.repeat_patch(patch.target, patch.attribute)
            return result

        def stop_both(patch: Any, *error: Any) -> Any:
            undo = undo_actions.pop(id(patch), None)
            try:
                return stop(patch, *error)
            finally:
                if undo:
                    undo()

        patcher.__enter__ = start_both
        patcher.__exit__ = stop_both

    def repeat_patch(self, target: Any, name: str) -> Callable[[], None]:
        """Repeats in the program's process a patch of a module or a library's class. Returns the undo function."""
        if is_proxy(target) or (target is sys and name in STREAMS):
            return lambda: None
        if type(target) is type(sys):
            module, path = target.__name__, []
        elif isinstance(target, type) and not is_from_tests(target):
            module, path = target.__module__, target.__qualname__.split(".")
        else:  # the program reaches the target through a proxy, if at all
            return lambda: None
        undo = self.program.request_setup("replace", module, tuple(path), name, getattr(target, name))
        return lambda: self.program.request_setup("special", undo, "__call__", (), ())


def enter_folder(folder: str) -> None:
    """Changes to a folder that the program can write, and makes sure that nothing is ever imported from there."""
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    os.environ["TMPDIR"] = folder
    trusted = tuple(os.path.join(path, "") for path in sys.path)
    normalize = os.path.normpath

    def refuse_others(path: str) -> Any:
        if (normalize(path) + "/").startswith(trusted):
            raise ImportError  # which leaves the path to Python's own hooks
        return NoModules()

    sys.path_hooks.insert(0, refuse_others)


class NoModules:
    """An import finder for an untrusted folder, which never finds anything."""

    def find_spec(self, name: str, target: Any = None) -> None:
        return None
