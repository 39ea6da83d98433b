// Folds a launch that only normalises rows into the matmul that reads them.
//
// With r = rsqrt(power + epsilon) for each row, and W' the weights scaled by the gain:
//
//   (norm(x) * gain + shift) W  =  r * (x W' - mean * columnSums(W')) + shift W
//
// The tensor cores read x as it is stored, and all that follows is FP32, so nothing can overflow
// that did not before. The column sums are those of W' after rounding, so the mean cancels.
//
// Variants share their weights, so one in which that does not pay still uses W', and keeps only
// norm(x) in a launch of its own.
//
// Where the weights cannot take the gain, or the identity does not hold, InlineNorms.h has a way
// for few rows.

#include "ChunkNorms.h"
#include "GroupEdits.h"
#include "InlineNorms.h"

#include "ridgeline/Dialect/Graph/Notes.h"
#include "ridgeline/Dialect/Graph/Quantization.h"
#include "ridgeline/Dialect/Graph/Variants.h"
#include "ridgeline/Reference/Evaluate.h"
#include "ridgeline/Target/Roots/Domain.h"
#include "ridgeline/Target/Roots/RowStatistics.h"
#include "ridgeline/Target/Roots/Schedules.h"
#include "ridgeline/Target/Roots/Storage.h"
#include "ridgeline/Transforms/Fusion/Passes.h"
#include "ridgeline/Transforms/Simplify/Rewrite.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <cmath>
#include <fmt/format.h>

namespace ridgeline {
#define GEN_PASS_DEF_FOLDNORMSPASS
#include "ridgeline/Transforms/Fusion/Passes.h.inc"
} // namespace ridgeline

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;
using fusion::getInside;
using fusion::getOutside;
using kernel::GroupOp;

/// What `value` is before any reshapes, and before any casts to f32 or to the type `narrow`.
static Value skipRetyping(Value value, Type narrow) {
  auto isHarmless = [&](CastOp cast) {
    Type type = getElementType(cast);
    return isa<FloatType>(getElementType(cast.getInput())) && (type.isF32() || type == narrow);
  };
  for (Operation *op = value.getDefiningOp();
       op && (isa<ReshapeOp>(op) || (isa<CastOp>(op) && isHarmless(cast<CastOp>(op))));
       op = value.getDefiningOp())
    value = op->getOperand(0);
  return value;
}

namespace {
/// A row group that computes norm(input) * gain + shift, and the matmul that it feeds.
class NormFold {
public:
  NormFold(GroupOp rows, GroupOp user, MatmulOp matmul)
      : rows(rows), user(user), matmul(matmul), type(getElementType(matmul.getLhs())),
        depth(getShape(matmul.getLhs()).back()) {}

  /// Why the norm has to keep its launch, or else nothing, and then the rest may be called.
  std::optional<std::string> explainRefusal();
  /// Settles what is best measured, and says why folding would still be slower, if it would.
  std::optional<std::string> explainCost(const Gpu &gpu);
  /// Moves the gain and the shift into the matmul and, if `isWhole`, the statistics too.
  void apply(bool isWhole);

private:
  Value takeVector(Value &value, BinaryKind kind) const;
  bool matchNorm();
  bool measureGain();
  void dropGainAndShift();
  /// A gain or a shift as an f32 vector, outside the groups.
  Value widenVector(graph::Builder &builder, Value vector) const;

  GroupOp rows, user;
  MatmulOp matmul;
  Type type;
  Expr depth;
  NormOp norm;
  /// The constants may be null, and the weight has a row for each column of the result.
  Value input, gain, shift, weight;
  /// A power of two that moves from the gain to r, and leaves the greatest gain at most 1.
  double gainScale = 1;
  bool measuresChunks = false;
};
} // namespace

/// If `value` combines something with a constant for each column, steps to that and gives this.
Value NormFold::takeVector(Value &value, BinaryKind kind) const {
  auto op = getDefiningOp<BinaryOp>(value, kind);
  if (!op || getShape(value).empty() || getShape(value).back() != depth)
    return {};
  Value source = skipBroadcast(op.getRhs());
  Value constant = isConstant(source) ? source : getOutside(source);
  if (!constant || !isConstant(constant) ||
      product(ArrayRef(getShape(constant)).take_back()) != getElementCount(constant))
    return {};
  value = skipRetyping(op.getLhs(), type);
  return constant;
}

bool NormFold::matchNorm() {
  Value value = skipRetyping(rows.getBody()->getTerminator()->getOperand(0), type);
  shift = takeVector(value, BinaryKind::Add);
  gain = takeVector(value, BinaryKind::Mul);
  norm = value.getDefiningOp<NormOp>();
  return norm && getShape(norm).back() == depth;
}

Value NormFold::widenVector(graph::Builder &builder, Value vector) const {
  Value copy = rebuild(builder, vector.getDefiningOp(), {});
  Value flat = builder.reshape(copy, getElementCount(copy));
  return builder.broadcast(builder.cast(flat, builder.builder.getF32Type()), depth);
}

/// Fails for a gain that would push ordinary weights toward the bottom of FP16's range.
bool NormFold::measureGain() {
  constexpr double maxSpread = 64;
  OpBuilder position(rows);
  graph::Builder builder(position, rows.getLoc());
  double greatest = 0, total = 0;
  llvm::Error error =
      reference::streamConstant(widenVector(builder, gain), [&](reference::Bytes bytes) {
        for (size_t offset = 0; offset < bytes.size(); offset += sizeof(float)) {
          float element = 0;
          std::memcpy(&element, bytes.data() + offset, sizeof(float));
          greatest = std::max<double>(greatest, std::abs(element));
          total += std::abs(element);
        }
        return true;
      });
  if (llvm::errorToBool(std::move(error)) || !std::isfinite(total) || greatest < 0x1p-32 ||
      greatest > 0x1p32)
    return false;
  gainScale = std::exp2(std::ceil(std::log2(greatest)));
  return !type.isF16() || greatest <= maxSpread * total / double(depth.getConstant());
}

std::optional<std::string> NormFold::explainCost(const Gpu &gpu) {
  FailureOr<MatmulProblem> problem = getMatmulProblem(user);
  if (failed(problem))
    return "the matmul cannot be priced";
  double plain = price(*problem, chooseSchedule(*problem, gpu), gpu).microseconds;
  auto priceRows = [&](int64_t length) {
    MatmulSchedule schedule = chooseScheduleWithStatistics(*problem, length, gpu);
    return price(*problem, schedule, gpu).microseconds +
           getRowStatisticsMicroseconds(*problem, schedule, length, gpu) - plain;
  };
  double added = priceRows(depth.getConstant());
  // A chunk's mean would lose too many digits in the rows' type.
  if (!norm.getCentered())
    if (std::optional<double> storing = fusion::priceChunkNorms(input, gpu)) {
      double byChunks = *storing + priceRows(depth.getConstant() / epilogueLanes);
      measuresChunks = byChunks < added;
      added = std::min(added, byChunks);
    }
  int64_t bytes = getByteCount(input.getType()).getTypical();
  int64_t flops = getElementCount(input).getTypical() * getElementWork(norm);
  double saved = priceMemoryBound(2 * bytes, flops, bytes / vectorBytes, gpu).microseconds;
  if (added < saved)
    return std::nullopt;
  return fmt::format("reading the rows again there would take {:.1f} us, to save {:.1f} us", added,
                     saved);
}

std::optional<std::string> NormFold::explainRefusal() {
  if (isNarrowProduct(matmul))
    return "the matmul is quantized";
  if (!matchNorm())
    return "more than a constant gain and shift lies between the two";

  input = getOutside(skipRetyping(norm.getInput(), Float32Type::get(rows.getContext())));
  if (!input || getElementType(input) != type || getRank(input) == 0 ||
      getShape(input).back() != depth)
    return "its input is not in memory in the form that the matmul would read";
  if (!depth.isConstant() || depth == 0 || !depth.isMultipleOf(getVectorElements(input)))
    return "its rows are not a fixed multiple of 16 bytes";
  // In 16 bits, x has already lost more to a large mean than cancelling it in FP32 will.
  if (norm.getCentered() && type.isF32())
    return "subtracting the mean after the product would lose FP32's digits";

  auto transpose = matmul.getRhs().getDefiningOp<TransposeOp>();
  weight = transpose ? getOutside(transpose.getInput()) : Value();
  if (!weight || !isConstant(weight))
    return "the matmul's other operand is not a weight";
  if (gain && !(weight.hasOneUse() && transpose->hasOneUse() && transpose.getInput().hasOneUse()))
    return "the weight has other users, and would be stored twice";
  if (gain && !measureGain())
    return "its gain is too uneven to go into the weights";
  return std::nullopt;
}

void NormFold::dropGainAndShift() {
  OpOperand &result = rows.getBody()->getTerminator()->getOpOperand(0);
  OpBuilder position(result.getOwner());
  graph::Builder builder(position, norm.getLoc());
  result.set(builder.reshape(builder.cast(norm, type), getShape(result.get())));
}

void NormFold::apply(bool isWhole) {
  Value norms = isWhole && measuresChunks ? fusion::storeChunkNorms(input) : Value();
  if (isWhole)
    user->setLoc(FusedLoc::get(user.getContext(), {rows.getLoc(), user.getLoc()}));
  else
    dropGainAndShift();
  OpBuilder before(user), position(matmul);
  graph::Builder outer(before, weight.getLoc()), inner(position, norm.getLoc());
  Type f32 = before.getF32Type();
  auto scaleRows = [&](Value vector) {
    return outer.binary(BinaryKind::Mul, outer.cast(weight, f32),
                        outer.broadcast(vector, getShape(weight)));
  };
  Value scaled = weight;
  if (gain) {
    Value factors = widenVector(outer, gain);
    factors = outer.binary(BinaryKind::Mul, factors, outer.splatLike(factors, 1 / gainScale));
    scaled = foldToConstant(outer, outer.cast(scaleRows(factors), type));
  }

  Exprs shape = getShape(matmul);
  Value x = matmul.getLhs();
  if (isWhole)
    x = inner.reshape(getInside(user, input), getShape(x));
  Value y =
      inner.create<MatmulOp>(getTensorType(shape, f32), x,
                             inner.transpose(getInside(user, scaled), {1, 0}), matmul.getTf32());
  y.getDefiningOp()->setLoc(matmul.getLoc());
  auto sumForEachColumn = [&](Value terms) {
    Value sums = outer.reshape(outer.reduce(ReduceKind::Sum, terms, 1), shape.back());
    return inner.broadcast(getInside(user, foldToConstant(outer, sums)), shape);
  };
  if (isWhole) {
    RowStatistics statistics =
        RowStatistics::build(inner, norms ? getInside(user, norms) : x, norm.getCentered());
    if (statistics.mean) {
      Value means = inner.broadcast(statistics.mean, shape);
      y = inner.binary(
          BinaryKind::Sub, y,
          inner.binary(BinaryKind::Mul, means, sumForEachColumn(outer.cast(scaled, f32))));
    }
    Value r = statistics.power;
    r = inner.binary(BinaryKind::Add, r, inner.splatLike(r, norm.getEpsilon().convertToFloat()));
    r = inner.unary(UnaryKind::Rsqrt, r);
    if (gainScale != 1)
      r = inner.binary(BinaryKind::Mul, r, inner.splatLike(r, gainScale));
    y = inner.binary(BinaryKind::Mul, y, inner.broadcast(r, shape));
  } else if (gainScale != 1) {
    y = inner.binary(BinaryKind::Mul, y, inner.splatLike(y, gainScale));
  }
  if (shift)
    y = inner.binary(BinaryKind::Add, y, sumForEachColumn(scaleRows(widenVector(outer, shift))));
  if (y.getType() != matmul.getType()) {
    y = inner.cast(y, getElementType(matmul));
    y.getDefiningOp()->setDiscardableAttr(unroundedAttrName, position.getUnitAttr());
  }
  matmul.replaceAllUsesWith(y);
}

/// Why `rows` would have to run even if `matmul` did not need it to.
static std::optional<std::string> explainOtherUses(GroupOp rows, MatmulOp matmul) {
  if (rows.getNumResults() != 1)
    return "this launch has other results too";
  Value inside = matmul.getLhs();
  while (inside.hasOneUse() && inside.getDefiningOp<ReshapeOp>())
    inside = inside.getDefiningOp()->getOperand(0);
  if (!rows->hasOneUse() || !inside.hasOneUse())
    return "its result has other users, and must be stored anyway";
  if (!isa<BlockArgument>(inside) || getRank(matmul) != 2)
    return "the matmul does not read its result as one matrix";
  return std::nullopt;
}

/// Takes the norm of `rows` into `matmul` in one of the two ways, or else says why not.
static std::optional<std::string> foldNorm(GroupOp rows, MatmulOp matmul, const Gpu &gpu) {
  if (std::optional<std::string> refusal = explainOtherUses(rows, matmul))
    return refusal;
  auto user = matmul->getParentOfType<GroupOp>();
  NormFold fold(rows, user, matmul);
  if (std::optional<std::string> refusal = fold.explainRefusal()) {
    std::optional<std::string> second = fusion::inlineNorm(rows, user, gpu);
    return second ? *refusal + ", and " + *second : second;
  }
  std::optional<std::string> refusal = fold.explainCost(gpu);
  if (!refusal || getVariantSize(rows->getParentOp()))
    fold.apply(/*isWhole=*/!refusal);
  return refusal;
}

/// A matmul, in a later group, whose left operand is a view of a result of `rows`.
static MatmulOp findMatmulAfter(GroupOp rows) {
  for (Operation *user : rows->getUsers())
    if (auto group = dyn_cast<GroupOp>(user))
      if (auto matmul = dyn_cast_or_null<MatmulOp>(findRoot(group));
          matmul && group.getRoot() == kernel::RootKind::Matmul)
        if (Value base = getViewBase(matmul.getLhs());
            base && getOutside(base).getDefiningOp() == rows)
          return matmul;
  return {};
}

namespace {
struct FoldNorms : ridgeline::impl::FoldNormsPassBase<FoldNorms> {
  using FoldNormsPassBase::FoldNormsPassBase;

  void runOnOperation() override {
    const Gpu *target = findGpu(gpu, getOperation());
    if (!target)
      return signalPassFailure();
    // In program order, a matmul cannot take in a second norm from before the first.
    auto norms = llvm::make_filter_range(getOperation().getOps<GroupOp>(), [](GroupOp group) {
      return group.getRoot() == kernel::RootKind::Row && !group.getOps<NormOp>().empty();
    });
    for (GroupOp rows : llvm::to_vector(norms))
      if (MatmulOp matmul = findMatmulAfter(rows))
        if (std::optional<std::string> refusal = foldNorm(rows, matmul, *target))
          rows.setReason("the norm is not folded into the matmul after it: " + *refusal);
    fusion::removeUnused(getOperation().front());
  }
};
} // namespace
