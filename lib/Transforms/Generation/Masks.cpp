// Lists the few values that the elements of a mask can have, wherever they lie in it.
//
//   select (key >= 1), -3.4e38, 0    has  -3.4e38 or 0
//   that times 0                     has  0

#include "Masks.h"

#include "ridgeline/Dialect/Graph/Builder.h"
#include "ridgeline/Dialect/Graph/IndexMaps.h"

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;

/// Empty if they are not known.
using Values = SmallVector<double, 4>;

static double roundTo(Type type, double value) {
  return FloatAttr::get(type, value).getValueAsDouble();
}

static std::optional<double> apply(Operation *op, double lhs, double rhs) {
  if (auto compare = dyn_cast<CompareOp>(op))
    return compare.getKind() == CompareKind::Eq ? std::optional<double>(lhs == rhs) : std::nullopt;
  Type type = getElementType(op->getResult(0));
  switch (cast<BinaryOp>(op).getKind()) {
  case BinaryKind::Add:
    return roundTo(type, lhs + rhs);
  case BinaryKind::Sub:
    return roundTo(type, lhs - rhs);
  case BinaryKind::Mul:
    return roundTo(type, lhs * rhs);
  default:
    return std::nullopt;
  }
}

namespace {
class Lister {
public:
  Values list(Value value) {
    constexpr size_t maxValues = 8;
    Operation *op = value.getDefiningOp();
    Values values = op && --budget >= 0 ? listResult(op) : Values();
    values.erase(llvm::unique(values), values.end());
    return values.size() <= maxValues ? values : Values();
  }

private:
  Values listAll(ValueRange pieces) {
    Values all;
    for (Value piece : pieces) {
      Values values = list(piece);
      if (values.empty())
        return {};
      all.append(values);
    }
    return all;
  }

  Values listResult(Operation *op) {
    if (std::optional<double> splat = getFloatSplat(op->getResult(0)))
      return {*splat};
    if (isView(op) || isa<ConcatOp, PadOp>(op))
      return listAll(op->getOperands());
    if (auto select = dyn_cast<SelectOp>(op)) {
      Values conditions = list(select.getCondition());
      if (conditions.size() != 1)
        return listAll(op->getOperands().drop_front());
      return list(conditions.front() == 0 ? select.getOnFalse() : select.getOnTrue());
    }
    if (!isa<CastOp, BinaryOp, CompareOp>(op) || !isa<FloatType>(getElementType(op->getOperand(0))))
      return {};
    Type type = getElementType(op->getResult(0));
    Values results, lhs = list(op->getOperand(0));
    if (isa<CastOp>(op))
      return isa<FloatType>(type)
                 ? llvm::map_to_vector<4>(lhs, [&](double x) { return roundTo(type, x); })
                 : Values();
    for (double rhs : list(op->getOperand(1)))
      for (double element : lhs) {
        std::optional<double> result = apply(op, element, rhs);
        if (!result)
          return {};
        results.push_back(*result);
      }
    return results;
  }

  int budget = 128;
};
} // namespace

bool generation::isAlwaysZero(Value mask) {
  Values values = Lister().list(mask);
  return !values.empty() && llvm::all_of(values, [](double value) { return value == 0; });
}
