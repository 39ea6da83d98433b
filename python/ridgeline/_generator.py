"""Generates tokens with an engine that was compiled with `max_sequences` and `max_context`."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ridgeline import _runtime
from ridgeline._engine import Engine
from ridgeline._errors import ArgumentError, DataError
from ridgeline._requests import (
    Completion,
    Event,
    Ids,
    RequestOptions,
    Settings,
    complete,
    list_ids,
    share,
    take_events,
    upper_bound,
)
from ridgeline._streams import Stream, TextStream
from ridgeline._text import TextDecoder, Tokenizer

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class GeneratorStatistics:
    """The fields of `rl_generator_statistics`."""

    pages: int
    free_pages: int
    running_requests: int
    waiting_requests: int
    steps: int
    finished_requests: int
    generated_tokens: int
    preemptions: int
    computed_tokens: int
    recomputed_tokens: int
    step_sequences: int
    step_tokens: int
    step_cached_tokens: int


class Generator:
    """A cache, and the requests that share it. Any number of threads may use it at once.

    It starts no thread: whoever needs a token runs the next step, for the requests of all.

    Each keyword is an upper bound. `cache_share` is a part of the device's free memory; with no
    bound on the cache it is 0.9. The cache is never larger than the engine can use.
    """

    def __init__(
        self,
        engine: Engine,
        *,
        cache_tokens: int | None = None,
        cache_bytes: int | None = None,
        cache_share: float | None = None,
        max_sequences: int | None = None,
        max_step_tokens: int | None = None,
    ) -> None:
        if not isinstance(engine, Engine):
            raise ArgumentError(f"a Generator takes a ridgeline.Engine, not {engine!r:.60}")
        native = _runtime.create_generator(
            engine._open_state()[0],
            upper_bound(cache_tokens, "cache_tokens"),
            upper_bound(cache_bytes, "cache_bytes", 2**63),
            0 if cache_share is None else share(cache_share, "cache_share"),
            upper_bound(max_sequences, "max_sequences"),
            upper_bound(max_step_tokens, "max_step_tokens"),
        )
        limits = native.limits()
        self.max_context = limits["max_context"]
        self.vocabulary_size = limits["vocabulary_size"]
        self.max_sequences = min(limits["max_sequences"], max_sequences or limits["max_sequences"])
        self.cache_tokens = native.statistics()["pages"] * limits["page_tokens"]
        self.cache_bytes = self.cache_tokens * limits["cache_bytes_per_token"]
        # The mailbox is that of `submit` and `step`.
        self._state: tuple[_runtime.Generator, _runtime.Mailbox] | None = (
            native,
            native.create_mailbox(),
        )

    def generate(self, prompt: Ids, **options: Unpack[RequestOptions]) -> Completion:
        """Runs one request to its end. Raises DataError if it fails."""
        mailbox = self._create_mailbox()
        (completion,) = _finish(mailbox, [Settings(options).submit(mailbox, prompt)])
        if completion.finish_reason == "failed":
            raise DataError(completion.message)
        return completion

    def generate_many(
        self, prompts: Iterable[Ids], **options: Unpack[RequestOptions]
    ) -> list[Completion]:
        """Runs a request for each prompt, together. That of a bad prompt ends as "failed"."""
        settings, mailbox = Settings(options), self._create_mailbox()
        requests: list[int | Completion] = []
        for prompt in list(prompts):
            try:
                requests.append(settings.submit(mailbox, prompt))
            except ArgumentError as error:
                requests.append(Completion([], "failed", str(error)))
        return _finish(mailbox, requests)

    def stream(self, prompt: Ids, **options: Unpack[RequestOptions]) -> Stream:
        """Submits a request, and returns an iterator over its new ids."""
        mailbox = self._create_mailbox()
        Settings(options).submit(mailbox, prompt)
        return Stream(mailbox)

    def stream_text(
        self,
        prompt: str | Ids,
        tokenizer: Tokenizer,
        *,
        skip_special_tokens: bool = True,
        **options: Unpack[RequestOptions],
    ) -> TextStream:
        """Submits a request, and returns an iterator over the text that continues its prompt.

        `tokenizer` is a `tokenizers.Tokenizer`.
        """
        if not hasattr(tokenizer, "id_to_token"):
            raise ArgumentError(
                f"the tokenizer must be a tokenizers.Tokenizer, not {type(tokenizer).__name__}; "
                "one from transformers has it as .backend_tokenizer"
            )
        given = tokenizer.encode(prompt).ids if isinstance(prompt, str) else prompt
        ids = list_ids(given, "the prompt")
        stream = self.stream(ids, **options)
        return TextStream(
            stream, TextDecoder(tokenizer, ids, skip_special_tokens=skip_special_tokens)
        )

    def submit(self, prompt: Ids, **options: Unpack[RequestOptions]) -> int:
        """Queues a request whose events `step` returns, and gives its id."""
        return Settings(options).submit(self._open_state()[1], prompt)

    def step(self) -> list[Event]:
        """The next events of the requests from `submit`. Within a long prompt there may be none.

        It runs one step, unless the steps of other calls have left some events already.
        """
        return take_events(self._open_state()[1])

    def cancel(self, request: int) -> None:
        """Makes the next step end a request from `submit`, unless it has ended."""
        if 0 <= operator.index(request) < 2**64:
            self._open_state()[1].cancel(request)

    @property
    def has_work(self) -> bool:
        """Whether `step` has yet to return the last event of some request from `submit`."""
        return self._open_state()[1].has_work()

    def statistics(self) -> GeneratorStatistics:
        return GeneratorStatistics(**self._open_state()[0].statistics())

    def close(self) -> None:
        """Frees the cache, once the calls and streams under way have ended."""
        self._state = None

    def __enter__(self) -> Generator:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Generator for {self.max_sequences} sequences, caching {self.cache_tokens} tokens>"

    def _create_mailbox(self) -> _runtime.Mailbox:
        return self._open_state()[0].create_mailbox()

    def _open_state(self) -> tuple[_runtime.Generator, _runtime.Mailbox]:
        if state := self._state:
            return state
        raise ArgumentError("the generator is closed")


def _finish(mailbox: _runtime.Mailbox, requests: list[int | Completion]) -> list[Completion]:
    """Runs the requests that are given by their ids."""
    events: dict[int, list[Event]] = {}
    try:
        while mailbox.has_work():
            for event in take_events(mailbox):
                events.setdefault(event.request, []).append(event)
    finally:
        # A traceback would keep the mailbox, and so its requests, alive.
        mailbox.cancel_all()
    return [complete(events[entry]) if isinstance(entry, int) else entry for entry in requests]
