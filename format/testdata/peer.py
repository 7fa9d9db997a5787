"""Writes and reads files with pyarrow and DuckDB, for the Go tests to compare with their own.

Usage: peer.py write|encode|compare|show ARGUMENT...
"""

import datetime
import decimal
import json
import sys
from pathlib import Path
from typing import Any

import duckdb  # type: ignore[import-untyped, import-not-found, unused-ignore]
import pyarrow as pa  # type: ignore[import-untyped, import-not-found, unused-ignore]
import pyarrow.parquet as pq  # type: ignore[import-untyped, import-not-found, unused-ignore]


def every_type() -> Any:
    """Four rows of every kind of Arrow type, under names that rlpipe does not know."""
    numbers = [1, None, 3, 4]
    texts = ["a", None, "longer than twelve bytes é", ""]
    lists = [[1, 2], None, [3, None], [5, 6]]
    moment = datetime.datetime.fromisoformat("2024-02-29T01:02:03+00:00")
    exact = [
        decimal.Decimal("1.25"),
        None,
        decimal.Decimal("-0.01"),
        decimal.Decimal(7),
    ]
    kinds = pa.array([0, 1, 1, 0], pa.int8())
    columns = {
        "null": pa.nulls(4),
        "bool": pa.array([True, None, False, True]),
        "int8": pa.array(numbers, pa.int8()),
        "uint16": pa.array(numbers, pa.uint16()),
        "uint64": pa.array([2**64 - 1, None, 0, 1], pa.uint64()),
        "half": pa.array([0.5, None, 2.0**-24, -2.0], pa.float32()).cast(pa.float16()),
        "decimal": pa.array(exact, pa.decimal128(9, 2)),
        "decimal256": pa.array(exact, pa.decimal256(50, 2)),
        "large_string": pa.array(texts, pa.large_string()),
        "string_view": pa.array(texts, pa.string_view()),
        "binary": pa.array([b"\xff\x00", None, b"", b"x"]),
        "large_binary": pa.array([b"\xff\x00", None, b"", b"x"], pa.large_binary()),
        "fixed_binary": pa.array([b"ab", None, b"\xff\xfe", b"cd"], pa.binary(2)),
        "date": pa.array([moment.date(), None, moment.date(), datetime.date(1, 1, 1)]),
        "time": pa.array([moment.time(), None, moment.time(), datetime.time()]),
        "timestamp": pa.array([moment, None, moment, moment], pa.timestamp("ms", "UTC")),
        "duration": pa.array(numbers, pa.duration("s")),
        "list": pa.array(lists, pa.list_(pa.int16())),
        "large_list": pa.array(lists, pa.large_list(pa.int64())),
        "fixed_list": pa.array(lists, pa.list_(pa.float32(), 2)),
        "list_view": pa.array(lists, pa.list_view(pa.int32())),
        "nested": pa.array([[{"a": ["x"], "b": True}], None, [None, {"a": [], "b": None}], []]),
        "struct": pa.array([{"x": 1, "y": "a"}, None, {"x": None, "y": "c"}, {"x": 4, "y": None}]),
        "map": pa.array(
            [[("k", 1)], None, [], [("a", 2), ("b", None)]],
            pa.map_(pa.string(), pa.int32()),
        ),
        "dictionary": pa.array(["x", None, "y", "x"]).dictionary_encode(),
        "run_ends": pa.RunEndEncodedArray.from_arrays(pa.array([2, 4], pa.int32()), ["p", "q"]),
        "sparse": pa.UnionArray.from_sparse(kinds, [pa.array(numbers), pa.array(texts)]),
        "dense": pa.UnionArray.from_dense(
            kinds,
            pa.array([0, 0, 1, 1], pa.int32()),
            [pa.array([7, 8]), pa.array(["u", "v"])],
        ),
        "uuid": pa.array([b"0" * 16, None, b"1" * 16, b"2" * 16], pa.uuid()),
    }
    return pa.table(columns)


def wide_rollouts() -> Any:
    """Known columns in other widths than their own."""
    return pa.table(
        {
            "step": pa.array([3, 3], pa.uint8()),
            "answer": [27.0, 0.5],
            "completion": pa.array(["a", "b"], pa.string_view()),
            "finish": pa.array(["stop", "stop"]).dictionary_encode(),
            "tokens": pa.array([[1, 2], []], pa.large_list(pa.int64())),
            "logprobs": [[-0.5, -1.0], []],
            "messages": [
                [{"content": "hi", "role": "user"}],
                [{"content": "yo", "role": "user"}],
            ],
            "reward": pa.array([1, None], pa.int16()),
        }
    )


def write(folder: str) -> None:
    """Writes every type, together and one to a file, and the known columns in each kind of file."""

    def save(
        name: str,
        table: Any,
        new: Any = pa.ipc.new_stream,
        compression: str | None = None,
    ) -> None:
        options = pa.ipc.IpcWriteOptions(compression=compression)
        with new(f"{folder}/{name}", table.schema, options=options) as writer:
            writer.write_table(table.slice(0, 0))
            writer.write_table(table)

    types = every_type()
    save("types.arrow", types)
    for name in types.column_names:
        save(f"type-{name}.arrow", types.select([name]))
    rollouts = wide_rollouts()
    save("wide.stream", rollouts)
    save("wide.zstd", rollouts, compression="zstd")
    save("wide.lz4", rollouts, pa.ipc.new_file, "lz4")
    save("wide.file", rollouts, pa.ipc.new_file)
    pq.write_table(rollouts, f"{folder}/wide.parquet", row_group_size=1)


def save_lines(path: str, rows: list[dict[str, Any]]) -> None:
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def encode_numbers(folder: str) -> None:
    """Writes one table in Parquet's newer encodings and in LZ4, with nulls, several pages and two row groups."""
    rows: list[dict[str, Any]] = [
        {
            "x": None if i % 7 == 0 else i / 3,
            "n": None if i % 11 == 0 else (i * 7919**4) % 2**62 - 2**61,
            "text": None if i % 5 == 0 else f"row {i}" * (i % 4),
            "list": [i / 7, None, i + 0.5][: i % 4],
            "info": {"y": i / 9},
        }
        for i in range(2500)
    ]
    save_lines(f"{folder}/numbers.jsonl", rows)
    table = pa.Table.from_pylist(rows)
    split = dict.fromkeys(["x", "n", "list.list.element", "info.y"], "BYTE_STREAM_SPLIT")
    encodings = {
        "split": split | {"text": "DELTA_LENGTH_BYTE_ARRAY"},
        "delta": {"n": "DELTA_BINARY_PACKED", "text": "DELTA_BYTE_ARRAY"},
    }
    for name, encoding in encodings.items():
        for version in ["1.0", "2.0"]:
            pq.write_table(
                table,
                f"{folder}/numbers-{name}{version}.parquet",
                compression="lz4",
                use_dictionary=False,
                column_encoding=encoding,
                data_page_version=version,
                data_page_size=2000,
                write_batch_size=100,
                row_group_size=1500,
            )
    for codec in ["lz4", "zstd"]:
        duckdb.from_arrow(table).query(
            "t",
            f"copy t to '{folder}/numbers-duckdb.{codec}' (format parquet, parquet_version v2, compression {codec})",
        )


def encode_turns(folder: str) -> None:
    """Writes turns and tools with the nulls that a struct pads them with, and as JSON text."""

    def row(key: str) -> dict[str, Any]:
        call = {"function": {"name": "f", "arguments": {key: 1}}}
        turns = [{"role": "user", "content": "q"}, {"role": "assistant", "content": None, "tool_calls": [call]}]
        tools = [{"parameters": {key: {"type": "number", "default": None}}}]
        return {"prompt": turns, "tools": tools, "chat_template_kwargs": {key: True}}

    rows = [row("a"), row("b")]
    save_lines(f"{folder}/turns.jsonl", rows)
    texts = {name: pa.array([json.dumps(row[name]) for row in rows]).cast(pa.json_()) for name in rows[0]}
    for name, table in {"padded": pa.Table.from_pylist(rows), "json": pa.table(texts)}.items():
        pq.write_table(table, f"{folder}/turns-{name}.parquet")
        for kind, new in {"stream": pa.ipc.new_stream, "file": pa.ipc.new_file}.items():
            with new(f"{folder}/turns-{name}.{kind}", table.schema) as writer:
                writer.write_table(table, max_chunksize=1)


def encode(folder: str) -> None:
    encode_numbers(folder)
    encode_turns(folder)


def read(path: str) -> Any:
    return pq.read_table(path) if path.endswith(".parquet") else pa.ipc.open_stream(path).read_all()


def compare(folder: str, order: str) -> None:
    """Prints each way in which FOLDER/out-TYPE.* differs from those rows of every_type()."""
    types = every_type()
    for name in types.column_names:
        want = types[name].to_pylist()
        want = [want[i] if i >= 0 else None for i in json.loads(order)]
        for path in (f"{folder}/out-{name}.arrow", f"{folder}/out-{name}.parquet"):
            table = read(path)
            table.validate(full=True)
            got = table[name].to_pylist()
            if path.endswith(".arrow") and table[name].type != types[name].type:
                print(Path(path).name, table[name].type)
            # Parquet has no unions, so what is not text moves to extra.
            if name in ("sparse", "dense") and path.endswith(".parquet"):
                extra = table["extra"].to_pylist()
                got = [json.loads(e)[name] if e else v for v, e in zip(got, extra, strict=True)]
            if name == "duration" and path.endswith(".parquet"):  # stored as text, such as 3s
                got = [v and datetime.timedelta(seconds=int(v.removesuffix("s"))) for v in got]
            if got != want:
                print(Path(path).name, got, want)


def show(*paths: str) -> None:
    """Prints a line of JSON for each file: its types, metadata and rows, or the error."""
    for path in paths:
        try:
            table = read(path)
        except (pa.ArrowInvalid, OSError) as error:
            print(json.dumps({"error": str(error)}))
            continue
        table.validate(full=True)
        types = {field.name: str(field.type).replace("element:", "item:") for field in table.schema}
        version = table.schema.metadata[b"rlpipe.format"].decode()
        print(json.dumps({"types": types, "version": version, "rows": table.to_pylist()}))


if __name__ == "__main__":
    commands: dict[str, Any] = {"write": write, "encode": encode, "compare": compare, "show": show}
    commands[sys.argv[1]](*sys.argv[2:])
