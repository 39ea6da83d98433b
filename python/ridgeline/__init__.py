"""Compiles ONNX models to engines for NVIDIA GPUs, and runs them.

ridgeline.compile("model.onnx", "model.engine", gpu="h100", dims={"batch": (1, 8, 32)})
outputs = ridgeline.Engine("model.engine").run({"x": x})
"""

from ridgeline import _runtime
from ridgeline._compile import compile
from ridgeline._context import Context, TensorInfo
from ridgeline._device import DeviceArray
from ridgeline._engine import Engine
from ridgeline._errors import (
    ArgumentError,
    CompileError,
    DataError,
    DeviceError,
    EngineError,
    Error,
    NoDeviceError,
    OutOfMemoryError,
    ShapeError,
    SimulatorWarning,
)
from ridgeline._generator import Generator, GeneratorStatistics
from ridgeline._inspect import inspect, report
from ridgeline._options import InputFormat, Range
from ridgeline._requests import Completion, Event, RequestOptions
from ridgeline._streams import Stream, TextStream
from ridgeline._summary import CompileSummary, GenerationSummary, QuantizationSummary, TargetSummary
from ridgeline._text import TextDecoder

__version__ = _runtime.version()

__all__ = [
    "ArgumentError",
    "CompileError",
    "CompileSummary",
    "Completion",
    "Context",
    "DataError",
    "DeviceArray",
    "DeviceError",
    "Engine",
    "EngineError",
    "Error",
    "Event",
    "GenerationSummary",
    "Generator",
    "GeneratorStatistics",
    "InputFormat",
    "NoDeviceError",
    "OutOfMemoryError",
    "QuantizationSummary",
    "Range",
    "RequestOptions",
    "ShapeError",
    "SimulatorWarning",
    "Stream",
    "TargetSummary",
    "TensorInfo",
    "TextDecoder",
    "TextStream",
    "compile",
    "inspect",
    "report",
]
