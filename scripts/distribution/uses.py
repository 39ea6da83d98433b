"""Runs MiniLM and a decoder through each interface of an installation, against ONNX Runtime."""

import shlex
import shutil
from pathlib import Path

import numpy as np

from scripts import models, tiny_generation
from scripts.distribution.isolation import CheckError, User
from scripts.installed_runtime import CLIENT
from scripts.program import Tensors, dimension_flags
from scripts.reference import MODEL_TOLERANCES, Reference, relative_error
from scripts.tiny_generation import COUNT, PROMPT, parse_ids
from scripts.triton_server import add_model, serve

GPU, PRECISION = "h100", "fp16"
DIMENSIONS = models.dimensions_of("minilm")
SIZES = {"batch_size": 2, "sequence_length": 37}

PYTHON_PROGRAM = f"""
import numpy, ridgeline
ridgeline.compile("model.onnx", "python.engine", gpu={GPU!r}, precision={PRECISION!r},
                  dims={DIMENSIONS!r})
outputs = ridgeline.Engine("python.engine", device="sim").run(dict(numpy.load("inputs.npz")))
numpy.savez("python.npz", **outputs)
generator = ridgeline.Generator(ridgeline.Engine("decoder.engine", device="sim"))
print(*generator.stream({PROMPT}, max_new_tokens={COUNT}), sep=",")
"""


class Trial:
    """One user, who has the models and their inputs in the working folder."""

    def __init__(self, user: User, model: Path) -> None:
        self.user = user
        reference = Reference(model)
        self.inputs = reference.random_inputs(SIZES)
        self.expected = reference.run(self.inputs)
        shutil.copy(model, user.home / "model.onnx")
        np.savez(user.home / "inputs.npz", allow_pickle=False, **self.inputs)
        self.decoder, self.expected_ids = tiny_generation.write_decoder(user.home)
        self.decoder_engine = user.home / "decoder.engine"

    def compare(self, interface: str, actual: Tensors) -> None:
        errors = [relative_error(actual[name], exact) for name, exact in self.expected.items()]
        error, limit = float(np.max(errors)), MODEL_TOLERANCES[PRECISION]
        if not error < limit:
            raise CheckError(
                f"{interface}: the error is {error:.1e}, and must be under {limit:.0e}"
            )
        print(f"  {interface:<16}{error:.1e}, under {limit:.0e}", flush=True)

    def compare_file(self, interface: str, name: str) -> None:
        with np.load(self.user.home / name) as outputs:
            self.compare(interface, dict(outputs))

    def compare_ids(self, interface: str, ids: list[int]) -> None:
        if ids != self.expected_ids:
            raise CheckError(f"{interface}: generated {ids}, and not {self.expected_ids}")
        print(f"  {interface:<16}the same {len(ids)} tokens", flush=True)

    def compile(self, program: Path) -> Path:
        """Compiles both models, and gives MiniLM's engine."""
        limits = ["--gpu", GPU, *tiny_generation.FLAGS]
        self.user.run(program, "compile", self.decoder, "-o", self.decoder_engine, *limits)
        engine = self.user.home / "command.engine"
        flags = ["--gpu", GPU, "--precision", PRECISION, *dimension_flags(DIMENSIONS)]
        self.user.run(program, "compile", "model.onnx", "-o", engine, *flags)
        return engine

    def from_command_line(self, program: Path) -> Path:
        engine = self.compile(program)
        self.user.run(
            program, "run", engine, "--inputs=inputs.npz", "-o", "run.npz", "--device=sim"
        )
        self.compare_file("command line", "run.npz")
        request = [f"--tokens={','.join(map(str, PROMPT))}", f"--max-new-tokens={COUNT}"]
        printed = self.user.run(program, "generate", self.decoder_engine, *request, "--device=sim")
        self.compare_ids("command line", parse_ids(printed))
        return engine

    def build_c(self, prefix: Path, source: Path, package: str) -> Path:
        user, search = self.user, str(prefix / "lib" / "pkgconfig")
        flags = user.run("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=search)
        copy, program = shutil.copy(source, user.home), user.home / source.stem
        user.run("cc", copy, "-o", program, *shlex.split(flags), f"-Wl,-rpath,{prefix}/lib")
        return program

    def from_c(self, prefix: Path, engine: Path) -> None:
        user = self.user
        run_files = self.build_c(prefix, Path(__file__).with_name("run_files.c"), "ridgeline")
        for name, tensor in self.inputs.items():
            tensor.tofile(user.home / f"{name}.bin")
        user.run(run_files, engine, *SIZES.values())
        outputs = {
            name: np.fromfile(user.home / f"{name}.bin", exact.dtype).reshape(exact.shape)
            for name, exact in self.expected.items()
        }
        self.compare("C", outputs)
        generate = self.build_c(prefix, CLIENT / "generate.c", "ridgeline-generation")
        self.compare_ids("C", parse_ids(user.run(generate, self.decoder_engine, COUNT, *PROMPT)))

    def from_python(self, python: Path) -> None:
        printed = self.user.run(python, "-c", PYTHON_PROGRAM)
        version = self.user.run(python, "--version").strip()
        self.compare_file(version, "python.npz")
        self.compare_ids(version, parse_ids(printed))

    def through_server(self, prefix: Path, engine: Path) -> None:
        repository = self.user.home / "models"
        add_model(repository, "minilm", engine)
        add_model(repository, "decoder", self.decoder_engine)
        environment = self.user.traced_environment
        with serve(
            prefix / "backends", repository, device="sim", environment=environment
        ) as server:
            self.compare("Triton server", server.infer("minilm", self.inputs))
            responses = server.generate("decoder", input_ids=PROMPT, max_new_tokens=COUNT)
            self.compare_ids("Triton server", [response["token"] for response in responses])
