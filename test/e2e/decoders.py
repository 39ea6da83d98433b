"""Decoders of any size with seeded random weights, in the forms that exporters give them.

model = Decoder("llama", "merged", window=20).write(folder)
expected = ReferenceDecoder(model).greedy(prompt=[5, 17, 3], count=8)  # scripts/decoding.py
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from transformers_as_text import Transformer

ARCHITECTURES = ["llama", "gpt2"]
# Attention spelled out as optimum does; the same twice, under an If; ONNX's Attention op; and
# GroupQueryAttention with the other ops that onnxruntime-genai writes.
FORMS = ["optimum", "merged", "attention", "genai"]

# A larger weight is written outside the model, and repeats this many random values: a prime, so
# that its rows differ.
MOST_DRAWN = 4_194_301


@dataclass(frozen=True)
class Decoder:
    """A pre-norm decoder with a head, whose inputs and outputs have optimum's names."""

    architecture: str = "llama"
    form: str = "optimum"
    layers: int = 2
    width: int = 64
    heads: int = 4
    # Of keys and values. GPT-2 has as many as of queries, whatever this says.
    shared_heads: int = 2
    head_width: int = 16
    hidden: int = 128
    vocabulary: int = 250
    # The rows of a table of positions, in the models that have one.
    positions: int = 256
    # Small, so that most of a narrow head turns within a short text.
    rope_base: float = 100
    # A token sees this many, itself included; 0 for all.
    window: int = 0
    # An RMS norm of each head of queries and keys, before the rotation, as in Qwen3.
    head_norms: bool = False
    # The head is the embedding table, transposed.
    tied: bool = False
    dtype: str = "float32"
    seed: int = 0

    @property
    def cache_heads(self) -> int:
        return self.shared_heads if self.architecture == "llama" else self.heads

    def write(self, folder: Path) -> Path:
        path = folder / f"{self.architecture}-{self.form}.onnx"
        builder = Builder(self)
        model = onnx.parser.parse_model(builder.text())
        for name, array in builder.constants().items():
            if any(name in operands for operands in builder.operands):
                model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        random = np.random.default_rng(self.seed)
        path.with_suffix(".data").unlink(missing_ok=True)
        for name, weight in builder.weights.items():
            tensor = weight.draw(name, self.dtype, random, path.with_suffix(".data"))
            model.graph.initializer.append(tensor)
        onnx.save(model, path)
        return path


# The shape of Llama-3.2-1B: 1,236 million parameters.
LLAMA_1B = Decoder(
    layers=16,
    width=2048,
    heads=32,
    shared_heads=8,
    head_width=64,
    hidden=8192,
    vocabulary=128256,
    rope_base=500000,
    tied=True,
    dtype="float16",
)


@dataclass(frozen=True)
class Weight:
    """The shape of a weight, and the normal distribution of its values."""

    shape: tuple[int, ...]
    mean: float
    deviation: float

    def draw(
        self, name: str, dtype: str, random: np.random.Generator, data: Path
    ) -> onnx.TensorProto:
        size = math.prod(self.shape)
        normal = random.standard_normal(min(size, MOST_DRAWN), np.float32)
        values = (self.mean + self.deviation * normal).astype(dtype)
        if size < MOST_DRAWN // 8:
            return onnx.numpy_helper.from_array(values.reshape(self.shape), name)
        code = onnx.helper.np_dtype_to_tensor_dtype(values.dtype)
        tensor = onnx.TensorProto(name=name, data_type=code, dims=self.shape)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        with data.open("ab") as file:
            where = {"location": data.name, "offset": file.tell(), "length": size * values.itemsize}
            for start in range(0, size, values.size):
                file.write(values[: size - start].data)
        for key, value in where.items():
            tensor.external_data.add(key=key, value=str(value))
        return tensor


class Builder(Transformer):
    """Writes a decoder in ONNX's text syntax. Its weights and constants are only named there."""

    def __init__(self, decoder: Decoder) -> None:
        super().__init__(decoder.width)
        self.decoder = decoder
        self.is_llama, self.is_genai = decoder.architecture == "llama", decoder.form == "genai"
        self.code = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(decoder.dtype))
        self.type = onnx.TensorProto.DataType.Name(self.code).lower()
        self.weights: dict[str, Weight] = {}
        self.operands: list[tuple[str, ...]] = []
        # The state of one graph. The two branches of a merged model share their weights.
        self.weights_used, self.has_past = 0, True
        self.presents: list[str] = []

    def add(self, op: str, *operands: str) -> str:
        return self.add_several(1, op, *operands)[0]

    def add_several(self, count: int, op: str, *operands: str) -> list[str]:
        names = [f"v{len(self.operands)}_{index}" for index in range(count)]
        self.operands.append(operands)
        self.nodes.append(f"{', '.join(names)} = {op}({', '.join(operands)})")
        return names

    def weight(self, *shape: int, mean: float = 0, deviation: float = 0) -> str:
        """By default, a matrix that keeps the size of what it multiplies, or a small bias."""
        name = f"W{self.weights_used}"
        self.weights_used += 1
        usual = shape[0] ** -0.5 if len(shape) == 2 else 0.1
        self.weights[name] = Weight(shape, mean, deviation or usual)
        return name

    def constants(self) -> dict[str, NDArray[Any]]:
        decoder, head = self.decoder, self.decoder.head_width
        rates = decoder.rope_base ** (-np.arange(0, head, 2) / head)
        angles = np.arange(decoder.positions)[:, None] * rates
        integers = {
            "zero": 0,
            "one": 1,
            "window": decoder.window,
            "start": [0],
            "second": [1],
            "third": [2],
            "inner": [1, 2],
            "last": [-1],
            "middle": [head // 2],
            "end": [head],
            "heads": [0, 0, -1, head],
            "repeats": [1, 1, decoder.heads // decoder.cache_heads, 1, 1],
            "all_heads": [0, decoder.heads, -1, head],
            "whole": [0, 0, -1],
            "thirds": [decoder.heads * head] * 3,
        }
        singles = {"two": 2, "epsilon": 1e-5, "rates": rates}
        floats = {
            "scale": head**-0.5,
            "seen": 0,
            "unseen": np.finfo(decoder.dtype).min,
            "cos_cache": np.cos(angles),
            "sin_cache": np.sin(angles),
        }
        groups: list[tuple[Any, str]]
        groups = [(integers, "int64"), (singles, "float32"), (floats, decoder.dtype)]
        return {name: np.array(group[name], dtype) for group, dtype in groups for name in group}

    def widen(self, x: str) -> str:
        return x if self.type == "float" else self.add("Cast<to=1>", x)

    def narrow(self, x: str) -> str:
        return x if self.type == "float" else self.add(f"Cast<to={self.code}>", x)

    def norm(self, x: str, update: str, gain: str) -> tuple[str, str]:
        """Adds `update`, if there is one, to the residual `x`. Gives the norm and the sum."""
        if self.is_genai and self.is_llama and update:
            op = "com.microsoft.SkipSimplifiedLayerNormalization<epsilon=1e-5>"
            normal, _, _, x = names = self.add_several(4, op, x, update, gain)
            self.nodes[-1] = self.nodes[-1].replace(f"{names[1]}, {names[2]}", '"", ""')
            return normal, x
        x = self.add("Add", x, update) if update else x
        if not self.is_llama:
            bias = self.weight(self.width, deviation=0.1 * self.weights[gain].deviation)
            return self.add("LayerNormalization", x, gain, bias), x
        if self.is_genai:
            op = "SimplifiedLayerNormalization<axis=-1, epsilon=1e-5, stash_type=1>"
            return self.add(op, x, gain), x
        wide = self.widen(x)
        power = self.add("ReduceMean", self.add("Pow", wide, "two"), "last")
        inverse = self.add("Reciprocal", self.add("Sqrt", self.add("Add", power, "epsilon")))
        return self.add("Mul", gain, self.narrow(self.add("Mul", wide, inverse))), x

    def length(self, tensor: str, axis: str) -> str:
        return self.add("Squeeze", self.add("Gather", self.add("Shape", tensor), axis), "start")

    def make_mask(self) -> str:
        """Whether each new token sees each token, as [batch, 1, new, all]."""
        past = self.length("past_0_key", "third") if self.has_past else "zero"
        total = self.add("Add", past, self.length("input_ids", "second"))
        rows = self.add("Unsqueeze", self.add("Range", past, total, "one"), "second")
        columns = self.add("Range", "zero", total, "one")
        visible = self.add("LessOrEqual", columns, rows)
        if self.decoder.window:
            near = self.add("Greater", columns, self.add("Sub", rows, "window"))
            visible = self.add("And", visible, near)
        present = self.add("Cast<to=9>", self.add("Unsqueeze", "attention_mask", "inner"))
        return self.add("And", visible, present)

    def prepare(self) -> None:
        """Adds what all layers share: the mask or the lengths, and the angles of the positions."""
        if self.is_genai:
            counts = self.add("ReduceSum<keepdims=0>", "attention_mask", "second")
            lengths = self.add("Sub", counts, "second"), self.length("attention_mask", "second")
            self.lengths = [self.add("Cast<to=6>", length) for length in lengths]
            return
        if self.decoder.form != "attention":
            self.mask = self.add("Where", self.make_mask(), "seen", "unseen")
        else:
            self.mask = self.make_mask() if self.decoder.window else '""'
        if self.is_llama:
            positions = self.add("Cast<to=1>", self.add("Unsqueeze", "position_ids", "last"))
            half = self.add("Mul", positions, "rates")
            angles = self.add("Unsqueeze", self.add("Concat<axis=-1>", half, half), "second")
            self.cos, self.sin = (self.narrow(self.add(op, angles)) for op in ("Cos", "Sin"))

    def project(self, x: str, heads: int) -> str:
        """Scores with a deviation of 2 let a few tokens matter, however many there are."""
        width = heads * self.decoder.head_width
        y = self.add("MatMul", x, self.weight(self.width, width, deviation=(2 / self.width) ** 0.5))
        return y if self.is_llama else self.add("Add", y, self.weight(width))

    def repeat(self, x: str) -> str:
        if self.decoder.cache_heads == self.decoder.heads:
            return x
        repeated = self.add("Expand", self.add("Unsqueeze", x, "third"), "repeats")
        return self.add("Reshape", repeated, "all_heads")

    def group_query_attention(self, x: str, past: list[str]) -> list[str]:
        decoder = self.decoder
        packed = self.project(x, decoder.heads + 2 * decoder.cache_heads)
        op = f"""com.microsoft.GroupQueryAttention<num_heads={decoder.heads},
            kv_num_heads={decoder.cache_heads}, local_window_size={decoder.window or -1},
            scale={decoder.head_width**-0.5}, do_rotary={int(self.is_llama)}>"""
        tables = ["cos_cache", "sin_cache"] if self.is_llama else []
        return self.add_several(3, op, packed, '""', '""', *past, *self.lengths, *tables)

    def mix(self, x: str, past: list[str]) -> list[str]:
        """The heads' results side by side, and the present keys and values."""
        decoder = self.decoder
        if self.is_genai:
            return self.group_query_attention(x, past)
        if self.is_llama:
            counts = decoder.heads, decoder.cache_heads, decoder.cache_heads
            q, k, v = (self.heads(self.project(x, count)) for count in counts)
            if decoder.head_norms:
                q, k = (
                    self.norm(y, "", self.weight(decoder.head_width, mean=1))[0] for y in (q, k)
                )
            q, k = self.rotate(q, self.cos, self.sin), self.rotate(k, self.cos, self.sin)
        else:
            packed = self.project(x, 3 * decoder.heads)
            q, k, v = map(self.heads, self.add_several(3, "Split<axis=2>", packed, "thirds"))
        if decoder.form == "attention":
            op = f"Attention<is_causal={int(not decoder.window)}>"
            mixed, k, v = self.add_several(3, op, q, k, v, self.mask, *past)
        else:
            if self.has_past:
                k, v = (self.add("Concat<axis=-2>", *two) for two in zip(past, (k, v), strict=True))
            keys = self.add("Transpose<perm=[0,1,3,2]>", self.repeat(k))
            scores = self.add("Mul", self.add("MatMul", q, keys), "scale")
            shares = self.add("Softmax", self.widen(self.add("Add", scores, self.mask)))
            mixed = self.add("MatMul", self.narrow(shares), self.repeat(v))
        return [self.add("Reshape", self.add("Transpose<perm=[0,2,1,3]>", mixed), "whole"), k, v]

    def layer(self, index: int, x: str, update: str) -> tuple[str, str]:
        """Like `norm`, it takes and gives the residual and what is yet to be added to it."""
        decoder, bias = self.decoder, not self.is_llama
        normal, x = self.norm(x, update, self.weight(self.width, mean=1))
        mixed, *present = self.mix(normal, [f"past_{index}_key", f"past_{index}_value"])
        self.presents += present
        update = self.linear(mixed, decoder.heads * decoder.head_width, self.width, bias)
        normal, x = self.norm(x, update, self.weight(self.width, mean=1))
        hidden = self.linear(normal, self.width, decoder.hidden, bias)
        if self.is_llama:
            gate = self.add("Mul", hidden, self.add("Sigmoid", hidden))
            hidden = self.add("Mul", gate, self.linear(normal, self.width, decoder.hidden, bias))
        else:
            hidden = self.add('Gelu<approximate="tanh">', hidden)
        return x, self.linear(hidden, decoder.hidden, self.width, bias)

    def forward(self, has_past: bool) -> list[str]:
        """Starts a graph, and gives the names of its logits and of its present keys and values."""
        decoder = self.decoder
        self.nodes, self.presents, self.weights_used, self.has_past = [], [], 0, has_past
        self.prepare()
        table = self.weight(decoder.vocabulary, self.width, deviation=1)
        x, update = self.add("Gather", table, "input_ids"), ""
        if not self.is_llama:
            places = self.weight(decoder.positions, self.width, deviation=1)
            update = self.add("Gather", places, "position_ids")
        for index in range(decoder.layers):
            x, update = self.layer(index, x, update)
        # Logits get a deviation of 2. Gains of either sign keep a tied head from echoing its input.
        normal, _ = self.norm(x, update, self.weight(self.width, deviation=2 / self.width**0.5))
        if decoder.tied:
            head = self.add("Transpose", table)
        else:
            head = self.weight(self.width, decoder.vocabulary, deviation=1)
        return [self.add("MatMul", normal, head), *self.presents]

    def branch(self, has_past: bool) -> str:
        results = self.forward(has_past)
        return f"past_{has_past} () => ({', '.join(results)}) {{ {'  '.join(self.nodes)} }}"

    def text(self) -> str:
        decoder = self.decoder
        caches = [(index, kind) for index in range(decoder.layers) for kind in ("key", "value")]
        outputs = ["logits", *(f'"present.{index}.{kind}"' for index, kind in caches)]
        if decoder.form == "merged":
            branches = f"then_branch={self.branch(True)}, else_branch={self.branch(False)}"
            body = f"{', '.join(outputs)} = If<{branches}>(use_cache_branch)"
        else:
            results = self.forward(has_past=True)
            body = "  ".join(self.nodes)
            for result, output in zip(results, outputs, strict=True):
                body = body.replace(result, output)

        def cache(length: str) -> str:
            return f"{self.type}[batch_size, {decoder.cache_heads}, {length}, {decoder.head_width}]"

        plain = {
            "input_ids": "int64[batch_size, sequence_length]",
            "attention_mask": "int64[batch_size, total_sequence_length]",
            "position_ids": "int64[batch_size, sequence_length]",
            "use_cache_branch": "bool[1]",
        }
        inputs = [f"{kind} {name}" for name, kind in plain.items() if name in body]
        for index, kind in caches:
            name = f'"past_key_values.{index}.{kind}"'
            inputs.append(f"{cache('past_sequence_length')} {name}")
            body = body.replace(f"past_{index}_{kind}", name)
        typed = [f"{self.type}[batch_size, sequence_length, {decoder.vocabulary}] logits"]
        typed += [f"{cache('total_sequence_length')} {name}" for name in outputs[1:]]
        opsets = f'"": {23 if decoder.form == "attention" else 21}'
        opsets += ', "com.microsoft": 1' if self.is_genai else ""
        return f"""<ir_version: 10, opset_import: [{opsets}]>
            {decoder.architecture} ({", ".join(inputs)}) => ({", ".join(typed)}) {{ {body} }}"""
