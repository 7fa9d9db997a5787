"""The values of NumPy and pandas. They travel as copies, so that each side has real arrays and not proxies."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any


def to_parts(value: Any) -> tuple[Any, ...] | None:
    """Returns a tag such as "array" followed by the value's parts, or None if the value cannot be copied."""
    numpy = sys.modules["numpy"]
    if isinstance(value, numpy.ndarray | numpy.generic):
        if value.dtype.kind == "V" or value.dtype.char in "gG":  # Python has no equivalent of records or long doubles
            return None
        items = tuple(numpy.asarray(value).ravel().tolist())
        return "array", value.dtype.str, value.shape, items, isinstance(value, numpy.generic)
    if isinstance(value, numpy.dtype):
        return "dtype", value.str
    pandas = sys.modules.get("pandas")
    return None if pandas is None else pandas_to_parts(pandas, value)


def pandas_to_parts(pandas: Any, value: Any) -> tuple[Any, ...] | None:
    if value is pandas.NA:
        return ("NA",)
    if value is pandas.NaT:
        return ("NaT",)
    if isinstance(value, pandas.Timestamp):
        return "Timestamp", value.isoformat(), value.tz and str(value.tz)
    if isinstance(value, pandas.Timedelta):
        return "Timedelta", value.isoformat()
    if isinstance(value, pandas.Period):
        return "Period", str(value), value.freqstr
    if isinstance(value, pandas.Interval):
        return "Interval", value.left, value.right, value.closed
    if isinstance(value, pandas.CategoricalDtype):
        return "categories", value.categories, value.ordered
    if isinstance(value, pandas.api.extensions.ExtensionDtype):
        return "pandas dtype", str(value)
    if isinstance(value, pandas.RangeIndex):
        return "RangeIndex", value.start, value.stop, value.step, value.name
    if isinstance(value, pandas.MultiIndex):
        return "MultiIndex", tuple(value.get_level_values(i) for i in range(value.nlevels))
    if isinstance(value, pandas.Index):
        return "Index", tuple(value), value.dtype, value.name, getattr(value, "freqstr", None)
    if isinstance(value, pandas.Series):
        return "Series", tuple(value), value.dtype, value.name, value.index
    if isinstance(value, pandas.DataFrame):
        columns = tuple((tuple(column), column.dtype) for _, column in value.items())
        return "DataFrame", columns, value.columns, value.index
    return None


def from_parts(form: str, *parts: Any) -> Any:
    """Rebuilds a value from the result of to_parts."""
    if form == "array":
        return build_array(*parts)
    if form == "dtype":
        return __import__("numpy").dtype(*parts)
    pandas = __import__("pandas")
    match form, parts:
        case "NA" | "NaT", ():
            return getattr(pandas, form)
        case "Timestamp", (text, zone):
            return pandas.Timestamp(text, tz=zone)
        case "Timedelta" | "Period" | "Interval", _:
            return getattr(pandas, form)(*parts)
        case "categories", _:
            return pandas.CategoricalDtype(*parts)
        case "pandas dtype", (name,):
            return pandas.api.types.pandas_dtype(name)
        case "RangeIndex", (start, stop, step, name):
            return pandas.RangeIndex(start, stop, step, name=name)
        case "MultiIndex", (levels,):
            return pandas.MultiIndex.from_arrays(levels)
        case "Index", (items, dtype, name, frequency):
            index = pandas.Index(list(items), dtype=dtype, name=name, tupleize_cols=False)
            if frequency and isinstance(index, pandas.DatetimeIndex):
                index.freq = frequency
            return index
        case "Series", (items, dtype, name, index):
            return pandas.Series(list(items), index=index, dtype=dtype, name=name)
        case "DataFrame", (columns, names, index):
            series = {
                position: pandas.Series(list(items), dtype=dtype) for position, (items, dtype) in enumerate(columns)
            }
            frame = pandas.DataFrame(series, index=range(len(index)))
            return frame.set_axis(index, axis=0).set_axis(names, axis=1)
    raise ValueError("unknown kind of value")


def build_array(dtype: str, shape: tuple[int, ...], items: tuple[Any, ...], scalar: bool) -> Any:
    numpy = __import__("numpy")
    array = numpy.empty(len(items), dtype)
    if array.dtype.kind == "O":  # an item that is a list must stay one item
        for position, item in enumerate(items):
            array[position] = item
    else:
        array[:] = items
    return array[0] if scalar else array.reshape(shape)


def is_mutable_array(value: Any) -> bool:
    kind = type(value)
    return kind.__module__.startswith(("numpy", "pandas")) and kind.__name__ in ("ndarray", "Series", "DataFrame")


def call_and_compare(function: Any, arguments: tuple[Any, ...], keywords: tuple[Any, ...]) -> tuple[Any, Any]:
    """Returns a call's result, and the position and new value of each array argument that it changed."""
    all_arguments = (*arguments, *(value for _, value in keywords))
    before = {position: value.copy() for position, value in enumerate(all_arguments) if is_mutable_array(value)}
    result = function(*arguments, **dict(keywords))
    return result, tuple(
        (position, all_arguments[position]) for position, old in before.items() if differs(old, all_arguments[position])
    )


def differs(old: Any, new: Any) -> bool:
    return bool(old.tobytes() != new.tobytes()) if hasattr(type(old), "tobytes") else not old.equals(new)


def overwrite(value: Any, changed: Any) -> None:
    """Gives an array the contents of its changed copy, in place."""
    if not is_mutable_array(value) or type(changed) is not type(value):
        raise TypeError("the program replaced an argument that is no array")
    if hasattr(type(value), "tobytes"):
        value[...] = changed
    else:
        value._update_inplace(changed)  # pandas has no public way to replace all of an object
