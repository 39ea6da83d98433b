// Follows each input forward through the model's nodes, before any has been imported.

#include "DecoderRoles.h"

#include "Failure.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SetVector.h"

using namespace ridgeline;
using namespace ridgeline::importer;

static constexpr StringRef groupQueryAttention = "com.microsoft.GroupQueryAttention";

static size_t getRank(const PortData &port) {
  return port.shape ? port.shape->size() : 0;
}

static bool hasType(const PortData &port, std::initializer_list<ElementType> types) {
  return llvm::is_contained(types, findElementType(port.type).value_or(ElementType::F8E8M0));
}

static bool isFlag(const PortData &port) {
  return hasType(port, {ElementType::Bool}) && getRank(port) <= 1;
}

void importer::takeBranchWithCache(GraphData &graph) {
  std::vector<NodeData> nodes;
  for (NodeData &node : graph.nodes) {
    auto branch = std::ranges::find(node.attributes, "then_branch", &AttributeData::name);
    auto decides = [&](const PortData &port) {
      return isFlag(port) && node.inputs[0] == port.name;
    };
    if (node.op != "If" || node.inputs.size() != 1 || llvm::none_of(graph.inputs, decides) ||
        branch == node.attributes.end() || !branch->graph ||
        branch->graph->outputs.size() != node.outputs.size()) {
      nodes.push_back(std::move(node));
      continue;
    }
    llvm::append_range(nodes, branch->graph->nodes);
    llvm::append_range(graph.initializers, branch->graph->initializers);
    for (auto [inner, outer] : llvm::zip(branch->graph->outputs, node.outputs))
      if (inner.name != outer)
        nodes.push_back({node.name, "Identity", {inner.name}, {outer}});
  }
  graph.nodes = std::move(nodes);
}

namespace {
struct Use {
  const NodeData *node;
  size_t slot;

  bool is(StringRef op, size_t index) const { return node->op == op && slot == index; }
  bool isIndex() const { return is("Gather", 1) || is("com.microsoft.GatherBlockQuantized", 1); }
};

class Flow {
public:
  explicit Flow(const GraphData &graph) {
    for (const NodeData &node : graph.nodes)
      for (auto [slot, name] : llvm::enumerate(node.inputs))
        if (!name.empty())
          uses[name].push_back({&node, slot});
  }

  /// The uses of `name`, and those of the results of each use that `passes`.
  std::vector<Use> follow(StringRef name, bool (*passes)(const Use &)) const {
    std::vector<Use> found;
    llvm::SetVector<StringRef> names;
    names.insert(name);
    for (size_t next = 0; next < names.size(); ++next)
      for (const Use &use : uses.lookup(names[next])) {
        found.push_back(use);
        if (passes(use))
          names.insert_range(use.node->outputs);
      }
    return found;
  }

private:
  llvm::DenseMap<StringRef, SmallVector<Use, 2>> uses;
};
} // namespace

static bool givesBooleans(const NodeData &node) {
  auto to = std::ranges::find(node.attributes, "to", &AttributeData::name);
  if (node.op == "Cast")
    return to != node.attributes.end() && to->integer == toDataType(ElementType::Bool);
  return llvm::is_contained({"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}, node.op);
}

static bool keepsValues(const Use &use) {
  return use.slot == 0 && !givesBooleans(*use.node) &&
         llvm::is_contained({"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze",
                             "Expand", "Slice", "Transpose"},
                            use.node->op);
}

/// A mask ends in a test, a count or the scores. Only by way of a count does it give positions.
static bool keepsPositions(const Use &use) {
  return !givesBooleans(*use.node) && !StringRef(use.node->op).ends_with("Attention") &&
         !llvm::is_contained({"Shape", "Size", "CumSum", "ReduceSum", "Softmax"}, use.node->op);
}

static bool takesPositions(const Use &use) {
  return use.isIndex() || use.is("GatherElements", 1) || use.is("GatherND", 1) ||
         use.is("Sin", 0) || use.is("Cos", 0) || use.is("RotaryEmbedding", 3) ||
         use.is("com.microsoft.RotaryEmbedding", 1) || use.is(groupQueryAttention, 9);
}

static bool isPast(const PortData &port) {
  return getRank(port) == 4 &&
         hasType(port, {ElementType::F32, ElementType::F16, ElementType::BF16});
}

static void checkPast(const PortData &port) {
  const std::vector<PortData::Dimension> &shape = *port.shape;
  if (shape[2].extent)
    fail("input '{}' has room for a fixed number of tokens, {}, where a cache that grows is needed",
         port.name, *shape[2].extent);
}

/// The name of the table that `port` indexes as it is; empty if there is none.
static StringRef findTable(const PortData &port, const Flow &flow) {
  for (const Use &use : flow.follow(port.name, keepsValues))
    if (use.isIndex())
      return use.node->inputs.front();
  return {};
}

/// Learnt positions index a table too, but only that of the tokens has a row for each logit.
static const PortData *findIds(const GraphData &graph, const Flow &flow) {
  const PortData *first = nullptr;
  for (const PortData &port : graph.inputs) {
    if (getRank(port) != 2 || !hasType(port, {ElementType::I32, ElementType::I64}))
      continue;
    StringRef name = findTable(port, flow);
    if (name.empty())
      continue;
    first = first ? first : &port;
    auto table = std::ranges::find(graph.initializers, name, &TensorData::name);
    auto isAsWide = [&](const PortData &output) {
      return getRank(output) > 0 && getRank(output) < 4 &&
             output.shape->back().extent == table->shape.front();
    };
    if (table != graph.initializers.end() && !table->shape.empty() &&
        llvm::any_of(graph.outputs, isAsWide))
      return &port;
  }
  return first;
}

static std::optional<Role> findRole(const PortData &port, const PortData &ids, const Flow &flow) {
  if (&port == &ids)
    return Role::Ids;
  if (isPast(port))
    return Role::Past;
  std::vector<Use> uses = flow.follow(port.name, keepsValues);
  if (isFlag(port))
    return uses.empty() ? std::optional(Role::UsesCache) : std::nullopt;
  size_t rank = getRank(port);
  if (hasType(port, {ElementType::Bool}))
    return Role::Mask;
  if (!hasType(port, {ElementType::I32, ElementType::I64}))
    return std::nullopt;
  for (const Use &use : uses)
    if (use.is(groupQueryAttention, 5) || use.is(groupQueryAttention, 6))
      return use.slot == 5 ? Role::LastKeys : Role::Total;
  if ((rank != 1 && rank != 2) || findTable(port, flow) == findTable(ids, flow))
    return std::nullopt;
  if (llvm::any_of(flow.follow(port.name, keepsPositions), takesPositions))
    return Role::Positions;
  // What the graph does not tell, a dimension that is shared with the ids does.
  StringRef length = port.shape->back().name;
  bool isAsLong = !length.empty() && length == ids.shape->back().name;
  if (rank == 1)
    return isAsLong ? std::optional(Role::Positions) : std::nullopt;
  return isAsLong && uses.empty() ? Role::Positions : Role::Mask;
}

std::vector<Role> importer::findRoles(const GraphData &graph) {
  if (llvm::count_if(graph.inputs, isPast) < 2)
    fail("it has no inputs for past keys and values, of shape [batch, heads, past, width]. Export "
         "it with its cache");
  Flow flow(graph);
  const PortData *ids = findIds(graph, flow);
  if (!ids)
    fail("no input holds token ids, of shape [batch, tokens], that index a table of embeddings");

  std::vector<Role> roles;
  for (const PortData &port : graph.inputs) {
    std::optional<Role> role = findRole(port, *ids, flow);
    if (!role)
      fail("input '{}' is none of token ids, positions, a mask of padding, and past keys or "
           "values. If it never changes, give it with --constant",
           port.name);
    for (auto [earlier, known] : llvm::zip(graph.inputs, roles))
      if (known == role && role != Role::Past && getRank(earlier) == getRank(port))
        fail("inputs '{}' and '{}' are used alike, so it is not clear what each holds",
             earlier.name, port.name);
    if (role == Role::Past)
      checkPast(port);
    roles.push_back(*role);
  }
  return roles;
}
