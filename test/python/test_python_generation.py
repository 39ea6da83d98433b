"""`ridgeline.Generator` on a tiny decoder, against ONNX Runtime."""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ridgeline
from scripts.decoding import ReferenceDecoder
from scripts.reference import MODEL_TOLERANCES, relative_error
from tiny_tokenizers import byte_fallback, byte_level

# The second takes two steps, and two pages.
PROMPTS = [[5, 17, 3], list(range(40, 60)), [299], [8, 8, 200, 1]]
COUNT = 6


@pytest.fixture(scope="module")
def expected(decoder):
    reference = ReferenceDecoder(decoder.with_suffix(".onnx"))
    return [reference.greedy(prompt, COUNT) for prompt in PROMPTS]


@pytest.fixture(scope="module")
def loaded(decoder):
    return ridgeline.Engine(decoder, "sim")


@pytest.fixture
def generator(loaded):
    with ridgeline.Generator(loaded) as generator:
        yield generator
        assert_idle(generator)


def assert_idle(generator):
    now = generator.statistics()
    assert (now.free_pages, now.running_requests, now.waiting_requests) == (now.pages, 0, 0)


def test_one_prompt_with_its_logits(generator, expected):
    completion = generator.generate(np.array(PROMPTS[1]), max_new_tokens=COUNT, logits=True)
    assert (completion.tokens, completion.finish_reason) == (expected[1].ids, "length")
    assert relative_error(completion.logits, expected[1].logits) < MODEL_TOLERANCES["fp32"]


def test_a_stream_ends_with_its_stop_token(generator, expected):
    ids = expected[0].ids[: expected[0].ids.index(expected[0].ids[2]) + 1]
    stream = generator.stream(PROMPTS[0], stop_tokens=ids[-1:], logits=True)
    seen = [(token, stream.finish_reason) for token in stream]
    assert seen == [*((token, None) for token in ids[:-1]), (ids[-1], "stop")]
    assert stream.tokens == [row.argmax() for row in stream.logits] == ids
    stream.cancel()
    assert (list(stream), stream.finish_reason) == ([], "stop")


def test_many_prompts_share_steps_and_bad_ones_fail_alone(generator, expected):
    bad = {"empty": [], "vocabulary": [1, 300], "1024": [1] * 1025, "token ids": "text"}
    results = generator.generate_many([*bad.values(), *PROMPTS], max_new_tokens=COUNT)
    for cause, result in zip(bad, results, strict=False):
        assert (result.tokens, result.finish_reason) == ([], "failed")
        assert cause in result.message
    assert [result.tokens for result in results[len(bad) :]] == [each.ids for each in expected]
    assert results[-1].logits is None
    assert generator.statistics().steps <= COUNT + 2


def test_requests_join_and_leave_between_steps(generator, expected):
    first = generator.submit(PROMPTS[0])
    events = generator.step() + generator.step()
    second = generator.submit(PROMPTS[2], max_new_tokens=3)
    events += generator.step()
    assert generator.statistics().step_sequences == 2
    for request in [first, first, 99, -1]:
        generator.cancel(request)
    while generator.has_work:
        events += generator.step()

    def story(request):
        return [(event.token, event.finish_reason) for event in events if event.request == request]

    assert story(first) == [*((token, None) for token in expected[0].ids[:3]), (None, "cancelled")]
    assert story(second) == list(zip(expected[2].ids[:3], [None, None, "length"], strict=True))
    assert generator.step() == []


def test_the_steps_of_other_calls_lose_no_event(generator, expected):
    generator.submit(PROMPTS[0], max_new_tokens=3)
    stream = generator.stream(PROMPTS[3], max_new_tokens=3)
    generator.generate(PROMPTS[2], max_new_tokens=3)
    assert [event.token for event in generator.step()] == expected[0].ids[:3]
    assert list(stream) == expected[3].ids[:3]
    assert generator.statistics().steps == 3


@pytest.mark.parametrize("cache_tokens", [None, 48])
def test_threads_are_batched_together(loaded, expected, cache_tokens):
    generator = ridgeline.Generator(loaded, cache_tokens=cache_tokens)
    submitted = threading.Barrier(len(PROMPTS), timeout=60)

    def read(prompt):
        stream = generator.stream(prompt, max_new_tokens=COUNT)
        submitted.wait()
        return list(stream)

    with ThreadPoolExecutor(len(PROMPTS)) as pool:
        assert list(pool.map(read, PROMPTS)) == [each.ids for each in expected]
    assert generator.statistics().steps < (len(PROMPTS) * COUNT if cache_tokens else COUNT + 3)
    assert_idle(generator)


def test_a_step_releases_the_gil_and_any_thread_may_cancel(generator):
    stream = generator.stream(PROMPTS[0])
    reader = threading.Thread(target=list, args=[stream])
    interval = sys.getswitchinterval()
    # Python then never takes the GIL from the reader, so only a step lets this thread go on.
    sys.setswitchinterval(1000)
    try:
        reader.start()
        stream.cancel()
        reader.join()
    finally:
        sys.setswitchinterval(interval)
    assert stream.finish_reason == "cancelled"


def test_leaving_a_stream_frees_its_pages_and_spares_the_others(generator, expected):
    for _ in generator.stream_text("the cat", byte_level()):
        assert generator.statistics().running_requests == 1
        break
    assert_idle(generator)

    other = generator.stream(PROMPTS[3], max_new_tokens=COUNT)
    with generator.stream(PROMPTS[0]) as stream:
        assert next(stream) == expected[0].ids[0]
    assert (stream.finish_reason, list(stream)) == ("cancelled", [])
    assert generator.statistics().running_requests == 1
    assert list(other) == expected[3].ids


@pytest.mark.parametrize("call", ["generate", "stream"])
def test_an_interrupt_cancels_its_own_request_alone(generator, expected, call):
    def interrupt_once_running():
        while not generator.statistics().steps:
            pass
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    other = generator.stream(PROMPTS[3], max_new_tokens=COUNT)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt_once_running).start()
    # The traceback is kept, as in an interactive session.
    with pytest.raises(KeyboardInterrupt) as caught:
        list(getattr(generator, call)(PROMPTS[0]))
    signal.signal(signal.SIGINT, before)
    assert list(other) == expected[3].ids
    assert_idle(generator)
    assert caught.tb


def test_a_seed_fixes_the_draws(generator, expected):
    def draw(**options):
        results = generator.generate_many([PROMPTS[0]] * 2, max_new_tokens=COUNT, **options)
        return [result.tokens for result in results]

    hot = {"temperature": 100}
    first, second = draw(**hot, seed=2**64 - 1)
    assert first == second != draw(**hot, seed=1)[0]
    first, second = draw(**hot)
    assert first != second
    assert draw(**hot, top_k=1)[0] == draw(**hot, top_p=1e-60)[0] == expected[0].ids


@pytest.mark.parametrize("make", [byte_level, byte_fallback])
def test_text_continues_its_prompt(generator, make):
    tokenizer = make()
    ids = tokenizer.encode("the cat").ids
    stream = generator.stream_text("the cat", tokenizer, max_new_tokens=12)
    pieces = list(stream)
    assert all(pieces)
    assert stream.tokens == generator.generate(ids, max_new_tokens=12).tokens
    assert "the cat" + "".join(pieces) == tokenizer.decode(ids + stream.tokens)


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ([], {}, "empty"),
        ([-1], {}, "vocabulary"),
        ([2**32 + 1], {}, "4294967297, which is outside the vocabulary"),
        ([1.5], {}, "must be a list of token ids"),
        (np.ones((1, 3), int), {}, "must be a list of token ids"),
        ([1], {"stop_tokens": 2}, "stop_tokens must be a list"),
        ([1], {"max_new_tokens": 0}, "max_new_tokens must be"),
        ([1], {"temperature": float("nan")}, "temperature must be"),
        ([1], {"top_p": 0}, "top_p must be"),
        ([1], {"seed": -1}, "seed must be"),
        ([1], {"max_tokens": 1}, "no option max_tokens, only max_new_tokens"),
    ],
)
def test_a_bad_request_is_refused_at_once(generator, prompt, options, message):
    for call in [generator.submit, generator.stream, generator.generate]:
        with pytest.raises(ridgeline.ArgumentError, match=message):
            call(prompt, **options)
    assert not generator.has_work


def test_the_cache_has_the_size_asked_for_and_bounds_a_request(loaded):
    generator = ridgeline.Generator(loaded, cache_tokens=20, max_sequences=2)
    assert (generator.cache_tokens, generator.max_sequences) == (32, 2)
    assert (generator.max_context, generator.vocabulary_size) == (1024, 300)
    assert ridgeline.Generator(loaded, cache_bytes=generator.cache_bytes - 1).cache_tokens == 16
    completion = generator.generate([1] * 30)
    assert (len(completion.tokens), completion.finish_reason) == (3, "length")


def test_a_generator_needs_a_generation_engine(engine, decoder):
    with pytest.raises(ridgeline.ArgumentError, match="--max-sequences"):
        ridgeline.Generator(engine)
    with pytest.raises(ridgeline.ArgumentError, match=r"takes a ridgeline\.Engine"):
        ridgeline.Generator(decoder)


def test_a_stream_outlives_its_generator_and_engine(decoder, expected):
    with ridgeline.Engine(decoder, "sim") as engine, ridgeline.Generator(engine) as generator:
        stream = generator.stream(PROMPTS[0], max_new_tokens=2)
    with pytest.raises(ridgeline.ArgumentError, match="closed"):
        generator.generate([1])
    assert list(stream) == expected[0].ids[:2]


def test_the_interpreter_may_exit_in_the_middle_of_streams(python, decoder):
    script = """if True:
        import ridgeline, sys, threading
        generator = ridgeline.Generator(ridgeline.Engine(sys.argv[1], "sim"))
        threading.Thread(target=generator.generate, args=[[1]], daemon=True).start()
        stream = generator.stream([2])
        next(stream), next(stream)"""
    result = python("-c", script, decoder)
    assert (result.returncode, result.stderr) == (0, "")
