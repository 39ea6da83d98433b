"""A decoder of one attention layer, whose parts can each be spelled in other ways."""

import re

import numpy as np
import onnx

PARTS = {
    "inputs": "",
    "past": "float[b, 2, p, 8]",
    "x": "place = Gather(places, position_ids)  x = Add(embedded, place)",
    "keys": "keys = Identity(all_k)",
    "scores": "scores = Mul(products, half)",
    "kept": "kept = Identity(all_k)",
    "y": "y = Add(x, mixed)",
    "logits": "logits = MatMul(y, head)",
    "width": 50,
}

TEXT = """
<ir_version: 10, opset_import: ["": 21]>
decoder (int64[b, s] input_ids, int64[b, t] attention_mask, int64[b, s] position_ids,
         {past} "past_key_values.0.key", {past} "past_key_values.0.value" {inputs})
     => (float[b, s, {width}] logits, float[b, 2, u, 8] "present.0.key",
         float[b, 2, t, 8] "present.0.value") {{
  cache_shape = Shape("past_key_values.0.key")  past = Gather(cache_shape, two)
  mask_shape = Shape(attention_mask)  total = Gather(mask_shape, one)
  from_past = Unsqueeze(past, at0)  to_total = Unsqueeze(total, at0)
  new = Range(past, total, one)  rows = Unsqueeze(new, at1)  columns = Range(zero, total, one)
  embedded = Gather(table, input_ids)
  {x}
  q1 = MatMul(x, wq)  q2 = Reshape(q1, heads)  q = Transpose<perm=[0, 2, 1, 3]>(q2)
  k1 = MatMul(x, wk)  k2 = Reshape(k1, heads)  k = Transpose<perm=[0, 2, 1, 3]>(k2)
  v1 = MatMul(x, wv)  v2 = Reshape(v1, heads)  v = Transpose<perm=[0, 2, 1, 3]>(v2)
  all_k = Concat<axis=2>("past_key_values.0.key", k)
  "present.0.value" = Concat<axis=2>("past_key_values.0.value", v)
  {keys}
  {kept}  "present.0.key" = Identity(kept)
  turned = Transpose<perm=[0, 1, 3, 2]>(keys)  products = MatMul(q, turned)
  {scores}
  seen = LessOrEqual(columns, rows)  masked = Where(seen, scores, lowest)
  shares = Softmax(masked)  o1 = MatMul(shares, "present.0.value")
  o2 = Transpose<perm=[0, 2, 1, 3]>(o1)  mixed = Reshape(o2, whole)
  {y}
  {logits}
}}"""

INTEGERS = {
    "zero": 0,
    "one": 1,
    "two": 2,
    "five": 5,
    **{f"at{axis}": [axis] for axis in range(4)},
    "at23": [2, 3],
    "last": [-1],
    "back": [-4],
    "end": [1 << 40],
    "heads": [0, 0, 2, 8],
    "squares": [0, 0, 4, 4],
    "whole": [0, 0, 16],
    "margins": [0, 0, 5, 0, 0, 8],
}
WEIGHTS = {
    "table": (50, 16),
    "places": (40, 16),
    "head": (16, 50),
    "rates": (16,),
    "slopes": (2, 1, 1),
    "buckets": (2, 6),
    "taps": (16, 16, 1),
    **dict.fromkeys(["wq", "wk", "wv"], (16, 16)),
}


def write_one_layer(path, **parts):
    text = TEXT.format(**PARTS | parts)
    random = np.random.default_rng(0)
    arrays = {name: np.array(value, np.int64) for name, value in INTEGERS.items()}
    for name, shape in WEIGHTS.items():
        arrays[name] = (0.4 * random.standard_normal(shape)).astype(np.float32)
    arrays |= {"half": np.float32(0.5), "cap": np.float32(1.5), "lowest": np.float32(-3e38)}
    # Every third key before a token is hidden from it.
    distances = np.arange(40)[:, None] - np.arange(40)
    arrays["pattern"] = ((distances >= 0) & (distances % 3 != 2))[None, None]
    model = onnx.parser.parse_model(text)
    for name, array in arrays.items():
        if re.search(rf"[(,] ?{name}[,)]", text):
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(array), name))
    onnx.save(model, path)
    return path
