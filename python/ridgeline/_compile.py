"""`ridgeline.compile`: turns keywords into the program's flags, and its answer into a summary."""

import json
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias

from numpy.typing import ArrayLike

from ridgeline._errors import ArgumentError, CompileError
from ridgeline._options import (
    Dimension,
    InputFormat,
    Shape,
    flag,
    spell_dimension,
    spell_format,
    spell_shape,
)
from ridgeline._program import PathLike, list_paths, path_text, run_program
from ridgeline._summary import CompileSummary, read_summary
from ridgeline._tensor_files import Calibration, is_lazy, write_calibration, write_constant

Precision: TypeAlias = Literal["fp32", "tf32", "fp16", "bf16"]
Kind: TypeAlias = Literal[
    "int8",
    "fp8",
    "nvfp4",
    "mxfp4",
    "int8-weights",
    "int4-weights",
    "nvfp4-weights",
    "mxfp4-weights",
]


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


# Each other keyword is its flag, with underscores for hyphens.
_PLURALS = {
    "dims": "--dim",
    "shapes": "--shape",
    "constants": "--constant",
    "input_formats": "--input-format",
    "custom_ops": "--custom-op",
}
_EXAMPLES = {
    "dims": '{"batch": (1, 1, 8)}',
    "shapes": '{"image": (1, 3, 224, 224)}',
    "constants": '{"axes": array}',
    "input_formats": '{"image": InputFormat(dtype="uint8")}',
    "custom_ops": '["op.cu"]',
}


def compile(
    model: PathLike | bytes | ModelProto,
    engine_path: PathLike,
    *,
    gpu: str | Iterable[str] | None = None,
    precision: Precision | None = None,
    dims: Mapping[str, Dimension] | None = None,
    shapes: Mapping[str, Shape] | None = None,
    constants: Mapping[str, ArrayLike | PathLike] | None = None,
    input_formats: Mapping[str, InputFormat | str] | None = None,
    custom_ops: PathLike | Iterable[PathLike] = (),
    max_sequences: int | None = None,
    max_context: int | None = None,
    max_step_tokens: int | None = None,
    kv_cache: Literal["fp8"] | None = None,
    variants: int | None = None,
    tuning: PathLike | None = None,
    quantize: Kind | None = None,
    calibration: Calibration | None = None,
    calibration_method: Literal["max", "percentile", "entropy", "mse"] | None = None,
    block_size: int | None = None,
    plain_rounding: bool = False,
    quantize_tied: bool = False,
    exclude: str | Iterable[str] = (),
    max_error: float | None = None,
    all_layers: bool = False,
    scales: PathLike | None = None,
    save_scales: PathLike | None = None,
    save_quantized: PathLike | None = None,
    schedule_rank: int | None = None,
    serial: bool = False,
    nvrtc: PathLike | None = None,
    dump_dir: PathLike | None = None,
    progress: Callable[[str], object] | None = None,
) -> CompileSummary:
    """Compiles an ONNX model to an engine file. A file that is already there survives a failure.

    Each keyword is the flag of `ridgeline compile` that has its name, and no GPU is needed.

    model: a path, an `onnx.ModelProto` or its bytes.
    gpu: a product such as "h100", an architecture, or several. The default is this machine's.
    dims: for each open dimension a size, (min, typical, max), a Range, or a relation as text.
    shapes: for an input its shape, or its least, typical and greatest shapes.
    constants: for an input the array at which it is fixed.
    custom_ops: the .cu files of ops that ONNX lacks.
    max_sequences, max_context: together they make a decoder an engine for a `Generator`.
    calibration: an iterable of batches, each of which maps input names to arrays, or is the arrays
        in order. It is consumed once, on this thread. One such mapping, or a path, does as well.
    progress: told every few seconds what the compiler is doing. If it raises, the compile stops.
    """
    output = path_text(engine_path, "engine_path")
    flags = [
        *_spell_values(
            gpu=None if gpu is None else ",".join(_list_names(gpu, "gpu")),
            precision=precision,
            max_sequences=max_sequences,
            max_context=max_context,
            max_step_tokens=max_step_tokens,
            kv_cache=kv_cache,
            variants=variants,
            quantize=quantize,
            calibration_method=calibration_method,
            block_size=block_size,
            max_error=max_error,
            schedule_rank=schedule_rank,
        ),
        *_spell_paths(
            output=output,
            tuning=tuning,
            scales=scales,
            save_scales=save_scales,
            save_quantized=save_quantized,
            nvrtc=nvrtc,
            dump_dir=dump_dir,
        ),
        *_spell_switches(
            plain_rounding=plain_rounding,
            quantize_tied=quantize_tied,
            all_layers=all_layers,
            serial=serial,
        ),
        *(flag("--exclude", name) for name in _list_names(exclude, "exclude")),
        *(flag("--custom-op", path) for path in list_paths(custom_ops, "custom_ops")),
        *_spell_each("dims", dims, spell_dimension),
        *_spell_each("shapes", shapes, spell_shape),
        *_spell_each("input_formats", input_formats, spell_format),
    ]
    with tempfile.TemporaryDirectory(prefix="ridgeline-") as scratch:
        folder = Path(scratch)
        source = _find_model(model, folder)
        for index, (name, value) in enumerate(_list_items("constants", constants)):
            file = write_constant(value, folder / f"constant{index}.pb", f"constant {name!r}")
            flags.append(flag("--constant", f"{name}={file}"))

        def run(*more: str) -> str:
            arguments = ["compile", source, "--json", *flags, *more]
            return run_program(arguments, CompileError, progress, partial(_reword, folder))

        if is_lazy(calibration):
            _check_all_but_samples(run, folder)
        if calibration is not None:
            flags.append(flag("--calibration", write_calibration(calibration, folder / "batches")))
        answer = run()
    found = json.loads(answer)
    found["remarks"] = [_hide_files(folder, remark) for remark in found["remarks"]]
    return read_summary(Path(output), found)


def _check_all_but_samples(run: Callable[[str], str], folder: Path) -> None:
    """A slip in an option must not cost the caller a pass over its data, or a generator.

    The compiler checks the options and the model before it opens a sample, and stops at this one.
    """
    empty = folder / "empty.npz"
    empty.touch()
    try:
        run(flag("--calibration", empty))
    except CompileError as error:
        if f"{folder.name}/{empty.name}" not in str(error):
            raise


def _find_model(model: PathLike | bytes | ModelProto, folder: Path) -> str:
    if hasattr(model, "SerializeToString"):
        model = model.SerializeToString()
    if not isinstance(model, bytes):
        return path_text(model, "the model")
    (folder / "model.onnx").write_bytes(model)
    return str(folder / "model.onnx")


def _flag_for(keyword: str) -> str:
    return _PLURALS.get(keyword, "--" + keyword.replace("_", "-"))


def _spell_values(**values: object) -> list[str]:
    return [flag(_flag_for(name), value) for name, value in values.items() if value is not None]


def _spell_paths(**paths: PathLike | None) -> list[str]:
    given = {name: path_text(path, name) for name, path in paths.items() if path is not None}
    return _spell_values(**given)


def _spell_switches(**switches: bool) -> list[str]:
    return [_flag_for(name) for name, is_on in switches.items() if is_on]


def _list_names(names: str | Iterable[str], keyword: str) -> list[str]:
    listed = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
    if not all(isinstance(name, str) for name in listed):
        raise ArgumentError(f"{keyword} takes a name, or several, and not {names!r}")
    return listed


def _list_items(keyword: str, values: Mapping[str, Any] | None) -> list[tuple[str, Any]]:
    if values is not None and not isinstance(values, Mapping):
        raise ArgumentError(f"{keyword} takes a mapping, such as {_EXAMPLES[keyword]}")
    return list((values or {}).items())


def _spell_each(
    keyword: str, values: Mapping[str, Any] | None, spell: Callable[[Any], str]
) -> list[str]:
    flags = []
    for name, value in _list_items(keyword, values):
        try:
            text = spell(value)
        except (TypeError, ValueError):
            raise ArgumentError(
                f"{keyword}[{name!r}] cannot be {value!r}; an example is {_EXAMPLES[keyword]}"
            ) from None
        flags.append(flag(_flag_for(keyword), f"{name}={text}"))
    return flags


def _hide_files(folder: Path, message: str) -> str:
    """The caller has never seen the temporary files."""
    inside = re.escape(str(folder))
    message = re.sub(rf"file '{inside}/batches/0*(\d+)\.npz'", r"batch \1", message)
    message = re.sub(rf"file '{inside}/batches/samples\.npz'", "data", message)
    message = re.sub(rf"'{inside}/batches[^']*'", "the calibration data", message)
    return message.replace(f"{folder}/model.onnx", "<model>")


def _reword(folder: Path, message: str) -> str:
    """The compiler's messages speak of flags."""
    named = set(re.findall(r"--[a-z-]+", message))
    keywords = [
        f"{_flag_for(keyword)} is {keyword}={_EXAMPLES.get(keyword, '...')}"
        for keyword in compile.__kwdefaults__ or {}
        if _flag_for(keyword) in named
    ]
    return _hide_files(folder, message) + (f"\nIn Python, {', '.join(keywords)}" * bool(keywords))
