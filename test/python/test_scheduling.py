"""The scheduler with a compiled decoder: a crowd of requests, and the driver's calls for a step."""

import ctypes
import random
from dataclasses import dataclass, field

import numpy as np
import pytest

import ridgeline
from decoders import Decoder
from scripts.environment import BUILD

MODEL = Decoder(layers=1, width=32, heads=2, shared_heads=1, hidden=32, vocabulary=40)
CONTEXT = 64


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    model = MODEL.write(tmp_path_factory.mktemp("decoder"))
    limits = {"max_sequences": 6, "max_context": CONTEXT, "max_step_tokens": 24}
    summary = ridgeline.compile(model, model.with_suffix(".engine"), gpu="a100", **limits)
    return ridgeline.Engine(summary.path, "sim")


@dataclass
class Request:
    prompt: list
    options: dict
    is_bad: bool
    # The steps before it is submitted, and before it is cancelled.
    arrival: int
    departure: int | None
    events: list = field(default_factory=list)


def draw_requests(count):
    draw, requests, arrival = random.Random(0), [], 0
    for _ in range(count):
        length = draw.randint(*draw.choice([(1, 8), (1, 8), (12, 16), (1, CONTEXT)]))
        prompt = draw.choices(range(MODEL.vocabulary), k=length)
        options = {
            "max_new_tokens": draw.randint(1, 5),
            "stop_tokens": draw.sample(range(MODEL.vocabulary), draw.randint(0, 6)),
            "logits": True,
        }
        # One spare page does not do for these, so they preempt others.
        if 12 <= length <= 16:
            options |= {"max_new_tokens": draw.randint(22, 30), "stop_tokens": []}
        if draw.random() < 0.5:
            options |= {"temperature": draw.uniform(0.5, 1.5), "seed": draw.getrandbits(64)}
            options |= draw.choice([{}, {"top_k": 5}, {"top_p": 0.8}])
        if is_bad := draw.random() < 0.05:
            prompt = draw.choice([[], [1] * (CONTEXT + 1), [*prompt[1:], MODEL.vocabulary]])
        arrival += draw.choice([0, 0, 1, 8])
        departure = arrival + draw.randint(0, 25) if draw.random() < 0.15 else None
        requests.append(Request(prompt, options, is_bad, arrival, departure))
    return requests


def serve(generator, requests):
    submitted, step = {}, 0
    while step <= requests[-1].arrival or generator.has_work:
        for request in requests:
            if request.arrival == step and request.is_bad:
                with pytest.raises(ridgeline.DataError):
                    generator.submit(request.prompt, **request.options)
            elif request.arrival == step:
                submitted[generator.submit(request.prompt, **request.options)] = request
        for number, request in submitted.items():
            if request.departure == step:
                generator.cancel(number)
        for event in generator.step():
            submitted[event.request].events.append(event)
        step += 1


def test_200_requests_with_too_few_pages_each_get_what_they_would_alone(loaded):
    requests = draw_requests(200)
    crowded = ridgeline.Generator(loaded, cache_tokens=80)
    serve(crowded, requests)
    end = crowded.statistics()
    assert (end.pages, end.free_pages, end.running_requests, end.waiting_requests) == (5, 5, 0, 0)
    assert end.preemptions >= 5
    assert end.recomputed_tokens > 0

    lone, reasons = ridgeline.Generator(loaded), set()
    for request in (request for request in requests if not request.is_bad):
        alone = lone.generate(request.prompt, **request.options)
        *earlier, last = request.events
        assert not any(event.finish_reason for event in earlier)
        reasons.add(last.finish_reason)
        if last.finish_reason == "cancelled":
            assert request.departure is not None
            assert [event.token for event in earlier] == alone.tokens[: len(earlier)]
            continue
        assert [event.token for event in request.events] == alone.tokens
        assert (last.finish_reason, last.message) == (alone.finish_reason, alone.message)
        # A greedy token could hide a wrong cache.
        logits = [event.logits for event in request.events]
        np.testing.assert_allclose(logits, alone.logits, atol=1e-4 * alone.logits.std())
    assert reasons == {"stop", "length", "cancelled"}
    assert any(request.is_bad for request in requests)


def test_a_step_is_one_graph_launch_and_growth_leaves_the_graph_alone(loaded):
    count = ctypes.CDLL(str(BUILD / "lib" / "libridgeline_sim.so")).ridgelineSimCountCalls
    count.restype = ctypes.c_uint64
    prefixes = [b"cuGraphLaunch", b"cuGraph", b"cuMem", b"cuLaunch", b"cuTensorMap"]

    generator = ridgeline.Generator(loaded)
    for prompt in [[1], [2, 3, 4]]:
        generator.submit(prompt)
    generator.step()
    generator.step()
    before = np.array([count(prefix) for prefix in prefixes])
    steps = 50
    for _ in range(steps):
        assert len(generator.step()) == 2
    calls = np.array([count(prefix) for prefix in prefixes]) - before
    assert calls.tolist() == [steps, steps, 2 * steps, 0, 0]
    assert generator.statistics().free_pages == generator.statistics().pages - 8
