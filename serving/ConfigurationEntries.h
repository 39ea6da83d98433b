// What the configurations of ordinary and of generating models have in common.
#pragma once

#include "Support.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace ridgeline::serving {

inline constexpr const char *noType = "TYPE_INVALID";

/// The entry for a tensor in a list of inputs or outputs, or null.
auto findEntry(auto &list, std::string_view name) -> decltype(&list[0]) {
  for (auto &entry : list)
    if (entry.value("name", "") == name)
      return &entry;
  return nullptr;
}

/// `owner` is what has the `tensors`.
void checkNames(const nlohmann::json &list, const char *role, const char *owner,
                const auto &tensors) {
  std::string known;
  for (const auto &tensor : tensors)
    known += concat(known.empty() ? "'" : ", '", tensor.name, "'");
  for (const nlohmann::json &entry : list) {
    std::string name = entry.value("name", "");
    if (std::ranges::none_of(tensors, [&](const auto &tensor) { return name == tensor.name; }))
      refuse("the configuration has ", role, " '", name, "', but ", owner, " has ",
             known.empty() ? "none" : known);
    if (findEntry(list, name) != &entry)
      refuse("the configuration has ", role, " '", name, "' twice");
  }
}

inline bool isDecoupled(const nlohmann::json &root) {
  return root.value("/model_transaction_policy/decoupled"_json_pointer, false);
}

inline void checkFeatures(const nlohmann::json &root) {
  if (root.contains("sequence_batching"))
    refuse("the backend does not support sequence_batching");
  for (const char *field : {"batch_input", "batch_output"})
    if (!root.value(field, nlohmann::json()).empty())
      refuse("the backend does not support ", field);
}

} // namespace ridgeline::serving
