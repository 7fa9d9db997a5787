"""Write the golden files of internal/hf/tokenizer and internal/hf/chat from what transformers gives.

    python scripts/text_goldens.py

With --model, it instead prints the cases of a real tokenizer for TestRealTokenizer: the same
awkward text, and every string in the given JSON Lines files.

    python scripts/text_goldens.py --model DIR > internal/hf/tokenizer/testdata/smollm2-135m-instruct.jsonl

With --templates, it prints the cases of a folder of real chat templates, for TestRealTemplates.

    python scripts/text_goldens.py --templates DIR > DIR/cases.jsonl
"""

import argparse
import gzip
import itertools
import json
import random
import string
import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any
from unittest import mock

import jinja2
import tokenizers
import transformers
from tokenizers import decoders, normalizers, pre_tokenizers, processors

ROOT = Path(__file__).resolve().parent.parent
TOKENIZERS = ROOT / "internal/hf/tokenizer/testdata"
CHAT = ROOT / "internal/hf/chat/testdata"

# The patterns by which Llama 3, Qwen, gpt-oss and Mistral's Tekken split text into words.
CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
SPACES = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
LLAMA3 = CONTRACTIONS + r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*" + SPACES
QWEN = CONTRACTIONS + r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*" + SPACES
LEAD = r"[^\r\n\p{L}\p{N}]?"
UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
SUFFIX = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
GPT_OSS = (
    f"{LEAD}{UPPER}*{LOWER}+{SUFFIX}|{LEAD}{UPPER}+{LOWER}*{SUFFIX}"
    + r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*"
    + SPACES
)
TEKKEN = f"{LEAD}{UPPER}*{LOWER}+|{LEAD}{UPPER}+{LOWER}*" + r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*" + SPACES

# Texts on which tokenizers tend to differ: white space, digits, combining marks, other scripts and added tokens.
AWKWARD = [
    "",
    " ",
    "sun",
    "ok!<|im_end|>",
    "if a:\n    b",
    "The sun is up, and the answer is 42. What is 1234567 + 89?",
    "  two before,  two within,  12 and after  ",
    "x\n\n1. first\r\n\r\n\t2. second \n \n",
    "I'm sure they'LL say it's 'S, we'Re 'ſ and don’t",
    "HTTPServer camelCaseWord ǅungla a/b/\n/c",
    "café cafe\u0301 \u212b \u1100\u1161\u11a8 q\u0307\u0323 ﬁ",
    "Z" + "\u0301\u0323\u0316" * 15 + "a\u034f\u0301",
    "数学の問題 42個 ١٢٣ ½ Ⅷ x² हिन्दी ไทย",
    "👩‍👩‍👧 🙂🙂 \U00010041\u0301 \ufffd \ufeff \U0010ffff",
    "\x00\x01\x1c\x1f\x7f\x85\xa0\xad\u180e\u200b\u2028\u3000 end",
    "▁marked▁▁twice ▁ Ġ <0x41>",
    "<s>hello</s> world <s> again</s></s>\n<unk>",
    "a <left> b <right> c <right> <left>  <both>  d<both>e",
    "cat cats concat cat_ cat. (cat) écat",
    "re\u0301sume\u0301 résumé a résumé<think><think>\n<thinking>",
    "\\frac{1}{2} = \\boxed{0.5} $$ ==== aaaaaaaaaaaaaaaaaaaaaaa",
]


# Qwen2 and Qwen3.5 split this text differently, after its combining marks.
MARKS = "it\u0316's they\u0316'LL I\u0316'm"


def added_tokens() -> list[Any]:
    """Return a token for each way of matching."""
    return [
        tokenizers.AddedToken("<|im_end|>", special=True, normalized=False),
        tokenizers.AddedToken("<think>", normalized=False),
        tokenizers.AddedToken("<think>\n", normalized=False),
        tokenizers.AddedToken("<left>", lstrip=True, normalized=False),
        tokenizers.AddedToken("<right>", rstrip=True, normalized=False),
        tokenizers.AddedToken("<both>", lstrip=True, rstrip=True, special=True),
        tokenizers.AddedToken("cat", single_word=True, normalized=False),
        tokenizers.AddedToken("résumé", normalized=True),
    ]


def train(tokenizer: Any, alphabet: list[str], extra: list[str], template: str | None) -> dict[str, Any]:
    """Train a small BPE model on the awkward texts, and return its tokenizer.json."""
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=520,
        special_tokens=["<unk>", "<s>", "</s>"],
        initial_alphabet=alphabet,
        limit_alphabet=len(alphabet),
        show_progress=False,
    )
    tokenizer.train_from_iterator(AWKWARD + AWKWARD[2:8] * 2, trainer)
    spec = json.loads(tokenizer.to_str())
    for token in extra:
        spec["model"]["vocab"].setdefault(token, len(spec["model"]["vocab"]))
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(spec))
    tokenizer.add_tokens(added_tokens())
    if template:
        around = processors.TemplateProcessing(single=template, special_tokens=[("<s>", 1), ("</s>", 2)])
        tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), around])
    return dict(json.loads(tokenizer.to_str()))


def byte_level(
    steps: list[Any],
    template: str | None = None,
    normalizer: Any = None,
    ignore_merges: bool = False,
    extra: str = "Ġcats",  # No merge leads to it, so only ignore_merges can produce it.
) -> dict[str, Any]:
    """Return the tokenizer.json of a byte-level model with these pre-tokenizer steps."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ignore_merges=ignore_merges))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    tokenizer.decoder = decoders.ByteLevel()
    return train(tokenizer, pre_tokenizers.ByteLevel.alphabet(), [extra], template)


def split(pattern: str, behavior: str = "isolated", invert: bool = False) -> list[Any]:
    """Return the pre-tokenizer steps of a byte-level model that splits by its own pattern."""
    return [
        pre_tokenizers.Split(tokenizers.Regex(pattern), behavior, invert),
        pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
    ]


def sentencepiece(
    normalizer: Any = None, pre_tokenizer: Any = None, byte_fallback: bool = True, fuse_unk: bool = True
) -> dict[str, Any]:
    """Return the tokenizer.json of a SentencePiece-style model."""
    model = tokenizers.models.BPE(unk_token="<unk>", fuse_unk=fuse_unk, byte_fallback=byte_fallback)
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    alphabet = list(string.ascii_letters + string.digits + ",.?!é数▁")
    if not byte_fallback:
        tokenizer.decoder = decoders.Metaspace()
        return train(tokenizer, alphabet, [], "<s> $A </s>")
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    return train(tokenizer, alphabet, [f"<0x{byte:02X}>" for byte in range(256)], "<s> $A")


def gemma() -> dict[str, Any]:
    """Return a tokenizer.json with Gemma's steps, in which runs of line breaks are added tokens."""
    spec = sentencepiece(normalizers.Replace(" ", "▁"), pre_tokenizers.Split(" ", "merged_with_previous"))
    del spec["decoder"]["decoders"][-1]  # Gemma puts no space before the text, so it strips none
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(spec))
    tokenizer.add_tokens([tokenizers.AddedToken(run, normalized=False) for run in ("\n", "\n\n", "▁▁")])
    return dict(json.loads(tokenizer.to_str()))


def styles() -> dict[str, dict[str, Any]]:
    """Return a small tokenizer.json in the style of each family of models, by the name of its folder."""
    legacy = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    specs = {
        "smollm2": byte_level([pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(add_prefix_space=False)]),
        "prefix-space": byte_level([pre_tokenizers.Digits(False), pre_tokenizers.ByteLevel(add_prefix_space=True)]),
        "llama3": byte_level(split(LLAMA3), "<s> $A", ignore_merges=True),
        "inverted-split": byte_level(split(LLAMA3, "removed", invert=True)),
        "qwen": byte_level(split(QWEN), normalizer=normalizers.NFC()),
        "tekken": byte_level(split(TEKKEN), "<s> $A", ignore_merges=True),
        "gpt2": byte_level([pre_tokenizers.ByteLevel(add_prefix_space=False)], extra="<|endoftext|>"),
        "gpt-oss": byte_level(split(GPT_OSS), ignore_merges=True),
        "gemma": gemma(),
        "llama2": sentencepiece(normalizer=legacy),
        "mistral": sentencepiece(pre_tokenizer=pre_tokenizers.Metaspace(prepend_scheme="first", split=False)),
        "fused-unknown": sentencepiece(pre_tokenizer=pre_tokenizers.Metaspace(), byte_fallback=False),
        "unknown": sentencepiece(
            pre_tokenizer=pre_tokenizers.Metaspace(prepend_scheme="never"), byte_fallback=False, fuse_unk=False
        ),
    }
    for name in ("smollm2", "llama2"):  # these models have the older layout of merges
        model = specs[name]["model"]
        model["merges"] = [" ".join(pair) for pair in model["merges"]]
    return specs


def tokenizer_cases(folder: Path, texts: list[str]) -> Iterator[dict[str, Any]]:
    """Yield a case for each text, then some for ids that no text gives."""
    # AutoTokenizer may swap in a class that sets aside the steps of tokenizer.json.
    tokenizer: Any = transformers.PreTrainedTokenizerFast.from_pretrained(folder)

    def decoded(ids: list[int]) -> dict[str, Any]:
        return {"ids": ids, "decoded": tokenizer.decode(ids), "plain": tokenizer.decode(ids, skip_special_tokens=True)}

    for text in texts:
        yield {"text": text, "bare": tokenizer.encode(text, add_special_tokens=False)} | decoded(tokenizer.encode(text))
    rng = random.Random(0)
    for _ in range(len(texts) // 2):
        yield decoded([rng.randrange(len(tokenizer) + 20) for _ in range(12)])


def shuffled_texts(count: int) -> list[str]:
    """Return scraps of the awkward texts, joined at random."""
    rng = random.Random(1)

    def scrap() -> str:
        text = rng.choice(AWKWARD[1:])
        start = rng.randrange(len(text))
        return text[start : start + rng.randint(1, 12)]

    return ["".join(scrap() for _ in range(5)) for _ in range(count)]


def json_lines(rows: Iterator[dict[str, Any]]) -> str:
    return "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)


def write_tokenizers() -> None:
    """Write a folder for each style, with its tokenizer and its cases."""
    for name, spec in styles().items():
        folder = TOKENIZERS / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "tokenizer.json").write_text(json.dumps(spec, ensure_ascii=False, separators=(",", ":")) + "\n")
        (folder / "tokenizer_config.json").write_text(json.dumps({"bos_token": "<s>", "eos_token": "</s>"}) + "\n")
        cases = json_lines(tokenizer_cases(folder, AWKWARD + shuffled_texts(40)))
        (folder / "cases.jsonl.gz").write_bytes(gzip.compress(cases.encode(), mtime=0))


def split_cases() -> Iterator[dict[str, Any]]:
    """Yield the words that Split makes of a text, with each of its behaviors."""
    behaviors = ("Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous")
    for behavior, invert, text in itertools.product(behaviors, (False, True), ("--a-é--b-", "a-b", "-", "a")):
        spec = {"type": "Split", "pattern": {"String": "-"}, "behavior": behavior, "invert": invert}
        file = {"pre_tokenizer": spec, "model": {"type": "BPE", "vocab": {}, "merges": []}}
        words = tokenizers.Tokenizer.from_str(json.dumps(file)).pre_tokenizer.pre_tokenize_str(text)
        yield {"spec": spec, "text": text, "words": [word for word, _ in words]}


def auto_case(
    style: str, config: dict[str, Any], text: str, model_type: str = "", has_processor: bool = True
) -> dict[str, Any]:
    """Return what AutoTokenizer makes of a text, given a style's tokenizer.json and these other files."""
    spec = json.loads((TOKENIZERS / style / "tokenizer.json").read_text())
    if not has_processor:
        spec["post_processor"] = None
    model = {"model_type": model_type} if model_type else {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tokenizer.json").write_text(json.dumps(spec))
        Path(folder, "tokenizer_config.json").write_text(json.dumps(config))
        Path(folder, "config.json").write_text(json.dumps(model))
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder)
    ids = tokenizer.encode(text)
    files = {"style": style, "post_processor": has_processor, "config": config, "model": model}
    plain = tokenizer.decode(ids, skip_special_tokens=True)
    return files | {"text": text, "ids": ids, "plain": plain, "eos": tokenizer.eos_token_id}


def auto_cases() -> Iterator[dict[str, Any]]:
    """Yield what tokenizer_config.json and config.json change."""
    named = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>", "pad_token": "<unk>"}
    for style, has_processor, add_bos, name in itertools.product(
        ("llama3", "mistral"), (True, False), (True, False), ("PreTrainedTokenizerFast", "LlamaTokenizerFast")
    ):
        if name == "LlamaTokenizerFast" and style != "mistral":  # that class brings SentencePiece's steps
            continue
        config = named | {"tokenizer_class": name, "add_bos_token": add_bos}
        yield auto_case(style, config, "sun", has_processor=has_processor)
    yield auto_case("gpt2", {}, "sun<|endoftext|>", "gpt2")
    for model_type in ("qwen3_moe", "qwen3_5", "qwen3_5_moe"):
        yield auto_case("qwen", named | {"tokenizer_class": "Qwen2Tokenizer"}, MARKS, model_type)
    for extra in (
        {"additional_special_tokens": ["un"]},
        {"extra_special_tokens": ["un"]},
        {"extra_special_tokens": {"image_token": "un"}},
    ):
        yield auto_case("qwen", named | {"tokenizer_class": "PreTrainedTokenizerFast"} | extra, "The sun is up")


# Parameters of each kind that templates tell apart. Some templates sort them, without regard to case.
VARIED = {
    "type": "object",
    "properties": {
        "query": {"type": "string", "description": "What.", "enum": ["a", "b"], "default": "a"},
        "Limit": {"type": "number", "description": "How many.", "default": 1e-7, "nullable": True},
        "exact": {"type": "boolean", "description": "", "default": False},
        "by": {"type": ["string", "null"], "description": "Who.", "default": None},
        "tags": {"type": "array", "description": "", "items": {"type": ["string", "number"]}},
        "values": {"type": "array"},
        "rows": {"type": "array", "items": {"type": "object", "properties": {"x": {"type": "integer"}}}},
        "place": {"type": "object", "properties": {"items": {"type": "string"}}, "required": ["items"]},
        "either": {"oneOf": [{"type": "string", "description": "A name."}, {"type": "integer", "default": 2}]},
    },
    "required": ["query"],
}


def conversations() -> dict[str, dict[str, Any]]:
    """Return the conversations that every template renders, by name."""

    def turn(role: str, content: str) -> dict[str, Any]:
        return {"role": role, "content": content}

    numbers = {"z": {"type": "number", "description": 'a<b é & "it\'s"\n🙂', "default": 1.0, "maximum": 2**64}}
    numbers["c"] = {"type": "array", "description": "", "items": {"type": "number"}, "default": [], "minimum": 1e-7}
    parameters = {"type": "object", "properties": numbers, "required": ["z"]}
    tools = [{"type": "function", "function": {"name": "add", "description": "Adds.", "parameters": parameters}}]
    call = {"id": "call00001", "type": "function", "function": {"name": "add", "arguments": {"z": 2.5, "c": [3, 4]}}}
    question = turn("user", "What is 3 + 6?")
    thought = turn("assistant", "<think>\n3 and 6\n</think>\n\n9")
    odd = turn("user", "\x1c\xa0 {{ 7 }} {% if %} \"é\" 'x' \\n\r\n\t🙂\x7f\u200b \n")
    answered = [
        question,
        turn("assistant", "") | {"tool_calls": [call]},
        turn("tool", "9") | {"tool_call_id": "call00001"},
    ]
    reasoning_fields: list[dict[str, str | None]] = [
        {"reasoning_content": "a"},
        {"thinking": "b"},
        {"reasoning": "c"},
        {"reasoning": "c", "thinking": "b", "reasoning_content": "a"},
        {"reasoning_content": None, "thinking": None, "reasoning": "c"},
        {"reasoning_content": "", "reasoning": "c"},
    ]
    reasoned = [question]
    for fields in reasoning_fields:
        reasoned += [turn("assistant", "9") | fields, question]
    varied = {"type": "function", "function": {"name": "find", "description": "Finds.\nOr not.", "parameters": VARIED}}
    bare = {"name": "now", "description": "", "parameters": {"type": "object", "properties": {}}}
    returning = {"type": "function", "function": bare | {"return": {"type": "string"}}}
    arguments = {"query": 'it\'s "é"\n\\', "Limit": 1e-7, "exact": False, "by": None, "tags": ["a", 1.0, {"B": True}]}
    second = {"id": "call00002", "type": "function", "function": {"name": "find", "arguments": arguments}}
    results = [
        turn("tool", ' {"a": "é"}\n') | {"tool_call_id": "call00002", "name": "find"},
        turn("tool", "9") | {"tool_call_id": "call00001", "name": "add"},
    ]
    calling = turn("assistant", "") | {"reasoning_content": "I look.", "tool_calls": [second, call]}
    long = [turn("system", "Be brief."), question, calling, *results, turn("assistant", "It is 9."), odd]
    offered = [*tools, varied, returning]
    return {
        "varied tools": {"messages": long, "tools": offered},
        "open call": {"messages": long[:3], "tools": offered, "add_generation_prompt": False},
        "thinking after results": {"messages": long[:5], "tools": offered, "args": {"enable_thinking": True}},
        "finished reasoning": {"messages": reasoned[:2], "add_generation_prompt": False},
        "no tools": {"messages": [question], "tools": []},
        "one turn": {"messages": [question]},
        "system and odd text": {"messages": [turn("system", " Be brief. "), odd]},
        "history": {"messages": [question, thought, turn("user", "")]},
        "finished": {"messages": [question, thought], "add_generation_prompt": False},
        "tools": {"messages": [question], "tools": tools},
        "tool result": {"messages": answered, "tools": tools},
        "null content": {"messages": [question, answered[1] | {"content": None}, answered[2]], "tools": tools},
        "arguments": {"messages": [question], "args": {"enable_thinking": False, "date_string": "1 Jan 2000"}},
        "two questions": {"messages": [question, question]},
        "reasoning under each name": {"messages": reasoned},
    }


def chat_cases(templates: Path) -> Iterator[dict[str, Any]]:
    """Yield each conversation under each template. The text is None where transformers refuses."""
    tokenizer: Any = transformers.PreTrainedTokenizerFast.from_pretrained(TOKENIZERS / "llama3")
    with mock.patch("transformers.utils.chat_template_utils.datetime") as clock:
        clock.now.return_value = datetime.fromisoformat("2024-03-05T14:07:09")
        for path in sorted(templates.glob("*.jinja")):
            for name, case in conversations().items():
                try:
                    text = tokenizer.apply_chat_template(
                        case["messages"],
                        tools=case.get("tools"),
                        chat_template=path.read_text(),
                        add_generation_prompt=case.get("add_generation_prompt", True),
                        tokenize=False,
                        **case.get("args", {}),
                    )
                except (jinja2.TemplateError, TypeError, ValueError, RecursionError):
                    text = None
                yield {"template": path.name, "name": name} | case | {"text": text}


def strings_in(value: object) -> Iterator[str]:
    """Yield every string in a JSON value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="a model folder")
    parser.add_argument("--templates", type=Path, help="a folder of chat templates")
    parser.add_argument("data", type=Path, nargs="*", help="JSON Lines files, for --model")
    args = parser.parse_args()
    if args.model:
        rows = [json.loads(line) for path in args.data for line in path.read_bytes().splitlines()]
        sys.stdout.write(json_lines(tokenizer_cases(args.model, AWKWARD + list(strings_in(rows)))))
        return
    if args.templates:
        sys.stdout.write(json_lines(chat_cases(args.templates)))
        return
    write_tokenizers()
    (TOKENIZERS / "auto_tokenizer.jsonl").write_text(json_lines(auto_cases()))
    (TOKENIZERS / "split.jsonl").write_text(json_lines(split_cases()))
    cases = json_lines(chat_cases(CHAT / "templates"))
    (CHAT / "cases.jsonl.gz").write_bytes(gzip.compress(cases.encode(), mtime=0))


if __name__ == "__main__":
    main()
