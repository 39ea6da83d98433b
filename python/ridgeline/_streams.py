"""Iterators over one request's tokens or text.

Neither is part of a cycle of references, so to drop one cancels its request at once.
"""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from ridgeline import _runtime
from ridgeline._errors import DataError
from ridgeline._requests import Event, FinishReason, take_events
from ridgeline._text import TextDecoder


class Stream:
    """Yields a request's new ids. One thread at a time iterates, and any may cancel.

    The request is cancelled when the stream is dropped, at the end of a `with` block, and by an
    exception such as KeyboardInterrupt while it waits for a token.
    """

    def __init__(self, mailbox: _runtime.Mailbox) -> None:
        self.tokens: list[int] = []
        """Those yielded so far."""
        self.logits: list[NDArray[np.float32]] = []
        """Theirs, if they were asked for."""
        self.finish_reason: FinishReason | None = None
        """It is known by the time that the last token is yielded."""
        # A stream that has ended does not keep the cache alive.
        self._mailbox: _runtime.Mailbox | None = mailbox
        self._events: deque[Event] = deque()

    def __iter__(self) -> "Stream":
        return self

    def __next__(self) -> int:
        try:
            return self._next_token()
        except BaseException:
            self.cancel()
            raise

    def _next_token(self) -> int:
        while (mailbox := self._mailbox) and not self._events:
            self._events.extend(take_events(mailbox))
        if not mailbox:
            raise StopIteration
        event = self._events.popleft()
        if event.finish_reason:
            self.finish_reason, self._mailbox = event.finish_reason, None
        if event.finish_reason == "failed":
            raise DataError(event.message)
        if event.token is None:
            raise StopIteration
        self.tokens.append(event.token)
        if event.logits is not None:
            self.logits.append(event.logits)
        return event.token

    def cancel(self) -> None:
        """Ends the request, unless it has ended, and returns once its pages are free."""
        if mailbox := self._mailbox:
            self.finish_reason, self._mailbox = "cancelled", None
            mailbox.cancel_all()

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()


class TextStream:
    """Yields a request's new text, in pieces that are not empty. It ends as a `Stream` does."""

    def __init__(self, stream: Stream, decoder: TextDecoder) -> None:
        self._stream = stream
        self._decoder = decoder

    @property
    def tokens(self) -> list[int]:
        return self._stream.tokens

    @property
    def logits(self) -> list[NDArray[np.float32]]:
        return self._stream.logits

    @property
    def finish_reason(self) -> FinishReason | None:
        return self._stream.finish_reason

    def __iter__(self) -> "TextStream":
        return self

    def __next__(self) -> str:
        try:
            for token in self._stream:
                if piece := self._decoder.push(token):
                    return piece
        except BaseException:
            self.cancel()
            raise
        if piece := self._decoder.flush():
            return piece
        raise StopIteration

    def cancel(self) -> None:
        self._stream.cancel()

    def __enter__(self) -> "TextStream":
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()
