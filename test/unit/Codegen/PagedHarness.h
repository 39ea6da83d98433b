// Compiles one layer of paged attention to an engine, and holds its steps to the reference.

#pragma once

#include "ridgeline/Reference/Tensor.h"

#include "llvm/Support/JSON.h"

#include <functional>
#include <map>
#include <memory>
#include <ostream>
#include <string>

namespace ridgeline::test {

/// A launch negates `%x`, and attention reads its queries, keys and values as slices of that.
struct PagedLayer {
  std::string gpu = "h100";
  std::string type = "f16";
  bool hasFp8Cache = false;
  int heads = 8;
  int sharedHeads = 2;
  int headSize = 64;
  int valueSize = 64;
  int context = 2048;
  int typicalTokens = 1;
  /// How many more pages the caches have on the device, before those that a step uses.
  int leadingPages = 0;
  bool zeroesNan = false;
  /// Defines `%s : !s` from the products `%p`, the `%positions : !positions` and a table of floats
  /// `%table : !table`, [heads, 40]. `!i` has the scores' shape and `i32`.
  std::string body = R"(%scale0 = graph.constant dense<0.75> : tensor<f32>
                        %scale = graph.broadcast %scale0 : tensor<f32> -> !s
                        %s = graph.binary mul %p, %scale : !s)";
  /// Defines `%y : !y` from `%sums : !sums`, which is `f32`. Without one, those are the result.
  std::string epilogue;
  /// What the engine may differ by, beyond the rounding of the weights.
  double epilogueTolerance = 0;

  friend std::ostream &operator<<(std::ostream &stream, const PagedLayer &layer) {
    return stream << layer.gpu << '_' << layer.type << '_' << layer.headSize;
  }
};

struct PagedSequence {
  int past;
  int count;
};

using PagedInputs = std::map<std::string, reference::Tensor>;

class PagedEngine {
public:
  /// Takes the schedule that is `rank`th by price, counting round. Expects no spill and no copy.
  explicit PagedEngine(const PagedLayer &layer, unsigned rank = 0);
  ~PagedEngine();

  /// As its attribute prints.
  std::string getSchedule() const;

  /// Runs a step on shuffled pages, of which only the live rows have ever been written. Expects the
  /// reference's results and caches, and no bank conflict. Returns the launch's counters.
  llvm::json::Object expectCorrect(llvm::ArrayRef<PagedSequence> step,
                                   const std::function<void(PagedInputs &)> &change = {});

  /// The messages with which the engine and the reference refuse a step whose inputs are spoiled.
  std::pair<std::string, std::string> refuse(llvm::ArrayRef<PagedSequence> step,
                                             const std::function<void(PagedInputs &)> &spoil);

  const std::string &getPath() const;

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace ridgeline::test
