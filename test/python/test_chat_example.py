"""examples/chat.py, with a tiny model and a folder like those on the hub."""

import io
import json
import sys

import pytest

import ridgeline
from tiny_tokenizers import byte_level

pytest.importorskip("jinja2")
from examples import chat

TEMPLATE = """{{ bos_token }}
{%- for message in messages %}
    {% if message.role == 'system' and not loop.first %}{{ raise_exception('late') }}{% endif %}
{{ message.role[0] }}:{% generation %}{{ message.content }}{% endgeneration %}{{ eos_token }}
{%- endfor %}
{% if add_generation_prompt %}a:{% endif %}"""


@pytest.fixture
def folder(tmp_path):
    byte_level().save(str(tmp_path / "tokenizer.json"))
    settings = {"bos_token": {"content": "<s>"}, "eos_token": "</s>", "add_bos_token": True}
    settings["chat_template"] = [{"name": "default", "template": TEMPLATE}]
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    return tmp_path


@pytest.fixture
def run(monkeypatch, capsys, decoder, folder):
    def run(lines, *flags):
        monkeypatch.setattr(sys, "stdin", io.StringIO(lines))
        arguments = ["chat.py", str(decoder), str(folder), "--device=sim", *flags]
        monkeypatch.setattr(sys, "argv", arguments)
        return chat.main(), *capsys.readouterr()

    return run


def test_the_oldest_exchanges_make_room(folder):
    model = chat.ChatFormat(str(folder))
    roles = ["system", "user", "assistant", "user", "assistant", "user"]
    system, *turns = [{"role": role, "content": str(index)} for index, role in enumerate(roles)]

    def prompt(room):
        return model.tokenizer.decode(model.fit([system], turns, room), skip_special_tokens=False)

    whole = "<s>s:0</s>u:1</s>a:2</s>u:3</s>a:4</s>u:5</s>a:"
    assert prompt(27) == whole
    assert prompt(26) == whole.replace("u:1</s>a:2</s>", "")
    assert prompt(1) == "<s>s:0</s>u:5</s>a:"


def test_a_conversation_stops_at_end_tokens_and_survives_a_line_too_long(run, decoder, folder):
    tokenizer = byte_level()
    generator = ridgeline.Generator(ridgeline.Engine(decoder, "sim"))

    def reply(text, **options):
        return generator.generate(tokenizer.encode(text).ids, max_new_tokens=5, **options).tokens

    opening = "<s>u:the cat</s>a:"
    ends = [1, reply(opening)[3]]
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": ends[1:]}))

    def text(ids):
        return tokenizer.decode([token for token in ids if token not in ends])

    first = text(reply(opening, stop_tokens=ends))
    second = text(reply(f"{opening}{first.strip()}</s>u:ran</s>a:", stop_tokens=ends))
    status, printed, errors = run(f"the cat\n\n{'x' * 1100}\nran\n", "--max-new-tokens=5")
    assert (status, printed) == (0, f"{first}\n{second}\n")
    assert errors.startswith("error: ") and "1024" in errors


def test_a_model_with_no_template_is_refused(run, folder):
    (folder / "tokenizer_config.json").unlink()
    status, _, errors = run("hello\n")
    assert status == 1
    assert "has no chat template" in errors
