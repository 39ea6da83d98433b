"""Generation: small decoders against ONNX Runtime, and a large one's speed beside torch.compile."""

import itertools
import json
import shutil
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from decoders import LLAMA_1B, Decoder
from sampling import draw, scramble
from scripts.decoding import ReferenceDecoder, compile_decoder, generate
from scripts.environment import ROOT
from scripts.kit.narrow_jobs import skipping_absent_formats
from scripts.kit.runner import Outcome
from scripts.kit.station import Jobs, Station, require, scratch
from scripts.program import Engine
from scripts.reference import MODEL_TOLERANCES

DECODERS = {
    "llama": Decoder(head_width=64),
    "gpt2": Decoder("gpt2", "merged", tied=True),
    "one-shared-head": Decoder(form="genai", heads=8, shared_heads=1, head_width=128),
    "window": Decoder(form="attention", heads=6, head_width=80, window=37),
}
# bf16 keeps three bits fewer than fp16.
TOLERANCES = MODEL_TOLERANCES | {"bf16": 8 * MODEL_TOLERANCES["fp16"]}
# E4M3 is 2.7% off on average. In each of two layers that comes once from the values, and twice
# from the keys, as scores have a deviation of 2: 8.5% at most, if attention were all that mattered.
FP8_CACHE_TOLERANCE = 0.125
# Temperature, k and p.
DRAWS = [(0.7, 0, 1), (1, 40, 1), (1.3, 0, 0.9), (1, 200, 0.5)]


def compile_for(
    station: Station, decoder: Decoder, sequences: int, context: int, *flags: str
) -> Engine:
    model, gpu = decoder.write(scratch()), ["--gpu", station.gpu] if station.gpu else []
    with skipping_absent_formats():
        return compile_decoder(
            station.program, model, model.with_suffix(".engine"), sequences, context, *flags, *gpu
        )


def checked_error(
    engine: Engine, lengths: list[int], count: int, tolerance: float, *flags: object
) -> float:
    """Decodes prompts of these lengths together, and holds each to ONNX Runtime's run."""
    random = np.random.default_rng(0)
    prompts = [random.integers(200, size=length).tolist() for length in lengths]
    reference, errors = ReferenceDecoder(engine.path.with_suffix(".onnx")), []
    for prompt, decoded in zip(prompts, generate(engine, prompts, count, *flags), strict=True):
        np.testing.assert_array_equal(decoded.ids, decoded.logits.argmax(axis=1))
        errors.append(reference.error_of(prompt, decoded))
    if not (error := float(np.max(errors))) < tolerance:
        raise AssertionError(f"the logits for prompts of {lengths} tokens are off by {errors}")
    return error


def check_logits(station: Station, decoder: Decoder, tolerance: float, *flags: str) -> Outcome:
    """Prompts end on both sides of a page's edge, and the longest takes several steps."""
    lengths, count = ([1, 17], 3) if station.rehearsal else ([1, 15, 16, 17, 100, 333, 1500], 40)
    context = max(lengths) + count
    engine = compile_for(
        station, replace(decoder, positions=context), len(lengths), context, *flags
    )
    check = partial(checked_error, engine, count=count, tolerance=tolerance)
    errors = {"together": check(lengths), "alone": check(lengths[-1:])}
    errors["short_of_pages"] = checked_error(
        engine, lengths, count, tolerance, "--cache-tokens", context
    )
    return {"relative_errors": errors}


def seed_at(seed: int, position: int) -> int:
    """The seed that the scheduler gives to the draw of the token at `position`."""
    seeds, positions = np.array([[seed], [position]], np.uint64)
    mixed = scramble(scramble(seeds) + positions * 0x9E3779B97F4A7C15)
    return int(mixed.view(np.int64)[0])


def check_sampling(station: Station, vocabulary: int) -> Outcome:
    """Each token must be the one that NumPy draws from the same logits and seed."""
    prompts, count = (
        ([[1], [2, 3]], 2) if station.rehearsal else ([[n] * n for n in range(1, 9)], 16)
    )
    engine = compile_for(station, Decoder(vocabulary=vocabulary, layers=1), len(prompts), 32)
    for seed, (temperature, k, p) in enumerate(DRAWS):
        flags = ["--temperature", temperature, "--top-k", k, "--top-p", p, "--seed", seed]
        for prompt, decoded in zip(prompts, generate(engine, prompts, count, *flags), strict=True):
            expected = [
                draw(row, temperature, k, p, seed_at(seed, position))
                for position, row in enumerate(decoded.logits, len(prompt))
            ]
            np.testing.assert_array_equal(decoded.ids, expected, f"with {flags}")
    return {"draws": len(DRAWS) * len(prompts) * count}


def generation_jobs(station: Station) -> Jobs:
    decoders, precisions, vocabularies = DECODERS, list(TOLERANCES), [1000, 50257, 128256]
    if station.rehearsal:
        decoders, precisions, vocabularies = {"llama": Decoder()}, ["fp16"], [1000]
    jobs: Jobs = {}
    for (name, decoder), precision in itertools.product(decoders.items(), precisions):
        check = partial(check_logits, station, decoder)
        jobs[f"logits/{name}/{precision}"] = partial(
            check, TOLERANCES[precision], f"--precision={precision}"
        )
        jobs[f"fp8-cache/{name}"] = partial(
            check, FP8_CACHE_TOLERANCE, "--precision=fp16", "--kv-cache=fp8"
        )
    return jobs | {f"sampling/{n}": partial(check_sampling, station, n) for n in vocabularies}


@dataclass(frozen=True)
class Workload:
    """What both sides of the `decoding` suite generate."""

    name: str
    decoder: Decoder
    batches: tuple[int, ...]
    prompt_tokens: int
    new_tokens: int


WORKLOAD = Workload("llama-1b", LLAMA_1B, (1, 32), 128, 128)
REHEARSED = Workload("tiny-llama", Decoder(tied=True, dtype="float16"), (1, 2), 20, 4)


def checked_engine(station: Station, workload: Workload) -> Engine:
    """One FP16 engine for every batch size, made by the first job that needs it."""
    path = ROOT / "work" / f"{workload.name}.engine"
    if not path.exists():
        limits = max(workload.batches), workload.prompt_tokens + workload.new_tokens
        engine = compile_for(station, workload.decoder, *limits, "--precision=fp16")
        # ONNX Runtime takes seconds for a token, so it follows only one sequence of each batch.
        reference = ReferenceDecoder(engine.path.with_suffix(".onnx"))
        for batch in workload.batches:
            prompts = [list(range(first, first + 18)) for first in range(batch)]
            error = reference.error_of(prompts[-1], generate(engine, prompts, 3)[-1])
            if not error < MODEL_TOLERANCES["fp16"]:
                raise AssertionError(f"at batch {batch}, the logits are off by {error:.2e}")
        path.parent.mkdir(exist_ok=True)
        shutil.move(engine.path, path.with_suffix(".partial"))
        path.with_suffix(".partial").replace(path)
    return Engine(station.program, path)


def time_ridgeline(station: Station, workload: Workload, batch: int) -> Outcome:
    flags = ["--prompt-tokens", workload.prompt_tokens, "--new-tokens", workload.new_tokens]
    flags += ["--batch", batch, "--json", "--device", station.program.device]
    flags += ["--rehearse"] if station.rehearsal else ["--seconds", 3]
    engine = checked_engine(station, workload)
    timing = json.loads(station.program("bench", engine.path, *flags).stdout)
    rate = timing["tokens_per_second"]
    return {
        # From the rate, as the other side's is: the median of single steps would leave out stalls.
        "median_us": rate and 1e6 * batch / rate,
        "tokens_per_second": rate,
        "bandwidth_share": timing["bandwidth_share"],
        "bench": timing,
    }


def time_pytorch(station: Station, workload: Workload, batch: int) -> Outcome:
    require("torch", "transformers")
    from scripts.kit.decoding_baseline import time_decoding

    tokens = workload.prompt_tokens, workload.new_tokens
    return time_decoding(workload.decoder, batch, *tokens, station.rehearsal)


def decoding_jobs(station: Station) -> Jobs:
    workload = REHEARSED if station.rehearsal else WORKLOAD
    return {
        f"batch{batch}/{side}": partial(job, station, workload, batch)
        for batch in workload.batches
        for side, job in {"ridgeline": time_ridgeline, "torch-compile": time_pytorch}.items()
    }
