"""The exceptions, and which of them each status of the C API becomes."""


class Error(Exception):
    """The base of Ridgeline's exceptions."""

    __module__ = "ridgeline"


class ArgumentError(Error, ValueError):
    """An option is wrong or missing, or a tensor has the wrong name, type, layout or device."""

    __module__ = "ridgeline"


class ShapeError(ArgumentError):
    """The shapes are not ones that the engine was compiled for."""

    __module__ = "ridgeline"


class DataError(ArgumentError):
    """An index is out of range, a size passed its bound, or a request for tokens failed."""

    __module__ = "ridgeline"


class CompileError(Error):
    """The model cannot be compiled, or one of the compiler's files cannot be read or written."""

    __module__ = "ridgeline"


class EngineError(Error):
    """An engine cannot be read, is damaged, or needs a newer release."""

    __module__ = "ridgeline"


class DeviceError(Error):
    """The device or its driver failed."""

    __module__ = "ridgeline"


class NoDeviceError(DeviceError):
    """There is no driver, or no GPU that can run the engine."""

    __module__ = "ridgeline"


class OutOfMemoryError(DeviceError, MemoryError):
    """The memory of the device, or of the host, ran out."""

    __module__ = "ridgeline"


class SimulatorWarning(UserWarning):
    """An engine that was meant for a GPU runs on the simulator."""

    __module__ = "ridgeline"


# By the numbers of `rl_status`.
_BY_STATUS: dict[int, type[Error]] = {
    1: ArgumentError,
    2: EngineError,
    3: EngineError,
    4: EngineError,
    5: NoDeviceError,
    6: NoDeviceError,
    7: ShapeError,
    8: DataError,
    9: OutOfMemoryError,
    10: DeviceError,
}


def for_status(status: int) -> type[Error]:
    """The extension calls this."""
    return _BY_STATUS.get(status, Error)
