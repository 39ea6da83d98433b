// Takes IR through the compiler's later stages, and runs the engine on the simulator.

#include "PagedHarness.h"

#include "ridgeline/Codegen/Cuda.h"
#include "ridgeline/Codegen/Engine.h"
#include "ridgeline/Compiler/Pipeline.h"
#include "ridgeline/Reference/Updates.h"
#include "ridgeline/runtime.hpp"
#include "ridgeline/simulator.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <random>

using namespace mlir;
using namespace fmt::literals;
using ridgeline::reference::Tensor;

namespace ridgeline::test {
namespace {

constexpr int pageTokens = 16;
constexpr int tableLength = 40;

constexpr const char *layerText = R"(
#n = #graph.symbol<"tokens", 1:{typical}:512>
#sequences = #graph.symbol<"sequences", 1:1:256>
#pages = #graph.symbol<"pages", 1:64:4000000>
!x = tensor<?x{columns}x{type}, #graph.dims<#n>>
!ones = tensor<?x{columns}xf32, #graph.dims<#n>>
!stored = tensor<?x{columns}x{stored}, #graph.dims<#n>>
!q = tensor<?x{heads}x{d}x{type}, #graph.dims<#n>>
!k = tensor<?x{shared}x{d}x{stored}, #graph.dims<#n>>
!v = tensor<?x{shared}x{e}x{stored}, #graph.dims<#n>>
!qs = tensor<?x{qs}x{type}, #graph.dims<#n>>
!ks = tensor<?x{ks}x{stored}, #graph.dims<#n>>
!vs = tensor<?x{vs}x{stored}, #graph.dims<#n>>
!keys = tensor<?x{shared}x16x{d}x{stored}, #graph.dims<#pages>>
!values = tensor<?x{shared}x16x{e}x{stored}, #graph.dims<#pages>>
!starts = tensor<?xi32, #graph.dims<#sequences + 1>>
!positions = tensor<?xi32, #graph.dims<#n>>
!pages = tensor<?x{width}xi32, #graph.dims<#sequences>>
!table = tensor<{heads}x{length}xf32>
!s = tensor<?x{heads}x{context}xf32, #graph.dims<#n>>
!i = tensor<?x{heads}x{context}xi32, #graph.dims<#n>>
!sums = tensor<?x{heads}x{e}xf32, #graph.dims<#n>>
!y = !sums
func.func @main(%x: !x {{graph.name = "x"}}, %starts: !starts {{graph.name = "starts"}},
                %places: !positions {{graph.name = "positions"}},
                %pages: !pages {{graph.name = "page_table"}},
                %floats: !table {{graph.name = "table"}},
                %keys: !keys {{graph.name = "keys", graph.updated}},
                %values: !values {{graph.name = "values", graph.updated}})
    -> (!y {{graph.name = "y"}}) {{
  %merged = graph.unary neg %x : !x
  {quantize}
  %qs = graph.slice %merged starts <0, 0> steps [1, 1] : !x -> !qs
  %ks = graph.slice {source} starts <0, {qs}> steps [1, 1] : !stored -> !ks
  %vs = graph.slice {source} starts <0, {qs} + {ks}> steps [1, 1] : !stored -> !vs
  %q = graph.reshape %qs : !qs -> !q
  %k = graph.reshape %ks : !ks -> !k
  %v = graph.reshape %vs : !vs -> !v
  %sums = graph.paged_attention {guard} %q, %k, %v cache %keys, %values starts %starts
      positions %places pages %pages [%places, %floats]
      : (!q, !k, !v, !keys, !values, !starts, !positions, !pages, !positions, !table) -> !sums {{
  ^bb0(%p: !s, %positions: !positions, %table: !table):
    {body}
    graph.yield %s : !s
  }}
  {epilogue}
  return {result} : !y
}})";

int countColumns(const PagedLayer &layer) {
  return layer.heads * layer.headSize + layer.sharedHeads * (layer.headSize + layer.valueSize);
}

std::string printLayer(const PagedLayer &layer) {
  const char *quantize = R"(%one0 = graph.constant dense<1.0> : tensor<f32>
                            %one = graph.broadcast %one0 : tensor<f32> -> !ones
                            %codes = graph.quantize %merged, %one : !x, !ones -> !stored)";
  return fmt::format(
      layerText, "typical"_a = layer.typicalTokens, "columns"_a = countColumns(layer),
      "type"_a = layer.type, "stored"_a = layer.hasFp8Cache ? "f8E4M3FN" : layer.type,
      "heads"_a = layer.heads, "shared"_a = layer.sharedHeads, "d"_a = layer.headSize,
      "e"_a = layer.valueSize, "qs"_a = layer.heads * layer.headSize,
      "ks"_a = layer.sharedHeads * layer.headSize, "vs"_a = layer.sharedHeads * layer.valueSize,
      "width"_a = layer.context / pageTokens, "length"_a = tableLength, "context"_a = layer.context,
      "quantize"_a = layer.hasFp8Cache ? quantize : "",
      "source"_a = layer.hasFp8Cache ? "%codes" : "%merged",
      "guard"_a = layer.zeroesNan ? "zero_nan" : "", "body"_a = layer.body,
      "epilogue"_a = layer.epilogue, "result"_a = layer.epilogue.empty() ? "%sums" : "%y");
}

template <typename T>
T take(llvm::Expected<T> value) {
  if (!value)
    throw std::runtime_error(llvm::toString(value.takeError()));
  return std::move(*value);
}

Tensor makeIntegers(reference::Integers shape, ArrayRef<int32_t> values) {
  Tensor tensor = Tensor::allocate(ElementType::I32, shape);
  llvm::copy(values, tensor.getData<int32_t>());
  return tensor;
}

void expectNear(const Tensor &actual, const Tensor &expected, double tolerance, const char *name) {
  Tensor found = actual.convert(ElementType::F32), wanted = expected.convert(ElementType::F32);
  const float *x = found.getData<float>(), *y = wanted.getData<float>();
  for (int64_t index = 0, count = wanted.getCount(); index < count; ++index)
    if (std::isnan(y[index]) ? !std::isnan(x[index])
                             : !(std::abs(x[index] - y[index]) <= tolerance))
      FAIL() << "element " << index << " of " << name << " is " << x[index] << ", not " << y[index];
}

/// A step's inputs on the host, and which rows of its caches hold a key.
struct Step {
  PagedInputs inputs;
  std::vector<std::pair<int, int>> liveRows;
};

} // namespace

struct PagedEngine::State {
  void compile(unsigned rank);
  Step makeStep(ArrayRef<PagedSequence> sequences);
  std::vector<Tensor> listInputs(const Step &step);
  /// Gives the result. The step's caches become those that the device had before the run.
  Tensor run(Step &step, PagedInputs &cachesAfter);

  func::FuncOp getModel() { return *source->getOps<func::FuncOp>().begin(); }

  PagedLayer layer;
  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> source;
  std::string path, schedule;
  llvm::FileRemover remover;
  std::optional<Engine> engine;
  std::optional<ExecutionContext> execution;
  std::mt19937 random{1}; // NOLINT(cert-msc32-c, cert-msc51-cpp): every run is the same.
};

void PagedEngine::State::compile(unsigned rank) {
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.loadAllAvailableDialects();
  source = parseSourceString<ModuleOp>(printLayer(layer), &context);
  if (!source)
    throw std::runtime_error("the test's IR is invalid");
  OwningOpRef<ModuleOp> module = source->clone();
  PassManager passes(&context);
  for (const Stage &stage : llvm::make_range(findStage("fusion"), getStages().end()))
    stage.addPasses(passes, {.gpu = layer.gpu, .scheduleRank = rank});
  if (failed(passes.run(*module)))
    throw std::runtime_error("the test's IR does not compile");

  plan::EntryOp entry = *module->getOps<plan::EntryOp>().begin();
  SmallVector<plan::LaunchOp> launches(entry.getOps<plan::LaunchOp>());
  EXPECT_EQ(launches.size(), layer.hasFp8Cache ? 3U : 2U);
  llvm::raw_string_ostream(schedule) << launches.back().getSchedule();

  std::vector<KernelSource> sources;
  for (kernel::FuncOp function : module->getOps<kernel::FuncOp>())
    sources.push_back({function.getSymName().str(), take(printCuda(function))});
  const Gpu &gpu = llvm::cantFail(findGpu(layer.gpu));
  std::vector<KernelBinary> binaries =
      take(compileKernels(sources, {.architecture = gpu.architecture.nvrtcName.str(),
                                    .cacheDirectory = RIDGELINE_TEST_CACHE}));
  for (const KernelBinary &binary : binaries) {
    EXPECT_EQ(binary.spillBytes, 0) << schedule;
    EXPECT_THAT(binary.log, testing::Not(testing::HasSubstr("warning")));
  }

  SmallString<64> file;
  EXPECT_FALSE(llvm::sys::fs::createTemporaryFile("paged", "engine", file));
  path = file.str();
  remover.setFile(path);
  WeightStream weights(entry);
  take(writeEngine(path, {.targets = {{gpu, entry, sources, binaries}}}, weights));
}

Step PagedEngine::State::makeStep(ArrayRef<PagedSequence> sequences) {
  int width = layer.context / pageTokens, pages = 3;
  for (auto [past, count] : sequences)
    pages += (past + count + pageTokens - 1) / pageTokens;
  std::vector<int32_t> freePages(pages), starts = {0}, positions, table;
  std::iota(freePages.begin(), freePages.end(), 0);
  std::ranges::shuffle(freePages, random);

  Step step;
  for (auto [past, count] : sequences) {
    size_t row = table.size();
    // An engine that read one of the later entries would report it.
    table.resize(row + width, -1);
    for (int position = 0; position < past + count; ++position) {
      int32_t &page = table[row + position / pageTokens];
      if (page < 0) {
        page = freePages.back();
        freePages.pop_back();
      }
      if (position < past)
        step.liveRows.emplace_back(page, position % pageTokens);
      else
        positions.push_back(position);
    }
    starts.push_back(starts.back() + count);
  }

  auto makeFloats = [&](unsigned argument, reference::Integers shape) {
    Tensor tensor = Tensor::allocate(ElementType::F32, shape);
    std::uniform_real_distribution<float> uniform(-1, 1);
    std::generate_n(tensor.getData<float>(), tensor.getCount(), [&] { return uniform(random); });
    return tensor.convert(
        *graph::toElementType(graph::getElementType(getModel().getArgument(argument))));
  };
  step.inputs = {
      {"x", makeFloats(0, {starts.back(), countColumns(layer)})},
      {"starts", makeIntegers({std::ssize(starts)}, starts)},
      {"positions", makeIntegers({starts.back()}, positions)},
      {"page_table", makeIntegers({std::ssize(sequences), width}, table)},
      {"table", makeFloats(4, {layer.heads, tableLength})},
      {"keys", makeFloats(5, {pages, layer.sharedHeads, pageTokens, layer.headSize})},
      {"values", makeFloats(6, {pages, layer.sharedHeads, pageTokens, layer.valueSize})}};
  return step;
}

std::vector<Tensor> PagedEngine::State::listInputs(const Step &step) {
  std::vector<Tensor> inputs;
  for (const rl_tensor_info &input : engine->inputs())
    inputs.push_back(step.inputs.at(input.name));
  return inputs;
}

Tensor PagedEngine::State::run(Step &step, PagedInputs &cachesAfter) {
  rl_stream stream = execution->stream();
  std::map<std::string, DeviceBuffer> buffers;
  std::map<std::string, int64_t> leadingBytes;
  auto download = [&](const std::string &name, const Tensor &like) {
    Tensor tensor = Tensor::allocate(like.getType(), like.getShape());
    buffers.at(name).read(leadingBytes[name], const_cast<std::byte *>(tensor.getBytes().data()),
                          tensor.getBytes().size(), stream);
    buffers.at(name).wait(stream);
    return tensor;
  };
  auto bind = [&](const char *name, reference::Shape shape, int64_t bytes) -> DeviceBuffer & {
    DeviceBuffer &buffer = buffers.try_emplace(name, *engine, bytes).first->second;
    execution->setInputShape(name, shape);
    execution->bindInput(name, buffer.pointer());
    return buffer;
  };
  for (const rl_tensor_info &input : engine->inputs()) {
    Tensor &tensor = step.inputs.at(input.name);
    reference::Shape shape(tensor.getShape());
    std::vector<std::byte> bytes = tensor.getBytes();
    if (StringRef(input.name) == "page_table")
      for (int32_t &page :
           MutableArrayRef(reinterpret_cast<int32_t *>(bytes.data()), tensor.getCount()))
        page += page < 0 ? 0 : layer.leadingPages;
    if (!input.updated) {
      DeviceBuffer &buffer = bind(input.name, shape, std::ssize(bytes));
      buffer.write(0, bytes.data(), bytes.size(), stream);
      buffer.wait(stream);
      continue;
    }
    int64_t rowBytes = shape.back() * getByteWidth(tensor.getType());
    int64_t leading = layer.leadingPages * (std::ssize(bytes) / shape.front());
    leadingBytes[input.name] = leading;
    shape.front() += layer.leadingPages;
    DeviceBuffer &buffer = bind(input.name, shape, leading + std::ssize(bytes));
    for (auto [page, row] : step.liveRows)
      for (int head = 0; head < layer.sharedHeads; ++head) {
        int64_t offset = ((page * layer.sharedHeads + head) * pageTokens + row) * rowBytes;
        buffer.write(leading + offset, bytes.data() + offset, rowBytes, stream);
      }
    tensor = download(input.name, tensor);
  }
  Tensor result = Tensor::allocate(
      ElementType::F32, {step.inputs.at("x").getShape()[0], layer.heads, layer.valueSize});
  execution->bindOutput(
      "y", buffers.try_emplace("y", *engine, result.getBytes().size()).first->second.pointer());
  execution->enqueue(stream);
  execution->check(stream);
  for (const char *name : {"keys", "values"})
    cachesAfter[name] = download(name, step.inputs.at(name));
  return download("y", result);
}

PagedEngine::PagedEngine(const PagedLayer &layer, unsigned rank) : state(new State{layer}) {
  state->compile(rank);
  setenv("RIDGELINE_SIM_CHECK", "1", /*overwrite=*/1);
  state->engine.emplace(state->path, "sim");
  state->execution.emplace(*state->engine);
}

PagedEngine::~PagedEngine() = default;

std::string PagedEngine::getSchedule() const {
  return state->schedule;
}

const std::string &PagedEngine::getPath() const {
  return state->path;
}

llvm::json::Object PagedEngine::expectCorrect(ArrayRef<PagedSequence> sequences,
                                              const std::function<void(PagedInputs &)> &change) {
  SCOPED_TRACE(state->layer.gpu + " " + state->schedule);
  Step step = state->makeStep(sequences);
  if (change)
    change(step.inputs);
  PagedInputs caches;
  ridgelineSimSetCounting(1);
  ridgelineSimTakeCounters();
  Tensor actual = state->run(step, caches);
  StringRef lastLaunch = StringRef(ridgelineSimTakeCounters()).rtrim().rsplit('\n').second;
  llvm::json::Object counters = *take(llvm::json::parse(lastLaunch)).getAsObject();
  for (const char *direction : {"shared_read", "shared_write"})
    EXPECT_EQ(counters.getObject(direction)->getInteger("conflicts"), 0) << direction;

  std::vector<Tensor> inputs = state->listInputs(step);
  Tensor expected = take(reference::evaluate(state->getModel(), inputs)).front();
  // No value is above 1, so a sum is off by no more than the rounding of a weight.
  const std::string &type = state->layer.type;
  double tolerance =
      state->layer.epilogueTolerance + (StringRef(state->schedule).contains("fma") ? 4e-6
                                        : type == "f16"                            ? 0x1p-11
                                                                                   : 0x1p-8);
  expectNear(actual, expected, tolerance, "the result");
  std::vector<Tensor> updated = take(reference::evaluateUpdates(state->getModel(), inputs));
  expectNear(caches["keys"], updated[5], 0, "the keys");
  expectNear(caches["values"], updated[6], 0, "the values");
  return counters;
}

std::pair<std::string, std::string>
PagedEngine::refuse(ArrayRef<PagedSequence> sequences,
                    const std::function<void(PagedInputs &)> &spoil) {
  Step step = state->makeStep(sequences);
  // A bad entry may lead to any row of the cache.
  step.liveRows.clear();
  for (int row = 0; row < step.inputs["keys"].getShape()[0] * pageTokens; ++row)
    step.liveRows.emplace_back(row / pageTokens, row % pageTokens);
  spoil(step.inputs);
  std::pair<std::string, std::string> messages;
  try {
    PagedInputs caches;
    state->run(step, caches);
  } catch (const RuntimeError &error) {
    EXPECT_EQ(error.status(), RL_ERROR_INVALID_DATA) << error.what();
    messages.first = error.what();
  }
  messages.second =
      llvm::toString(reference::evaluate(state->getModel(), state->listInputs(step)).takeError());
  return messages;
}

} // namespace ridgeline::test
