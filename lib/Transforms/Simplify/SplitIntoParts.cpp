// Cuts a function at its control ops into straight parts, and a program that calls them.
//
// A part is a function like any model's, so no later pass needs to know about control flow. Ops
// join the latest part that can have them, which keeps them beside the users that they may fuse
// with.

#include "ridgeline/Dialect/Graph/Control.h"
#include "ridgeline/Dialect/Graph/Ports.h"
#include "ridgeline/Dialect/Plan/Plan.h"
#include "ridgeline/Transforms/Simplify/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

namespace ridgeline {
#define GEN_PASS_DEF_SPLITINTOPARTSPASS
#include "ridgeline/Transforms/Simplify/Passes.h.inc"
} // namespace ridgeline

using namespace mlir;
using namespace ridgeline;

namespace {

/// A tensor that a part must write, and where.
struct Store {
  Value tensor, buffer;
};

class Splitter {
public:
  explicit Splitter(func::FuncOp model) : model(model), builder(model), declarations(model) {}

  LogicalResult run() {
    auto program = builder.create<plan::ProgramOp>(
        model.getLoc(), model.getSymNameAttr(), IntegerAttr(),
        model->getAttrOfType<DictionaryAttr>(graph::metadataAttrName));
    builder.createBlock(&program.getBodyRegion());
    for (auto [index, input] : llvm::enumerate(model.getArguments())) {
      auto name = model.getArgAttrOfType<StringAttr>(index, graph::nameAttrName);
      if (!name)
        return model.emitOpError("expects a name on argument ") << index;
      buffers[input] = builder.create<plan::InputOp>(
          input.getLoc(), name, TypeAttr::get(input.getType()),
          model.getArgAttrOfType<DenseI64ArrayAttr>(index, graph::valueRangeAttrName),
          /*updated=*/nullptr);
      graph::copyPortType(model.getArgAttrDict(index), buffers[input]);
    }
    SmallVector<Value> outputs;
    for (auto [index, output] : llvm::enumerate(model.front().getTerminator()->getOperands())) {
      auto name = model.getResultAttrOfType<StringAttr>(index, graph::nameAttrName);
      if (!name)
        return model.emitOpError("expects a name on result ") << index;
      outputs.push_back(
          builder.create<plan::OutputOp>(output.getLoc(), name, TypeAttr::get(output.getType())));
      graph::copyPortType(model.getResultAttrDict(index), outputs.back());
    }
    lastDeclared = &program.getBody()->back();
    findFreeValues();
    lowerBlock(model.front(), outputs);
    return success();
  }

private:
  void findFreeValues() {
    model.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (op == model || graph::isControl(op))
        return WalkResult::advance();
      if (llvm::all_of(op->getOperands(), [&](Value operand) { return free.contains(operand); }))
        free.insert_range(op->getResults());
      return WalkResult::skip();
    });
  }

  Value declare(Type type, Location location) {
    declarations.setInsertionPointAfter(lastDeclared);
    lastDeclared =
        declarations.create<plan::BufferOp>(location, TypeAttr::get(type), IntegerAttr());
    return lastDeclared->getResult(0);
  }

  /// Where `tensor` is to be written: the place that its block gives it, or else a new slot.
  Value place(Value tensor) {
    Value buffer = destinations.lookup(tensor);
    return buffers[tensor] = buffer ? buffer : declare(tensor.getType(), tensor.getLoc());
  }

  /// The ops that `tensors` depend on, as far back as the values that lie in buffers.
  llvm::SetVector<Operation *> findOps(ArrayRef<Value> tensors) const {
    llvm::SetVector<Operation *> ops;
    SmallVector<std::pair<Operation *, unsigned>> path;
    auto enter = [&](Value value) {
      if (!buffers.contains(value) && !ops.contains(value.getDefiningOp()))
        path.push_back({value.getDefiningOp(), 0});
    };
    for (Value tensor : tensors)
      for (enter(tensor); !path.empty();) {
        auto &[op, next] = path.back();
        if (next < op->getNumOperands())
          enter(op->getOperand(next++));
        else
          ops.insert(path.pop_back_val().first);
      }
    return ops;
  }

  /// Calls a new part that makes `stores` for `user`, and computes what its regions need. Whatever
  /// else has users beyond the part gets a buffer too.
  void addPart(SmallVector<Store> stores, ArrayRef<Value> needed, Operation *user) {
    SmallVector<Value> roots = llvm::map_to_vector(stores, [](auto store) { return store.tensor; });
    llvm::copy_if(needed, std::back_inserter(roots),
                  [&](Value tensor) { return !free.contains(tensor); });
    llvm::SetVector<Operation *> ops = findOps(roots);
    llvm::SetVector<Value> inputs;
    for (const Store &store : stores)
      if (buffers.contains(store.tensor))
        inputs.insert(store.tensor);
    for (Operation *op : ops)
      for (Value operand : op->getOperands())
        if (buffers.contains(operand))
          inputs.insert(operand);

    auto isLater = [&](Operation *other) {
      return other != user && !ops.contains(other) && !user->hasTrait<OpTrait::IsTerminator>();
    };
    for (Operation *op : ops)
      for (Value result : op->getResults())
        if (!free.contains(result) && llvm::any_of(result.getUsers(), isLater))
          stores.push_back({result, place(result)});
    if (stores.empty())
      return;

    auto reads = llvm::map_to_vector(inputs, [&](Value input) { return buffers.at(input); });
    auto writes = llvm::map_to_vector(stores, [](auto store) { return store.buffer; });
    func::FuncOp part = outline(inputs.getArrayRef(), ops.getArrayRef(), stores);
    builder.create<plan::CallOp>(user->getLoc(), FlatSymbolRefAttr::get(part), reads, writes,
                                 IntegerAttr());
  }

  func::FuncOp outline(ArrayRef<Value> inputs, ArrayRef<Operation *> ops, ArrayRef<Store> stores) {
    auto results = llvm::map_to_vector(stores, [](auto store) { return store.tensor; });
    OpBuilder body(model);
    auto part = body.create<func::FuncOp>(
        model.getLoc(), (model.getSymName() + "_part" + Twine(parts++)).str(),
        body.getFunctionType(ValueRange(inputs).getTypes(), ValueRange(results).getTypes()));
    body.setInsertionPointToStart(part.addEntryBlock());
    IRMapping copies;
    copies.map(inputs, part.getArguments());
    for (Operation *op : ops)
      body.clone(*op, copies);
    for (Value &result : results)
      result = copies.lookup(result);
    body.create<func::ReturnOp>(model.getLoc(), results);
    auto getNames = [&](StringRef prefix, size_t count) {
      SmallVector<DictionaryAttr> names;
      for (size_t index = 0; index < count; ++index)
        names.push_back(body.getDictionaryAttr(
            body.getNamedAttr(graph::nameAttrName, body.getStringAttr(prefix + Twine(index)))));
      return names;
    };
    part.setAllArgAttrs(getNames("in", inputs.size()));
    part.setAllResultAttrs(getNames("out", results.size()));
    return part;
  }

  /// Leaves the operands of the block's terminator in `targets`.
  void lowerBlock(Block &block, ArrayRef<Value> targets) {
    Operation *terminator = block.getTerminator();
    for (auto [tensor, target] : llvm::zip_equal(terminator->getOperands(), targets))
      if (tensor.getParentBlock() == &block)
        destinations.try_emplace(tensor, target);
    for (Operation &op : block)
      llvm::TypeSwitch<Operation *>(&op)
          .Case<graph::ReadOp, graph::IfOp, graph::LoopOp>([&](auto control) { lower(control); })
          .Case<graph::RequireOp, graph::AssignOp>([&](auto) { builder.clone(op); });
    SmallVector<Store> stores;
    for (auto [tensor, target] : llvm::zip_equal(terminator->getOperands(), targets))
      if (buffers.lookup(tensor) != target)
        stores.push_back({tensor, target});
    addPart(stores, {}, terminator);
  }

  void lower(graph::ReadOp read) {
    Value input = read.getInput(), buffer = buffers.lookup(input);
    if (!buffer) {
      buffer = declare(input.getType(), read.getLoc());
      addPart({{input, buffer}}, {}, read);
    }
    builder.create<plan::ReadOp>(read.getLoc(), buffer, read.getSymbolsAttr());
  }

  /// What the regions of `op` use from around it.
  static SmallVector<Value> getCaptured(Operation *op) {
    SmallVector<Value> used = graph::getUsedValues(op);
    llvm::erase_if(used, [&](Value value) {
      return llvm::none_of(value.getUsers(),
                           [&](Operation *user) { return op->isProperAncestor(user); });
    });
    return used;
  }

  void assignAtEnd(Block &block) {
    auto end = cast<graph::EndOp>(block.getTerminator());
    if (end.getSymbols())
      builder.create<graph::AssignOp>(end.getLoc(), end.getSymbolsAttr(), end.getValuesAttr());
  }

  void lower(graph::IfOp branch) {
    addPart({}, getCaptured(branch), branch);
    auto targets = llvm::map_to_vector(branch.getResults(), [&](Value r) { return place(r); });
    auto step = builder.create<plan::IfOp>(branch.getLoc(), branch.getConditionAttr());
    OpBuilder::InsertionGuard guard(builder);
    for (auto [source, steps] : llvm::zip_equal(branch.getRegions(), step.getRegions())) {
      builder.createBlock(steps);
      lowerBlock(source->front(), targets);
      assignAtEnd(source->front());
    }
  }

  /// The body writes slots of its own, which are copied once its assignments have shown that they
  /// fit. So no launch writes what another of the same iteration reads.
  void lower(graph::LoopOp loop) {
    Block &body = loop.getBody().front();
    auto results = llvm::map_to_vector(loop.getResults(), [&](Value r) { return place(r); });
    SmallVector<Store> stores;
    for (auto [initial, carried, buffer] :
         llvm::zip(loop.getInitial(), body.getArguments(), results)) {
      stores.push_back({initial, buffer});
      buffers[carried] = buffer;
    }
    addPart(stores, getCaptured(loop), loop);

    auto step = builder.create<plan::LoopOp>(loop.getLoc(), loop.getCounterAttr(),
                                             loop.getTripsAttr(), loop.getConditionAttr());
    OpBuilder::InsertionGuard guard(builder);
    builder.createBlock(&step.getBodyRegion());
    auto slots = llvm::map_to_vector(body.getTerminator()->getOperands(), [&](Value tensor) {
      return declare(tensor.getType(), tensor.getLoc());
    });
    lowerBlock(body, slots);
    assignAtEnd(body);
    for (auto [index, slot, result] : llvm::enumerate(slots, results)) {
      bool isCarried = index < body.getNumArguments();
      Expr bytes = graph::getByteCount(isCarried ? body.getArgument(index).getType()
                                                 : plan::getContent(slot));
      builder.create<plan::CopyOp>(loop.getLoc(), slot, result,
                                   isCarried ? 0 : loop.getCounter() * bytes, bytes);
    }
  }

  func::FuncOp model;
  OpBuilder builder, declarations;
  Operation *lastDeclared = nullptr;
  /// What follows from constants and symbols. Each part that needs such a value computes it.
  DenseSet<Value> free;
  DenseMap<Value, Value> buffers, destinations;
  int parts = 0;
};

struct SplitIntoParts : ridgeline::impl::SplitIntoPartsPassBase<SplitIntoParts> {
  void runOnOperation() override {
    for (func::FuncOp model : llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      if (model.isExternal() || !graph::hasControl(model.front()))
        continue;
      if (failed(Splitter(model).run()))
        return signalPassFailure();
      model.erase();
    }
  }
};

} // namespace
