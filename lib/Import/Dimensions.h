// Gives the model's inputs their shapes, from what they declare and from `--dim` and `--shape`.

#pragma once

#include "Reader/Model.h"

#include "ridgeline/Support/Expr.h"

#include <map>

namespace ridgeline {
struct GenerationLimits;
struct ImportOptions;
} // namespace ridgeline

namespace ridgeline::importer {

/// The `--dim` flags that name no dimension of an input, and so may bound one that data decides.
class Bounds {
public:
  bool has(StringRef name) const { return ranges.contains(name.str()); }
  std::optional<Symbol> take(StringRef name);
  /// `name`, made different from those of the inputs' dimensions.
  std::string avoidInputs(std::string name) const;
  /// Fails on a flag that nothing took.
  void checkAllWereTaken() const;

  std::map<std::string, Symbol> ranges;
  /// For each range that must be taken, its flag.
  std::map<std::string, std::string> untaken;
  std::vector<std::string> inputNames, offeredNames;
};

/// A shape per input. Each symbol in them is, on its own, a dimension of at least one input.
std::vector<Exprs> resolveInputShapes(ArrayRef<PortData> inputs, const ImportOptions &options,
                                      Bounds &bounds);

/// As `suggestDimensions`.
std::vector<std::string> suggestMissingDimensions(ArrayRef<PortData> inputs,
                                                  const ImportOptions &options,
                                                  const GenerationLimits &limits);

std::string quoteForShell(StringRef word);

} // namespace ridgeline::importer
