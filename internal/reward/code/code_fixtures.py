"""pytest's fixtures: those that tests define, and the built-in fixtures that tests use most."""

from __future__ import annotations

import inspect
import io
import os
import sys
from collections import namedtuple
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from types import SimpleNamespace

from code_proxy import Proxy
from code_pytest import Fixture

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

SCOPES = ("function", "class", "module")


def requested_names(function: Callable[..., Any], is_method: bool) -> list[str]:
    """Returns the parameters that pytest would fill."""
    parameters = inspect.signature(function).parameters.values()
    names = [p.name for p in parameters if p.default is p.empty and p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    # Each @patch without a replacement passes its mock as one of the first arguments.
    patches = getattr(function, "patchings", ())
    mocks = sum(not patch.attribute_name and patch.new is sys.modules["unittest.mock"].DEFAULT for patch in patches)
    receivers = 1 if is_method else 0
    return names[receivers + mocks :]


def run_if_coroutine(result: Any) -> Any:
    """Runs a coroutine to its end, since an async test that is never awaited tests nothing."""
    return __import__("asyncio").run(result) if inspect.iscoroutine(result) else result


class Scopes:
    """Caches fixture values and their teardown callbacks until the test, class or module ends."""

    def __init__(self) -> None:
        self.values: dict[str, dict[Any, Any]] = {scope: {} for scope in SCOPES}
        self.cleanups = {scope: ExitStack() for scope in SCOPES}

    def close(self, scope: str) -> None:
        self.values[scope].clear()
        self.cleanups[scope].close()


class Request:
    """Finds the arguments of one test."""

    def __init__(self, scopes: Scopes, fixtures: dict[str, Fixture], instance: Any) -> None:
        self.scopes = scopes
        self.fixtures = fixtures
        self.instance = instance
        self.arguments: dict[str, Any] = {}  # the values from parametrize, by parameter name
        self.params: dict[str, Any] = {}  # the values of request.param, by fixture name

    def value(self, name: str) -> Any:
        """Returns the argument of this name: a parametrized value, or a fixture, which is set up on first use."""
        if name in self.arguments:
            return self.arguments[name]
        if name == "request":
            return self.request_object("function", name)
        if name not in self.fixtures:
            Proxy.__peer__.unsupported(f"they use the fixture {name}, which they do not define")
        fixture = self.fixtures[name]
        used = needed_fixtures([name], self.fixtures)
        key = (fixture, *(id(self.params[other]) for other in used if other in self.params))
        values = self.scopes.values[fixture.scope]
        if key not in values:
            values[key] = self.set_up(fixture)
        return values[key]

    def set_up(self, fixture: Fixture) -> Any:
        """Calls a fixture. If it yields, the rest of it runs when its scope ends."""
        arguments = {
            name: self.request_object(fixture.scope, fixture.name) if name == "request" else self.value(name)
            for name in requested_names(fixture.function, fixture.is_method)
        }
        receiver = [self.instance] if fixture.is_method else []
        result = run_if_coroutine(fixture.function(*receiver, **arguments))
        if not inspect.isgeneratorfunction(fixture.function):
            return result
        value = next(result)
        self.scopes.cleanups[fixture.scope].callback(next, result, None)
        return value

    def request_object(self, scope: str, name: str) -> Any:
        request = SimpleNamespace(
            addfinalizer=self.scopes.cleanups[scope].callback,
            getfixturevalue=self.value,
            instance=self.instance,
            cls=None if self.instance is None else type(self.instance),
        )
        if name in self.params:
            request.param = self.params[name]
        return request


def needed_fixtures(names: list[str], fixtures: dict[str, Fixture]) -> list[str]:
    """Returns the fixtures among some names, and the fixtures that those depend on."""
    needed = [name for name in dict.fromkeys(names) if name in fixtures]
    for name in needed:
        further = requested_names(fixtures[name].function, fixtures[name].is_method)
        needed += [other for other in further if other in fixtures and other not in needed]
    return needed


def tmp_path() -> Any:
    return __import__("pathlib").Path(__import__("tempfile").mkdtemp())


class LegacyPath:
    """The value of the fixture tmpdir. It has a Path's methods, plus the py.path.local methods below."""

    def __init__(self, path: Any) -> None:
        self.path = path
        self.strpath = str(path)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.path, name)

    def __fspath__(self) -> str:
        return self.strpath

    __str__ = __fspath__

    def join(self, *parts: str) -> LegacyPath:
        return LegacyPath(self.path.joinpath(*parts))

    __truediv__ = join

    def mkdir(self, *parts: str) -> LegacyPath:
        os.mkdir(self.join(*parts))
        return self.join(*parts)

    def write(self, data: str | bytes, mode: str = "w") -> None:
        with open(self, "wb" if isinstance(data, bytes) else mode) as file:
            file.write(data)

    def read(self, mode: str = "r") -> Any:
        with open(self, mode) as file:
            return file.read()


Captured = namedtuple("Captured", ["out", "err"])


def capsys() -> Iterator[Any]:
    streams = (io.StringIO(), io.StringIO())

    def readouterr() -> Captured:
        captured = Captured(*(stream.getvalue() for stream in streams))
        for stream in streams:
            stream.seek(0)
            stream.truncate()
        return captured

    with redirect_stdout(streams[0]), redirect_stderr(streams[1]):
        yield SimpleNamespace(readouterr=readouterr)


class MonkeyPatch:
    """The fixture monkeypatch. It is built on unittest.mock.patch, whose patches reach the program."""

    def __init__(self) -> None:
        self.patch = __import__("unittest.mock").mock.patch
        self.undo_actions = ExitStack()
        self.undo = self.undo_actions.close

    def setattr(self, target: Any, *name_and_value: Any, raising: bool = True) -> None:
        patch = self.patch if len(name_and_value) == 1 else self.patch.object
        self.undo_actions.enter_context(patch(target, *name_and_value, create=not raising))

    def setitem(self, mapping: Any, key: Any, value: Any) -> None:
        self.undo_actions.enter_context(self.patch.dict(mapping, {key: value}))

    def delitem(self, mapping: Any, key: Any, raising: bool = True) -> None:
        self.undo_actions.enter_context(self.patch.dict(mapping))
        if raising or key in mapping:
            del mapping[key]

    def setenv(self, name: str, value: Any) -> None:
        self.setitem(os.environ, name, str(value))

    def delenv(self, name: str, raising: bool = True) -> None:
        self.delitem(os.environ, name, raising)

    def chdir(self, path: Any) -> None:
        self.undo_actions.callback(os.chdir, os.getcwd())
        os.chdir(path)

    def __getattr__(self, name: str) -> Any:
        Proxy.__peer__.unsupported(f"they use monkeypatch.{name}, which is not supported")


def monkeypatch() -> Iterator[MonkeyPatch]:
    patches = MonkeyPatch()
    yield patches
    patches.undo()


BUILT_IN = {
    fixture.name: fixture
    for fixture in (
        Fixture(tmp_path),
        Fixture(lambda tmp_path: LegacyPath(tmp_path), name="tmpdir"),
        Fixture(capsys),
        Fixture(capsys, name="capfd"),
        Fixture(monkeypatch),
    )
}
