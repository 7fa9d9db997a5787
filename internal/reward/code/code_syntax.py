"""Functions that inspect the syntax tree of the tests."""

from __future__ import annotations

import ast

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Iterable

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
# Tests import the program under this name.
SOLUTION = "solution"


def names_read(tree: ast.AST) -> set[str]:
    return {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}


def names_bound(nodes: list[ast.AST]) -> Iterable[str]:
    """Yields the names that some nodes assign, import, define or take as parameters."""
    for node in nodes:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id
        elif isinstance(node, ast.arg):
            yield node.arg
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, (*DEFINITIONS, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)) and node.name:
            yield node.name


def callee_name(node: ast.AST) -> str:
    """Returns "f" for the call f() or a.b.f(), and "" for any other node."""
    if not isinstance(node, ast.Call):
        return ""
    return str(getattr(node.func, "id", None) or getattr(node.func, "attr", ""))


def imports_solution(node: ast.AST) -> bool:
    if isinstance(node, ast.Import):
        return any(alias.name == SOLUTION for alias in node.names)
    return isinstance(node, ast.ImportFrom) and node.module == SOLUTION


def is_real_assert(node: ast.AST) -> bool:
    """Returns whether a node asserts something that is not constant.

    `assert True` checks nothing, and `assert False` is a way to fail that a correct program never reaches.
    """
    return isinstance(node, ast.Assert) and not isinstance(node.test, ast.Constant)


def is_other_check(node: ast.AST) -> bool:
    """Returns whether a node can fail a test in another way than a real assert."""
    if isinstance(node, ast.Assert):
        return isinstance(node.test, ast.Constant) and not node.test.value
    return isinstance(node, ast.Raise) or callee_name(node).startswith(("assert", "fail", "raises"))


def reachable(roots: list[ast.stmt], definitions: list[ast.stmt]) -> list[ast.AST]:
    """Returns the nodes of some statements, and of the definitions that they use, directly or not."""
    unused = [statement for statement in definitions if isinstance(statement, DEFINITIONS)]
    nodes: list[ast.AST] = []
    while roots:
        found = [node for root in roots for node in ast.walk(root)]
        nodes += found
        # A pytest fixture is used by naming a parameter after it.
        used = {getattr(node, "id", None) or getattr(node, "arg", None) for node in found}
        roots = [definition for definition in unused if definition.name in used]
        unused = [definition for definition in unused if definition.name not in used]
    return nodes


def find_test_definitions(tree: ast.Module, nodes: list[ast.AST]) -> list[ast.stmt]:
    """Returns the functions and classes that pytest or unittest would take for tests."""
    # A function that the tests call with arguments is a helper, whatever its name.
    helpers = {callee_name(node) for node in nodes if isinstance(node, ast.Call) and (node.args or node.keywords)}
    found: list[ast.stmt] = [node for node in nodes if is_test_class(node) and isinstance(node, ast.stmt)]
    statements = list(tree.body)
    for statement in statements:
        if isinstance(statement, FUNCTIONS):
            if statement.name.startswith("test") and statement.name not in helpers:
                found.append(statement)
        elif not isinstance(statement, ast.ClassDef):
            statements += [child for child in ast.iter_child_nodes(statement) if isinstance(child, ast.stmt)]
    return found


def is_test_class(node: ast.AST) -> bool:
    if not isinstance(node, ast.ClassDef) or not (node.bases or node.name.startswith("Test")):
        return False
    return any(isinstance(member, FUNCTIONS) and member.name.startswith("test") for member in node.body)
