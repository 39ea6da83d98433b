"""Transformers of any depth and width, with the ops that PyTorch's exporters give them."""

from harness import Case

HEAD = 32


class Transformer:
    """Collects the inputs and nodes of a model. A method adds nodes and names their result."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.inputs: list[str] = []
        self.nodes: list[str] = []

    def weight(self, *shape: int) -> str:
        name = f"W{len(self.inputs)}"
        self.inputs.append(f"float[{','.join(map(str, shape))}] {name}")
        return name

    def add(self, op: str, *operands: str) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(f"{name} = {op}({', '.join(operands)})")
        return name

    def linear(self, x: str, depth: int, width: int, bias: bool) -> str:
        y = self.add("MatMul", x, self.weight(depth, width))
        return self.add("Add", self.weight(width), y) if bias else y

    def layer_norm(self, x: str) -> str:
        return self.add("LayerNormalization", x, self.weight(self.width), self.weight(self.width))

    def rms_norm(self, x: str) -> str:
        power = self.add("ReduceMean", self.add("Pow", x, "two"), "last")
        inverse = self.add("Reciprocal", self.add("Sqrt", self.add("Add", power, "epsilon")))
        return self.add("Mul", self.weight(self.width), self.add("Mul", x, inverse))

    def heads(self, x: str) -> str:
        return self.add("Transpose<perm=[0,2,1,3]>", self.add("Reshape", x, "heads"))

    def rotate(self, x: str, cos: str = "cos", sin: str = "sin") -> str:
        low = self.add("Slice", x, "start", "middle", "last")
        high = self.add("Slice", x, "middle", "end", "last")
        turned = self.add("Concat<axis=-1>", self.add("Neg", high), low)
        return self.add("Add", self.add("Mul", x, cos), self.add("Mul", turned, sin))

    def attend(self, q: str, k: str, v: str, bias: bool) -> str:
        keys = self.add("Transpose<perm=[0,1,3,2]>", k)
        scores = self.add("MatMul", self.add("Mul", q, "scale"), self.add("Mul", keys, "scale"))
        mixed = self.add("MatMul", self.add("Softmax", scores), v)
        whole = self.add("Reshape", self.add("Transpose<perm=[0,2,1,3]>", mixed), "whole")
        return self.linear(whole, self.width, self.width, bias)

    def feed_forward(self, x: str) -> str:
        hidden = self.add("Gelu", self.linear(x, self.width, 2 * self.width, bias=True))
        return self.linear(hidden, 2 * self.width, self.width, bias=True)

    def bert(self, x: str) -> str:
        q, k, v = (self.heads(self.linear(x, self.width, self.width, bias=True)) for _ in range(3))
        x = self.layer_norm(self.add("Add", self.attend(q, k, v, bias=True), x))
        return self.layer_norm(self.add("Add", self.feed_forward(x), x))

    def vit(self, x: str) -> str:
        fused = self.linear(self.layer_norm(x), self.width, 3 * self.width, bias=True)
        parts = self.add("Transpose<perm=[2,0,3,1,4]>", self.add("Reshape", fused, "thirds"))
        q, k, v = (self.add("Gather", parts, index) for index in ("first", "second", "third"))
        x = self.add("Add", x, self.attend(q, k, v, bias=True))
        return self.add("Add", x, self.feed_forward(self.layer_norm(x)))

    def llama(self, x: str) -> str:
        h = self.rms_norm(x)
        q, k, v = (self.heads(self.linear(h, self.width, self.width, bias=False)) for _ in range(3))
        x = self.add("Add", x, self.attend(self.rotate(q), self.rotate(k), v, bias=False))
        h = self.rms_norm(x)
        gate, up = (self.linear(h, self.width, 3 * self.width, bias=False) for _ in range(2))
        hidden = self.add("Mul", self.add("Mul", gate, self.add("Sigmoid", gate)), up)
        return self.add("Add", x, self.linear(hidden, 3 * self.width, self.width, bias=False))


def transformer(
    architecture: str,
    layers: int,
    width: int = 128,
    tokens: int = 64,
    model: Transformer | None = None,
) -> Case:
    """`architecture` is "bert", "vit" or "llama"."""
    model = model or Transformer(width)
    x = model.add("Gather", model.weight(50, width), "ids")
    for _ in range(layers):
        x = getattr(model, architecture)(x)
    graph = f"""(int64[1,{tokens}] ids, float[{tokens},1] positions, float[{HEAD // 2}] Rates,
        {", ".join(model.inputs)}) => (y)
    <int64[4] heads = {{0,0,-1,{HEAD}}}, int64[5] thirds = {{0,0,3,-1,{HEAD}}},
     int64[3] whole = {{0,0,-1}}, int64[1] last = {{-1}}, int64[1] start = {{0}},
     int64[1] middle = {{{HEAD // 2}}}, int64[1] end = {{{HEAD}}}, int64 first = {{0}},
     int64 second = {{1}}, int64 third = {{2}}, float two = {{2}}, float epsilon = {{1e-6}},
     float scale = {{{HEAD**-0.25}}}> {{
        half = Mul(positions, Rates)  angles = Concat<axis=-1>(half, half)
        cos = Cos(angles)  sin = Sin(angles)
        {"  ".join(model.nodes)}  y = Identity({x}) }}"""
    return Case(f"{architecture}{layers}", graph, ranges={"ids": (0, 49)})
