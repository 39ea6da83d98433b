// Builds the function around a model's nodes: its inputs, outputs and attributes.

#include "ridgeline/Import/Import.h"

#include "Carried.h"
#include "Constants.h"
#include "Custom/Definition.h"
#include "Decoder.h"
#include "Dimensions.h"
#include "Frames.h"
#include "Layers.h"
#include "Reader/Libonnx.h"
#include "Scope.h"
#include "ridgeline/Dialect/Graph/Ports.h"
#include "ridgeline/Dialect/Graph/Quantization.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Verifier.h"

using namespace ridgeline;
using namespace ridgeline::importer;
using mlir::func::FuncOp;

static void checkOpset(const Model &model) {
  auto isStandard = [](const NodeData &node) {
    return !node.opset && !StringRef(node.op).contains('.');
  };
  if (model.opset < 1 && llvm::any_of(model.graph.nodes, isStandard))
    fail("the model declares no opset for the standard operators; the file may be truncated");
  if (model.opset > newestOpset)
    fail("the model uses opset {}, but the newest supported one is {}", model.opset, newestOpset);
}

static void checkPorts(const GraphData &graph) {
  for (const PortData &port : llvm::concat<const PortData>(graph.inputs, graph.outputs)) {
    // The runtime's interface takes names as C strings.
    if (port.name.contains('\0'))
      fail("the name of an input or output has a NUL character after '{}'; rename it",
           port.name.split('\0').first);
    if (!port.isTensor)
      fail("'{}' is a sequence, map or optional; only tensors are supported", port.name);
  }
}

static void addInputs(const GraphData &graph, ArrayRef<Exprs> shapes,
                      const llvm::StringMap<FrameFormat> &formats, Scope &scope,
                      mlir::Block &block) {
  for (auto [input, shape] : llvm::zip(graph.inputs, shapes)) {
    Emitter emitter(scope.emission,
                    mlir::NameLoc::get(scope.emission.builder.getStringAttr(input.name)));
    try {
      if (getCarriedBits(input.type)) {
        auto type = getCheckedType(getByteShape(input.type, shape), getByteType(emitter));
        Value bytes = block.addArgument(type, emitter.builder.getUnknownLoc());
        scope.define(input.name, unpackCarried(emitter, input.type, bytes, shape));
        continue;
      }
      Type type = getCheckedType(shape, emitter.toType(input.type));
      Value value = block.addArgument(type, emitter.builder.getUnknownLoc());
      if (auto format = formats.find(input.name); format != formats.end())
        value = convertFrames(emitter, value, format->second);
      scope.define(input.name, value);
    } catch (const UsageFailure &) {
      throw;
    } catch (const Failure &failure) {
      fail("input '{}': {}", input.name, failure.what());
    }
  }
}

/// Declared shapes are hints that real files get wrong, but callers rely on the element types.
static void checkOutputs(ArrayRef<PortData> declared, ArrayRef<Value> outputs,
                         const Emission &emission) {
  if (outputs.empty())
    fail("the graph has no outputs");
  llvm::DenseSet<StringRef> names;
  for (auto [port, value] : llvm::zip(declared, outputs)) {
    const Container *carried = emission.find(value, Container::Kind::Carried);
    if (!isTensor(value) && !carried)
      fail("output '{}' is a sequence or an optional; only tensors are supported", port.name);
    if (!names.insert(port.name).second)
      fail("output '{}' is listed twice", port.name);
    DataType type = carried ? carried->type : toDataType(graph::getHostElementType(value));
    if (port.type != 0 && port.type != type)
      fail("output '{}' is declared as {}, but the graph computes {}", port.name,
           getDataTypeName(port.type), carried ? getDataTypeName(type) : describe(value));
  }
}

/// Turns the outputs of carried types into bytes. Gives the true type of each input and output that
/// is bytes only inside the graph, and null for the others.
static SmallVector<Type> packPorts(const GraphData &graph, const Scope &scope,
                                   llvm::MutableArrayRef<Value> outputs) {
  SmallVector<Type> types;
  auto add = [&](const PortData &port, Value value) {
    Emitter emitter(scope.emission,
                    mlir::NameLoc::get(scope.emission.builder.getStringAttr(port.name)));
    const Container *carried = findCarried(emitter, value);
    types.push_back(carried ? getTrueType(emitter, *carried) : Type());
    return carried ? packCarried(emitter, *carried) : value;
  };
  for (const PortData &port : graph.inputs)
    add(port, scope.find(port.name));
  for (auto [port, value] : llvm::zip(graph.outputs, outputs))
    value = add(port, value);
  return types;
}

/// Traces the indices of gathers back, through the ops that leave their values alone.
static void markIndexInputs(FuncOp function) {
  llvm::DenseMap<Value, int64_t> greatest;
  auto limit = [&](Value value, int64_t bound) {
    auto [entry, isNew] = greatest.insert({value, bound});
    entry->second = std::min(entry->second, bound);
  };
  SmallVector<mlir::Operation *> ops;
  function.walk([&](mlir::Operation *op) { ops.push_back(op); });
  for (mlir::Operation &op : llvm::make_pointee_range(llvm::reverse(ops))) {
    auto gather = mlir::dyn_cast<graph::GatherOp>(op);
    if (gather) {
      auto indices = gather.getIndices().begin();
      for (auto [extent, axis] : llvm::zip(getShape(gather.getInput()), gather.getAxisMap()))
        if (axis < 0)
          limit(*indices++, std::max<int64_t>(extent.getMin(), 1) - 1);
    }
    if (mlir::isa<graph::BroadcastOp, graph::ReshapeOp, graph::TransposeOp, graph::SliceOp,
                  graph::ConcatOp, graph::PadOp, graph::CastOp, graph::GatherOp>(op) &&
        greatest.contains(op.getResult(0)))
      for (Value operand : op.getOperands().take_front(gather ? 1 : op.getNumOperands()))
        limit(operand, greatest.lookup(op.getResult(0)));
  }
  for (mlir::BlockArgument input : function.getArguments()) {
    if (!greatest.contains(input) || hasFloats(input) || hasBooleans(input))
      continue;
    Type type = getElementType(input);
    int64_t widest =
        llvm::maxIntN(std::min(type.getIntOrFloatBitWidth() + type.isUnsignedInteger(), 64u));
    function.setArgAttr(input.getArgNumber(), graph::valueRangeAttrName,
                        mlir::DenseI64ArrayAttr::get(function.getContext(),
                                                     {0, std::min(greatest[input], widest)}));
  }
}

static void describeInterface(FuncOp function, const Model &model, ArrayRef<Value> outputs,
                              ArrayRef<Type> trueTypes) {
  mlir::Builder builder(function.getContext());
  auto describePorts = [&](ArrayRef<PortData> ports, ArrayRef<Type> types) {
    SmallVector<mlir::DictionaryAttr> descriptions;
    for (auto [port, type] : llvm::zip(ports, types)) {
      mlir::NamedAttrList attributes;
      attributes.set(graph::nameAttrName, builder.getStringAttr(port.name));
      if (type)
        attributes.set(graph::portTypeAttrName, mlir::TypeAttr::get(type));
      descriptions.push_back(attributes.getDictionary(builder.getContext()));
    }
    return descriptions;
  };
  function.setType(builder.getFunctionType(function.front().getArgumentTypes(),
                                           mlir::ValueRange(outputs).getTypes()));
  function.setAllArgAttrs(describePorts(model.graph.inputs, trueTypes));
  function.setAllResultAttrs(
      describePorts(model.graph.outputs, trueTypes.take_back(outputs.size())));
  markIndexInputs(function);

  // The last value of a key counts.
  llvm::DenseSet<StringRef> keys;
  SmallVector<mlir::NamedAttribute> metadata;
  for (auto [key, value] : llvm::reverse(model.metadata))
    if (!key.empty() && keys.insert(key).second)
      metadata.push_back(builder.getNamedAttr(key, builder.getStringAttr(value)));
  function->setAttr(graph::metadataAttrName, builder.getDictionaryAttr(metadata));
}

/// A check that a rule forgot must still end in a message, and not in a later pass.
static void verifyModule(mlir::ModuleOp module) {
  std::string problem;
  mlir::ScopedDiagnosticHandler handler(module.getContext(), [&](mlir::Diagnostic &diagnostic) {
    for (mlir::StringAttr name : graph::getNodeNames(diagnostic.getLocation()))
      problem = fmt::format("node '{}': ", name.getValue());
    problem += diagnostic.str();
  });
  if (mlir::failed(mlir::verify(module)))
    fail("the importer built an invalid graph, which is a bug in Ridgeline: {}", problem);
}

static graph::DeclaredInput describeInput(const PortData &port, Value argument) {
  graph::DeclaredInput input = {port.name.str(), *graph::toElementType(getElementType(argument))};
  input.axes.resize(getRank(argument));
  if (port.shape)
    for (auto [declared, axis] : llvm::zip(*port.shape, input.axes))
      axis = {declared.extent, declared.name.str()};
  return input;
}

static ImportedModel buildModule(Model &model, const ImportOptions &options,
                                 const CustomOps &customOps, mlir::MLIRContext &context) {
  mlir::Location nowhere = mlir::UnknownLoc::get(&context);
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(nowhere);
  auto function = FuncOp::create(nowhere, "main", mlir::FunctionType::get(&context, {}, {}));
  module->push_back(function);
  mlir::Block &block = *function.addEntryBlock();

  if (options.decoder)
    takeBranchWithCache(model.graph);
  Bounds bounds;
  Emission emission(block, context, bounds);
  // Operators that are missing are reported before flags that are.
  Scope scope(model.graph, model.opset, emission, /*parent=*/nullptr, &customOps);
  checkPorts(model.graph);
  llvm::StringMap<FrameFormat> formats = declareFrames(model.graph.inputs, options);
  std::vector<Exprs> shapes = options.decoder
                                  ? std::vector<Exprs>(model.graph.inputs.size())
                                  : resolveInputShapes(model.graph.inputs, options, bounds);
  for (const TensorData &constant : fixInputs(model.graph.inputs, shapes, options.constants)) {
    Emitter emitter(emission, mlir::NameLoc::get(emission.builder.getStringAttr(constant.name)));
    scope.define(constant.name, emitter.constant(constant));
  }
  std::optional<Decoder> decoder;
  if (options.decoder)
    shapes = decoder.emplace(model.graph, *options.decoder).getShapes(options.shapes, bounds);
  addInputs(model.graph, shapes, formats, scope, block);
  if (decoder)
    decoder->defineInputs(block.getArgument(0), scope);
  SmallVector<Value> outputs = scope.importNodes();
  checkOutputs(model.graph.outputs, outputs, emission);
  if (decoder)
    decoder->finish(function, model.graph.outputs, outputs);
  SmallVector<Type> trueTypes = packPorts(model.graph, scope, outputs);
  bounds.checkAllWereTaken();
  auto terminator = emission.builder.create<mlir::func::ReturnOp>(nowhere, outputs);
  std::vector<graph::Layer> layers = findLayers(model.graph, scope, terminator);
  emission.evaluator.finish();
  describeInterface(function, model, SmallVector<Value>(terminator.getOperands()), trueTypes);
  verifyModule(*module);
  ImportedModel result = {std::move(module), int64_t(model.graph.nodes.size()),
                          model.graph.name.str()};
  for (auto [port, argument] : llvm::zip(model.graph.inputs, block.getArguments())) {
    result.inputs.push_back(describeInput(port, argument));
    if (formats.contains(port.name) && !hasFloats(argument))
      function.setArgAttr(argument.getArgNumber(), graph::valueRangeAttrName,
                          emission.builder.getDenseI64ArrayAttr({0, UINT8_MAX}));
  }
  // Samples for a decoder are token ids alone.
  if (decoder)
    result.inputs.resize(1);
  result.layers = std::move(layers);
  return result;
}

/// Messages quote names from the model, which must not steer the terminal.
static std::string makePrintable(std::string message) {
  std::replace_if(
      message.begin(), message.end(), [](uint8_t c) { return (c < ' ' && c != '\n') || c == 127; },
      '?');
  return message;
}

/// Reads a model for `function`, and makes errors of the failures.
template <typename Function>
static auto withModel(StringRef path, ArrayRef<StringRef> keptOps, const Function &function)
    -> llvm::Expected<std::invoke_result_t<Function, Model &>> {
  try {
    Model model = readModel(path, keptOps);
    checkOpset(model);
    return function(model);
  } catch (const UsageFailure &failure) {
    return llvm::make_error<ImportUsageError>(makePrintable(failure.what()));
  } catch (const Failure &failure) {
    return llvm::createStringError(makePrintable(fmt::format("{}: {}", path, failure.what())));
  }
}

llvm::Expected<ImportedModel> ridgeline::importModel(StringRef path, const ImportOptions &options,
                                                     mlir::MLIRContext &context) {
  context.loadDialect<graph::GraphDialect, mlir::func::FuncDialect>();
  std::optional<CustomOps> customOps;
  try {
    customOps.emplace(options.customOps).preferReferences = options.preferReferences;
  } catch (const Failure &failure) {
    return llvm::createStringError(makePrintable(failure.what()));
  }
  SmallVector<StringRef> keptOps;
  if (!options.preferReferences)
    llvm::append_range(keptOps, llvm::make_first_range(customOps->definitions));
  return withModel(path, keptOps,
                   [&](Model &model) { return buildModule(model, options, *customOps, context); });
}

llvm::Expected<std::vector<HostTensor>> ridgeline::listInputs(StringRef path) {
  return withModel(path, /*keptOps=*/{}, [](const Model &model) {
    checkPorts(model.graph);
    std::vector<HostTensor> inputs;
    for (const PortData &port : model.graph.inputs) {
      inputs.push_back({port.name.str(), requireElementType(port.type)});
      if (port.shape)
        for (const PortData::Dimension &dimension : *port.shape)
          inputs.back().shape.push_back(dimension.extent.value_or(-1));
    }
    return inputs;
  });
}

llvm::Expected<std::vector<std::string>>
ridgeline::suggestDimensions(StringRef path, const ImportOptions &options,
                             const GenerationLimits &limits) {
  return withModel(path, /*keptOps=*/{}, [&](const Model &model) {
    return suggestMissingDimensions(model.graph.inputs, options, limits);
  });
}
