"""Generates tokens with an engine, and with ONNX Runtime as its reference."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scripts.program import Engine, Program, ProgramError, Tensors
from scripts.reference import Reference, relative_error

TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


@dataclass(frozen=True)
class Decoded:
    """New tokens, and for each the row of `logits` that it was chosen from."""

    ids: list[int]
    logits: NDArray[np.float32]

    def error_from(self, exact: "Decoded") -> float:
        """The relative L2 error of the logits, less each row's mean, which changes no choice.

        GPT-2's lie around -100, which would hide most of an error.
        """
        both = self.logits, exact.logits
        actual, expected = (rows - rows.mean(axis=1, keepdims=True, dtype="f8") for rows in both)
        return relative_error(actual, expected)


def compile_decoder(
    program: Program, model: Path, engine: Path, sequences: int, context: int, *flags: object
) -> Engine:
    """It is an error if the model compiles only as an ordinary engine."""
    limits = ["--max-sequences", sequences, "--max-context", context]
    result = program("compile", model, "-o", engine, *limits, *flags, "--json")
    if "generation" not in json.loads(result.stdout)["targets"][0]:
        raise ProgramError(f"{model} is no generation engine:\n{result.stderr}")
    return Engine(program, engine)


def generate(
    engine: Engine, prompts: Sequence[Sequence[int]], count: int, *flags: object
) -> list[Decoded]:
    """`count` tokens after each prompt, with all of them in flight together."""
    tokens = [f"--tokens={','.join(map(str, prompt))}" for prompt in prompts]
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "logits.npz")
        flags += ("--max-new-tokens", count, "--logits", file, "--device", engine.program.device)
        report = json.loads(
            engine.program("generate", engine.path, *tokens, *flags, "--json").stdout
        )
        with np.load(file) as logits:
            decoded = [
                Decoded(result["tokens"], logits[f"logits_{index}"])
                for index, result in enumerate(report["results"])
            ]
    if any(len(each.ids) != count for each in decoded):
        raise ProgramError(f"a prompt ended early: {report['results']}")
    return decoded


class ReferenceDecoder:
    """A decoder whose inputs and outputs have the names that optimum gives them."""

    def __init__(self, model: Path) -> None:
        self.model, self.reference = model, Reference(model)
        self.inputs = {value.name: value for value in self.reference.session.get_inputs()}

    def head_width(self, declared: int | str) -> int:
        """onnxruntime-genai leaves it open in the model, and states it in a file beside that."""
        if isinstance(declared, int):
            return declared
        config = json.loads(self.model.with_name("genai_config.json").read_text())
        return int(config["model"]["decoder"]["head_size"])

    def empty_past(self) -> Tensors:
        return {
            name: np.zeros(
                (1, value.shape[1], 0, self.head_width(value.shape[3])), TYPES[value.type]
            )
            for name, value in self.inputs.items()
            if name.startswith("past_key_values.")
        }

    def step(self, ids: Sequence[int], start: int, past: Tensors) -> tuple[NDArray[Any], Tensors]:
        """The logits after `ids`, which follow the `start` tokens in `past`, and the new past."""
        end = start + len(ids)
        known = {
            "input_ids": np.array([ids], np.int64),
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": np.arange(start, end, dtype=np.int64)[None],
            "use_cache_branch": np.array([start > 0]),
            **past,
        }
        outputs = self.reference.run({name: known[name] for name in self.inputs})
        present = {name: outputs[name.replace("past_key_values", "present")] for name in past}
        return outputs["logits"][0, -1].astype(np.float32), present

    def greedy(self, prompt: Sequence[int], count: int, forced: Sequence[int] = ()) -> Decoded:
        """`count` tokens after `prompt`. The first ones are `forced`, whatever their logits."""
        ids: list[int] = []
        rows = []
        past, start, new = self.empty_past(), 0, prompt
        for index in range(count):
            logits, past = self.step(new, start, past)
            rows.append(logits)
            ids.append(forced[index] if index < len(forced) else int(logits.argmax()))
            start, new = start + len(new), ids[-1:]
        return Decoded(ids, np.stack(rows))

    def logits_of(self, prompt: Sequence[int], ids: Sequence[int]) -> NDArray[np.float32]:
        """The logits before each of `ids`, to compare with a run that took other turns."""
        return self.greedy(prompt, len(ids), ids).logits

    def error_of(self, prompt: Sequence[int], decoded: Decoded) -> float:
        return decoded.error_from(self.greedy(prompt, len(decoded.ids), decoded.ids))
