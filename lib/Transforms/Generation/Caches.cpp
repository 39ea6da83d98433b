// Proves, with index maps, that each element of a tensor comes from the right place in a cache.

#include "Caches.h"

#include "Elements.h"
#include "ridgeline/Dialect/Graph/IndexMaps.h"
#include "ridgeline/Support/Indexing.h"
#include "ridgeline/Transforms/Simplify/Rewrite.h"

#include <cmath>

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;
using generation::CacheUse;

namespace {
/// An element of a tensor, times a factor.
struct Trace {
  /// Goes back as far as ops only move, convert or scale the element.
  void followBack() {
    while (Operation *op = value.getDefiningOp()) {
      if (isView(op))
        coordinates = mapToOperand(op, coordinates);
      else if (!takesScale(op) && !keepsDigits(op))
        return;
      value = op->getOperand(0);
    }
  }

  /// A cache has the type of attention's operands, and so rounds to that alone.
  static bool keepsDigits(Operation *op) {
    auto isWide = [](Value x) {
      return isa<Float32Type, Float16Type, BFloat16Type>(getElementType(x));
    };
    return isa<CastOp>(op) && isWide(op->getOperand(0)) && isWide(op->getResult(0));
  }

  bool takesScale(Operation *op) {
    auto binary = dyn_cast<BinaryOp>(op);
    double constant = binary ? getFloatSplat(binary.getRhs()).value_or(0) : 0;
    if (!std::isnormal(constant) ||
        (binary.getKind() != BinaryKind::Mul && binary.getKind() != BinaryKind::Div))
      return false;
    scale *= binary.getKind() == BinaryKind::Mul ? constant : 1 / constant;
    return true;
  }

  Value value;
  Exprs coordinates;
  double scale = 1;
};
} // namespace

/// The concat of a past and one token that `trace` comes from, which it is then moved to.
static ConcatOp findAppend(Trace &trace, const Expr &past) {
  trace.followBack();
  auto concat = trace.value.getDefiningOp<ConcatOp>();
  bool appends = concat && concat.getInputs().size() == 2 &&
                 getShape(concat.getInputs()[0])[concat.getAxis()] == past &&
                 getShape(concat.getInputs()[1])[concat.getAxis()] == 1;
  return appends ? concat : ConcatOp();
}

static Value skipCastsAndReshapes(Value value) {
  for (Operation *op;
       (op = value.getDefiningOp()) && (isa<ReshapeOp>(op) || Trace::keepsDigits(op));)
    value = op->getOperand(0);
  return value;
}

std::optional<CacheUse> generation::traceToCache(Value tensor, int64_t heads, int64_t width,
                                                 const Expr &past, Locator locate) {
  // A first walk only finds the argument, which says how many heads share each of its own.
  Trace probe = {tensor, locate(0, 0, 0)};
  ConcatOp concat = findAppend(probe, past);
  if (!concat)
    return std::nullopt;
  probe.value = concat.getInputs()[0];
  probe.followBack();
  auto argument = dyn_cast<BlockArgument>(probe.value);
  Exprs shape = getShape(probe.value);
  int64_t shared = shape.size() == 4 ? shape[1].asConstant().value_or(0) : 0;
  if (!argument || shared < 1 || heads % shared != 0 || shape != Exprs{1, shared, past, width})
    return std::nullopt;

  Expr head = Expr::variable("head", shared), element = Expr::variable("element", width);
  Expr member = Expr::variable("member", heads / shared), key = Expr::variable("key", past + 1);
  Trace trace = {tensor, locate(head * (heads / shared) + member, key, element)};
  findAppend(trace, past);
  Expr &along = trace.coordinates[concat.getAxis()];
  if (along != key)
    return std::nullopt;
  along = Expr::variable("earlier", past);
  Trace earlier = {concat.getInputs()[0], trace.coordinates};
  earlier.followBack();
  if (earlier.scale != 1 || earlier.coordinates != Exprs{0, head, along, element})
    return std::nullopt;
  along = 0;
  Value fresh = concat.getInputs()[1];
  if (!hasFixedShape(fresh) || getElementCount(fresh) != shared * width ||
      linearize(trace.coordinates, getShape(fresh)) != head * width + element)
    return std::nullopt;
  return CacheUse{argument, skipCastsAndReshapes(fresh), trace.scale};
}

bool generation::extendsCache(Value result, const CacheUse &use, const Expr &past) {
  Exprs shape = getShape(use.past);
  shape[2] += 1;
  if (getShape(result) != shape)
    return false;
  std::optional<CacheUse> kept =
      traceToCache(result, shape[1].getConstant(), shape[3].getConstant(), past,
                   [](const Expr &head, const Expr &key, const Expr &element) {
                     return Exprs{0, head, key, element};
                   });
  return kept && kept->past == use.past && kept->scale == 1 && kept->fresh == use.fresh;
}
