"""Tests that are a file for pytest or unittest, as in KodCode, BigCodeBench and ClassEval."""

from __future__ import annotations

import ast
import contextlib
import inspect
import sys
from functools import partial
from itertools import product

from code_access import is_from_tests
from code_asserts import find_check
from code_fixtures import BUILT_IN, Request, Scopes, needed_fixtures, requested_names, run_if_coroutine
from code_proxy import is_proxy
from code_pytest import Fixture, Mark, as_marks, fail, marks_of, param
from code_remote import TestsBroken
from code_source import SourceSuite
from code_suite import Test
from code_syntax import DEFINITIONS, FUNCTIONS, callee_name, reachable

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from code_remote import Program
    from code_source import Source


class Variant:
    """One choice of a test's parameters."""

    def __init__(self, values: dict[str, Any], indirect: set[str], marks: list[Mark]) -> None:
        self.values = values
        self.indirect = indirect  # the names whose values go to a fixture, as request.param
        self.marks = marks


class TestFile(SourceSuite):
    """A suite that collects and runs test functions and classes, as pytest would."""

    def __init__(self, program: Program, source: Source, definitions: list[ast.stmt]) -> None:
        super().__init__(program, source)
        self.test_names = {d.name for d in definitions if isinstance(d, DEFINITIONS)}
        functions = [
            member
            for definition in definitions
            for member in (definition.body if isinstance(definition, ast.ClassDef) else [definition])
            if isinstance(member, FUNCTIONS) and member.name.startswith("test")
        ]
        self.function_count = len(functions)
        # A test such as `pass` or `assert True` would raise the pass rate of any program.
        self.placeholders = {first_line(function) for function in functions if is_placeholder(function)}

        body = [statement for statement in source.tree.body if self.strip_launchers(statement)]
        check = find_check(source)
        if check:
            body += ast.parse(f"check({source.entry})").body
        roots = [statement for statement in body if not isinstance(statement, DEFINITIONS)] + definitions
        self.require_checks(reachable(roots, body + ast.parse(self.prelude).body))
        self.run_module = self.compile_statements(body)
        self.scopes = Scopes()
        self.current_class: Any = None
        self.module_is_set_up = False

    def strip_launchers(self, statement: ast.stmt) -> bool:
        """Returns whether to keep a statement, and removes launchers from inside an if statement.

        A launcher, such as unittest.main(), would run all the tests at once. The harness runs them one by one.
        """
        if isinstance(statement, ast.If):
            statement.body = [inner for inner in statement.body if self.strip_launchers(inner)]
            statement.body = statement.body or [ast.copy_location(ast.Pass(), statement)]
            return True
        if not isinstance(statement, ast.Expr | ast.Raise):
            return True
        for node in ast.walk(statement):
            runs_all = isinstance(node, ast.Call) and ast.unparse(node.func) in ("unittest.main", "pytest.main")
            if runs_all or callee_name(node) in ("TextTestRunner", "run_tests"):
                return False
        return isinstance(statement, ast.Raise) or callee_name(statement.value) not in self.test_names

    def count(self) -> int:
        return self.function_count

    def collect(self) -> None:
        self.run_module()
        fixtures = BUILT_IN | {value.name: value for value in self.scope.values() if type(value) is Fixture}
        marks = as_marks(self.scope.get("pytestmark", ()))
        for name, value in list(self.scope.items()):
            if is_proxy(value) or type(value) is Fixture:
                continue
            if isinstance(value, type) and is_from_tests(value):
                self.collect_class(value, fixtures, marks)
            elif name in self.test_names and callable(value):
                self.collect_function(None, name, value, fixtures, marks)
        if not self.tests:
            raise TestsBroken("they have no test that can be run")

    def collect_class(self, owner: type, fixtures: dict[str, Fixture], marks: list[Mark]) -> None:
        is_case = is_unittest(owner)
        if not is_case and not owner.__name__.startswith("Test"):
            return
        members = {name: member for base in reversed(owner.__mro__) for name, member in vars(base).items()}
        fixtures = dict(fixtures)
        for member in members.values():
            if type(member) is Fixture:
                member.is_method = True
                fixtures[member.name] = member
        marks = marks + marks_of(owner)
        for name in sorted(members) if is_case else members:  # unittest sorts by name, and pytest does not
            member = members[name]
            if is_proxy(member) or type(member) is Fixture:
                continue
            if isinstance(member, type) and is_from_tests(member):
                self.collect_class(member, fixtures, marks)
            elif name.startswith("test") and callable(getattr(owner, name)):
                self.collect_function(owner, name, getattr(owner, name), fixtures, marks)

    def collect_function(
        self, owner: Any, name: str, function: Any, fixtures: dict[str, Fixture], marks: list[Mark]
    ) -> None:
        """Adds a test for each choice of a function's parameters. Owner is its class, or None."""
        undecorated = inspect.unwrap(function)
        if inspect.isgeneratorfunction(undecorated) or inspect.isasyncgenfunction(undecorated):
            raise TestsBroken(f"{name} is a generator, so calling it would test nothing")
        if hasattr(undecorated, "__code__") and undecorated.__code__.co_firstlineno in self.placeholders:
            return
        label = name if owner is None else f"{owner.__name__}.{name}"
        marks = marks + marks_of(function) + unittest_marks(owner) + unittest_marks(function)
        is_method = owner is not None and inspect.isfunction(inspect.getattr_static(owner, name))
        parameters = [] if is_unittest(owner) else requested_names(function, is_method)
        implied = [fixture.name for fixture in fixtures.values() if fixture.autouse]
        implied += [used for mark in marks if mark.name == "usefixtures" for used in mark.arguments]

        all_variants = list(variants(marks, fixtures, implied + parameters))
        if not all_variants:
            self.tests.append(Test(label, partial(fail, "it has no parameters to run with")))
        for position, variant in enumerate(all_variants):
            numbered = f"{label}[{position}]" if len(all_variants) > 1 else label
            skips = [mark for mark in marks + variant.marks if self.skips(mark)]
            if not skips:
                run = partial(self.run, owner, name, fixtures, implied, parameters, variant)
                self.tests.append(Test(numbered, run))
            elif self.program.uses and all(mark.name == "skipif" for mark in skips):
                # The condition may depend on the program, which must not choose its own tests.
                self.tests.append(Test(numbered, partial(fail, "it was skipped")))

    def skips(self, mark: Mark) -> bool:
        """Returns whether a mark says that the test is skipped, or that the reference solution fails it."""
        if mark.name not in ("skipif", "xfail"):
            return mark.name == "skip"
        condition = mark.arguments[0] if mark.arguments else mark.keywords.get("condition", True)
        return bool(eval(condition, {"sys": sys, **self.scope}) if type(condition) is str else condition)

    def run(
        self,
        owner: Any,
        name: str,
        fixtures: dict[str, Fixture],
        implied: list[str],
        parameters: list[str],
        variant: Variant,
    ) -> None:
        """Runs one test with its fixtures. Implied are the fixtures it gets without naming them as parameters."""
        self.enter_class(owner)
        instance = None
        if owner is not None:
            instance = owner(name) if is_unittest(owner) else owner()
        request = Request(self.scopes, fixtures, instance)
        for parameter, value in variant.values.items():
            if parameter in variant.indirect:
                request.params[parameter] = value
            else:
                request.arguments[parameter] = value
        try:
            for fixture in implied:
                request.value(fixture)
            if is_unittest(owner):
                __import__("code_unittest").run_case(instance)
                return
            if owner is None:
                function = self.scope[name]
                self.set_up("function", sys.modules["__main__"], "setup_function", "teardown_function", function)
            else:
                function = getattr(instance, name)
                self.set_up("function", instance, "setup_method", "teardown_method", function)
                self.set_up("function", instance, "setup", "teardown", function)
            arguments = {parameter: request.value(parameter) for parameter in parameters}
            result = run_if_coroutine(function(**arguments))
            if result is False:  # pytest only warns of a test that returns its verdict
                fail("it returned False")
        finally:
            self.scopes.close("function")

    def enter_class(self, owner: Any) -> None:
        """Runs the module's set-up once, and a class's set-up whenever the tests move on to a new class."""
        if not self.module_is_set_up:
            module = sys.modules["__main__"]
            self.set_up("module", module, "setup_module", "teardown_module", module)
            self.set_up("module", module, "setUpModule", "tearDownModule", module)
            self.module_is_set_up = True
        if owner is self.current_class:
            return
        with contextlib.suppress(Exception):  # the previous class's tests already have their verdicts
            self.scopes.close("class")
        self.current_class = None
        if is_unittest(owner):
            self.scopes.cleanups["class"].callback(owner.doClassCleanups)
            self.set_up("class", owner, "setUpClass", "tearDownClass", owner)
        self.set_up("class", owner, "setup_class", "teardown_class", owner)
        self.current_class = owner

    def set_up(self, scope: str, holder: Any, setup: str, teardown: str, subject: Any) -> None:
        """Calls a set-up function if it exists, and schedules the teardown function for the end of the scope."""
        call_hook(getattr(holder, setup, None), subject)
        self.scopes.cleanups[scope].callback(call_hook, getattr(holder, teardown, None), subject)


def call_hook(hook: Any, subject: Any) -> None:
    """Calls a set-up or teardown function, which may take its test, class or module, or nothing."""
    if hook is None or type(hook) is Fixture:
        return
    if requested_names(hook, is_method=False):
        hook(subject)
    else:
        hook()


def is_unittest(owner: Any) -> bool:
    unittest = sys.modules.get("unittest")
    return owner is not None and unittest is not None and issubclass(owner, unittest.TestCase)


def unittest_marks(holder: Any) -> list[Mark]:
    if getattr(holder, "__unittest_expecting_failure__", False):
        return [Mark("xfail")]
    return [Mark("skipif")] if getattr(holder, "__unittest_skip__", False) else []


def variants(marks: list[Mark], fixtures: dict[str, Fixture], requested: list[str]) -> Iterator[Variant]:
    """Yields every combination of the values of parametrize and of parametrized fixtures."""
    axes = [list(parametrize(*mark.arguments, **mark.keywords)) for mark in marks if mark.name == "parametrize"]
    parametrized = {name for axis in axes for variant in axis for name in variant.values}
    for name in needed_fixtures(requested, fixtures):
        params = fixtures[name].params
        if params is not None and name not in parametrized:
            axes.append(list(parametrize(name, params, indirect=True)))
    for choice in product(*axes):
        yield Variant(
            {name: value for variant in choice for name, value in variant.values.items()},
            {name for variant in choice for name in variant.indirect},
            [mark for variant in choice for mark in variant.marks],
        )


def parametrize(argnames: Any, argvalues: Any, indirect: Any = False, **_: Any) -> Iterator[Variant]:
    """Yields the variants of one pytest.mark.parametrize. It takes the same arguments as that mark."""
    names = argnames.replace(",", " ").split() if isinstance(argnames, str) else list(argnames)
    is_single = isinstance(argnames, str) and len(names) == 1
    for case in argvalues:
        if type(case) is not param:
            case = param(case) if is_single else param(*case)
        values = dict(zip(names, case.values, strict=True))
        yield Variant(values, set(names if indirect is True else indirect or ()), case.marks)


def first_line(function: ast.FunctionDef | ast.AsyncFunctionDef) -> int:
    return min([function.lineno, *(decorator.lineno for decorator in function.decorator_list)])


def is_placeholder(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """Returns whether a test's body reads no name, and so cannot test anything."""
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    return not any(isinstance(node, ast.Name) and node.id != "__reached__" for node in nodes)
