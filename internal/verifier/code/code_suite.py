"""Cuts a problem's tests into single ones, and decides which names in them are the program's."""

from __future__ import annotations

import ast
import builtins
import json
import math
import sys
from functools import partial

from code_remote import Broken

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

# MBPP's tests lean on the imports of its solutions. Taken from the program, these would make the expected value.
BORROWED = {
    **dict.fromkeys(("Counter", "OrderedDict", "defaultdict", "deque"), "collections"),
    "Decimal": "decimal",
    "Fraction": "fractions",
}
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Test:
    def __init__(self, label: str, setup: Callable[[], None], check: Callable[[], None]) -> None:
        self.label, self.setup, self.check = label, setup, check


class Asserts:
    """Tests in Python: statements at the top level, or in a function check(candidate)."""

    def __init__(self, source: str, prompt: str, entry: str) -> None:
        self.prelude = completed(prompt)
        self.helpers: dict[str, Any] = {"__name__": "prompt"}
        exec(compile(self.prelude, "prompt.py", "exec", dont_inherit=True), self.helpers)
        self.scope = {**self.helpers, "__name__": "__main__"}
        tree = ast.parse(source, "tests.py")
        self.runner([s for s in tree.body if isinstance(s, ast.Import | ast.ImportFrom)])()
        if "random" in source:  # a program gets the same verdict every time
            __import__("random").seed(0)
        self.names = self.program_names(tree, entry)
        self.lines = source.splitlines()
        self.tests = self.split_check(tree, entry) or self.split(tree.body, set(self.names))

    def bind(self, found: dict[str, Any]) -> None:
        self.helpers.update(found)
        self.scope.update(found)

    def program_names(self, tree: ast.Module, entry: str) -> list[str]:
        nodes = list(ast.walk(tree))
        called = [n.func.id for n in nodes if isinstance(n, ast.Call) and isinstance(n.func, ast.Name)]
        outside = names_read(tree) - set(names_bound(nodes)) - set(self.scope) - {entry}
        names = []
        for name in sorted(outside - set(vars(builtins))):
            if name in BORROWED:
                self.scope[name] = getattr(__import__(BORROWED[name]), name)
            elif name in sys.stdlib_module_names and name not in called:
                self.scope[name] = __import__(name)
            else:
                names.append(name)
        if entry and names:
            raise Broken(f"the tests use {names[0]}, which neither they nor the prompt define")
        # Only tests that need nothing else can mean the program by a built-in's name, such as sum.
        return [entry] if entry else names or [name for name in called if name in outside][:1]

    def split_check(self, tree: ast.Module, entry: str) -> list[Test]:
        checks = [s for s in tree.body if isinstance(s, ast.FunctionDef) and s.name == "check" and s.args.args]
        if not entry or not checks:
            return []
        outer = [s for s in tree.body if isinstance(s, DEFINITIONS) or "check" not in names_read(s)]
        if len(checks[-1].args.args) == 1:
            candidate = checks[-1].args.args[0].arg
            try:
                statements = outer + ast.parse(f"{candidate} = {entry}").body + checks[-1].body
                return self.split(statements, {candidate, entry})
            except SyntaxError:  # it has a return or a nonlocal, and must stay a function
                pass
        return [Test(f"check({entry})", self.runner(outer), self.runner(ast.parse(f"check({entry})").body))]

    def split(self, statements: list[ast.stmt], subjects: set[str]) -> list[Test]:
        """Each test is set up by the statements since the one before, and the last takes those that follow."""
        places = [i for i, s in enumerate(statements) if is_test(s, subjects)] or [0]
        tests, start = [], 0
        for at in places:
            end = len(statements) if at == places[-1] else at + 1
            label = self.lines[statements[at].lineno - 1].strip()[:120]
            tests.append(Test(label, self.runner(statements[start:at]), self.runner(statements[at:end])))
            start = end
        return tests

    def runner(self, statements: list[ast.stmt]) -> Callable[[], None]:
        return partial(exec, compile(ast.Module(statements, []), "tests.py", "exec", dont_inherit=True), self.scope)


def completed(prompt: str) -> str:
    """Returns a prompt that compiles, though it may end at a function's first line."""
    try:
        ast.parse(prompt)
    except SyntaxError:
        return prompt.rstrip() + "\n" + " " * 16 + "pass\n"
    return prompt


def names_read(tree: ast.AST) -> set[str]:
    return {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}


def names_bound(nodes: list[ast.AST]) -> Iterable[str]:
    for node in nodes:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id
        elif isinstance(node, ast.arg):
            yield node.arg
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, (*DEFINITIONS, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)) and node.name:
            yield node.name


def is_test(statement: ast.stmt, subjects: set[str]) -> bool:
    """Neither `assert True` nor a bare call is one: they would raise the pass rate of any program."""
    if isinstance(statement, (*DEFINITIONS, ast.Assign, ast.AnnAssign, ast.AugAssign)):
        return False
    if any(isinstance(n, ast.Assert) and names_read(n.test) for n in ast.walk(statement)):
        return True
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        callee = names_read(statement.value.func)
        if callee & subjects or callee == {"print"}:
            return False
    return bool(names_read(statement) & subjects)


class Calls:
    """Arguments and results as JSON, for one function: the form of APPS and TACO."""

    prelude = "from typing import *"  # LeetCode's signatures use List without importing it

    def __init__(self, name: str, inputs: list[Any], outputs: list[Any], tolerance: float) -> None:
        self.names, self.tolerance = [name], tolerance
        if all(isinstance(text, str) for text in inputs):  # each argument is a line of JSON
            inputs = [[json.loads(line) for line in text.splitlines()] for text in inputs]
            outputs = [json.loads(text) for text in outputs]
        # APPS wraps every result of some problems in a list, and does not say of which.
        self.wrapped = all(isinstance(output, list) and len(output) == 1 for output in outputs)
        self.tests = [
            Test(f"{name}({json.dumps(given)[1:-1]})"[:120], lambda: None, partial(self.check, list(given), expected))
            for given, expected in zip(inputs, outputs, strict=True)
        ]

    def bind(self, found: dict[str, Any]) -> None:
        self.function = found[self.names[0]]

    def check(self, arguments: list[Any], expected: Any) -> None:
        result = self.function(*arguments)
        assert self.same(result, expected) or (self.wrapped and self.same(result, expected[0]))

    def same(self, result: Any, expected: Any) -> bool:
        """JSON has no tuples, and only text as keys."""
        if isinstance(expected, list):
            alike = isinstance(result, list | tuple) and len(result) == len(expected)
            return alike and all(map(self.same, result, expected))
        if isinstance(expected, dict) and isinstance(result, dict) and len(result) == len(expected):
            keyed = {str(key): value for key, value in result.items()}
            return keyed.keys() == expected.keys() and all(self.same(keyed[key], expected[key]) for key in keyed)
        if self.tolerance and isinstance(expected, float) and isinstance(result, int | float):
            return math.isclose(result, expected, rel_tol=self.tolerance, abs_tol=self.tolerance)
        return bool(result == expected)
