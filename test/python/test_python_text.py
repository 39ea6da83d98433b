"""`TextDecoder`, against the tokenizer's own decoding of all the ids at once."""

import random

import pytest

from ridgeline import TextDecoder
from tiny_tokenizers import SENTENCES, byte_fallback, byte_level, metaspace


@pytest.fixture(scope="module", params=[byte_level, byte_fallback, metaspace])
def tokenizer(request):
    return request.param()


def pieces_of(tokenizer, ids, prompt=(), **options):
    decoder = TextDecoder(tokenizer, prompt, **options)
    return [*map(decoder.push, ids), decoder.flush()]


def test_text_comes_in_whole_characters_wherever_the_prompt_ends(tokenizer):
    text = " ".join(SENTENCES)
    ids = tokenizer.encode(text).ids
    for cut in range(len(ids)):
        prompt = tokenizer.decode(ids[:cut])
        if "\ufffd" not in prompt:
            assert prompt + "".join(pieces_of(tokenizer, ids[cut:], ids[:cut])) == text


def test_plain_text_is_not_held_back(tokenizer):
    ids = tokenizer.encode(SENTENCES[0]).ids
    pieces = pieces_of(tokenizer, ids)
    for count in range(len(ids) + 1):
        assert "".join(pieces[:count]) == tokenizer.decode(ids[:count])


@pytest.mark.parametrize("skips", [True, False])
def test_any_ids_join_to_their_decoding(tokenizer, skips):
    """Pieces of real text, among special tokens, stray bytes and ids that the tokenizer lacks."""
    text = tokenizer.encode(" ".join(SENTENCES)).ids
    size = tokenizer.get_vocab_size()
    chance = random.Random(0)
    for _ in range(1000):
        ids = []
        for _ in range(chance.randrange(8)):
            start = chance.randrange(len(text))
            stray = chance.choice([0, 1, size, chance.randrange(size)])
            ids += chance.choice([text[start : start + chance.randrange(6)], [stray]])
        pieces = pieces_of(tokenizer, ids, skip_special_tokens=skips)
        assert "".join(pieces) == tokenizer.decode(ids, skip_special_tokens=skips), ids


@pytest.mark.parametrize("make", [byte_level, byte_fallback])
def test_a_character_that_the_prompt_began_comes_whole(make):
    tokenizer = make()
    ids = tokenizer.encode("a€ the").ids
    cut = next(cut for cut in range(len(ids)) if "\ufffd" in tokenizer.decode(ids[:cut]))
    assert "".join(pieces_of(tokenizer, ids[cut:], ids[:cut])) == "€ the"


def test_bytes_that_can_never_be_a_character_are_not_held_back():
    tokenizer = byte_level()
    last_byte = tokenizer.encode("€").ids[-1]
    assert pieces_of(tokenizer, [last_byte] * 3) == ["", *"\ufffd" * 3]


def test_the_work_for_a_token_does_not_grow_with_the_text(tokenizer):
    lengths = []

    class Counting:
        id_to_token = tokenizer.id_to_token

        def decode(self, ids, **options):
            lengths.append(len(ids))
            return tokenizer.decode(ids, **options)

    ids = tokenizer.encode(" ".join(SENTENCES)).ids
    pieces_of(Counting(), ids * 20)
    assert max(lengths) < len(ids)
