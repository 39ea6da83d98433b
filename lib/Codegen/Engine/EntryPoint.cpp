// One method per op of the plan dialect, each of which appends that op's record.

#include "EntryPoint.h"

#include "Actions.h"
#include "Format/EngineWriter.h"
#include "Report.h"
#include "ridgeline/Dialect/Graph/Ports.h"
#include "ridgeline/Dialect/Graph/Variants.h"
#include "ridgeline/Dialect/Kernel/Padding.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace ridgeline;
using engine::BufferKind;
using engine::DataType;

static DataType toDataType(Type type) {
  // Only inputs and outputs have these.
  if (isa<Float8E4M3FNUZType, Float8E5M2FNUZType>(type))
    return isa<Float8E4M3FNUZType>(type) ? DataType::F8E4M3FNUZ : DataType::F8E5M2FNUZ;
  if (type.isInteger(2))
    return type.isUnsignedInteger() ? DataType::U2 : DataType::I2;
  switch (*graph::toElementType(type)) {
  case ElementType::Bool:
    return DataType::Bool;
  case ElementType::I8:
    return DataType::I8;
  case ElementType::U8:
    return DataType::U8;
  case ElementType::I16:
    return DataType::I16;
  case ElementType::U16:
    return DataType::U16;
  case ElementType::I32:
    return DataType::I32;
  case ElementType::U32:
    return DataType::U32;
  case ElementType::I64:
    return DataType::I64;
  case ElementType::U64:
    return DataType::U64;
  case ElementType::F16:
    return DataType::F16;
  case ElementType::BF16:
    return DataType::BF16;
  case ElementType::F32:
    return DataType::F32;
  case ElementType::F64:
    return DataType::F64;
  case ElementType::I4:
    return DataType::I4;
  case ElementType::U4:
    return DataType::U4;
  case ElementType::F8E4M3:
    return DataType::F8E4M3;
  case ElementType::F8E5M2:
    return DataType::F8E5M2;
  case ElementType::F8E8M0:
    return DataType::F8E8M0;
  case ElementType::F4E2M1:
    return DataType::F4E2M1;
  }
  llvm_unreachable("unknown element type");
}

/// A weight or a slot is named after the last ONNX node that has a part in it, if there is one.
static std::string getBufferName(Operation *op) {
  SmallVector<StringAttr> nodes = graph::getNodeNames(op->getLoc());
  return nodes.empty() ? "" : nodes.back().str();
}

namespace {

class Translator {
public:
  Translator(const llvm::StringMap<uint32_t> &kernels, engine::PlanT &file,
             graph::ConstantTable &weights)
      : kernels(kernels), file(file), weights(weights), expressions(entry) {}

  engine::EntryPointT translate(ArrayRef<plan::EntryOp> sources) && {
    plan::EntryOp typical = sources.front();
    entry.name = typical.getSymName();
    engine::VariantsT all;
    for (plan::EntryOp source : sources) {
      addOps(source);
      all.variants.push_back(finishVariant(source));
      isFirst = false;
    }
    if (sources.size() == 1) {
      entry.body = std::move(all.variants.front().body);
      return std::move(entry);
    }
    all.size = expressions.add(graph::getVariantSize(typical).getValue());
    std::ranges::sort(all.variants, {}, &engine::VariantT::limit);
    entry.body.Set(std::move(all));
    return std::move(entry);
  }

  engine::EntryPointT translate(plan::ProgramOp program) && {
    entry.name = program.getSymName();
    entry.arenaBytes = *program.getArenaBytes();
    for (Operation &op : *program.getBody())
      llvm::TypeSwitch<Operation *>(&op).Case<plan::InputOp, plan::OutputOp, plan::BufferOp>(
          [&](auto buffer) { add(buffer); });
    isFirst = false;
    engine::ProgramT steps;
    auto getBuffer = [&](Value buffer) { return indices.at(buffer); };
    auto addPart = [&](plan::CallOp call) {
      size_t first = body.launches.size();
      tensorBuffers.clear();
      llvm::append_range(tensorBuffers, llvm::map_range(call.getOperands(), getBuffer));
      arenaStart = *call.getOffset();
      addOps(symbols.lookupNearestSymbolFrom<plan::EntryOp>(program, call.getCalleeAttr()));
      double microseconds = 0;
      for (const engine::LaunchT &launch : llvm::drop_begin(body.launches, first))
        microseconds += launch.report->predictedUs;
      steps.partEnds.push_back(body.launches.size());
      return std::pair(uint32_t(steps.partEnds.size() - 1), microseconds);
    };
    steps.actions = ActionTranslator(entry, expressions, {getBuffer, addPart}).translate(program);
    steps.launches = std::move(body.launches);
    entry.body.Set(std::move(steps));
    return std::move(entry);
  }

private:
  /// Only one variant runs at a time, so each has the whole arena.
  void addOps(plan::EntryOp source) {
    entry.arenaBytes = std::max(entry.arenaBytes, *source.getArenaBytes());
    nextTensor = 0;
    for (Operation &op : *source.getBody())
      llvm::TypeSwitch<Operation *>(&op)
          .Case<plan::InputOp, plan::OutputOp>([&](auto tensor) {
            if (isFirst)
              add(tensor);
            else
              indices[tensor] = tensorBuffers[nextTensor++];
          })
          .Case<plan::WeightOp, plan::BufferOp, plan::LaunchOp, graph::RequireOp>(
              [&](auto known) { add(known); });
  }

  engine::VariantT finishVariant(plan::EntryOp source) {
    engine::VariantT variant = {.limit = graph::getVariantLimit(source)};
    SmallVector<Type> inputs;
    for (plan::InputOp input : source.getOps<plan::InputOp>())
      inputs.push_back(plan::getContent(input));
    SmallVector<Symbol> point = graph::getSymbols(inputs);
    for (const engine::SymbolT &symbol : entry.symbols) {
      auto *moved =
          llvm::find_if(point, [&](const Symbol &own) { return own.name == symbol.name; });
      variant.symbols.push_back(moved == point.end() ? symbol.typical : moved->typical);
    }
    variant.body.Set(std::exchange(body, {}));
    return variant;
  }

  void add(plan::InputOp input) {
    engine::TensorT &tensor =
        addTensor(input, input.getTensorName(), BufferKind::Input, entry.inputs);
    if (std::optional<ArrayRef<int64_t>> range = input.getRange()) {
      tensor.minValue = range->front();
      tensor.maxValue = range->back();
    }
    tensor.updated = input.getUpdated();
    if (tensor.updated)
      requireFeature("updated-inputs");
  }

  void add(plan::OutputOp output) {
    addTensor(output, output.getTensorName(), BufferKind::Output, entry.outputs);
  }

  void add(plan::WeightOp weight) {
    std::string name = getBufferName(weight);
    auto [index, isNew] = weights.insert(weight.getValue());
    if (isNew)
      engine::addWeight(file, name, plan::getMaxBytes(weight));
    addBuffer(weight, {.name = name, .kind = BufferKind::Weight, .index = index});
  }

  void add(plan::BufferOp slot) {
    addBuffer(slot, {.name = getBufferName(slot),
                     .kind = BufferKind::Arena,
                     .offset = arenaStart + *slot.getOffset()});
  }

  void add(graph::RequireOp require) {
    if (isFirst)
      entry.requirements.push_back(translateRequirement(require, expressions));
  }

  void add(plan::LaunchOp op) {
    auto callee = symbols.lookupNearestSymbolFrom<kernel::FuncOp>(op, op.getCalleeAttr());
    engine::LaunchT launch;
    launch.kernel = kernels.at(op.getCallee());
    launch.grid = {expressions.add(op.getGrid())};
    launch.block = {uint32_t(callee.getThreads())};
    launch.dynamicSharedBytes = callee.getSharedBytes();
    auto kind = op.getEarly() ? engine::DependencyKind::Programmatic : engine::DependencyKind::Full;
    for (Value token : op.getDependencies())
      launch.dependencies.emplace_back(indices.at(token), kind);
    for (Attribute argument : op.getArguments())
      launch.arguments.push_back(getArgument(argument, op.getBuffers()));
    for (Value buffer : op.getReads())
      launch.reads.push_back(getOperand(buffer));
    // A workspace holds no tensor of the model.
    for (Value buffer : op.getWrites().drop_back(kernel::findWorkspace(op.getArguments()) ? 1 : 0))
      launch.writes.push_back(getOperand(buffer));
    launch.report = std::make_unique<engine::ReportT>(getReport(op));
    if (isFirst)
      entry.predictedUs += launch.report->predictedUs;
    indices[op.getToken()] = body.launches.size();
    body.launches.push_back(std::move(launch));
  }

  engine::TensorT &addTensor(Value buffer, StringRef name, BufferKind kind,
                             std::vector<engine::TensorT> &tensors) {
    tensorBuffers.push_back(entry.buffers.size());
    addBuffer(buffer, {.name = name.str(), .kind = kind, .index = uint32_t(tensors.size())});
    auto port = buffer.getDefiningOp()->getAttrOfType<TypeAttr>(graph::portTypeAttrName);
    Type type = port ? port.getValue() : plan::getContent(buffer);
    engine::TensorT &tensor = tensors.emplace_back();
    tensor.name = name;
    tensor.type = toDataType(getElementTypeOrSelf(type));
    for (const Expr &extent : graph::getShape(type)) {
      tensor.shape.push_back(expressions.add(extent));
      tensor.maxShape.push_back(std::max<int64_t>(extent.getMax(), 0));
    }
    return tensor;
  }

  void addBuffer(Value buffer, engine::BufferT record) {
    record.bytes = plan::getMaxBytes(buffer);
    indices[buffer] = entry.buffers.size();
    entry.buffers.push_back(std::move(record));
  }

  engine::OperandT getOperand(Value buffer) {
    Type type = plan::getContent(buffer);
    engine::OperandT operand = {.buffer = indices.at(buffer),
                                .type = toDataType(getElementTypeOrSelf(type)),
                                .shape = expressions.addAll(graph::getShape(type))};
    if (auto length =
            buffer.getDefiningOp()->getAttrOfType<graph::ExprAttr>(kernel::rowLengthAttrName))
      operand.rowLength = expressions.add(length.getValue());
    return operand;
  }

  engine::ArgumentT getArgument(Attribute attribute, ValueRange buffers) {
    engine::ArgumentT argument;
    if (auto integer = dyn_cast<graph::ExprAttr>(attribute))
      argument.value.Set(getInteger(integer.getValue()));
    else if (auto address = dyn_cast<kernel::AddressAttr>(attribute))
      argument.value.Set(getAddress(indices.at(buffers[address.getBuffer()])));
    else if (auto map = dyn_cast<kernel::TensorMapAttr>(attribute))
      argument.value.Set(getTensorMap(map, indices.at(buffers[map.getBuffer()])));
    else if (isa<kernel::WorkspaceAttr>(attribute))
      argument.value.Set(getAddress(indices.at(buffers.back())));
    else if (auto counters = dyn_cast<kernel::CountersAttr>(attribute))
      argument.value.Set(getAddress(addCounters(counters.getCount())));
    else if (isa<kernel::FaultWordAttr>(attribute))
      argument.value.Set(getAddress(getFaultWord()));
    else
      argument.value.Set(
          getInteger(getFaultCode(cast<kernel::FaultCodeAttr>(attribute).getMessage())));
    return argument;
  }

  engine::IntegerT getInteger(const Expr &value) { return {.value = expressions.add(value)}; }

  engine::AddressT getAddress(uint32_t buffer) {
    return {.buffer = buffer, .offset = expressions.add(0)};
  }

  engine::TensorMapT getTensorMap(kernel::TensorMapAttr map, uint32_t buffer) {
    ArrayRef<int64_t> box = map.getBox();
    auto toVector = [](DenseI32ArrayAttr values) {
      return values ? values.asArrayRef().vec() : std::vector<int32_t>();
    };
    if (map.getWindowStrides())
      requireFeature("im2col");
    return {.buffer = buffer,
            .offset = expressions.add(map.getOffset().getValue()),
            .type = toDataType(map.getType()),
            .dimensions = expressions.addAll(map.getDims().getValues()),
            .strides = expressions.addAll(map.getStrides().getValues()),
            .box = {box.begin(), box.end()},
            .swizzleBytes = map.getSwizzle(),
            .tf32 = map.getTf32(),
            .lowerCorner = toVector(map.getLowerCorner()),
            .upperCorner = toVector(map.getUpperCorner()),
            .windowStrides = toVector(map.getWindowStrides())};
  }

  void requireFeature(const char *name) {
    if (!llvm::is_contained(file.requiredFeatures, name))
      file.requiredFeatures.emplace_back(name);
  }

  uint32_t addCounters(uint64_t count) {
    entry.buffers.push_back(
        {.name = "counters", .kind = BufferKind::Scratch, .bytes = count * sizeof(uint32_t)});
    return entry.buffers.size() - 1;
  }

  uint32_t getFaultWord() {
    if (!faultWord) {
      faultWord = entry.buffers.size();
      entry.buffers.push_back(
          {.name = "fault", .kind = BufferKind::Fault, .bytes = sizeof(uint32_t)});
    }
    return *faultWord;
  }

  /// Codes count from 1, because 0 says that all went well.
  uint32_t getFaultCode(StringRef message) {
    auto [code, isNew] = faultCodes.try_emplace(message, entry.faults.size() + 1);
    if (isNew)
      entry.faults.push_back({.message = message.str()});
    return code->second;
  }

  const llvm::StringMap<uint32_t> &kernels;
  engine::PlanT &file;
  graph::ConstantTable &weights;
  engine::EntryPointT entry;
  engine::LaunchGraphT body;
  ExpressionTable expressions;
  SymbolTableCollection symbols;
  /// Of each buffer among the buffers, and of each token among the launches.
  DenseMap<Value, uint32_t> indices;
  /// The first variant declares the inputs, outputs and requirements, which the others repeat.
  /// A program declares them for its parts.
  bool isFirst = true;
  uint64_t arenaStart = 0;
  std::vector<uint32_t> tensorBuffers;
  size_t nextTensor = 0;
  std::optional<uint32_t> faultWord;
  llvm::StringMap<uint32_t> faultCodes;
};

} // namespace

engine::EntryPointT ridgeline::translateEntryPoint(ArrayRef<plan::EntryOp> entries,
                                                   const llvm::StringMap<uint32_t> &kernels,
                                                   engine::PlanT &file,
                                                   graph::ConstantTable &weights) {
  if (plan::ProgramOp program = plan::findProgram(entries.front()))
    return Translator(kernels, file, weights).translate(program);
  return Translator(kernels, file, weights).translate(entries);
}
