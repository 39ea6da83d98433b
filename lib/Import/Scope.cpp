// Applies each node's rule, and puts the node's name on whatever goes wrong in it.

#include "Scope.h"

#include "Carried.h"
#include "Custom/Definition.h"
#include "Rules/Rules.h"

#include <map>

using namespace ridgeline;
using namespace ridgeline::importer;

Scope::Scope(const GraphData &graph, int64_t opset, Emission &emission, Scope *parent,
             const CustomOps *customOps)
    : opset(opset), emission(emission), graph(graph), parent(parent),
      customOps(parent ? parent->customOps : customOps), schedule(scheduleNodes(graph)) {
  checkOperators();
  for (const TensorData &initializer : graph.initializers)
    initializers[initializer.name] = &initializer;
}

Scope::~Scope() = default;

/// The operator, with the reason if it is left out on purpose.
static std::string describeRefused(StringRef op, int64_t opset) {
  if (findRule(op, newestOpset))
    return fmt::format("{} at opset {}", op, opset);
  StringRef reason;
  if (op.starts_with("Random") || op == "Bernoulli" || op == "Multinomial")
    reason = "it draws random numbers, and engines are deterministic";
  else if (op.starts_with("String") || op == "RegexFullMatch")
    reason = "it works on strings, and engines hold numbers";
  else if (op == "ImageDecoder")
    reason = "it decodes files, which is work for the host";
  else if (op.starts_with("ai.onnx.preview.training.") || op.starts_with("ai.onnx.training."))
    reason = "it is for training, and engines only infer";
  else if (op.starts_with("ai.onnx.ml."))
    reason = "it is classical machine learning, on trees, maps and strings";
  return reason.empty() ? op.str() : fmt::format("{} ({})", op, reason);
}

const Definition *Scope::findCustom(const NodeData &node) const {
  const Definition *definition = customOps ? customOps->find(node.op) : nullptr;
  bool yieldsToRule = definition && customOps->preferReferences && !definition->reference &&
                      findRule(node.op, getOpset(node));
  return yieldsToRule ? nullptr : definition;
}

/// Null for an operator that cannot be imported.
std::unique_ptr<const Schema> Scope::makeSchema(const NodeData &node) const {
  if (const Definition *definition = findCustom(node)) {
    // Its rule counts the inputs, and can say where they were declared.
    Schema schema = {.maxInputs = SIZE_MAX};
    for (const Definition::Tensor &input : definition->inputs)
      schema.inputs.push_back(input.name.str());
    return std::make_unique<Schema>(std::move(schema));
  }
  const Rule *rule = findRule(node.op, getOpset(node));
  if (!rule)
    return nullptr;
  return rule->signature.empty() ? findSchema(node.op, getOpset(node))
                                 : parseSchema(rule->signature);
}

/// Lists the ops that were given, among which may be a misspelling of the one that is missing.
static std::string suggestCustomOps(const CustomOps *customOps) {
  if (!customOps)
    return "";
  std::string text =
      "\nYou can supply an operator in CUDA, with --custom-op FILE (docs/custom-ops.md).";
  for (const auto &[op, definition] : customOps->definitions)
    text += fmt::format("\n  {}:{} supplies {}", definition.path, definition.line, op);
  return text;
}

void Scope::checkOperators() {
  std::map<std::string, SmallVector<StringRef>> unsupported;
  for (const NodeData *node : schedule.nodes) {
    int64_t version = getOpset(*node);
    auto [entry, isNew] = schemas.try_emplace({node->op, version});
    if (isNew)
      entry->second = makeSchema(*node);
    if (!entry->second)
      unsupported[describeRefused(node->op, version)].push_back(node->name);
  }
  if (unsupported.empty())
    return;

  constexpr size_t maxNames = 3;
  std::string list;
  for (const auto &[op, names] : unsupported) {
    list += fmt::format("\n  {}: ", op);
    for (auto [index, name] : llvm::enumerate(ArrayRef(names).take_front(maxNames)))
      list += fmt::format("{}'{}'", index > 0 ? ", " : names.size() > 1 ? "nodes " : "node ", name);
    if (names.size() > maxNames)
      list += fmt::format(" and {} more", names.size() - maxNames);
  }
  fail("these operators are not supported (docs/operators.md lists those that are):{}{}", list,
       suggestCustomOps(customOps));
}

void Scope::define(StringRef name, Value value) {
  values[name] = value;
  if (isTensor(value) && !hasFloats(value) && getRank(value) <= 1)
    emission.names.try_emplace(value, name);
}

Value Scope::lookUp(StringRef name, Emitter &user) {
  for (const Scope *scope = this; scope; scope = scope->parent) {
    if (Value value = scope->values.lookup(name))
      return value;
    // Kept here, since the enclosing graph cannot use an op in this one's region.
    if (const TensorData *initializer = scope->initializers.lookup(name))
      return values[name] = importTensor(user, *initializer);
  }
  fail("no input, initializer or node defines the tensor '{}'", name);
}

void Scope::importNode(const NodeData &data, mlir::NameLoc location) {
  Node node(*this, location, data, *schemas[{data.op, getOpset(data)}]);
  if (const Definition *definition = findCustom(data))
    importCustom(node, *definition, customOps->preferReferences);
  else if (!moveCarried(node))
    node.setOutput(0, findRule(data.op, node.getOpset())->apply(node));
  node.checkAttributesWereRead();
  for (auto [index, name, value] : llvm::enumerate(data.outputs, node.getOutputs())) {
    if (!isUsed(name))
      continue;
    if (!value)
      fail("its output {} ('{}') is not supported", index, name);
    if (isTensor(value) && getRank(value) > int64_t(maxRank))
      fail("its output has {} axes; the limit is {}", getRank(value), maxRank);
    define(name, value);
  }
}

SmallVector<Value> Scope::importNodes(mlir::NameLoc caller) {
  auto locate = [&](StringRef name) {
    return caller ? caller : mlir::NameLoc::get(emission.builder.getStringAttr(name));
  };
  emission.countNodes(schedule.nodes.size() + 1);
  for (const NodeData *node : schedule.nodes) {
    try {
      if (beforeNode)
        beforeNode(*node);
      importNode(*node, locate(node->name));
    } catch (const Failure &failure) {
      std::string place = caller ? fmt::format("in the {} of its definition", node->op)
                                 : fmt::format("node '{}' ({})", node->name, node->op);
      if (dynamic_cast<const UsageFailure *>(&failure))
        fail<UsageFailure>("{}: {}", place, failure.what());
      fail("{}: {}", place, failure.what());
    }
  }
  SmallVector<Value> outputs;
  for (const PortData &output : graph.outputs) {
    Emitter emitter(emission, locate(output.name));
    outputs.push_back(lookUp(output.name, emitter));
  }
  return outputs;
}
