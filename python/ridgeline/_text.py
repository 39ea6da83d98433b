"""Turns ids into text as they arrive, although a token's text depends on its neighbours."""

import re
from collections.abc import Iterable
from os.path import commonprefix
from typing import Any, Protocol

# What a decoder writes for bytes that are not UTF-8, or not yet.
_REPLACEMENT = "\ufffd"
# SentencePiece spells a character that it lacks in these. A run of them is decoded as one: a single
# bad byte turns all of the run into replacements, even the characters that were whole.
_BYTE_TOKEN = re.compile(r"<0x[0-9A-Fa-f]{2}>")


class Tokenizer(Protocol):
    """What is used of Hugging Face's `tokenizers.Tokenizer`."""

    def encode(self, sequence: str, /) -> Any: ...
    def decode(self, ids: list[int], /, *, skip_special_tokens: bool) -> str: ...
    def id_to_token(self, token: int, /) -> str | None: ...


class TextDecoder:
    """Gives each piece of text once no later token can change it.

    The text of `prompt`, the results of `push` and that of `flush` join to the decoding of all the
    ids. So the first piece keeps the space that SentencePiece would drop at the start of a text.
    """

    def __init__(
        self, tokenizer: Tokenizer, prompt: Iterable[int] = (), *, skip_special_tokens: bool = True
    ) -> None:
        self._tokenizer = tokenizer
        self._skips_special_tokens = skip_special_tokens
        # Only the latest ids are decoded. The first `_settled` of them are there as context.
        self._window = [int(token) for token in prompt]
        self._settled = len(self._window)
        self._text = self._given = self._decode(self._window)

    def push(self, token: int) -> str:
        """Adds an id, and returns the text that it settles, which may be none."""
        self._window.append(int(token))
        before, self._text = self._text, self._decode(self._window)
        if self._text == before or _BYTE_TOKEN.fullmatch(self._tokenizer.id_to_token(token) or ""):
            return ""
        # Only the last replacement can stand for a character whose other bytes are to come.
        piece = self._give(self._text.removesuffix(_REPLACEMENT))
        if not self._text.endswith(_REPLACEMENT):
            self._shorten_window()
        return piece

    def flush(self) -> str:
        """After the last id, returns what was held back."""
        return self._give(self._text)

    def _decode(self, ids: list[int]) -> str:
        return self._tokenizer.decode(ids, skip_special_tokens=self._skips_special_tokens)

    def _give(self, text: str) -> str:
        # All that was given is a prefix, unless the prompt ended within a character.
        piece = text[len(commonprefix([self._given, text])) :]
        if piece:
            self._given = text
        return piece

    def _shorten_window(self) -> None:
        """The context must have some text, or the next token would count as the first."""
        latest = self._window[self._settled :]
        if text := self._decode(latest):
            self._window, self._settled = latest, len(latest)
            self._text = self._given = text
