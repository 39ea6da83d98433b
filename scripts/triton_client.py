"""A client for a Triton Inference Server on this machine, over HTTP with binary tensors."""

import http.client
import json
import math
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import ml_dtypes
import numpy as np

from scripts.program import Tensors

LOOPBACK = "127.0.0.1"
# The header that says where a body's JSON ends and its tensors begin.
JSON_LENGTH = "Inference-Header-Content-Length"

TYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(bool),
    "BF16": np.dtype(ml_dtypes.bfloat16),
    **{f"FP{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{f"INT{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
}
TYPE_NAMES = {dtype: name for name, dtype in TYPES.items()}


class ServerError(Exception):
    """The server refused a call."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Client:
    """Each call has its own connection, so threads may share a client."""

    port: int
    timeout_seconds: float = 300

    def call(
        self, path: str, request: Mapping[str, Any] | None = None, tensors: bytes = b""
    ) -> tuple[Any, bytes]:
        """Gets `path`, or posts `request` to it. Returns the reply's JSON and what follows it."""
        connection = http.client.HTTPConnection(LOOPBACK, self.port, timeout=self.timeout_seconds)
        with closing(connection):
            if request is None:
                connection.request("GET", quote(f"/v2/{path}"))
            else:
                text = json.dumps(request).encode()
                headers = {JSON_LENGTH: str(len(text))}
                connection.request("POST", quote(f"/v2/{path}"), text + tensors, headers)
            response = connection.getresponse()
            body = response.read()
        length = int(response.getheader(JSON_LENGTH, len(body)))
        reply = json.loads(body[:length] or b"{}")
        if response.status != http.client.OK:
            raise ServerError(response.status, reply.get("error", response.reason))
        return reply, body[length:]

    def infer(self, model: str, inputs: Tensors, outputs: Sequence[str] = ()) -> Tensors:
        """Returns the named outputs, or all of them, in the server's order."""
        request: dict[str, Any] = {
            "parameters": {"binary_data_output": True},
            "inputs": [
                {
                    "name": name,
                    "datatype": TYPE_NAMES[array.dtype],
                    "shape": array.shape,
                    "parameters": {"binary_data_size": array.nbytes},
                }
                for name, array in inputs.items()
            ],
        }
        if outputs:
            request["outputs"] = [
                {"name": name, "parameters": {"binary_data": True}} for name in outputs
            ]
        data = b"".join(array.tobytes() for array in inputs.values())
        reply, data = self.call(f"models/{model}/infer", request, data)
        results = {}
        offset = 0
        for output in reply["outputs"]:
            shape = output["shape"]
            array = np.frombuffer(data, TYPES[output["datatype"]], math.prod(shape), offset)
            results[output["name"]] = array.reshape(shape)
            offset += array.nbytes
        return results

    def generate(self, model: str, **inputs: Any) -> Generator[dict[str, Any]]:
        """Yields a decoupled model's responses as they come. To close it cancels the request."""
        connection = http.client.HTTPConnection(LOOPBACK, self.port, timeout=self.timeout_seconds)
        with closing(connection):
            path = quote(f"/v2/models/{model}/generate_stream")
            connection.request("POST", path, json.dumps(inputs))
            with connection.getresponse() as response:
                # These are server-sent events, unless the server itself refuses the request.
                for line in filter(bytes.strip, response):
                    reply = json.loads(line.removeprefix(b"data: "))
                    if "error" in reply:
                        raise ServerError(response.status, reply["error"])
                    yield reply

    def unload(self, model: str) -> None:
        self.call(f"repository/models/{model}/unload", {})

    def load(self, model: str) -> None:
        self.call(f"repository/models/{model}/load", {})

    def configuration(self, model: str) -> dict[str, Any]:
        return dict(self.call(f"models/{model}/config")[0])

    def statistics(self, model: str) -> dict[str, Any]:
        return dict(self.call(f"models/{model}/stats")[0]["model_stats"][0])
