// Tells a decoder's inputs apart by what the graph does with them, and gives all but the token ids
// the values that they have for one sequence with no padding.

#pragma once

#include "DecoderRoles.h"
#include "Scope.h"

#include "ridgeline/Import/Import.h"

namespace ridgeline::importer {

class Decoder {
public:
  /// Leaves in `graph` only the inputs that stay arguments. Fails, with the reason, on a model that
  /// is no decoder.
  Decoder(GraphData &graph, const DecoderOptions &options);

  /// The shapes of those inputs. `shapes` are as for `--shape`, and only for whole sequences.
  std::vector<Exprs> getShapes(ArrayRef<std::string> shapes, Bounds &bounds) const;
  /// Defines the other inputs. `ids` is the first argument.
  void defineInputs(Value ids, Scope &scope);
  /// Marks a function for one token as a decoder. Of whole sequences, drops all but the logits.
  void finish(mlir::Operation *function, std::vector<PortData> &ports,
              SmallVector<Value> &outputs) const;

private:
  Expr getPast() const;
  /// Gives the past that `node` reads the extents that its declaration leaves open.
  void settlePasts(const NodeData &node, const Expr &batch, Scope &scope);

  const DecoderOptions &options;
  PortData ids;
  std::vector<std::pair<PortData, Role>> others;
};

} // namespace ridgeline::importer
