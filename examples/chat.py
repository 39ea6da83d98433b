"""Chats with a language model, one line of standard input at a time.

    ridgeline compile model.onnx -o chat.engine --max-sequences 1 --max-context 2048
    python examples/chat.py chat.engine HuggingFaceTB/SmolLM2-135M-Instruct

Ctrl-C cuts a reply short, and Ctrl-D ends. It needs tokenizers and Jinja2.
"""

import argparse
import json
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from huggingface_hub import snapshot_download
from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

import ridgeline

Message = dict[str, str]
FILES = ["tokenizer.json", "tokenizer_config.json", "chat_template.jinja", "generation_config.json"]


def read_settings(file: Path) -> dict[str, Any]:
    return json.loads(file.read_bytes()) if file.exists() else {}


def read_template(folder: Path, settings: dict[str, Any]) -> str:
    """Newer models have a file for it. Older ones have a setting, which may list several."""
    file = folder / "chat_template.jinja"
    source = file.read_text("utf-8") if file.exists() else settings.get("chat_template")
    if isinstance(source, list):
        source = {entry["name"]: entry["template"] for entry in source}.get("default")
    if not source:
        raise ValueError(f"{folder} has no chat template: is this model tuned for chat?")
    # This tag marks the text to train on, and prints its body.
    source = re.sub(r"(\{%-?\s*)generation\b", r"\1if true", source)
    return re.sub(r"(\{%-?\s*)endgeneration\b", r"\1endif", source)


def refuse(message: str) -> NoReturn:
    raise TemplateError(message)


class ChatFormat:
    """How a model spells a conversation, and the tokens with which it ends its turn."""

    def __init__(self, name: str) -> None:
        folder = Path(
            name if Path(name).is_dir() else snapshot_download(name, allow_patterns=FILES)
        )
        self.tokenizer = Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes())
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        settings = read_settings(folder / "tokenizer_config.json")
        special = {
            role: token["content"] if isinstance(token, dict) else token
            for role, token in settings.items()
            if role.endswith("_token") and isinstance(token, str | dict)
        }

        # A template is a stranger's program, so it runs in a sandbox.
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        names = special | {"raise_exception": refuse, "strftime_now": time.strftime}
        self.template = jinja.from_string(read_template(folder, settings), names)

        listed = read_settings(folder / "generation_config.json").get("eos_token_id")
        ends = listed if isinstance(listed, list) else [listed]
        ends.append(self.tokenizer.token_to_id(special.get("eos_token", "")))
        self.end_tokens = [token for token in ends if token is not None]
        # Special tokens are left out of the text.
        spellings = map(self.tokenizer.id_to_token, self.end_tokens)
        self.tokenizer.add_special_tokens(list(filter(None, spellings)))

    def encode(self, messages: list[Message]) -> list[int]:
        text = self.template.render(messages=messages, add_generation_prompt=True)
        # The template writes the special tokens itself.
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def fit(self, system: list[Message], turns: list[Message], room: int) -> list[int]:
        """The prompt, less the oldest exchanges if that brings it within `room` tokens."""
        for start in range(0, len(turns), 2):
            if len(prompt := self.encode(system + turns[start:])) <= room:
                break
        return prompt


def questions() -> Iterator[str]:
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            if line := input("> " if sys.stdin.isatty() else "").strip():
                yield line


def print_reply(stream: Iterator[str]) -> str:
    reply = ""
    with suppress(KeyboardInterrupt):
        for piece in stream:
            reply += piece
            print(piece, end="", flush=True)
    print()
    return reply


def chat(options: argparse.Namespace) -> None:
    model = ChatFormat(options.tokenizer)
    generator = ridgeline.Generator(ridgeline.Engine(options.engine, options.device))
    room = generator.max_context - min(options.max_new_tokens, generator.max_context // 2)
    system = [{"role": "system", "content": options.system}] if options.system else []
    turns: list[Message] = []
    for question in questions():
        asked = [*turns, {"role": "user", "content": question}]
        try:
            stream = generator.stream_text(
                model.fit(system, asked, room),
                model.tokenizer,
                max_new_tokens=options.max_new_tokens,
                stop_tokens=model.end_tokens,
                temperature=options.temperature,
                top_p=options.top_p,
            )
        except ridgeline.ArgumentError as error:
            print(f"error: {error}", file=sys.stderr)
            continue
        with stream:
            turns = [*asked, {"role": "assistant", "content": print_reply(stream).strip()}]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("engine", help="compiled with --max-sequences and --max-context")
    parser.add_argument("tokenizer", help="the model's name on Hugging Face's hub, or its folder")
    parser.add_argument("--system", metavar="TEXT", help="default: the template's own, if any")
    parser.add_argument("--max-new-tokens", type=int, default=256, help="default: 256")
    parser.add_argument("--temperature", type=float, default=0, help="default: 0, which is greedy")
    parser.add_argument("--top-p", type=float, default=1, help="default: 1")
    parser.add_argument("--device", default="auto", help="auto (the default), cuda, cuda:N or sim")
    try:
        chat(parser.parse_args())
    except (ridgeline.Error, TemplateError, OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
