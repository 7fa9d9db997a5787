"""Tests written in Python: the scope in which they run, and which names in them are the program's."""

from __future__ import annotations

import ast
import builtins
import re
import sys
from functools import partial
from types import ModuleType

from code_proxy import is_proxy
from code_remote import TestsBroken
from code_suite import Suite
from code_surroundings import Surroundings
from code_syntax import FUNCTIONS, SOLUTION, imports_solution, is_other_check, is_real_assert, names_bound

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from code_remote import Program

# Tests often use what their reference solution imported. The harness imports these names itself, because a
# program that supplied its own isclose or Counter could decide the outcome.
IMPLICIT_IMPORTS = {
    **dict.fromkeys(("Counter", "OrderedDict", "defaultdict", "deque"), "collections"),
    **dict.fromkeys(("patch", "Mock", "MagicMock", "mock_open"), "unittest.mock"),
    "Decimal": "decimal",
    "Fraction": "fractions",
    "StringIO": "io",
    "isclose": "math",
}
ALIASES = {"np": "numpy", "pd": "pandas", "pytest": "pytest"}
# These assertions watch the tests' own process, and would see nothing of the program.
UNSUPPORTED = frozenset({"assertLogs", "assertNoLogs", "assertWarns", "assertWarnsRegex", "catch_warnings"})


class Source:
    """The tests' text, parsed."""

    def __init__(self, text: str, prompt: str, entry: str) -> None:
        self.text = text
        self.prompt = prompt
        self.entry = entry  # a name, or an expression such as Solution().add
        self.tree = ast.parse(text, "tests.py")
        self.nodes = list(ast.walk(self.tree))


class SourceSuite(Suite):
    """The base of the suites whose tests are Python code. It prepares the module in which they run."""

    def __init__(self, program: Program, source: Source) -> None:
        super().__init__(program)
        self.source = source
        self.surroundings = Surroundings(program)
        self.prelude = compilable_prompt(source.prompt)
        self.helpers: dict[str, Any] = {"__name__": "prompt"}
        self.asserts_reached = 0
        self.has_only_asserts = False
        self.prepare_libraries()
        exec(compile(self.prelude, "prompt.py", "exec", dont_inherit=True), self.helpers)

        module = sys.modules["__main__"] = ModuleType("__main__")
        self.scope = vars(module)
        self.scope.update(self.helpers, __name__="__main__", __file__="tests.py", __reached__=self.note_assert)
        imports = [s for s in source.tree.body if isinstance(s, ast.Import | ast.ImportFrom)]
        self.compile_statements([statement for statement in imports if not imports_solution(statement)])()

        self.program_names: set[str] = set()  # the names by which the tests refer to the program
        self.find_names()
        self.leetcode = "Solution" in self.names or "Solution" in source.text
        program.tests_use_arrays = "numpy" in sys.modules
        program.shared.node_classes = {
            name: value for name, value in self.helpers.items() if is_node_class(value) and name not in self.names
        }
        self.instrument()

    def prepare_libraries(self) -> None:
        """Sets up the libraries that the tests mention, and refuses what cannot work across processes."""
        text = self.source.text
        for node in self.source.nodes:
            if isinstance(node, ast.Attribute) and node.attr in UNSUPPORTED:
                raise TestsBroken(f"they use {node.attr}, which cannot see into the program's process")
        if re.search(r"\bimport inspect\b|\bassert.*\bsys\.path\b", self.prelude + text):
            self.program.unscorable_reason = "they inspect functions or sys.path, which the two processes do not share"
        if "pytest" in text:
            sys.modules["pytest"] = __import__("code_pytest")
        if "patch" in text:
            self.surroundings.follow_patches()
        if "random" in text:
            __import__("random").seed(0)  # a program gets the same verdict every time
        if "seed" in text:
            self.surroundings.follow_seeds("random")
        if re.search(r"\b(np|numpy)\.random\.seed", text):
            self.surroundings.follow_seeds("numpy.random")

    def find_names(self) -> None:
        """Works out which names the program must define.

        Those are the entry point, what the tests import from the module solution, and any name that they read
        although neither they, the prompt nor Python define it.
        """
        nodes = self.source.nodes
        read = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
        called = [node.func.id for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)]
        entry = re.findall(r"^\w+", self.source.entry)
        imported = self.imported_names()
        undefined = read - set(names_bound(nodes)) - set(self.scope) - set(entry)
        free = [
            name for name in sorted(undefined - set(vars(builtins))) if not self.import_implicitly(name, name in called)
        ]
        if entry and free and "*" not in imported:
            raise TestsBroken(f"the tests use {free[0]}, which neither they nor the prompt define")
        self.names = list(dict.fromkeys(entry + [name for name in imported if name != "*"] + free))
        self.program_names.update(entry, free)
        # Some tests come with a copy of the solution, and so would pass whatever the program does.
        for statement in self.source.tree.body:
            if isinstance(statement, FUNCTIONS) and statement.name in self.program_names:
                raise TestsBroken(f"they define {statement.name} themselves, so they never call the program's")
        self.has_helpers = any(isinstance(node, FUNCTIONS) and node.name in called for node in nodes)
        if not self.program_names and not self.has_helpers:
            # The task may ask for a function with a built-in's name, such as sum. That is assumed only if the tests
            # refer to the program in no other way.
            self.names = [name for name in called if name in undefined and name not in self.scope][:1]
            self.program_names.update(self.names)
        self.constants = (set(self.names) & read) - set(called)

    def imported_names(self) -> list[str]:
        """Returns what the tests import from the program."""
        names = []
        for node in filter(imports_solution, self.source.nodes):
            if isinstance(node, ast.ImportFrom):
                node.level = 0
                names += [alias.name for alias in node.names]
                self.program_names.update(alias.asname or alias.name for alias in node.names if alias.name != "*")
            elif isinstance(node, ast.Import):
                self.program_names.update(alias.asname or SOLUTION for alias in node.names if alias.name == SOLUTION)
        return names

    def import_implicitly(self, name: str, is_called: bool) -> bool:
        """Gives the tests a module, or a name from one, that they use without importing it."""
        if name in IMPLICIT_IMPORTS:
            self.scope[name] = getattr(__import__(IMPLICIT_IMPORTS[name], fromlist=[name]), name)
        elif not is_called and (name in ALIASES or name in sys.stdlib_module_names):
            self.scope[name] = __import__(ALIASES.get(name, name))
        return name in self.scope

    def uses_program(self) -> bool:
        return bool(self.program_names)

    def has_tested_program(self) -> bool:
        """Any use of the program counts, unless the tests call functions of their own.

        Those functions may be a copy of the solution, so the tests must then have called the program.
        """
        return self.program.was_called if self.has_helpers else self.program.uses > 0

    def bind(self, module: Any, found: dict[str, Any]) -> None:
        sys.modules[SOLUTION] = solution_module(self.program, module, found)
        direct = {name: value for name, value in found.items() if name in self.program_names}
        self.helpers.update(direct)
        self.scope.update(direct)
        if any(not is_proxy(found[name]) for name in self.constants):  # reading a copied constant makes no request
            self.program.note_use()

    def compile_statements(self, statements: list[ast.stmt]) -> Callable[[], None]:
        """Returns a function that runs some statements in the tests' module."""
        return partial(exec, compile(ast.Module(statements, []), "tests.py", "exec", dont_inherit=True), self.scope)

    # A program must not pass tests whose assertions never ran.

    def require_checks(self, nodes: list[ast.AST]) -> None:
        """Raises TestsBroken unless one of the reachable nodes can fail a test."""
        has_others = any(map(is_other_check, nodes))
        if not has_others and not any(map(is_real_assert, nodes)):
            raise TestsBroken("nothing that they run asserts anything")
        self.has_only_asserts = not has_others

    def instrument(self) -> None:
        """Turns `assert x` into `assert __reached__() and x`, to count the asserts that run."""
        for node in self.source.nodes:
            if isinstance(node, ast.Assert) and is_real_assert(node):
                name = ast.copy_location(ast.Name("__reached__", ast.Load()), node)
                call = ast.copy_location(ast.Call(name, [], []), node)
                node.test = ast.copy_location(ast.BoolOp(ast.And(), [call, node.test]), node)

    def note_assert(self) -> bool:
        self.asserts_reached += 1
        return True

    def asserted_nothing(self) -> bool:
        return self.has_only_asserts and self.asserts_reached == 0


def solution_module(program: Program, remote: Any, found: dict[str, Any]) -> ModuleType:
    """Returns what `import solution` gives. Importing a name from it does not count as using the program."""

    class Solution(ModuleType):
        __all__: tuple[str, ...] = ()  # the tests already have the names that `import *` should bring

        def __getattr__(self, name: str) -> Any:
            if name in found:
                return found[name]
            value = getattr(remote, name)
            program.note_name(name, value)
            return value

        def __setattr__(self, name: str, value: Any) -> None:
            found.pop(name, None)
            setattr(remote, name, value)

        def __delattr__(self, name: str) -> None:
            delattr(remote, name)

    return Solution(SOLUTION)


def is_node_class(value: Any) -> bool:
    """Returns whether a class of the prompt only holds data, as ListNode does."""
    if type(value) is not type or value.__module__ != "prompt" or value.__bases__ != (object,):
        return False
    return all(name.startswith("__") for name, member in vars(value).items() if callable(member))


def compilable_prompt(prompt: str) -> str:
    """Returns the prompt, with `pass` added if it ends in a function that has no body."""
    try:
        ast.parse(prompt)
    except SyntaxError:
        return prompt.rstrip() + "\n" + " " * 16 + "pass\n"
    return prompt
