"""Tests that are statements: at the top level as in MBPP, or in a function check(candidate) as in HumanEval."""

from __future__ import annotations

import ast

from code_source import SourceSuite
from code_suite import Test
from code_syntax import DEFINITIONS, is_other_check, names_read, reachable

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from code_remote import Program
    from code_source import Source


class Asserts(SourceSuite):
    def __init__(self, program: Program, source: Source) -> None:
        super().__init__(program, source)
        self.lines = source.text.splitlines()
        body = source.tree.body
        check = find_check(source)
        roots = [statement for statement in body if not isinstance(statement, DEFINITIONS) or statement is check]
        self.require_checks(reachable(roots, body + ast.parse(self.prelude).body))
        self.tests = self.split_check(check) if check else self.split(body, self.subjects)

    def split_check(self, check: ast.FunctionDef) -> list[Test]:
        entry = self.source.entry
        outer = [s for s in self.source.tree.body if isinstance(s, DEFINITIONS) or "check" not in names_read(s)]
        if len(check.args.args) == 1:
            candidate = check.args.args[0].arg
            # Its statements run one by one, so the function itself need not be compiled.
            needed = [statement for statement in outer if statement is not check]
            try:
                statements = needed + ast.parse(f"{candidate} = {entry}").body + check.body
                return self.split(statements, self.subjects | {candidate})
            except SyntaxError:  # it has a return or a nonlocal, and must stay a function
                pass
        call = f"check({entry})"
        return [Test(call, self.runner(ast.parse(call).body), self.runner(outer))]

    def split(self, statements: list[ast.stmt], subjects: set[str]) -> list[Test]:
        """Each test is set up by the statements since the one before, and the last takes those that follow."""
        places = [at for at, statement in enumerate(statements) if is_test(statement, subjects)] or [0]
        tests = []
        start = 0
        for at in places:
            end = len(statements) if at == places[-1] else at + 1
            label = self.lines[statements[at].lineno - 1].strip()[:120]
            tests.append(Test(label, self.runner(statements[at:end]), self.runner(statements[start:at])))
            start = end
        return tests


def find_check(source: Source) -> ast.FunctionDef | None:
    """Returns the function check, if the tests expect it to be called with the entry point."""
    for statement in reversed(source.tree.body):
        if (
            source.entry
            and isinstance(statement, ast.FunctionDef)
            and statement.name == "check"
            and statement.args.args
        ):
            return statement
    return None


def is_test(statement: ast.stmt, subjects: set[str]) -> bool:
    """Neither `assert True` nor a bare call is one: they would raise the pass rate of any program."""
    if isinstance(statement, (*DEFINITIONS, ast.Assign, ast.AnnAssign, ast.AugAssign)):
        return False
    for node in ast.walk(statement):
        if isinstance(node, ast.Assert) and names_read(node.test) - {"__reached__"}:
            return True
    if isinstance(statement, ast.Expr):
        if not isinstance(statement.value, ast.Call):
            return False
        callee = names_read(statement.value.func)
        if callee & subjects or callee == {"print"}:
            return False
        if is_other_check(statement.value):
            return True
    return bool(names_read(statement) & subjects)
