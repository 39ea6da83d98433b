"""`./dev models`: fetches or exports the real models, once, into the dependencies folder."""

import argparse
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from scripts import overlays
from scripts.environment import DEPS, ROOT, TORCH, SetupError, announce, locked

MINILM_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
EXPORTERS = ["torchscript", "dynamo"]
PRETRAINED = {
    "resnet50": "timm/resnet50.a1_in1k",
    "bert-base": "google-bert/bert-base-uncased",
    "vit-base": "google/vit-base-patch16-224",
    "gpt2": "openai-community/gpt2",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "dinov2-small": "facebook/dinov2-small",
    "detr-resnet50": "facebook/detr-resnet-50",
    "roberta-base": "FacebookAI/roberta-base",
    "t5-small": "google-t5/t5-small",
    "whisper-tiny": "openai/whisper-tiny",
    "wav2vec2-base": "facebook/wav2vec2-base-960h",
}
# These have random weights, as the tiny ones do.
NETWORKS = ["unet", "detector"]
TINY_TEXT = ["tiny-bert", "tiny-gpt2", "tiny-llama"]
TINY_IMAGE = ["tiny-resnet", "tiny-mobilenetv3", "tiny-efficientnet", "tiny-convnext", "tiny-vit"]


def exports_of(architectures: list[str]) -> list[str]:
    return [f"{name}-{exporter}" for name in architectures for exporter in EXPORTERS]


NAMES = [
    "minilm",
    "minilm-optimized",
    *exports_of([*TINY_TEXT, *TINY_IMAGE, *NETWORKS, *PRETRAINED]),
]

# The tools that export a decoder with its cache, and the overlay that each needs. The builder of
# onnxruntime-genai is given a precision and the device to build for.
DECODER_TOOLS = {
    "optimum": "optimum",
    "optimum1": "optimum1",
    "optimum1-merged": "optimum1",
    "cached-torchscript": None,
    "cached-dynamo": None,
    "cached-dynamo23": None,
    "genai-fp32-cpu": "genai",
    "genai-fp16-cuda": "genai",
    "genai-int4-cpu": "genai",
    "genai-int4-cuda": "genai",
}
DECODERS = {
    f"{architecture}-{tool}": (architecture, tool)
    for architecture, tools in {
        "tiny-llama": list(DECODER_TOOLS),
        "tiny-gpt2": [tool for tool in DECODER_TOOLS if not tool.startswith("genai")],
        "tiny-mistral": ["optimum"],
        "tiny-qwen2": ["optimum"],
        "tiny-qwen3": ["optimum"],
        "tiny-gemma2": ["optimum"],
        "tiny-phi3": ["optimum"],
        "tiny-gptj": ["optimum"],
        "tiny-opt": ["optimum"],
        "tiny-bloom": ["optimum"],
        "gpt2": ["optimum"],
        "smollm2": ["optimum", "genai-int4-cpu"],
    }.items()
    for tool in tools
}


def dimensions_of(name: str) -> dict[str, tuple[int, int, int]]:
    """Batch 1 to 8, and 1 to 128 tokens. `signatures.py` has the models with other dimensions."""
    batch, sequence = (1, 1, 8), (1, 128, 128)
    if name.startswith("minilm"):
        return {"batch_size": batch, "sequence_length": sequence}
    if name.startswith(("bert-base", "roberta-base", "gpt2", "smollm2", *TINY_TEXT)):
        return {"batch": batch, "sequence": sequence}
    return {"batch": batch}


class HubUnavailableError(SetupError):
    """The model hub did not supply a model."""


def download(repository: str, file: str, folder: Path) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, file, local_dir=folder))
    except Exception as error:  # The client's errors share no narrower base.
        reason = type(error).__name__
        raise HubUnavailableError(
            f"the model hub did not supply {repository} ({reason})"
        ) from error


def fetch_minilm(folder: Path) -> None:
    announce(f"Fetching {MINILM_REPOSITORY} (90 MB, once)")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        shutil.move(download(MINILM_REPOSITORY, "onnx/model.onnx", Path(scratch)), folder)


def run_with_torch(name: str, arguments: list[str], overlay: str | None = None) -> None:
    TORCH.install()
    variables = os.environ | ({"PYTHONPATH": str(overlays.install(overlay))} if overlay else {})
    announce(f"Exporting {name}")
    command = [str(TORCH.python), "-m", *arguments]
    result = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
    if result.returncode:
        raise SetupError(f"could not export {name}:\n{result.stderr[-4000:]}")


def require_hub(architecture: str) -> None:
    """Asking for a small file first tells a missing hub from a failed export."""
    with tempfile.TemporaryDirectory() as scratch:
        download(PRETRAINED[architecture], "config.json", Path(scratch))


def export_decoder(name: str, folder: Path) -> None:
    architecture, tool = DECODERS[name]
    if architecture in PRETRAINED:
        require_hub(architecture)
    command = ["scripts.export_decoder", architecture, tool, str(folder / "model.onnx")]
    run_with_torch(name, command, DECODER_TOOLS[tool])


def export(name: str, layers: int | None, folder: Path) -> None:
    architecture, _, exporter = name.rpartition("-")
    command = ["scripts.export", architecture, exporter, str(folder / "model.onnx")]
    if layers:
        command.append(f"--layers={layers}")
    if architecture in PRETRAINED:
        require_hub(architecture)
        command.append("--pretrained")
    run_with_torch(folder.name, command)


def get(name: str, layers: int | None = None) -> Path:
    """The path of a model in NAMES or DECODERS. All but MiniLM need PyTorch the first time.

    A model that is exported from transformers can be had with another number of `layers`.
    """
    if name not in NAMES and name not in DECODERS:
        raise SetupError(f"no model is called {name}; `./dev models` lists them")
    folder = DEPS / "models" / (f"{name}-{layers}-layers" if layers else name)
    with locked(folder):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                partial = Path(scratch) / folder.name
                partial.mkdir()
                if name == "minilm":
                    fetch_minilm(partial)
                elif name == "minilm-optimized":
                    files = [get("minilm"), partial / "model.onnx"]
                    run_with_torch(name, ["scripts.optimize", *map(str, files)])
                elif name in DECODERS:
                    export_decoder(name, partial)
                else:
                    export(name, layers, partial)
                partial.rename(folder)
    return folder / "model.onnx"


def main(options: argparse.Namespace) -> int:
    if not options.names:
        print(*NAMES, *DECODERS, sep="\n")
    for name in options.names:
        print(get(name), flush=True)
    return 0
