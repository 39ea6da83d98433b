// Evaluates a model's function: checks its inputs, reads the symbols off them, and runs its body.

#include "ridgeline/Reference/Evaluate.h"

#include "PagedAttention.h"
#include "ridgeline/Reference/Updates.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <fmt/ranges.h>

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::reference;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

static Error refuseInput(func::FuncOp model, BlockArgument argument, const Tensor &input) {
  auto name = model.getArgAttrOfType<StringAttr>(argument.getArgNumber(), graph::nameAttrName);
  return createStringError(fmt::format("input '{}' is {} [{}], but the model expects {} {}",
                                       name ? name.str() : std::to_string(argument.getArgNumber()),
                                       getName(input.getType()), fmt::join(input.getShape(), ", "),
                                       getName(getHostType(argument)),
                                       toString(graph::getShape(argument))));
}

/// Shapes were simplified with the symbols' ranges, so outside those the graph means nothing.
static Error bindSymbol(const Symbol &symbol, int64_t value, Interpreter &interpreter) {
  if (value < symbol.min || value > symbol.max)
    return createStringError(fmt::format("dimension '{}' is {}, outside its range of {} to {}",
                                         symbol.name, value, symbol.min, symbol.max));
  if (value % symbol.divisor != 0)
    return createStringError(fmt::format("dimension '{}' is {}, which is not a multiple of {}",
                                         symbol.name, value, symbol.divisor));
  interpreter.symbols.try_emplace(symbol.name, value);
  return Error::success();
}

Expected<BoundModel> BoundModel::bind(func::FuncOp model, ArrayRef<Tensor> inputs) {
  if (inputs.size() != model.getNumArguments())
    return createStringError(fmt::format("the model has {} inputs, but {} were given",
                                         model.getNumArguments(), inputs.size()));
  Interpreter interpreter;
  for (auto [argument, input] : llvm::zip(model.getArguments(), inputs)) {
    Exprs shape = graph::getShape(argument);
    if (input.getType() != getHostType(argument) || input.getShape().size() != shape.size())
      return refuseInput(model, argument, input);
    for (auto [extent, value] : llvm::zip(shape, input.getShape()))
      if (const Symbol *symbol = extent.asSymbol())
        if (Error error = bindSymbol(*symbol, value, interpreter))
          return error;
  }

  BoundModel bound;
  bound.symbols = std::move(interpreter.symbols);
  for (auto [argument, input] : llvm::zip(model.getArguments(), inputs))
    if (!bound.matches(argument, input))
      return refuseInput(model, argument, input);
  return bound;
}

std::optional<int64_t> BoundModel::evaluate(const Expr &expr) const {
  return expr.evaluate([&](const Atom &leaf) { return symbols.lookup(leaf.symbol.name); });
}

bool BoundModel::matches(Value value, const Tensor &tensor) const {
  std::optional<Shape> shape =
      llvm::expectedToOptional(Interpreter{symbols}.evaluate(graph::getShape(value)));
  return shape && Integers(*shape) == tensor.getShape() && tensor.getType() == getHostType(value);
}

Expected<std::vector<Tensor>> BoundModel::evaluate(Block &block, ArrayRef<Tensor> arguments,
                                                   Rounding rounding) const {
  return Interpreter{symbols, rounding}.run(block, arguments);
}

Expected<Tensor> BoundModel::evaluate(Value constant, Rounding rounding) const {
  Values values;
  if (Error error = Interpreter{symbols, rounding}.run(findCone(constant), values, constant))
    return error;
  return values.at(constant);
}

Expected<Tensor> BoundModel::evaluate(Operation *op, ArrayRef<Tensor> operands,
                                      Rounding rounding) const {
  Interpreter interpreter = {symbols, rounding};
  Expected<Shape> shape = interpreter.evaluate(graph::getShape(op->getResult(0)));
  if (!shape)
    return shape.takeError();
  return interpreter.evaluate(op, operands, *shape);
}

Error BoundModel::checkRequirements(Block &block) const {
  for (auto requirement : block.getOps<graph::RequireOp>())
    if (Error error = Interpreter{symbols}.check(requirement))
      return error;
  return Error::success();
}

Expected<std::vector<Tensor>> reference::evaluate(func::FuncOp model, ArrayRef<Tensor> inputs) {
  Expected<BoundModel> bound = BoundModel::bind(model, inputs);
  if (!bound)
    return bound.takeError();
  Expected<std::vector<Tensor>> results =
      bound->evaluate(model.front(), inputs, Rounding::EveryValue);
  // A result that is a view of an input or an attribute must outlive them.
  if (results)
    for (Tensor &result : *results) {
      Tensor copy = Tensor::allocate(result.getType(), result.getShape());
      copy.assign(result);
      result = copy;
    }
  return results;
}

Expected<std::vector<Tensor>> reference::evaluateUpdates(func::FuncOp model,
                                                         ArrayRef<Tensor> inputs) {
  if (Error error = BoundModel::bind(model, inputs).takeError())
    return error;
  Interpreter interpreter;
  Values values;
  for (auto [argument, input] : llvm::zip(model.getArguments(), inputs)) {
    values[argument] = input;
    for (auto [extent, value] : llvm::zip(graph::getShape(argument), input.getShape()))
      if (const Symbol *symbol = extent.asSymbol())
        interpreter.symbols[symbol->name] = value;
  }
  SmallVector<Value> needed;
  for (auto attention : model.getOps<graph::PagedAttentionOp>())
    llvm::append_range(needed, attention.getOperands());
  if (Error error = interpreter.run(findCone(needed), values, needed))
    return error;

  std::vector<Tensor> updated(inputs.begin(), inputs.end());
  for (auto attention : model.getOps<graph::PagedAttentionOp>()) {
    auto caches = computeUpdatedCaches(
        llvm::map_to_vector(attention.getOperands(), [&](Value x) { return values.at(x); }));
    if (!caches)
      return caches.takeError();
    for (auto [cache, content] : llvm::zip(
             std::array<Value, 2>{attention.getKeyCache(), attention.getValueCache()}, *caches))
      if (auto argument = dyn_cast<BlockArgument>(cache))
        updated[argument.getArgNumber()] = content;
  }
  return updated;
}
