"""What LeetCode provides to every program: common imports, the node classes, and a high recursion limit."""

from __future__ import annotations

import builtins
import sys
from collections import deque

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Iterator
    from symtable import SymbolTable
    from typing import Any

# A program may use these modules, and the names in them. If two modules have the same name, the first wins.
PREIMPORTED_MODULES = (
    *("collections", "math", "itertools", "functools", "heapq", "bisect", "typing", "operator", "string", "copy"),
    *("random", "sys", "re", "datetime", "statistics", "io", "json", "sortedcontainers"),
)
RECURSION_LIMIT = 50_000  # as in LiveCodeBench


class ListNode:
    def __init__(self, val: Any = 0, next: ListNode | None = None) -> None:
        self.val = val
        self.next = next


class TreeNode:
    def __init__(self, val: Any = 0, left: TreeNode | None = None, right: TreeNode | None = None) -> None:
        self.val = val
        self.left = left
        self.right = right


def provide(scope: dict[str, Any], source: str, required_names: tuple[str, ...]) -> None:
    """Adds to a scope the preimported names that a program uses. Importing them all would slow every start."""
    sys.setrecursionlimit(RECURSION_LIMIT)
    scope.pop("pow", None)  # `from math import *` in a prompt hides the built-in pow, which takes a modulus
    scope.setdefault("ListNode", ListNode)
    scope.setdefault("TreeNode", TreeNode)
    table = __import__("symtable").symtable(source, "program.py", "exec")
    defined = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_local()}
    missing = set(globals_read(table)) - defined - set(scope) - set(vars(builtins)) - set(required_names)
    for name in missing:
        for value in preimported_values(name):
            scope[name] = value
            break


def globals_read(table: SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_global() and symbol.is_referenced():
            yield symbol.get_name()
    for child in table.get_children():
        yield from globals_read(child)


def preimported_values(name: str) -> Iterator[Any]:
    """Yields what a name means in each preimported module that has it, importing them only as needed."""
    for module_name in [name] if name in PREIMPORTED_MODULES else PREIMPORTED_MODULES:
        try:
            module = __import__(module_name)
        except ImportError:  # sortedcontainers may not be installed
            continue
        if name == module_name:
            yield module
        elif name in getattr(module, "__all__", vars(module)) and not name.startswith("_"):
            yield getattr(module, name)


def call_with_nodes(function: Any, arguments: list[Any], scope: dict[str, Any]) -> Any:
    """Calls a function with a test case's arguments. A case writes a linked list or a tree as a list of its values."""
    annotations = getattr(function, "__annotations__", {})
    code = getattr(function, "__code__", None)
    first = 1 if hasattr(function, "__self__") else 0  # a bound method has its self already
    parameters = code.co_varnames[first : code.co_argcount] if code else ()
    for position, parameter in enumerate(parameters[: len(arguments)]):
        arguments[position] = to_nodes(arguments[position], str(annotations.get(parameter)), scope)
    result = function(*arguments)
    if result is None and "Node" in str(annotations.get("return")):
        return []
    return to_values(result) if "Node" in str(annotations) else result


def to_nodes(values: Any, annotation: str, scope: dict[str, Any]) -> Any:
    """Turns a list into a linked list or a tree, if the parameter's annotation asks for one."""
    if not isinstance(values, list) or ("ListNode" not in annotation and "TreeNode" not in annotation):
        return values
    _, is_list, inner = annotation.replace("list[", "List[").partition("List[")
    if is_list:
        return [to_nodes(item, inner, scope) for item in values]
    if "TreeNode" in annotation:
        return build_tree(values, scope["TreeNode"])
    head = None
    for value in reversed(values):
        node = scope["ListNode"](value)
        node.next = head
        head = node
    return head


def build_tree(values: list[Any], node_class: Any) -> Any:
    """Builds a tree from its values level by level, with None for each missing child of a node."""
    nodes = deque(None if value is None else node_class(value) for value in values)
    root = nodes.popleft() if nodes else None
    parents = deque([root])
    while nodes:
        parent: Any = parents.popleft()
        parent.left = nodes.popleft()
        parent.right = nodes.popleft() if nodes else None
        parents.extend(child for child in (parent.left, parent.right) if child is not None)
    return root


def to_values(result: Any) -> Any:
    """Turns a linked list or a tree into the list that a test case writes for it."""
    kind = type(result).__name__
    if kind == "list":
        return [to_values(item) for item in result]
    values = []
    if kind == "ListNode":
        while result is not None:
            values.append(result.val)
            result = result.next
        return values
    if kind != "TreeNode":
        return result
    queue = deque([result])
    while queue:
        node = queue.popleft()
        values.append(None if node is None else node.val)
        if node is not None:
            queue.extend((node.left, node.right))
    while values and values[-1] is None:
        values.pop()
    return values
