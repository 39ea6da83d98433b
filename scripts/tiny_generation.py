"""One request to a tiny decoder, with which the checks of an installation generate."""

import sys
from pathlib import Path

from scripts.decoding import ReferenceDecoder
from scripts.environment import ROOT

sys.path.append(str(ROOT / "test" / "e2e"))
from decoders import Decoder

PROMPT = [5, 17, 3, 120]
COUNT = 16
FLAGS = ["--max-sequences=2", "--max-context=32", "--variants=1"]


def write_decoder(folder: Path) -> tuple[Path, list[int]]:
    """The model, and the greedy ids that ONNX Runtime gives for the prompt."""
    model = Decoder(layers=1).write(folder)
    return model, ReferenceDecoder(model).greedy(PROMPT, COUNT).ids


def parse_ids(line: str) -> list[int]:
    return [int(word) for word in line.split(",")]
