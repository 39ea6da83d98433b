// Completes and checks the configuration of a model that generates.
#include "Configuration.h"
#include "ConfigurationEntries.h"
#include "GenerationTensors.h"

#include <charconv>

namespace ridgeline::serving {
namespace {

using generation::Tensor;
using nlohmann::json;

void completeTensors(json &list, std::span<const Tensor> tensors, bool addsMissing) {
  for (const Tensor &tensor : tensors) {
    json *entry = findEntry(list, tensor.name);
    if (!entry && !addsMissing)
      continue;
    if (!entry)
      entry = &list.emplace_back(json::object({{"name", tensor.name}}));
    if (entry->value("data_type", noType) == noType)
      (*entry)["data_type"] = tensor.configuredType;
    if (entry->value("dims", Shape()).empty())
      (*entry)["dims"] = Shape{tensor.extent};
  }
}

void matchTensors(const json &list, const char *role, std::span<const Tensor> tensors) {
  checkNames(list, role, "a model that generates", tensors);
  for (const Tensor &tensor : tensors) {
    const json *entry = findEntry(list, tensor.name);
    if (!entry)
      continue;
    std::string type = entry->value("data_type", noType);
    Shape shape = entry->value("dims", Shape());
    if (type != tensor.configuredType || shape != Shape{tensor.extent})
      refuse(role, " '", tensor.name, "' is configured as ", type, " ", describe(shape),
             ", but must be ", tensor.configuredType, " [", tensor.extent, "]");
    if (entry->contains("reshape"))
      refuse(role, " '", tensor.name, "' cannot be reshaped");
  }
}

template <typename Number>
Number parsePositive(const std::string &name, const std::string &text) {
  Number value = 0;
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !(value > 0))
    refuse("parameter '", name, "' must be ",
           std::is_integral_v<Number> ? "an integer" : "a number", " above 0, not '", text, "'");
  return value;
}

/// A misspelt size must not pass for none, which takes most of the GPU's memory.
rl_generator_options readOptions(const json &parameters) {
  rl_generator_options options = {};
  for (const auto &[name, parameter] : parameters.items()) {
    std::string text = parameter.value("string_value", "");
    if (name == "cache_tokens")
      options.cache_tokens = parsePositive<int64_t>(name, text);
    else if (name == "cache_bytes")
      options.cache_bytes = parsePositive<uint64_t>(name, text);
    else if (name == "cache_share")
      options.cache_share = parsePositive<double>(name, text);
    else if (name == "max_sequences")
      options.max_sequences = parsePositive<int64_t>(name, text);
    else if (name == "max_step_tokens")
      options.max_step_tokens = parsePositive<int64_t>(name, text);
    else if (name != "device")
      refuse("unknown parameter '", name, "'; a model that generates has cache_tokens, ",
             "cache_bytes, cache_share, max_sequences, max_step_tokens and device");
  }
  return options;
}

} // namespace

void Configuration::completeForGeneration() {
  json &inputs = (*root)["input"];
  for (const Tensor &tensor : std::span(generation::inputs).subspan(1))
    if (!findEntry(inputs, tensor.name))
      inputs.push_back({{"name", tensor.name}, {"optional", true}});
  completeTensors(inputs, generation::inputs, /*addsMissing=*/true);
  json &outputs = (*root)["output"];
  completeTensors(outputs, generation::outputs, /*addsMissing=*/outputs.empty());
  if (!root->contains("model_transaction_policy"))
    (*root)["model_transaction_policy"]["decoupled"] = true;
}

rl_generator_options Configuration::matchForGeneration() const {
  checkFeatures(*root);
  if (!isDecoupled(*root))
    refuse("a model that generates sends a response for each token, so it needs ",
           "model_transaction_policy { decoupled: true }");
  if (int64_t batch = root->value("max_batch_size", 0))
    refuse("max_batch_size is ", batch, ", but must be 0: a request has one prompt, and the ",
           "backend batches requests itself");
  json inputs = root->value("input", json::array());
  json outputs = root->value("output", json::array());
  matchTensors(inputs, "input", generation::inputs);
  matchTensors(outputs, "output", generation::outputs);
  if (!findEntry(inputs, generation::inputIds.name))
    refuse("the configuration lacks the input '", generation::inputIds.name, "'");
  if (outputs.empty())
    refuse("the configuration lists no output");
  return readOptions(root->value("parameters", json::object()));
}

} // namespace ridgeline::serving
