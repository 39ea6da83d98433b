// Plans fusion in three sweeps over a function.
//
// 1. Forward: each root starts a kernel, and an op is anchored in the latest kernel that it depends
//    on, if that root accepts it. All its other operands come from earlier kernels, so no cycle can
//    form. An op that is anchored nowhere *floats*: whoever needs it computes it.
// 2. Outputs, and the buffers that mainloops read, are marked as stored.
// 3. Backward: kernels pull in the ops that they need. A floating value that would be computed too
//    often is stored instead, by a loop kernel of its own.

#include "FusionPlan.h"

#include "ridgeline/Dialect/Graph/Builder.h"
#include "ridgeline/Dialect/Graph/Custom.h"
#include "ridgeline/Dialect/Graph/Generation.h"
#include "ridgeline/Dialect/Graph/IndexMaps.h"
#include "ridgeline/Dialect/Graph/Notes.h"
#include "ridgeline/Dialect/Graph/Ordering.h"
#include "ridgeline/Target/Roofline.h"
#include "ridgeline/Target/Roots/AttentionRoot.h"
#include "ridgeline/Transforms/Simplify/Rewrite.h"

#include <map>

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::fusion;
using kernel::RootKind;

namespace {
/// These bound the code of one kernel, and keep its parameters within CUDA's 4 KB.
constexpr size_t maxFloatingSteps = 96;
constexpr size_t maxKernelSteps = 384;

/// Names a route through index maps. A kernel computes a value once for each route that reaches it,
/// and elementwise ops do not change the route.
using Route = uint64_t;

/// What it takes to compute one element of a value from buffers: the work of each op or load.
using Steps = std::map<Route, int64_t>;

/// How many elements each kernel computes of a value, along each route.
using Demands = std::map<std::pair<size_t, Route>, double>;

struct Info {
  /// Numbers the value, to keep routes reproducible.
  uint64_t id = 0;
  /// The latest root kernel that the value depends on.
  std::optional<size_t> latest;
  bool anchored = false;
  /// Set once the value has to be in memory.
  std::optional<StringRef> storeReason;
  /// Why the value, or one that it floats on, is not anchored in the kernel `latest`.
  StringRef refusal;
  Steps steps;
  Demands demands;
};

class Planner {
public:
  Planner(Block &body, const Gpu &gpu) : body(body), gpu(gpu) {}
  std::deque<Kernel> run();

private:
  void place(Operation *op);
  void placeCustom(Operation *op);
  void pullCustom(Operation *op);
  StringRef tryAnchor(Operation *op, size_t steps);
  void measureFloating(Operation *op);
  void storeOperandsOfMainloops();
  void storeKeys();
  void pull(Operation *op);
  bool isCheaperToStore(Value value);
  bool isRepeatable(Value value);
  bool isStoredApart(Value value);
  Steps getSteps(Value value);
  Route follow(Route route, OpOperand &use);
  void store(Value value, StringRef reason);
  Info &info(Value value) { return infos.find(value)->second; }

  Block &body;
  const Gpu &gpu;
  DenseMap<Value, Info> infos;
  /// The kernels of roots come first, in program order, and have these beside them.
  std::deque<Kernel> kernels;
  std::deque<Domain> domains;
  SmallVector<size_t> kernelSteps;
  /// The kernels that compute something on only some of their columns.
  DenseSet<size_t> dividedKernels;
};
} // namespace

static bool computes(Operation &op) {
  return op.getNumResults() == 1 && !graph::isConstant(op.getResult(0));
}

static Route mix(Route route, uint64_t id) {
  route = (route + id + 1) * 0x9e3779b97f4a7c15;
  return route ^ route >> 29;
}

Route Planner::follow(Route route, OpOperand &use) {
  Operation *user = use.getOwner();
  if (graph::isElementwise(user))
    return route;
  return mix(mix(route, info(user->getResult(0)).id), use.getOperandNumber());
}

void Planner::store(Value value, StringRef reason) {
  info(value).storeReason = info(value).storeReason.value_or(reason);
}

/// Whether `value` is a slice that its kernel should store by itself. A view of the whole would
/// also store the other columns, whose users have them in registers.
bool Planner::isStoredApart(Value value) {
  return value.getDefiningOp<graph::SliceOp>() && info(value).anchored &&
         dividedKernels.contains(*info(value).latest);
}

/// Whether `value` is a few casts, views and ops with constants away from 8 or 4 bits, so that
/// reading those and widening them again is cheaper than a wide copy.
static bool isDequantized(Value value) {
  constexpr int maxSteps = 8;
  auto isConstant = [](Value operand) { return graph::isConstant(graph::skipBroadcast(operand)); };
  for (int step = 0; step < maxSteps; ++step) {
    Operation *op = value.getDefiningOp();
    if (!(graph::isView(op) ||
          isa_and_nonnull<graph::CastOp, graph::BinaryOp, graph::DequantizeOp>(op)) ||
        !llvm::all_of(op->getOperands().drop_front(), isConstant))
      return false;
    value = op->getOperand(0);
    if (isa<graph::DequantizeOp>(op))
      return graph::getElementType(value).getIntOrFloatBitWidth() <= 8;
  }
  return false;
}

/// Whether a kernel that needs `value` computes it, even if the value is anchored in another.
bool Planner::isRepeatable(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || info(value).storeReason || isStoredApart(value))
    return false;
  if (graph::isConstant(value))
    return bool(graph::getSplat(value));
  // At the end of a kernel, these would only make the stores more scattered or larger.
  bool widens = isa<graph::CastOp>(op) &&
                graph::getElementType(value).getIntOrFloatBitWidth() >
                    graph::getElementType(op->getOperand(0)).getIntOrFloatBitWidth();
  // A magnitude costs nothing, and whoever needs one often needs the value too.
  auto unary = dyn_cast<graph::UnaryOp>(op);
  bool isMagnitude = unary && unary.getKind() == graph::UnaryKind::Abs;
  return !info(value).anchored || graph::isView(op) || widens || isMagnitude ||
         isDequantized(value);
}

Steps Planner::getSteps(Value value) {
  const Info &known = info(value);
  if (known.steps.empty() || known.storeReason)
    return {{mix(0, known.id), graph::getSplat(value) ? 0 : 1}};
  return known.steps;
}

void Planner::measureFloating(Operation *op) {
  Info &result = info(op->getResult(0));
  while (true) {
    result.steps = {{mix(0, result.id), getElementWork(op)}};
    Value largest;
    size_t largestSize = 1;
    for (OpOperand &use : op->getOpOperands()) {
      Steps steps = getSteps(use.get());
      for (auto [route, work] : steps)
        result.steps[follow(route, use)] = work;
      if (steps.size() > largestSize)
        std::tie(largest, largestSize) = std::pair(use.get(), steps.size());
    }
    if (result.steps.size() <= maxFloatingSteps || !largest)
      return;
    store(largest, "its users would grow too large for one kernel");
  }
}

/// Anchors `op` in the latest kernel that it depends on, or says why it cannot be.
StringRef Planner::tryAnchor(Operation *op, size_t steps) {
  Value value = op->getResult(0);
  size_t kernel = *info(value).latest;
  if (kernels[kernel].root == RootKind::Custom)
    return "the launch before it is a custom kernel, which takes in no other op";
  for (Value operand : op->getOperands())
    if (info(operand).latest == kernel && !info(operand).anchored)
      return info(operand).refusal;
  if (kernelSteps[kernel] + steps > maxKernelSteps)
    return "the launch before it has no room for more code";
  if (!domains[kernel].tryAnchor(op))
    return "the launch before it does not hold what each element needs in one thread";

  info(value).anchored = true;
  kernelSteps[kernel] += steps;
  const Anchor &anchor = *domains[kernel].lookup(value);
  if (!graph::isView(op) &&
      (!anchor.paired.empty() || anchor.span.count != domains[kernel].getColumns()))
    dividedKernels.insert(kernel);
  return {};
}

void Planner::place(Operation *op) {
  Info &result = info(op->getResult(0));
  for (Value operand : op->getOperands())
    result.latest = std::max(result.latest, info(operand).latest);
  size_t steps = 1;
  for (Value operand : op->getOperands())
    if (!info(operand).anchored || info(operand).latest != result.latest)
      steps += getSteps(operand).size();
  if (result.latest)
    result.refusal = tryAnchor(op, steps);
  if (result.anchored)
    return;
  if (std::optional<RootKind> root = classifyRoot(op)) {
    result.latest = kernels.size();
    result.anchored = true;
    // A mainloop is a launch in any case, so only an earlier pass can have refused it something.
    auto note = op->getAttrOfType<StringAttr>(graph::reasonAttrName);
    StringRef refusal = std::exchange(result.refusal, {});
    bool isLaunch =
        hasMainloop(root) || isAttention(root) || root == RootKind::Sample || ordersRows(root);
    kernels.push_back({*root, note ? note.str() : isLaunch ? "" : refusal.str()});
    domains.emplace_back(op);
    kernelSteps.push_back(steps);
  } else {
    measureFloating(op);
  }
}

/// A custom kernel is a launch of its own, from whole buffers to whole buffers.
void Planner::placeCustom(Operation *op) {
  for (Value operand : op->getOperands())
    store(graph::skipReshapes(operand), "a custom kernel reads it from memory");
  for (Value result : op->getResults()) {
    info(result).latest = kernels.size();
    info(result).anchored = true;
    store(result, "a custom kernel writes it");
  }
  kernels.push_back({RootKind::Custom});
  domains.emplace_back(op);
  kernelSteps.push_back(0);
}

void Planner::pullCustom(Operation *op) {
  size_t home = *info(op->getResult(0)).latest;
  // Like all lists of the backward sweep, these are reversed at its end.
  kernels[home].ops.push_back(op);
  llvm::append_range(kernels[home].results, llvm::reverse(op->getResults()));
  for (Value operand : op->getOperands())
    info(operand).demands[{home, 0}] = graph::getElementCount(operand).getTypical();
}

void Planner::storeOperandsOfMainloops() {
  auto isStored = [&](Value value) { return info(value).storeReason.has_value(); };
  auto endsView = [&](Value value) { return isStored(value) || isStoredApart(value); };
  auto canPad = [&](Value value) {
    return value.getDefiningOp() && !graph::isConstant(value) &&
           !llvm::is_contained(value.getUsers(), body.getTerminator());
  };
  // Storing a value for one matmul can cut short the view that another had chosen.
  for (bool changed = true; std::exchange(changed, false);)
    for (Operation &op : body) {
      if (isAttention(classifyRoot(&op)))
        for (Value base : chooseAttentionBases(&op, endsView)) {
          changed |= !isStored(base);
          store(base, "attention reads it from memory");
        }
      if (!hasMainloop(classifyRoot(&op)))
        continue;
      for (Value operand : op.getOperands()) {
        Value base = chooseOperandBase(&op, operand, endsView, canPad);
        changed |= !isStored(base);
        store(base, "a matmul or convolution reads it from memory");
      }
    }
}

/// A merge or a search relies on keys having the bits that they had when they were sorted, and a
/// sample reads some logits again. Two copies of a float computation may round differently, so only
/// exact ops fuse into their loads.
void Planner::storeKeys() {
  SmallVector<Value> keys;
  for (Operation &op : body)
    if (isa<graph::SortOp, graph::SearchOp>(op))
      llvm::append_range(keys, op.getOperands());
    else if (auto sample = dyn_cast<graph::SampleOp>(op))
      keys.push_back(sample.getLogits());
  for (DenseSet<Value> seen; !keys.empty();) {
    Value value = keys.pop_back_val();
    if (!isa<FloatType>(graph::getElementType(value)) || !isRepeatable(value) ||
        !seen.insert(value).second)
      continue;
    Operation *op = value.getDefiningOp();
    auto unary = dyn_cast<graph::UnaryOp>(op);
    if (unary ? unary.getKind() >= graph::UnaryKind::Sqrt
              : isa<graph::BinaryOp, graph::DequantizeOp, graph::CustomPointwiseOp>(op))
      store(value,
            "a sort, a search or a sample must find the same bits each time that it reads it");
    else
      llvm::append_range(keys, op->getOperands());
  }
}

bool Planner::isCheaperToStore(Value value) {
  const Info &known = info(value);
  if (known.anchored || known.steps.empty() || graph::isView(value.getDefiningOp()))
    return false;
  double computed = 0, work = 0;
  for (auto [user, count] : known.demands)
    computed += count;
  for (auto [route, stepWork] : known.steps)
    work += stepWork;
  // Once the value is stored, each use costs one load. An instruction takes the slot of two flops.
  int64_t elements = graph::getElementCount(value).getTypical();
  double saved = 2 * (computed - elements) * (work - 1) / (gpu.getFp32Teraflops() * 1e6);
  int64_t bytes = 2 * graph::getByteCount(value.getType()).getTypical();
  return saved > priceMemoryBound(bytes, /*flops=*/0, /*threads=*/elements, gpu).microseconds;
}

void Planner::pull(Operation *op) {
  Value value = op->getResult(0);
  Info &known = info(value);
  if (isRepeatable(value) && isCheaperToStore(value))
    store(value, "computing it again for each use would cost more than a launch");

  auto isElsewhere = [&](const auto &demand) {
    return !known.anchored || demand.first.first != *known.latest;
  };
  if (!isRepeatable(value) && (std::erase_if(known.demands, isElsewhere) || known.storeReason) &&
      computes(*op)) {
    size_t home = known.anchored ? *known.latest : kernels.size();
    if (!known.anchored)
      kernels.push_back(
          {RootKind::Loop,
           (*known.storeReason + (known.refusal.empty() ? "" : ", and ") + known.refusal).str()});
    kernels[home].results.push_back(value);
    known.demands[{home, 0}] = graph::getElementCount(value).getTypical();
  }

  for (auto [demand, count] : std::exchange(known.demands, {})) {
    auto [kernel, route] = demand;
    if (kernels[kernel].ops.empty() || kernels[kernel].ops.back() != op)
      kernels[kernel].ops.push_back(op);
    for (OpOperand &use : op->getOpOperands()) {
      // Anchored values are computed once per point of the domain, whatever the route.
      bool isHome = known.anchored && kernel == *known.latest && !graph::isElementwise(op);
      double &reads = info(use.get()).demands[{kernel, isHome ? 0 : follow(route, use)}];
      reads = std::max(reads, count * product(getWindow(op)).getTypical());
    }
  }
}

std::deque<Kernel> Planner::run() {
  auto add = [&](Value value) { infos.try_emplace(value, Info{infos.size()}); };
  llvm::for_each(body.getArguments(), add);
  for (Operation &op : body)
    llvm::for_each(op.getResults(), add);

  for (Value output : body.getTerminator()->getOperands())
    store(output, "it is an output of the model");
  for (Operation &op : body)
    if (isa<graph::CustomKernelOp>(op))
      placeCustom(&op);
    else if (computes(op))
      place(&op);
  storeOperandsOfMainloops();
  storeKeys();
  for (Operation &op : llvm::reverse(body))
    if (isa<graph::CustomKernelOp>(op))
      pullCustom(&op);
    else if (op.getNumResults() == 1)
      pull(&op);

  std::erase_if(kernels, [](const Kernel &kernel) { return kernel.results.empty(); });
  for (Kernel &kernel : kernels) {
    std::reverse(kernel.ops.begin(), kernel.ops.end());
    std::reverse(kernel.results.begin(), kernel.results.end());
  }
  return std::move(kernels);
}

std::deque<Kernel> fusion::planKernels(Block &body, const Gpu &gpu) {
  return Planner(body, gpu).run();
}
