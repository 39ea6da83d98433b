// Rules for ONNX Runtime's attention operators and its rotary embedding.
//
// Each attention becomes a matmul, elementwise ops, a softmax and a matmul, which is the form that
// `recognize-attention` makes one launch of. Heads are [batch, heads, tokens, width] throughout.

#include "Measure.h"
#include "Rules/Rules.h"
#include "ridgeline/Dialect/Graph/ElementExpr.h"

#include <cmath>

using namespace ridgeline;
using namespace ridgeline::importer;

//===--- Heads ---===//

/// Takes [batch, tokens, heads * width].
static Value splitHeads(Node &node, Value tokens, const Expr &heads) {
  expectRank(expectFloats(tokens), 3, 3);
  Exprs shape = getShape(tokens);
  Value split = node.reshape(tokens, {shape[0], shape[1], heads, floorDiv(shape[2], heads)});
  return node.moveAxis(split, 2, 1);
}

static Value mergeHeads(Node &node, Value heads) {
  return node.flattenFrom(node.moveAxis(heads, 1, 2), 2);
}

/// The entry `index` of `axis`, without that axis.
static Value pick(Node &node, Value packed, int64_t axis, int64_t index) {
  Exprs shape = getShape(packed);
  shape.erase(shape.begin() + axis);
  return node.reshape(node.sliceAxis(packed, axis, index, 1), shape);
}

/// Cuts the last axis into queries, keys and values.
static SmallVector<Value, 3> splitColumns(Node &node, Value packed, ArrayRef<Expr> widths) {
  node.requireEqual(getShape(packed).back(), widths[0] + widths[1] + widths[2],
                    "the width of the queries, keys and values together");
  SmallVector<Value, 3> parts;
  for (Expr start; const Expr &width : widths) {
    node.requireAtMost(1, width, "the width of the queries, keys or values");
    parts.push_back(node.sliceAxis(packed, getRank(packed) - 1, start, width));
    start += width;
  }
  return parts;
}

/// `tables` is the index of the cosines, which the sines follow. `positions` is [batch, tokens].
static Value rotateHeads(Node &node, Value heads, size_t tables, Value positions, const Expr &half,
                         bool isInterleaved) {
  Exprs shape = getShape(heads);
  node.requireAtMost(2 * half, shape[3], "the rotated width");
  auto getAngles = [&](size_t index) {
    expectRank(node.input(index), 2, 2);
    node.requireAtMost(half, getShape(node.input(index))[1], "half of the rotated width");
    Value table = node.sliceAxis(node.input(index), 1, 0, half);
    Value angles = node.take(table, 0, node.broadcast(positions, {shape[0], shape[2]}));
    return node.reshape(angles, {shape[0], 1, shape[2], half});
  };
  Value cosine = getAngles(tables), sine = getAngles(tables + 1);
  return rotatePairs(node, heads, cosine, sine, half, isInterleaved);
}

static Value importRotaryEmbedding(Node &node) {
  enum { Input, Positions, Cosines };
  Value heads = expectFloats(node.input());
  expectRank(heads, 3, 4);
  expectRank(node.input(Cosines), 2, 2);
  bool isMerged = getRank(heads) == 3, hasCount = node.getFlag("num_heads");
  Expr rotated = node.getFlag("rotary_embedding_dim")
                     ? getCountAttribute(node, "rotary_embedding_dim")
                     : 2 * getShape(node.input(Cosines))[1];
  node.requireEqual(mod(rotated, 2), 0, "the rotated width must be even");
  if (isMerged)
    heads = splitHeads(node, heads,
                       hasCount ? getCountAttribute(node, "num_heads")
                                : floorDiv(getShape(heads)[2], rotated));

  // One number is the position of the first token.
  Value positions = expectIntegers(node.input(Positions));
  if (getRank(positions) < 2)
    positions = node.add(node.iota(getShape(heads)[2], getElementType(positions)),
                         node.reshape(positions, {}));
  heads = rotateHeads(node, heads, Cosines, positions, floorDiv(rotated, 2),
                      node.getFlag("interleaved"));
  return isMerged ? mergeHeads(node, heads) : heads;
}

//===--- Scores ---===//

/// Repeats each head for a group of adjacent ones.
static Value repeatHeads(Node &node, Value heads, const Expr &count) {
  Exprs shape = getShape(heads);
  Exprs grouped = {shape[0], shape[1], floorDiv(count, shape[1]), shape[2], shape[3]};
  Value repeated =
      node.broadcast(node.reshape(heads, {shape[0], shape[1], 1, shape[2], shape[3]}), grouped);
  return node.reshape(repeated, {shape[0], count, shape[2], shape[3]});
}

/// The scaled products, in float32: [batch, heads, queries, keys].
static Value getScores(Node &node, Value queries, Value keys) {
  Exprs shape = getShape(queries);
  double scale = node.getFloat("scale");
  if (scale == 0 && !shape[3].isConstant())
    fail("it needs a scale, since the size of a head, {}, is not fixed", shape[3].str());
  if (scale == 0)
    scale = 1 / std::sqrt(double(shape[3].getConstant()));
  Value columns = node.moveAxis(repeatHeads(node, keys, shape[1]), 3, 2);
  return node.mul(node.widen(node.matmul(queries, columns)), scale);
}

static Value addScoreBias(Node &node, Value scores, Value bias) {
  expectRank(bias, 4, 4);
  return node.add(scores, node.broadcast(node.widen(bias), getShape(scores)));
}

/// Each score's position along `axis`, in a shape that broadcasts to the scores.
static Value getPositions(Node &node, Value scores, int64_t axis) {
  return node.alignTo(node.iota(getShape(scores)[axis], node.builder.getI32Type()), axis, 4);
}

static Value keepIf(Node &node, Value scores, CompareKind kind, Value position) {
  return node.select(node.compare(kind, getPositions(node, scores, 3), position), scores,
                     -INFINITY);
}

/// The last query sees all keys, and each one before it a key less.
static Value hideFuture(Node &node, Value scores) {
  Exprs shape = getShape(scores);
  return keepIf(node, scores, CompareKind::Le,
                node.add(getPositions(node, scores, 2), shape[3] - shape[2]));
}

/// Gives [batch, queries, heads * width].
static Value mixValues(Node &node, Value scores, Value values) {
  Value weights =
      node.cast(node.create<graph::SoftmaxOp>(scores, /*log=*/false), getElementType(values));
  return mergeHeads(node, node.matmul(weights, repeatHeads(node, values, getShape(scores)[1])));
}

//===--- Attention and MultiHeadAttention ---===//

/// Which of the `scores` a mask lets through.
static Value getVisible(Node &node, Value scores, Value mask) {
  expectRank(expectIntegers(mask), 1, 3);
  Exprs shape = getShape(mask);
  if (shape.size() > 1) {
    shape.insert(shape.begin() + 1, 4 - shape.size(), 1);
    return node.reshape(node.compare(CompareKind::Gt, mask, 0), shape);
  }
  // The rows' ends come first. Their starts may follow, or else offsets that say nothing new.
  Expr batch = getShape(scores)[0];
  bool hasStarts = shape[0] == 2 * batch;
  if (!hasStarts && shape[0] != 3 * batch + 2)
    mask = node.conform(mask, batch, "its mask");
  auto compareWith = [&](CompareKind kind, const Expr &start) {
    Value limits = node.cast(node.sliceAxis(mask, 0, start, batch), node.builder.getI32Type());
    return node.compare(kind, getPositions(node, scores, 3), node.alignTo(limits, 0, 4));
  };
  Value visible = compareWith(CompareKind::Lt, 0);
  return hasStarts ? node.binary(BinaryKind::And, visible, compareWith(CompareKind::Ge, batch))
                   : visible;
}

/// `mask` and `bias` are the indices of optional inputs.
static Value attend(Node &node, Value queries, Value keys, Value values, size_t mask, size_t bias) {
  Value scores = getScores(node, queries, keys);
  if (node.hasInput(bias))
    scores = addScoreBias(node, scores, node.input(bias));
  double penalty = node.getFloat("mask_filter_value");
  if (node.hasInput(mask)) {
    Value visible = getVisible(node, scores, node.input(mask));
    Value penalties = node.select(visible, node.scalar(0, getElementType(scores)), penalty);
    scores = node.add(scores, node.broadcast(penalties, getShape(scores)));
  }
  return mixValues(node, node.getFlag("unidirectional") ? hideFuture(node, scores) : scores,
                   values);
}

static Value importAttention(Node &node) {
  enum { Input, Weights, Bias, Mask, Past, ScoreBias };
  expectRank(node.input(), 3, 3);
  expectRank(node.input(Weights), 2, 2);
  Expr columns = getShape(node.input(Weights))[1];
  Value packed = node.matmul(node.input(), node.input(Weights));
  if (node.hasInput(Bias))
    packed = node.add(packed, node.conform(node.input(Bias), columns, "its bias"));
  Exprs widths =
      node.findList("qkv_hidden_sizes", SIZE_MAX).value_or(Exprs(3, floorDiv(columns, 3)));
  if (widths.size() != 3)
    fail("its qkv_hidden_sizes must be three numbers");
  SmallVector<Value, 3> parts = splitColumns(node, packed, widths);
  for (auto [index, part] : llvm::enumerate(parts)) {
    part = splitHeads(node, part, getCountAttribute(node, "num_heads"));
    if (index == 0 || !node.hasInput(Past))
      continue;
    expectRank(node.input(Past), 5, 5);
    node.requireEqual(getShape(node.input(Past))[0], 2, "the first axis of its input 'past'");
    part = node.concat({pick(node, node.input(Past), 0, int64_t(index) - 1), part}, 2);
  }
  if (node.isUsed(1))
    node.setOutput(
        1, node.reshape(node.concat({parts[1], parts[2]}, 0), join({Expr(2), getShape(parts[1])})));
  return attend(node, parts[0], parts[1], parts[2], Mask, ScoreBias);
}

/// The queries, keys and values of MultiHeadAttention: [batch, tokens, hidden], or heads already.
static SmallVector<Value, 3> unpackInputs(Node &node) {
  SmallVector<Value, 3> parts;
  while (parts.size() < 3) {
    Value input = expectFloats(node.input(parts.size()));
    expectRank(input, 3, 5);
    if (getRank(input) < 5) {
      parts.push_back(input);
      continue;
    }
    // [batch, tokens, heads, parts, width] holds all the parts that are still missing.
    auto count = int64_t(3 - parts.size());
    node.requireEqual(getShape(input)[3], count, "the number of packed tensors");
    for (int64_t index = 0; index < count; ++index)
      parts.push_back(node.flattenFrom(pick(node, input, 3, index), 2));
  }
  return parts;
}

static Value importMultiHeadAttention(Node &node) {
  enum { Bias = 3, Mask, ScoreBias, PastKeys };
  int64_t heads = getCountAttribute(node, "num_heads");
  SmallVector<Value, 3> parts = unpackInputs(node), biases;
  expectRank(parts[0], 3, 3);
  if (node.hasInput(Bias)) {
    expectRank(node.input(Bias), 1, 1);
    Expr width = getShape(parts[0])[2];
    biases = splitColumns(node, node.input(Bias),
                          {width, width, getShape(node.input(Bias))[0] - 2 * width});
  }
  for (auto [index, part] : llvm::enumerate(parts)) {
    // Keys and values that come as heads are a cache, and have had their bias.
    if (getRank(part) == 3)
      part = splitHeads(node, biases.empty() ? part : node.add(part, biases[index]), heads);
    node.requireEqual(getShape(part)[1], heads, "the number of heads");
    if (index == 0)
      continue;
    // ONNX Runtime's own kernels disagree on where the diagonal would lie otherwise.
    if (node.getFlag("unidirectional"))
      node.requireEqual(getShape(part)[2], getShape(parts[0])[2],
                        "the new keys and the queries of unidirectional attention");
    if (node.hasInput(PastKeys))
      part = node.concat({node.input(PastKeys + index - 1), part}, 2);
    node.setOutput(index, part);
  }
  return attend(node, parts[0], parts[1], parts[2], Mask, ScoreBias);
}

//===--- GroupQueryAttention ---===//

namespace {
/// Each row of the batch has its own number of past tokens, at the start of a cache of any length.
class GroupQueryAttention {
public:
  explicit GroupQueryAttention(Node &node) : node(node), index(node.builder.getI32Type()) {}

  Value emit() {
    SmallVector<Value, 3> parts = getHeads();
    Exprs shape = getShape(parts[0]);
    Value lastKeys = node.conform(expectIntegers(node.input(LastKeys)), shape[0], "its seqlens_k");
    lastKeys = node.alignTo(node.cast(lastKeys, index), 0, 2);
    // A prompt has no past, and its shorter rows end in padding.
    Value starts = node.binary(BinaryKind::Max, node.sub(lastKeys, shape[2] - 1), 0);
    Value positions = node.add(starts, node.iota(shape[2], index));

    bool isInterleaved = node.getFlag("rotary_interleaved");
    if (node.getFlag("do_rotary")) {
      expectRank(node.input(Cosines), 2, 2);
      Value turns = node.hasInput(Positions) ? getGivenPositions(shape[2]) : positions;
      for (Value &part : llvm::drop_end(parts))
        part = rotateHeads(node, part, Cosines, turns, getShape(node.input(Cosines))[1],
                           isInterleaved);
    }
    Value keys = parts[1], values = parts[2];
    if (node.hasInput(PastKeys) && onlyAppends(lastKeys, shape[2])) {
      keys = node.concat({node.input(PastKeys), keys}, 2);
      values = node.concat({node.input(PastValues), values}, 2);
    } else if (node.hasInput(PastKeys)) {
      Value sources = findSources(starts, shape[2]);
      keys = updateCache(node.input(PastKeys), keys, sources);
      values = updateCache(node.input(PastValues), values, sources);
    }
    node.setOutput(1, keys);
    node.setOutput(2, values);

    bool isCausal = node.getFlag("causal");
    Value ends = isCausal ? node.binary(BinaryKind::Min, positions, lastKeys) : lastKeys;
    ends = node.reshape(ends, {shape[0], 1, getShape(ends)[1], 1});
    return attendUpTo(parts[0], keys, values, ends, isCausal);
  }

private:
  enum {
    Queries,
    Keys,
    Values,
    PastKeys,
    PastValues,
    LastKeys,
    Total,
    Cosines,
    Sines,
    Positions,
    ScoreBias,
    Sinks
  };

  SmallVector<Value, 3> getHeads() {
    int64_t heads = getCountAttribute(node, "num_heads"),
            shared = getCountAttribute(node, "kv_num_heads");
    if (heads % shared != 0)
      fail("its kv_num_heads, {}, does not divide its num_heads, {}", shared, heads);
    Value queries = node.input(Queries);
    expectRank(queries, 3, 3);
    SmallVector<Value, 3> parts;
    if (node.hasInput(Keys)) {
      parts = {queries, node.input(Keys), node.input(Values)};
    } else {
      Expr width = floorDiv(getShape(queries)[2], heads + 2 * shared);
      parts = splitColumns(node, queries, {heads * width, shared * width, shared * width});
    }
    parts[0] = splitHeads(node, parts[0], heads);
    Exprs shape = getShape(parts[0]);
    shape[1] = shared;
    for (Value &part : llvm::drop_begin(parts))
      part = node.conform(splitHeads(node, part, shared), shape, "a tensor of keys or values");
    return parts;
  }

  Value getTotal() { return node.reshape(expectIntegers(node.input(Total)), {}); }

  /// The schema has a prompt count on from the very first of its `position_ids`.
  Value getGivenPositions(const Expr &count) {
    Value given = expectIntegers(node.input(Positions));
    expectRank(given, 2, 2);
    node.requireAtMost(1, graph::getElementCount(given), "the number of position_ids");
    Value counted =
        node.add(node.slice(given, {0, 0}, {1, 1}), node.iota(count, getElementType(given)));
    return node.select(node.compare(CompareKind::Eq, getTotal(), count), counted, given);
  }

  /// Whether the cache is known to be full in every row, as it is under a mask of ones.
  bool onlyAppends(Value lastKeys, const Expr &count) {
    expectRank(node.input(PastKeys), 4, 4);
    Expr total = getShape(node.input(PastKeys))[2] + count;
    return graph::findUniformElement(lastKeys) == total - 1 &&
           graph::findUniformElement(getTotal()) == total;
  }

  /// For each place in the new cache, its place among the old cache, the new tokens and one zero.
  /// With a cache of 4, 2 past tokens and 1 new one, that is 0, 1, 4, 5.
  Value findSources(Value starts, const Expr &count) {
    Expr old = getShape(node.input(PastKeys))[2];
    Value total = getTotal();
    Expr length = max(old, node.getEvaluator().lookUp(total)
                               ? node.getInputExpr(Total)
                               : readCount(node, total, old + count, node.data.inputs[Total]));
    Value places = node.iota(length, index), offsets = node.sub(places, starts);
    Value sources = node.select(node.compare(CompareKind::Lt, offsets, 0), places,
                                node.add(node.binary(BinaryKind::Min, offsets, count), old));
    // A past that the caches cannot hold is reported, as an index out of range.
    Value fits = node.compare(CompareKind::Le, starts, min(old, length - count));
    return node.select(fits, sources, old + count + 1);
  }

  Value appendZero(Value heads) { return node.pad(heads, 0, Exprs(4), {0, 0, 1, 0}); }

  Value updateCache(Value past, Value heads, Value sources) {
    Value all = appendZero(node.concat({past, heads}, 2));
    Exprs shape = getShape(all);
    shape[2] = getShape(sources)[1];
    return node.gather(all, node.reshape(sources, {getShape(sources)[0], 1, shape[2], 1}),
                       {0, 1, -1, 3}, shape);
  }

  /// `ends` holds the last key that each query sees.
  Value attendUpTo(Value queries, Value keys, Value values, Value ends, bool isCausal) {
    // A sink adds to the softmax's denominator alone, as one more key whose value is zero would.
    bool hasSink = node.getInt("smooth_softmax") == 1 || node.hasInput(Sinks);
    Expr length = getShape(keys)[2];
    Value scores = getScores(node, queries, hasSink ? appendZero(keys) : keys);
    if (double cap = node.getFloat("softcap"); cap > 0)
      scores = node.mul(node.unary(UnaryKind::Tanh, node.mul(scores, 1 / cap)), cap);
    if (node.hasInput(ScoreBias)) {
      Value bias = node.input(ScoreBias);
      expectRank(bias, 4, 4);
      Expr missing = getShape(scores)[3] - getShape(bias)[3];
      scores = addScoreBias(node, scores,
                            missing == 0 ? bias : node.pad(bias, 0, Exprs(4), {0, 0, 0, missing}));
    }
    scores = keepIf(node, scores, CompareKind::Le, ends);
    if (isCausal && node.getInt("local_window_size") != -1)
      scores = keepIf(node, scores, CompareKind::Gt,
                      node.sub(ends, getCountAttribute(node, "local_window_size")));
    // `ends` implies this mask, but only one that follows from shapes lets the kernel skip keys.
    if (!hasSink)
      return mixValues(node, isCausal ? hideFuture(node, scores) : scores, values);

    Value sinks = node.scalar(0, getElementType(scores));
    if (node.hasInput(Sinks)) {
      sinks = node.conform(node.input(Sinks), getShape(scores)[1], "its head_sink");
      sinks = node.alignTo(node.widen(sinks), 1, 4);
    }
    Value isSink = node.compare(CompareKind::Eq, getPositions(node, scores, 3), length);
    return mixValues(node, node.select(isSink, sinks, scores), appendZero(values));
  }

  Node &node;
  Type index;
};
} // namespace

ArrayRef<Rule> importer::getFusedAttentionRules() {
  static const Rule rules[] = {
      {"com.microsoft.Attention", anyOpset, importAttention,
       "No `do_rotary`, shared buffer or mask of four axes.",
       "<do_rotary=0, mask_filter_value=-10000.0, past_present_share_buffer=0, "
       "rotary_embedding_dim=0, scale=0.0>(input, weights, bias, mask_index, past, "
       "attention_bias)"},
      {"com.microsoft.MultiHeadAttention", anyOpset, importMultiHeadAttention,
       "No shared buffer, `cache_indirection` or `qk`.",
       "<mask_filter_value=-10000.0, scale=0.0>"
       "(query, key, value, bias, key_padding_mask, attention_bias, past_key, past_value)"},
      {"com.microsoft.GroupQueryAttention", anyOpset,
       [](Node &node) { return GroupQueryAttention(node).emit(); },
       "No quantized or window-sized cache, norm weights or `output_qk`.",
       "<causal=1, k_quant_type=\"NONE\", v_quant_type=\"NONE\", kv_cache_bit_width=0, "
       "local_window_size=-1, qk_norm_epsilon=0.000001, qk_output=0, scale=0.0, "
       "sliding_window_cache=0, smooth_softmax=-1, softcap=0.0>"
       "(query, key, value, past_key, past_value, seqlens_k, total_sequence_length, cos_cache, "
       "sin_cache, position_ids, attention_bias, head_sink)"},
      {"com.microsoft.RotaryEmbedding", anyOpset, importRotaryEmbedding, "No packed batching.",
       "<is_packed_batching=0, scale=1.0>(input, position_ids, cos_cache, sin_cache)"},
  };
  return rules;
}
