"""Paged attention in whole decoders, on sequences that are long enough to be split.

test/unit/Codegen/PagedAttentionTest.cpp has its schedules, its formats and bad tables.
"""

import numpy as np
import pytest

from decoders import Decoder
from scripts.decoding import ReferenceDecoder, compile_decoder, generate
from scripts.reference import MODEL_TOLERANCES

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("gpu", "precision", "window"), [("a100", "fp32", 0), ("h100", "fp16", 0), ("h100", "fp16", 70)]
)
def test_uneven_prompts_in_chunks(ridgeline, tmp_path, gpu, precision, window):
    model = Decoder(positions=2048, window=window).write(tmp_path)
    flags = ["--gpu", gpu, "--precision", precision, "--max-step-tokens", 100, "--variants", 1]
    engine = compile_decoder(ridgeline, model, tmp_path / "e.engine", 3, 2048, *flags)
    launches = [each for each in engine.inspect()["launches"] if each["root"] == "paged_attention"]
    assert [each["schedule"]["split_keys"] > 1 for each in launches] == [True, True]

    random = np.random.default_rng(0)
    prompts = [random.integers(250, size=length).tolist() for length in (830, 14, 1, 254, 32)]
    reference = ReferenceDecoder(model)
    for prompt, decoded in zip(prompts, generate(engine, prompts, 4, "--check"), strict=True):
        assert reference.error_of(prompt, decoded) < MODEL_TOLERANCES[precision]


def test_an_fp8_cache_takes_no_launch(ridgeline, tmp_path):
    model = Decoder(dtype="float16").write(tmp_path)

    def roots(*flags):
        flags += ("--gpu", "h100", "--variants", 1)
        engine = compile_decoder(ridgeline, model, tmp_path / "e.engine", 2, 64, *flags)
        return [launch["root"] for launch in engine.inspect()["launches"]]

    assert roots("--kv-cache", "fp8") == roots()
