// Checks that a decoder fits, declares the step's interface, and fills its body op by op.

#include "PageAttention.h"

#include "ridgeline/Dialect/Graph/Decoder.h"
#include "ridgeline/Dialect/Graph/Generation.h"
#include "ridgeline/Transforms/Generation/Passes.h"
#include "ridgeline/Transforms/Simplify/Rewrite.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/MapVector.h"

namespace ridgeline {
#define GEN_PASS_DEF_BUILDSTEPPASS
#include "ridgeline/Transforms/Generation/Passes.h.inc"
} // namespace ridgeline

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::graph;
using namespace ridgeline::generation;

namespace {
/// What a decoder's ops and ports turn out to be.
struct Anatomy {
  Expr past;
  Value logits;
  int64_t vocabulary = 0;
  /// The ops of fixed shape that the logits need, in order.
  SmallVector<Operation *> ops;
  /// By their second matmul.
  llvm::MapVector<Operation *, CachedAttention> attentions;
};
} // namespace

//===--- Whether the decoder fits ---===//

static StringRef getName(func::FuncOp decoder, BlockArgument argument) {
  auto name = decoder.getArgAttrOfType<StringAttr>(argument.getArgNumber(), nameAttrName);
  return name ? name.getValue() : "";
}

static LogicalResult findPorts(func::FuncOp decoder, const GenerationLimits &limits,
                               Anatomy &anatomy) {
  Exprs cache = decoder.getNumArguments() > 1 ? getShape(decoder.getArgument(1)) : Exprs();
  const Symbol *past = cache.size() == 4 ? cache[2].asSymbol() : nullptr;
  if (!past || past->min != 0 || past->max != limits.context - 1 ||
      getShape(decoder.getArgument(0)) != Exprs{1, 1})
    return decoder.emitOpError("expects one id, and then caches for any past within its context");
  anatomy.past = cache[2];

  auto ids = decoder.getArgAttrOfType<DenseI64ArrayAttr>(0, valueRangeAttrName);
  if (!ids)
    return decoder.emitError("its token ids index no table of embeddings");
  anatomy.vocabulary = ids.asArrayRef().back() + 1;
  for (Value result : decoder.front().getTerminator()->getOperands())
    if (getRank(result) > 0 && getShape(result).back() == anatomy.vocabulary &&
        getElementCount(result) == anatomy.vocabulary && isa<FloatType>(getElementType(result))) {
      anatomy.logits = result;
      return success();
    }
  return decoder.emitError() << "no output has logits for the " << anatomy.vocabulary
                             << " tokens of its table of embeddings. Export it with its head";
}

/// A step checks no shapes but its own, so these must hold for every position.
static LogicalResult checkRequirement(RequireOp op, const GenerationLimits &limits) {
  for (int64_t past = 0; past < limits.context; ++past) {
    auto getPast = [&](const Atom &) { return past; };
    std::optional<int64_t> lhs = op.getLhs().evaluate(getPast), rhs = op.getRhs().evaluate(getPast);
    if (!lhs || !rhs || (op.getRelation() == Relation::Equal ? *lhs != *rhs : *lhs > *rhs))
      return op.emitError() << "it cannot take a token after " << past
                            << " others: " << op.getMessage();
  }
  return success();
}

static LogicalResult findOps(func::FuncOp decoder, Anatomy &anatomy) {
  DenseSet<Value> needed = {anatomy.logits};
  for (Operation &op : llvm::reverse(decoder.front())) {
    if (llvm::none_of(op.getResults(), [&](Value result) { return needed.contains(result); }))
      continue;
    if (op.getNumResults() != 1)
      return op.emitError("a step has no form of a custom kernel for several tokens at once");
    needed.insert_range(op.getOperands());
    if (hasFixedShape(op.getResult(0)))
      anatomy.ops.push_back(&op);
  }
  std::reverse(anatomy.ops.begin(), anatomy.ops.end());
  for (Operation *op : anatomy.ops)
    if (auto context = dyn_cast<MatmulOp>(op); context && usesPast(op)) {
      FailureOr<CachedAttention> attention = matchCachedAttention(context, anatomy.past);
      if (failed(attention))
        return failure();
      anatomy.attentions.insert({op, std::move(*attention)});
    }
  return success();
}

static LogicalResult checkCaches(func::FuncOp decoder, const Anatomy &anatomy) {
  DenseSet<Value> used;
  for (const auto &[context, attention] : anatomy.attentions)
    for (const CacheUse &use : {attention.keys, attention.values}) {
      if (!used.insert(use.past).second)
        return context->emitError()
               << "it shares the input '" << getName(decoder, use.past) << "' with other attention";
      if (llvm::none_of(decoder.front().getTerminator()->getOperands(),
                        [&](Value result) { return extendsCache(result, use, anatomy.past); }))
        return decoder.emitError() << "no output is the input '" << getName(decoder, use.past)
                                   << "' with the new token appended, as attention reads it";
    }
  return anatomy.attentions.empty() ? decoder.emitError("no attention reads its past") : success();
}

/// The ops that only the logits need, back to the norm before the head.
static DenseSet<Operation *> findTail(const Anatomy &anatomy) {
  DenseSet<Operation *> tail;
  bool hasHead = false;
  auto continuesTail = [&](Operation *user) {
    return isa<func::ReturnOp>(user) || (tail.contains(user) && !(hasHead && isa<NormOp>(user)));
  };
  for (Operation *op : llvm::reverse(anatomy.ops)) {
    if (!llvm::all_of(op->getUsers(), continuesTail) || usesPast(op) ||
        (hasHead && isa<MatmulOp>(op)))
      continue;
    tail.insert(op);
    hasHead |= isa<MatmulOp>(op);
  }
  return tail;
}

//===--- The step ---===//

namespace {
class StepBuilder {
public:
  StepBuilder(func::FuncOp decoder, const GenerationLimits &limits, Anatomy &anatomy)
      : decoder(decoder), limits(limits), anatomy(anatomy), position(decoder.getContext()),
        builder(position, position.getUnknownLoc()),
        function(func::FuncOp::create(decoder.getLoc(), decoder.getSymName(),
                                      position.getFunctionType({}, {}))) {
    position.setInsertionPointToEnd(function->addEntryBlock());
  }

  /// Null after a diagnostic.
  OwningOpRef<func::FuncOp> build() && {
    Expr tokens = Expr::symbol({"tokens", 1, 1, limits.stepTokens});
    Expr sequences = Expr::symbol({"sequences", 1, 1, limits.sequences});
    Expr rows = Expr::symbol({"rows", 0, 1, limits.sequences});
    int64_t width = llvm::divideCeil(limits.context, pageTokens);
    // A symbol with a single value would be a constant, and could not be sized at load.
    pages = Expr::symbol({"pages", 1, width, std::max<int64_t>(limits.sequences * width, 2)});
    require(sequences, tokens, "each sequence of a step needs a token");
    require(rows, tokens, "a step cannot have more rows of logits than tokens");

    Type i32 = position.getI32Type(), f32 = position.getF32Type();
    Value ids = addInput("tokens", tokens, i32, anatomy.vocabulary);
    paging.positions = addInput("positions", tokens, i32, limits.context);
    paging.starts = addInput("starts", sequences + 1, i32);
    paging.pageTable = addInput("page_table", {sequences, width}, i32);
    Value wanted = addInput("rows", rows, i32);
    Value settings[] = {addInput("temperatures", rows, f32), addInput("top_k", rows, i32),
                        addInput("top_p", rows, f32),
                        addInput("seeds", rows, position.getI64Type())};

    PerToken step(position, paging.positions, wanted);
    step.define(decoder.getArgument(0), builder.cast(builder.reshape(ids, {tokens, 1, 1}),
                                                     getElementType(decoder.getArgument(0))));
    if (failed(addOps(step)))
      return nullptr;
    Value logits = builder.cast(
        builder.reshape(step.spread(builder, anatomy.logits, rows), {rows, anatomy.vocabulary}),
        f32);
    Value next = builder.create<SampleOp>(getTensorType(rows, i32), logits, settings[0],
                                          settings[1], settings[2], settings[3]);
    finish({next, logits}, {"next_tokens", "logits"});
    return std::move(function);
  }

private:
  void require(const Expr &lhs, const Expr &rhs, StringRef message) {
    if (!provablyAtMost(lhs, rhs))
      builder.create<RequireOp>(lhs, Relation::AtMost, rhs, message);
  }

  /// With a `count`, its values are below that.
  Value addInput(const Twine &name, ArrayRef<Expr> shape, Type type, int64_t count = 0) {
    NamedAttrList &attributes = inputs.emplace_back();
    attributes.set(nameAttrName, position.getStringAttr(name));
    if (count > 0)
      attributes.set(valueRangeAttrName, position.getDenseI64ArrayAttr({0, count - 1}));
    return function->front().addArgument(getTensorType(shape, type), builder.location);
  }

  Value addCache(const Twine &name, const CacheUse &use, Type type) {
    Exprs shape = getShape(use.past);
    Value cache = addInput(name, {pages, shape[1], pageTokens, shape[3]}, type);
    inputs.back().set(updatedAttrName, position.getUnitAttr());
    return cache;
  }

  LogicalResult addOps(PerToken &step) {
    DenseSet<Operation *> tail = findTail(anatomy);
    for (Operation *op : anatomy.ops) {
      auto *found = anatomy.attentions.find(op);
      if (found == anatomy.attentions.end()) {
        if (failed(step.add(op, /*forRows=*/tail.contains(op))))
          return failure();
        continue;
      }
      Type type = getElementType(op->getOperand(1));
      if (limits.fp8Cache && type.isF32())
        return op->emitError("it must run in FP32, and an FP8 cache needs 16 bits");
      Type stored = limits.fp8Cache ? Float8E4M3FNType::get(op->getContext()) : type;
      int64_t layer = found - anatomy.attentions.begin();
      paging.keyCache = addCache("keys." + Twine(layer), found->second.keys, stored);
      paging.valueCache = addCache("values." + Twine(layer), found->second.values, stored);
      Value result = pageAttention(position, found->second, paging, step, anatomy.past);
      if (!result)
        return failure();
      step.define(op->getResult(0), result);
    }
    return success();
  }

  void finish(ValueRange results, ArrayRef<StringRef> names) {
    builder.create<func::ReturnOp>(results);
    function->setType(
        position.getFunctionType(function->front().getArgumentTypes(), results.getTypes()));
    for (auto [index, attributes] : llvm::enumerate(inputs))
      function->setArgAttrs(index, attributes.getAttrs());
    for (auto [index, name] : llvm::enumerate(names))
      function->setResultAttr(index, nameAttrName, position.getStringAttr(name));
    if (Attribute metadata = decoder->getDiscardableAttr(metadataAttrName))
      function.get()->setDiscardableAttr(metadataAttrName, metadata);
    simplify(function->front());
  }

  func::FuncOp decoder;
  const GenerationLimits &limits;
  Anatomy &anatomy;
  OpBuilder position;
  graph::Builder builder;
  OwningOpRef<func::FuncOp> function;
  SmallVector<NamedAttrList, 0> inputs;
  Expr pages;
  Paging paging;
};

struct BuildStep : ridgeline::impl::BuildStepPassBase<BuildStep> {
  void runOnOperation() override {
    for (func::FuncOp decoder : llvm::make_early_inc_range(getOperation().getOps<func::FuncOp>()))
      if (std::optional<GenerationLimits> limits = getDecoderLimits(decoder);
          limits && !decoder.isExternal() && failed(replace(decoder, *limits)))
        return signalPassFailure();
  }

  static LogicalResult replace(func::FuncOp decoder, const GenerationLimits &limits) {
    Anatomy anatomy;
    if (failed(findPorts(decoder, limits, anatomy)))
      return failure();
    for (RequireOp requirement : decoder.getOps<RequireOp>())
      if (failed(checkRequirement(requirement, limits)))
        return failure();
    if (failed(findOps(decoder, anatomy)) || failed(checkCaches(decoder, anatomy)))
      return failure();
    OwningOpRef<func::FuncOp> step = StepBuilder(decoder, limits, anatomy).build();
    if (!step)
      return failure();
    OpBuilder(decoder).insert(step.release());
    decoder.erase();
    return success();
  }
};
} // namespace
