"""Decoders as real tools export them, as generation engines, against ONNX Runtime.

The limits on error are those of any whole model. In FP16 a rounding is off by 2e-4 on average, and
30 layers make some 200 of them, which add up to 3e-3 of the limit of 1e-2. Both sides have the same
quantized weights, so those add one more rounding to each product, and get no other limit.
"""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import onnx
import pytest
from tokenizers import Tokenizer

from scripts import models
from scripts.decoding import ReferenceDecoder, compile_decoder, generate
from scripts.reference import MODEL_TOLERANCES

pytestmark = pytest.mark.slow

TINY = [name for name in models.DECODERS if name.startswith("tiny")]
PROMPTS = {
    "gpt2": "In a distant valley, a team of scientists discovered",
    "smollm2": "<|im_start|>user\nWhy is the sky blue?<|im_end|>\n<|im_start|>assistant\n",
}


def reference_for(model, folder):
    """With `accuracy_level`, MatMulNBits lets ONNX Runtime round its activations to 8 bits."""
    if "int4" not in model.parent.name:
        return ReferenceDecoder(model)
    exact = onnx.load(model)
    for node in exact.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 0
    onnx.save(exact, folder / "exact.onnx")
    shutil.copy(model.with_name("genai_config.json"), folder)
    return ReferenceDecoder(folder / "exact.onnx")


def check(reference, prompt, decoded, precision):
    """The reference follows the engine's tokens. If it would choose each, they are its own too."""
    expected = reference.greedy(prompt, len(decoded.ids), decoded.ids)
    error, chosen = decoded.error_from(expected), expected.logits.argmax(axis=1)
    print(f"error {error:.1e}, {sum(chosen == decoded.ids)} of {len(chosen)} choices the same")
    assert error < MODEL_TOLERANCES[precision]
    assert decoded.ids == decoded.logits.argmax(axis=1).tolist()
    if precision == "fp32":
        assert decoded.ids == chosen.tolist()


@pytest.mark.parametrize(
    ("name", "precision"),
    # The builder's files for CUDA are in FP16, so ONNX Runtime's own run of them is no more exact.
    [(name, "fp16") for name in TINY] + [(name, "fp32") for name in TINY if "cuda" not in name],
)
def test_a_tiny_export(ridgeline, real_model, tmp_path, name, precision):
    model, flags = real_model(name), ["--gpu", "h100", "--precision", precision]
    engine = compile_decoder(ridgeline, model, tmp_path / "engine", 2, 64, *flags)
    prompts, reference = [list(range(40, 67)), [5]], reference_for(model, tmp_path)
    results = generate(engine, prompts, 8, "--max-step-tokens", 16)
    for prompt, decoded in zip(prompts, results, strict=True):
        check(reference, prompt, decoded, precision)


@pytest.mark.parametrize(
    ("name", "precision", "quantize"),
    [
        ("gpt2-optimum", "fp32", None),
        ("gpt2-optimum", "fp16", None),
        ("gpt2-optimum", "fp16", "int4-weights"),
        ("smollm2-optimum", "fp32", None),
        ("smollm2-optimum", "fp16", None),
        ("smollm2-optimum", "fp16", "int4-weights"),
        ("smollm2-genai-int4-cpu", "fp16", None),
    ],
)
def test_a_pretrained_model(real_model, ridgeline, monkeypatch, name, precision, quantize):
    # The tiny models run under the simulator's checks, which are too slow for these.
    monkeypatch.delenv("RIDGELINE_SIM_CHECK")
    model, program = real_model(name), replace(ridgeline, timeout_seconds=3600)
    tokenizer = Tokenizer.from_file(str(model.with_name("tokenizer.json")))
    prompt = tokenizer.encode(PROMPTS[name.partition("-")[0]]).ids
    # pytest keeps its own folders, and these files add up to gigabytes.
    with tempfile.TemporaryDirectory() as scratch:
        folder, flags = Path(scratch), ["--gpu", "a100", "--precision", precision]
        saved = folder / "quantized.onnx"
        if quantize:
            flags += ["--quantize", quantize, "--all-layers", "--save-quantized", saved]
        engine = compile_decoder(program, model, folder / "engine", 1, 64, *flags)
        # The simulator takes several times as long to unpack 4-bit weights.
        [decoded] = generate(engine, [prompt], 8 if quantize or "int4" in name else 32)
        print(repr(tokenizer.decode(decoded.ids)))
        check(reference_for(saved if quantize else model, folder), prompt, decoded, precision)
