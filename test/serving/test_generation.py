"""A generation engine in the real server, through its HTTP endpoint that streams."""

import itertools
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from decoders import Decoder
from scripts.decoding import ReferenceDecoder
from scripts.environment import BUILD
from scripts.program import Program, empty_kernel_cache
from scripts.triton_client import ServerError
from scripts.triton_server import add_model

PROMPTS = [[5, 17, 3], list(range(40, 60)), [249], [8, 8, 200, 1], [7, 7], [90, 2, 31]]
COUNT = 6
# A request with no limit of its own outlasts any test.
CONTEXT = 16384


@pytest.fixture(scope="module")
def decoder(backends, tmp_path_factory):
    model = Decoder(layers=1).write(tmp_path_factory.mktemp("decoder"))
    flags = ["--max-sequences=3", f"--max-context={CONTEXT}", "--max-step-tokens=16"]
    with empty_kernel_cache():
        engine = model.with_suffix(".engine")
        program = Program(BUILD / "bin" / "ridgeline")
        program("compile", model, "-o", engine, "--gpu=a100", "--variants=1", *flags)
    return engine


@pytest.fixture(scope="module")
def reference(decoder):
    return ReferenceDecoder(decoder.with_suffix(".onnx"))


@pytest.fixture(scope="module")
def expected(reference):
    return [reference.greedy(prompt, COUNT).ids for prompt in PROMPTS]


@pytest.fixture(scope="module")
def load(server, repository, decoder):
    numbers = itertools.count()

    def load(configuration="", **parameters):
        name = f"decoder{next(numbers)}"
        for key, value in (parameters | {"device": "sim"}).items():
            configuration += f' parameters {{ key: "{key}" value {{ string_value: "{value}" }} }}'
        add_model(repository, name, decoder, configuration)
        server.load(name)
        return name

    return load


@pytest.fixture(scope="module")
def model(load):
    return load()


def tokens(server, model, prompt, **inputs):
    responses = server.generate(model, input_ids=prompt, **{"max_new_tokens": COUNT} | inputs)
    return [response["token"] for response in responses]


def steps(server, model):
    """How many steps there were for each number of requests."""
    batches = server.statistics(model)["batch_stats"]
    return {batch["batch_size"]: batch["compute_infer"]["count"] for batch in batches}


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_configuration_is_filled_in(server, model):
    configuration = server.configuration(model)
    assert configuration["model_transaction_policy"] == {"decoupled": True}
    assert configuration["max_batch_size"] == 0
    assert {entry["name"]: entry["optional"] for entry in configuration["input"]} == {
        "input_ids": False,
        **dict.fromkeys(["max_new_tokens", "stop_tokens", "temperature"], True),
        **dict.fromkeys(["top_k", "top_p", "seed"], True),
    }
    assert [entry["name"] for entry in configuration["output"]] == ["token", "finish_reason"]


def test_each_token_is_a_response_and_the_last_has_the_reason(server, model, expected):
    def story(**inputs):
        responses = server.generate(model, input_ids=PROMPTS[1], **inputs)
        return [(response["token"], response["finish_reason"]) for response in responses]

    def ending(ids, reason):
        return [*((token, "") for token in ids[:-1]), (ids[-1], reason)]

    ids = expected[1]
    assert story(max_new_tokens=COUNT) == ending(ids, "length")
    assert story(stop_tokens=ids[2:4]) == ending(ids[: min(map(ids.index, ids[2:4])) + 1], "stop")


def test_sampling_follows_its_inputs(server, model, expected):
    def draw(**inputs):
        return tokens(server, model, PROMPTS[0], temperature=100, **inputs)

    assert draw(seed=1) == draw(seed=1) != draw(seed=2**63)
    assert draw() != draw()
    assert draw(top_k=1) == draw(top_p=1e-6) == expected[0]


def test_requests_join_a_running_one_and_bad_ones_fail_alone(server, load, reference, expected):
    model = load()
    with closing(server.generate(model, input_ids=PROMPTS[0])) as running:
        ids = [next(running)["token"]]
        for prompt, inputs, message in [
            ([], {}, "empty"),
            ([1, 250], {}, "vocabulary"),
            ([1] * (CONTEXT + 1), {}, str(CONTEXT)),
            ([1], {"max_new_tokens": 0}, "new"),
            ([1], {"temperature": -1}, "temperature"),
            ([1], {"top_p": 0}, "top_p"),
        ]:
            with pytest.raises(ServerError, match=message) as caught:
                tokens(server, model, prompt, **inputs)
            assert caught.value.status == 400
        assert tokens(server, model, PROMPTS[2]) == expected[2]
        assert steps(server, model)[2] == COUNT
        ids += [response["token"] for response in itertools.islice(running, 20)]
    assert ids == reference.greedy(PROMPTS[0], len(ids)).ids


@pytest.mark.parametrize("configuration", ["", "instance_group { count: 2 }"])
def test_more_requests_than_sequences_or_pages(server, load, expected, configuration):
    model = load(configuration, cache_tokens=40)
    assert re.search(rf"{model}\w*: the cache holds 48 tokens", server.log.read_text())
    with ThreadPoolExecutor(len(PROMPTS)) as pool:
        assert list(pool.map(lambda prompt: tokens(server, model, prompt), PROMPTS)) == expected


def test_a_client_that_leaves_makes_room(server, load, expected):
    model = load(max_sequences=1)
    with closing(server.generate(model, input_ids=PROMPTS[0])) as running:
        next(running)
    assert tokens(server, model, PROMPTS[2]) == expected[2]
    counts = server.statistics(model)["inference_stats"]
    assert (counts["success"]["count"], counts["fail"]["count"]) == (1, 1)


def test_unloading_waits_for_the_requests_in_flight(server, load):
    model = load()

    def state():
        index = server.call("repository/index", {})[0]
        return next(entry["state"] for entry in index if entry["name"] == model)

    with closing(server.generate(model, input_ids=PROMPTS[0])) as running:
        next(running)
        server.unload(model)
        with pytest.raises(ServerError):
            tokens(server, model, PROMPTS[2])
        assert len(list(itertools.islice(running, 30))) == 30
        assert state() == "UNLOADING"
    eventually(lambda: state() == "UNAVAILABLE")


def test_a_warm_up_and_a_choice_of_outputs(server, load, expected):
    model = load("""
        output { name: "token" }
        model_warmup {
          name: "short" batch_size: 1
          inputs { key: "input_ids" value { data_type: TYPE_INT32 dims: 15 zero_data: true } }
        }""", cache_tokens=16)  # fmt: skip
    assert steps(server, model) == {1: 2}
    [response] = server.generate(model, input_ids=PROMPTS[0], max_new_tokens=1)
    assert (response["token"], "finish_reason" in response) == (expected[0][0], False)


@pytest.mark.parametrize(
    ("configuration", "parameters", "message"),
    [
        ("model_transaction_policy { decoupled: false }", {}, "needs model_transaction_policy"),
        ("max_batch_size: 2", {}, "max_batch_size is 2, but must be 0"),
        ('input { name: "tokens" }', {}, "but a model that generates has 'input_ids'"),
        ('input { name: "input_ids" data_type: TYPE_INT64 }', {}, "must be TYPE_INT32 [-1]"),
        ("", {"cache_tokens": "4k"}, "'cache_tokens' must be an integer above 0, not '4k'"),
        ("", {"cache_share": "0"}, "'cache_share' must be a number above 0"),
        ("", {"cache_size": 64}, "unknown parameter 'cache_size'"),
    ],
)
def test_a_bad_configuration_is_refused(load, configuration, parameters, message):
    with pytest.raises(ServerError, match=re.escape(message)):
        load(configuration, **parameters)
