// Lays sequences out in the tokens, positions and pages of a step.
#include "Tensors/SeededStep.h"

#include "Failure.h"
#include "Format/Variants.h"

#include <algorithm>

namespace ridgeline::cli {
namespace {

int64_t divideUp(int64_t count, int64_t size) {
  return (count + size - 1) / size;
}

const engine::Tensor *findInput(const engine::EntryPoint &entry, std::string_view name,
                                DataType type, size_t rank) {
  for (const engine::Tensor *input : *entry.inputs())
    if (engine::view(input->name()) == name && input->type() == type &&
        input->shape()->size() == rank)
      return input;
  return nullptr;
}

/// The inputs whose first extents are a step's sizes.
struct StepForm {
  explicit StepForm(const engine::EntryPoint &entry)
      : positions(findInput(entry, "positions", DataType::I32, 1)),
        table(findInput(entry, "page_table", DataType::I32, 2)),
        rows(findInput(entry, "rows", DataType::I32, 1)) {
    for (const engine::Tensor *input : *entry.inputs())
      if (input->updated() && input->shape()->size() == 4)
        cache = input;
  }

  bool exists() const {
    return positions && table && rows && cache && pageTokens() > 0 && context() > 0 &&
           table->maxShape()->Get(0) > 0;
  }
  int64_t pageTokens() const { return cache->maxShape()->Get(2); }
  int64_t context() const {
    return std::min<int64_t>(positions->maxValue().value_or(-1), INT32_MAX - 1) + 1;
  }

  const engine::Tensor *positions;
  const engine::Tensor *table;
  const engine::Tensor *rows;
  const engine::Tensor *cache = nullptr;
};

Tensor &named(Tensors &inputs, std::string_view name) {
  auto found = std::ranges::find(inputs, name, &Tensor::name);
  if (found == inputs.end())
    reject("the engine has a paged cache, but no input '{}'", name);
  return *found;
}

template <typename Element>
void assign(Tensors &inputs, std::string_view name, const std::vector<Element> &values) {
  Tensor &tensor = named(inputs, name);
  if (tensor.data.size() != values.size() * sizeof(Element))
    reject("input '{}' is {}, which does not fit the rest of a step", name, tensor.describe());
  std::ranges::copy(std::as_bytes(std::span(values)), tensor.data.begin());
}

} // namespace

bool isStep(const engine::EntryPoint &entry) {
  return StepForm(entry).exists();
}

void completeStepSymbols(const engine::EntryPoint &entry, std::span<int64_t> symbols,
                         const std::vector<bool> &given) {
  StepForm form(entry);
  // An extent whose range is one value may be a constant.
  auto symbolOf = [&](const engine::Tensor *input) -> std::optional<size_t> {
    const engine::Expression &extent = *entry.expressions()->Get(input->shape()->Get(0));
    return extent.op() == engine::Operator::Symbol ? std::optional(extent.value()) : std::nullopt;
  };
  auto get = [&](const engine::Tensor *input) {
    int64_t most = input->maxShape()->Get(0);
    return symbolOf(input) ? std::min(std::max<int64_t>(symbols[*symbolOf(input)], 1), most) : most;
  };
  auto set = [&](const engine::Tensor *input, int64_t value) {
    if (symbolOf(input) && !given[*symbolOf(input)])
      symbols[*symbolOf(input)] = std::min(value, input->maxShape()->Get(0));
  };
  auto raise = [&](const engine::Tensor *input, int64_t least) {
    set(input, std::max(get(input), least));
  };
  raise(form.table, std::max(divideUp(get(form.positions), form.context()), get(form.rows)));
  raise(form.positions, get(form.table));
  set(form.table, std::min(get(form.table), get(form.positions)));
  set(form.rows, get(form.table));
  int64_t sequences = std::max<int64_t>(get(form.table), 1);
  raise(form.cache,
        sequences * divideUp(divideUp(get(form.positions), sequences), form.pageTokens()));
}

std::vector<int64_t> pointOf(const engine::EntryPoint &entry, size_t variant) {
  std::vector<int64_t> symbols = tunedSymbols(entry, variant);
  if (isStep(entry))
    completeStepSymbols(entry, symbols, std::vector<bool>(symbols.size()));
  return symbols;
}

void arrangeStep(const engine::EntryPoint &entry, Tensors &inputs) {
  StepForm form(entry);
  int64_t tokens = named(inputs, "positions").shape[0], rowCount = named(inputs, "rows").shape[0];
  const Shape &tableShape = named(inputs, "page_table").shape;
  int64_t sequences = tableShape[0], width = tableShape[1];
  int64_t pages = named(inputs, engine::view(form.cache->name())).shape[0];
  if (sequences < 1 || tokens < sequences || rowCount > sequences)
    reject("no step has tokens={}, sequences={} and rows={}: each sequence has at least one token, "
           "and at most one row",
           tokens, sequences, rowCount);
  int64_t length = std::min(std::min(pages / sequences, width) * form.pageTokens(), form.context());
  if (divideUp(tokens, sequences) > length)
    reject("no step has tokens={}, sequences={} and pages={}: each sequence has room for {} tokens",
           tokens, sequences, pages, length);

  std::vector<int32_t> positions, starts = {0}, rows, table(sequences * width);
  int32_t nextPage = 0;
  for (int64_t sequence = 0; sequence < sequences; ++sequence) {
    starts.push_back(int32_t((sequence + 1) * tokens / sequences));
    for (int64_t position = length - (starts.back() - starts[sequence]); position < length;
         ++position)
      positions.push_back(int32_t(position));
    for (int64_t page = 0; page < divideUp(length, form.pageTokens()); ++page)
      table[sequence * width + page] = nextPage++;
    if (sequence < rowCount)
      rows.push_back(starts.back() - 1);
  }
  assign(inputs, "positions", positions);
  assign(inputs, "starts", starts);
  assign(inputs, "page_table", table);
  assign(inputs, "rows", rows);
  assign(inputs, "temperatures", std::vector<float>(rowCount, 0));
  assign(inputs, "top_k", std::vector<int32_t>(rowCount, 0));
  assign(inputs, "top_p", std::vector<float>(rowCount, 1));
}

} // namespace ridgeline::cli
