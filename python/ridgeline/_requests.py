"""What a request for tokens consists of, and what comes of it."""

import numbers
import operator
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, SupportsIndex, TypeAlias, TypedDict, cast

import numpy as np
from numpy.typing import NDArray

from ridgeline import _runtime
from ridgeline._errors import ArgumentError, DataError

Ids: TypeAlias = Iterable[SupportsIndex]
FinishReason: TypeAlias = Literal["stop", "length", "cancelled", "failed"]

_INT32_MAX = 2**31 - 1
_FLOAT32 = np.finfo(np.float32)


class RequestOptions(TypedDict, total=False):
    """The keywords of each call that makes a request."""

    max_new_tokens: int | None
    """The default is as many as the context and the cache hold."""
    stop_tokens: Ids
    """The request ends with the first of these that it generates."""
    temperature: float
    """The default, 0, takes the greatest logit."""
    top_k: int | None
    top_p: float
    seed: int | None
    """With one, the draws are the same in any batch. The default is a new one for each request."""
    logits: bool
    """Whether to return the logits that each token was chosen from, before the temperature."""


@dataclass(frozen=True, eq=False)
class Event:
    """A request's next token, its end, or both."""

    request: int
    token: int | None
    finish_reason: FinishReason | None
    message: str
    """Why the request ended, for people."""
    logits: NDArray[np.float32] | None


@dataclass(frozen=True, eq=False)
class Completion:
    """All that a request generated."""

    tokens: list[int]
    finish_reason: FinishReason
    message: str
    logits: NDArray[np.float32] | None = None
    """A row for each token, if they were asked for and there is a token."""


def take_events(mailbox: _runtime.Mailbox) -> list[Event]:
    """Lets at most one step pass. An interrupt during it leaves the events in the mailbox."""
    mailbox.advance()
    return [
        Event(
            request,
            None if token < 0 else token,
            None if finish == "none" else cast(FinishReason, finish),
            message,
            np.frombuffer(logits, np.float32) if logits else None,
        )
        for request, token, finish, message, logits in mailbox.take()
    ]


def complete(events: Sequence[Event]) -> Completion:
    """From all the events of a request."""
    last = events[-1]
    assert last.finish_reason
    tokens = [event.token for event in events if event.token is not None]
    rows = [event.logits for event in events if event.logits is not None]
    return Completion(tokens, last.finish_reason, last.message, np.stack(rows) if rows else None)


def list_ids(ids: Ids, role: str) -> list[int]:
    try:
        if isinstance(ids, str):
            raise TypeError
        listed = [operator.index(token) for token in ids]
    except TypeError:
        raise ArgumentError(f"{role} must be a list of token ids, not {ids!r:.60}") from None
    for token in listed:
        if abs(token) > _INT32_MAX:
            raise DataError(f"{role} has the id {token}, which is outside the vocabulary")
    return listed


def upper_bound(value: Any, name: str, greatest: int = _INT32_MAX) -> int:
    """As in C, where 0 stands for none."""
    if value is None:
        return 0
    if not isinstance(value, numbers.Integral) or int(value) < 1:
        raise ArgumentError(f"{name} must be an integer of 1 or more, or None, not {value!r}")
    return min(int(value), greatest)


def share(value: Any, name: str) -> float:
    """It stays above 0 as a float of 32 bits, since 0 stands for none in C."""
    if not isinstance(value, numbers.Real) or not 0 < float(value) <= 1:
        raise ArgumentError(f"{name} must be above 0 and at most 1, not {value!r}")
    return max(float(value), float(_FLOAT32.tiny))


def _temperature(value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= float(_FLOAT32.max):
        raise ArgumentError(f"temperature must be a finite number of 0 or more, not {value!r}")
    return float(value)


def _seed(value: Any) -> int | None:
    if value is None:
        return None
    if not isinstance(value, numbers.Integral) or not 0 <= int(value) < 2**64:
        raise ArgumentError(f"seed must be an integer from 0 to 2**64 - 1, or None, not {value!r}")
    return int(value)


class Settings:
    """`RequestOptions`, checked and with their defaults."""

    def __init__(self, options: RequestOptions) -> None:
        known = RequestOptions.__annotations__
        if unknown := set(options) - set(known):
            raise ArgumentError(f"a request has no option {min(unknown)}, only {', '.join(known)}")
        self._max_new_tokens = upper_bound(options.get("max_new_tokens"), "max_new_tokens")
        self._stop_tokens = list_ids(options.get("stop_tokens", ()), "stop_tokens")
        self._temperature = _temperature(options.get("temperature", 0))
        self._top_k = upper_bound(options.get("top_k"), "top_k")
        self._top_p = share(options.get("top_p", 1), "top_p")
        self._seed = _seed(options.get("seed"))
        self._wants_logits = bool(options.get("logits"))

    def submit(self, mailbox: _runtime.Mailbox, prompt: Ids) -> int:
        return mailbox.submit(
            list_ids(prompt, "the prompt"),
            self._max_new_tokens or _INT32_MAX,
            self._stop_tokens,
            self._temperature,
            self._top_k,
            self._top_p,
            self._wants_logits,
            secrets.randbits(64) if self._seed is None else self._seed,
        )
