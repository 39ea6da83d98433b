"""Exports a decoder with its head and its cache, through one of the tools that users have.

It runs in the PyTorch environment, under the overlay that `models.DECODER_TOOLS` gives the tool.
"""

import argparse
import functools
import importlib.util
import runpy
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers

from scripts.decoding import ReferenceDecoder
from scripts.models import DECODER_TOOLS, PRETRAINED
from scripts.reference import MODEL_TOLERANCES, relative_error

# Weights of this size make each layer matter as much as the embedding does.
TINY = {
    "vocab_size": 1000,
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 128,
    "initializer_range": 0.15,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
GATED = {**TINY, "intermediate_size": 192, "num_key_value_heads": 2, "head_dim": 16}
# By transformers' model type. Mistral has a window, Qwen2 biases, and Qwen3 a norm on each head.
TINY_MODELS: dict[str, dict[str, Any]] = {
    "gpt2": TINY,
    "llama": GATED,
    "mistral": {**GATED, "sliding_window": 20},
    "qwen2": {**GATED, "tie_word_embeddings": True},
    "qwen3": GATED,
    # Soft caps; joined weights; a partial rotation; positions from the mask; and ALiBi.
    "gemma2": {**GATED, "sliding_window": 10, "query_pre_attn_scalar": 16, "pad_token_id": 0},
    "phi3": {**GATED, "pad_token_id": 0},
    "gptj": {**TINY, "rotary_dim": 8},
    "opt": {**TINY, "ffn_dim": 128, "word_embed_proj_dim": 64, "init_std": 0.15},
    "bloom": TINY,
}


def save_tiny(architecture: str, folder: Path) -> None:
    torch.manual_seed(0)
    kind = architecture.removeprefix("tiny-")
    config = transformers.AutoConfig.for_model(kind, **TINY_MODELS[kind])
    model = transformers.AutoModelForCausalLM.from_config(config)
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.dim() == 1:
                parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    # The builder of onnxruntime-genai wants a tokenizer.
    words = tokenizers.models.WordLevel({f"w{n}": n for n in range(config.vocab_size)}, "w0")
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer(words))
    tokenizer.save_pretrained(folder)


def export_with_optimum(source: str, tool: str, folder: Path) -> None:
    # The older optimum predates the change of PyTorch's default exporter.
    torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)
    from optimum.exporters.onnx import main_export

    merged = tool.endswith("merged")
    options = {"legacy": True} if merged else {}
    main_export(source, folder, "text-generation-with-past", do_validation=False, **options)
    if merged:
        (folder / "decoder_model_merged.onnx").rename(folder / "model.onnx")


def export_with_genai(source: str, tool: str, folder: Path) -> None:
    _, precision, provider = tool.split("-")
    # Run as a script, the builder leaves alone the package's library, which needs a newer runtime.
    package = importlib.util.find_spec("onnxruntime_genai")
    assert package and package.origin
    builder = Path(package.origin).parent / "models" / "builder.py"
    if not Path(source).is_dir():
        source = str(Path(transformers.utils.cached_file(source, "model.safetensors")).parent)
    sys.path.insert(0, str(builder.parent))
    sys.argv = [str(builder), "-i", source, "-o", str(folder), "-p", precision, "-e", provider]
    sys.argv += ["-c", str(folder / "cache"), "--extra_options", "hf_token=false"]
    runpy.run_path(str(builder), run_name="__main__")


class WithPast(torch.nn.Module):  # type: ignore[misc]
    """Gives a transformers decoder plain tensors for its cache."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, past: list[Any]
    ) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
        logits = self.model(
            ids, attention_mask=mask, position_ids=positions, past_key_values=cache, use_cache=True
        ).logits
        return logits, *(each for layer in cache.layers for each in (layer.keys, layer.values))


def export_with_torch(model: torch.nn.Module, tool: str, folder: Path) -> None:
    config = model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    width = getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)
    caches = [f"{n}.{kind}" for n in range(config.num_hidden_layers) for kind in ("key", "value")]
    batch, new, old = 2, 3, 5
    example = (
        torch.ones(batch, new, dtype=torch.int64),
        torch.ones(batch, old + new, dtype=torch.int64),
        torch.arange(old, old + new).repeat(batch, 1),
        [torch.randn(batch, heads, old, width) for _ in caches],
    )
    names = ["input_ids", "attention_mask", "position_ids"]
    names += [f"past_key_values.{cache}" for cache in caches]
    tokens = {0: "batch_size", 1: "sequence_length"}
    axes = [tokens, {0: "batch_size", 1: "total_sequence_length"}, tokens]
    past = [{0: "batch_size", 2: "past_sequence_length"} for _ in caches]
    settings: dict[str, Any] = {"dynamic_shapes": (*axes, past), "dynamo": True}
    settings["opset_version"] = 23 if tool.endswith("23") else 20
    if tool.endswith("torchscript"):
        named = dict(zip(names, axes + past, strict=True))
        settings = {"dynamic_axes": named, "dynamo": False, "opset_version": 17}
    torch.onnx.export(
        WithPast(model).eval(),
        example,
        folder / "model.onnx",
        input_names=names,
        output_names=["logits", *(f"present.{cache}" for cache in caches)],
        verbose=False,
        **settings,
    )


def check_export(model: torch.nn.Module, file: Path, tolerance: float) -> None:
    """Exporters have bugs too: through its cache, the file must give what the model does."""
    prompt, rest = list(range(10, 33)), [7, 300, 42]
    with torch.no_grad():
        expected = model(torch.tensor([prompt + rest])).logits[0, len(prompt) - 1 : -1]
    error = relative_error(ReferenceDecoder(file).logits_of(prompt, rest), expected.numpy())
    if not error < tolerance:
        raise SystemExit(f"the exported model differs from PyTorch's by {error:.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture", help="a pretrained one, or tiny- and a model type")
    parser.add_argument("tool", choices=DECODER_TOOLS)
    parser.add_argument("file", type=Path)
    options = parser.parse_args()
    tool = options.tool
    with tempfile.TemporaryDirectory(dir=options.file.parent) as scratch:
        source, folder = PRETRAINED.get(options.architecture) or scratch, Path(scratch, "exported")
        if source == scratch:
            save_tiny(options.architecture, Path(scratch))
        model = transformers.AutoModelForCausalLM.from_pretrained(source).float().eval()
        folder.mkdir()
        if tool.startswith("optimum"):
            export_with_optimum(source, tool, folder)
        elif tool.startswith("genai"):
            export_with_genai(source, tool, folder)
        else:
            export_with_torch(model, tool, folder)
        for file in [*folder.glob("model.onnx*"), *folder.glob("*.json")]:
            shutil.move(file, options.file.parent)
    if "int4" not in tool:
        check_export(model, options.file, MODEL_TOLERANCES["fp16" if "fp16" in tool else "fp32"])


if __name__ == "__main__":
    main()
