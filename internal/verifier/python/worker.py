"""Calls one reward function, written for TRL or verl, for rlpipe's verify stage.

Run with FILE and FUNC as arguments. Requests come on descriptor 3 and replies go to descriptor 4,
one JSON object a line, so nothing that the user's code prints or reads can disturb them. The first
reply says whether the function loaded, and in which style it is written.
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
import inspect
import json
import math
import os
import sys
import traceback
import types
from collections.abc import Callable, Mapping
from typing import Any


class MisuseError(Exception):
    """A mistake whose message is complete as it stands."""


def load_module(source: str) -> types.ModuleType:
    if not os.path.isfile(source):
        if source.endswith(".py") or not all(part.isidentifier() for part in source.split(".")):
            raise MisuseError("there is no such file")
        return importlib.import_module(source)
    path = os.path.abspath(source)
    name = os.path.splitext(os.path.basename(path))[0]
    if name in sys.modules:
        name += "_reward"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise MisuseError("the file's name must end in .py")
    module = importlib.util.module_from_spec(spec)
    # As for a script, the file's neighbours can be imported. Dataclasses and pickle look the module up.
    sys.path.insert(0, os.path.dirname(path))
    sys.modules[name] = module
    sys.argv = [path]
    spec.loader.exec_module(module)
    return module


def load_function(source: str, name: str) -> Callable[..., Any]:
    module = load_module(source)
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        known = [
            key
            for key, value in vars(module).items()
            if inspect.isfunction(value) and value.__module__.startswith(module.__name__)
        ]
        raise MisuseError(f"there is no function {name}; it has {', '.join(known) or 'none'}")
    return function


def accepted(function: Callable[..., Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """Returns the arguments that function takes; it need not have **kwargs."""
    parameters = inspect.signature(function).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    missing = [p.name for p in named if p.default is p.empty and p.name not in arguments]
    if missing:
        raise MisuseError(
            f"it takes {missing[0]}, but the rows have no such column; it can have {', '.join(arguments)}"
        )
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        return arguments
    return {p.name: arguments[p.name] for p in named if p.name in arguments}


def score(value: Any) -> dict[str, Any]:
    """Reads what the function returned for one row."""
    reply: dict[str, Any] = {}
    if isinstance(value, Mapping):
        if "reward" not in value and "score" not in value:
            return {"error": "it returned a dict with neither reward nor score"}
        reply = {key: str(value[key]) for key in ("extracted", "reason") if value.get(key) is not None}
        if value.get("pred") is not None:  # pred and acc are the names in verl
            reply.setdefault("extracted", str(value["pred"]))
        correct = value.get("correct", value["acc"] if value.get("acc") in (True, False) else None)
        if correct is not None:
            if correct not in (True, False):
                return {"error": f"it returned {correct!r:.40} as correct, not True or False"}
            reply["correct"] = bool(correct)
        value = value.get("reward", value.get("score"))
    if value is None:
        return reply
    if not hasattr(value, "__float__"):
        return {"error": f"it returned {value!r:.40}, not a number"}
    if type(value).__name__ in ("bool", "bool_"):  # NumPy's too
        reply.setdefault("correct", bool(value))
    reply["reward"] = float(value)
    if not math.isfinite(reply["reward"]):
        return {"error": f"it returned {reply['reward']}"}
    return reply


def ignore(*_args: Any, **_kwargs: Any) -> None:
    """Stands in for TRL's logging hooks."""


@functools.cache
def event_loop() -> Any:
    """One loop serves every call, since a client that a function keeps is bound to it."""
    import asyncio  # slow to import, and seldom needed

    return asyncio.new_event_loop()


def style_of(function: Callable[..., Any], name: str) -> str:
    """Both trainers call by keyword, so the names of the parameters tell them apart."""
    parameters = inspect.signature(function).parameters
    if "completions" in parameters:
        return "trl"
    if "solution_strs" in parameters:
        return "verl-batch"
    return "verl" if "solution_str" in parameters or name == "compute_score" else "trl"


def invoke(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    result = function(**accepted(function, arguments))
    return event_loop().run_until_complete(result) if inspect.isawaitable(result) else result


def call(function: Callable[..., Any], style: str, request: dict[str, Any]) -> list[Any]:
    rows, arguments = request["rows"], request["columns"]
    if style == "verl":
        return [score(invoke(function, {key: column[i] for key, column in arguments.items()})) for i in range(rows)]
    if style == "verl-batch":
        arguments = {key + "s": column for key, column in arguments.items()}
    else:
        state = types.SimpleNamespace(global_step=request["step"], max_steps=request["steps"])
        arguments = {**arguments, "trainer_state": state, "log_extra": ignore, "log_metric": ignore}
    values = invoke(function, arguments)
    if isinstance(values, (str, Mapping)) or not hasattr(values, "__iter__"):
        raise MisuseError(f"it returned {values!r:.40}, not a list with a reward for each completion")
    scores = [score(value) for value in values]
    if len(scores) != rows:
        raise MisuseError(f"it returned {len(scores)} rewards for {rows} completions")
    return scores


def describe(error: BaseException, source: str) -> str:
    """Returns the error in one line, with the last place in the user's file that it passed."""
    if isinstance(error, MisuseError):
        return str(error)
    message = " ".join(f"{type(error).__name__}: {error}".split())[:500]
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == os.path.abspath(source)]
    if frames:
        message += f" (line {frames[-1].lineno})"
    if isinstance(error, ModuleNotFoundError):
        message += f"; this is {sys.executable}, and RLPIPE_PYTHON names another Python"
    return message


def serve(loaded: Callable[..., dict[str, Any]], answer: Callable[..., dict[str, Any]]) -> None:
    """Sends what loaded says of the function and its name, and then an answer to each request."""
    source, name = sys.argv[1:]
    for descriptor in (3, 4):
        os.set_inheritable(descriptor, False)
    with open(3, encoding="utf-8", errors="replace") as requests, open(4, "w", encoding="ascii") as replies:

        def send(reply: dict[str, Any]) -> None:
            print(json.dumps(reply), file=replies, flush=True)

        try:
            function = load_function(source, name)
            first = loaded(function, name)
        except (Exception, SystemExit) as error:  # noqa: BLE001
            send({"error": describe(error, source)})
            return
        send(first)
        for line in requests:
            try:
                send(answer(function, first, json.loads(line)))
            except (Exception, SystemExit) as error:  # noqa: BLE001
                send({"error": describe(error, source)})


if __name__ == "__main__":
    serve(
        lambda function, name: {"style": style_of(function, name)},
        lambda function, first, request: {"scores": call(function, first["style"], request)},
    )
