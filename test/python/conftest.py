"""Puts the built package on the path, and compiles the engines that its tests share."""

import os
import subprocess
import sys

import pytest

from decoders import Decoder
from scripts.environment import BUILD
from scripts.program import empty_kernel_cache

sys.path.insert(0, str(BUILD / "python"))


@pytest.fixture(scope="session", autouse=True)
def private_kernel_cache():
    with empty_kernel_cache():
        yield


@pytest.fixture(scope="session")
def write_model(tmp_path_factory):
    def write(graph):
        path = tmp_path_factory.mktemp("model") / "model.onnxtxt"
        header = '<ir_version: 13, opset_import: ["" : 25], metadata_props: ["owner": "me"]>'
        path.write_text(f"{header}\nmodel {graph}")
        return path

    return write


@pytest.fixture(scope="session")
def build(write_model):
    """Compiles a graph in ONNX's text syntax, and returns the engine's path."""
    import ridgeline

    def build(graph, **options):
        model = write_model(graph)
        return ridgeline.compile(model, model.with_suffix(".engine"), gpu="h100", **options).path

    return build


@pytest.fixture(scope="session")
def arithmetic(build):
    return build(
        "(float[n,3] a, float[n,3] b) => (total, half) {"
        " total = Add(a, b)  half = Cast<to=10>(total) }",
        dims={"n": (0, 4, 64)},
        variants=1,
    )


@pytest.fixture(scope="session")
def lookup(build):
    return build(
        "(int64[n] ids) => (y) <float[4] table = {10, 11, 12, 13}> { y = Gather(table, ids) }",
        dims={"n": (1, 4, 8)},
    )


@pytest.fixture(scope="session")
def selection(build):
    """Only a run can tell the shape of its output."""
    return build("(float[6] x, bool[6] keep) => (y) { y = Compress<axis=0>(x, keep) }")


@pytest.fixture(scope="session")
def decoder(tmp_path_factory):
    """A generation engine, beside its model. Its vocabulary is that of the tiny tokenizers."""
    import ridgeline

    model = Decoder(layers=1, vocabulary=300).write(tmp_path_factory.mktemp("decoder"))
    limits = {"max_sequences": 4, "max_context": 1024, "max_step_tokens": 16}
    engine = model.with_suffix(".engine")
    return ridgeline.compile(model, engine, gpu="a100", variants=1, **limits).path


@pytest.fixture
def engine(arithmetic):
    import ridgeline

    with ridgeline.Engine(arithmetic, "sim") as engine:
        yield engine


@pytest.fixture(scope="session")
def python():
    """Runs another interpreter that can import the package."""

    def run(*arguments, **variables):
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            env=os.environ | {"PYTHONPATH": str(BUILD / "python")} | variables,
            capture_output=True,
            text=True,
            timeout=600,
        )

    return run
