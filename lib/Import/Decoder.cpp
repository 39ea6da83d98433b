// Binds a decoder's inputs, either for one token after a symbolic past or for whole sequences.

#include "Decoder.h"

#include "Dimensions.h"
#include "ridgeline/Dialect/Graph/Control.h"
#include "ridgeline/Dialect/Graph/Decoder.h"

using namespace ridgeline;
using namespace ridgeline::importer;

Decoder::Decoder(GraphData &graph, const DecoderOptions &options) : options(options) {
  std::vector<Role> roles = findRoles(graph);
  std::vector<PortData> pasts;
  for (auto [port, role] : llvm::zip_equal(graph.inputs, roles)) {
    if (role == Role::Ids)
      ids = port;
    else
      others.emplace_back(port, role);
    if (role == Role::Past && !options.wholeSequences)
      pasts.push_back(port);
  }
  // Whatever the model declares, its arithmetic on shapes decides which sizes it takes.
  ids.shape = {{.name = "batch"}, {.name = "sequence"}};
  graph.inputs = {ids};
  graph.inputs.front().type = toDataType(ElementType::I64);
  llvm::append_range(graph.inputs, pasts);
}

Expr Decoder::getPast() const {
  int64_t most = options.limits.context - 1;
  return options.wholeSequences ? 0 : Expr::symbol({"past", 0, most / 2, most});
}

/// Open heads are a placeholder until the first node that reads them.
static Exprs getPastShape(const PortData &port, const Expr &batch, const Expr &past) {
  const std::vector<PortData::Dimension> &shape = *port.shape;
  return {batch, shape[1].extent.value_or(1), past, shape[3].extent.value_or(1)};
}

static Emitter getEmitter(const PortData &port, Scope &scope) {
  return {scope.emission, mlir::NameLoc::get(scope.emission.builder.getStringAttr(port.name))};
}

/// The number and the size of the heads that `node` appends to a past; none if it does not.
static Exprs findNewHeads(const NodeData &node, const Scope &scope) {
  auto getInput = [&](size_t index) {
    Value value = index < node.inputs.size() ? scope.find(node.inputs[index]) : Value();
    return value && isTensor(value) ? getShape(value) : Exprs();
  };
  auto getCount = [&](StringRef name) {
    auto found = std::ranges::find(node.attributes, name, &AttributeData::name);
    return found == node.attributes.end() ? 0 : std::clamp<int64_t>(found->integer, 0, maxElements);
  };
  if (Exprs fresh = getInput(1);
      fresh.size() == 4 && (node.op == "Concat" || node.op == "Attention"))
    return {fresh[1], fresh[3]};
  Exprs queries = getInput(0);
  int64_t heads = getCount("num_heads") + getCount("q_num_heads"),
          shared = getCount("kv_num_heads");
  if (queries.size() != 3 || heads == 0 || shared == 0)
    return {};
  bool isPacked = node.inputs.size() < 2 || node.inputs[1].empty();
  return {shared, floorDiv(queries[2], heads + (isPacked ? 2 * shared : 0))};
}

void Decoder::settlePasts(const NodeData &node, const Expr &batch, Scope &scope) {
  for (auto &[port, role] : others) {
    if (role != Role::Past || !llvm::is_contained(node.inputs, port.name))
      continue;
    std::optional<int64_t> &heads = (*port.shape)[1].extent, &width = (*port.shape)[3].extent;
    if (heads && width)
      continue;
    Exprs fresh = findNewHeads(node, scope);
    if (fresh.empty() || !fresh[0].isConstant() || !fresh[1].isConstant())
      fail("input '{}' leaves the number or the size of its heads open", port.name);
    heads = heads.value_or(fresh[0].getConstant());
    width = width.value_or(fresh[1].getConstant());
    Value past = scope.find(port.name);
    Exprs shape = getPastShape(port, batch, getPast());
    if (options.wholeSequences)
      scope.define(port.name,
                   getEmitter(port, scope)
                       .broadcast(getEmitter(port, scope).scalar(0, getElementType(past)), shape));
    else
      past.setType(getCheckedType(shape, getElementType(past)));
  }
}

std::vector<Exprs> Decoder::getShapes(ArrayRef<std::string> shapes, Bounds &bounds) const {
  if (options.wholeSequences) {
    ImportOptions sizes;
    for (StringRef shape : shapes)
      sizes.shapes.push_back(fmt::format("{}={}", ids.name, shape.rsplit('=').second));
    return resolveInputShapes(ids, sizes, bounds);
  }
  std::vector<Exprs> result = {{1, 1}};
  for (const auto &[port, role] : others)
    if (role == Role::Past)
      result.push_back(getPastShape(port, 1, getPast()));
  return result;
}

/// A mask with a row for each query hides the future too.
static Value makeCausalMask(Emitter &emitter, const Expr &tokens, const Expr &past) {
  Type i32 = emitter.builder.getI32Type();
  Value positions = emitter.alignTo(emitter.add(emitter.iota(tokens, i32), past), 0, 2);
  return emitter.compare(CompareKind::Le, emitter.iota(past + tokens, i32), positions);
}

/// `extents` are those of the ids.
static Value makeInput(Emitter &emitter, const PortData &port, Role role, ArrayRef<Expr> extents,
                       const Expr &past) {
  Type type = emitter.toType(port.type);
  size_t rank = port.shape ? port.shape->size() : 0;
  const Expr &batch = extents[0], &tokens = extents[1];
  auto fill = [&](const Expr &value, ArrayRef<Expr> shape) {
    return emitter.broadcast(emitter.scalar(value, type), shape);
  };
  Exprs shape(rank, 1);
  switch (role) {
  case Role::Past:
    return fill(0, getPastShape(port, batch, past));
  case Role::Positions:
    return emitter.broadcast(emitter.add(emitter.iota(tokens, type), past),
                             extents.take_back(rank));
  case Role::Mask:
    if (rank == 2)
      return fill(1, {batch, past + tokens});
    return emitter.broadcast(makeCausalMask(emitter, tokens, past),
                             join({batch, ArrayRef(shape).drop_front(3), tokens, past + tokens}));
  case Role::LastKeys:
    if (rank > 0)
      shape.front() = batch;
    return fill(past + tokens - 1, shape);
  case Role::Total:
    return fill(past + tokens, shape);
  case Role::UsesCache:
    return fill(1, shape);
  case Role::Ids:
    break;
  }
  llvm_unreachable("the ids are an argument");
}

void Decoder::defineInputs(Value argument, Scope &scope) {
  Emitter own = getEmitter(ids, scope);
  scope.define(ids.name, own.cast(argument, own.toType(ids.type)));
  for (const auto &[port, role] : others) {
    if (role == Role::Past && !options.wholeSequences)
      continue;
    Emitter emitter = getEmitter(port, scope);
    scope.define(port.name, makeInput(emitter, port, role, getShape(argument), getPast()));
  }
  scope.beforeNode = [this, batch = getShape(argument).front(), &scope](const NodeData &node) {
    settlePasts(node, batch, scope);
  };
}

void Decoder::finish(mlir::Operation *function, std::vector<PortData> &ports,
                     SmallVector<Value> &outputs) const {
  if (options.wholeSequences) {
    // Of outputs with a row for each token, hidden states come after the logits or are narrower.
    auto getWidth = [](Value output) {
      return getRank(output) == 3 ? getShape(output).back().getTypical() : 0;
    };
    ptrdiff_t index = std::ranges::max_element(outputs, {}, getWidth) - outputs.begin();
    ports = {ports[index]};
    outputs = {outputs[index]};
    return;
  }
  for (mlir::Operation &op : function->getRegion(0).front())
    if (graph::isControl(&op)) {
      SmallVector<mlir::StringAttr> names = graph::getNodeNames(op.getLoc());
      fail("node '{}' branches, loops or reads a shape from data, where a step is one graph launch",
           names.empty() ? "" : names.front().str());
    }
  graph::markAsDecoder(function, options.limits);
}
