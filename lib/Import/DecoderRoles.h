// Finds what each input of a decoder is, from the nodes that its values reach. Names play no part.

#pragma once

#include "Reader/Model.h"

namespace ridgeline::importer {

enum class Role {
  /// [batch, tokens], which index the table of embeddings.
  Ids,
  /// [batch, heads, past, width]: the keys or the values of one layer.
  Past,
  /// [batch, tokens] or [tokens], which index another table or turn into angles.
  Positions,
  /// [batch, ..., past + tokens], which says what is not padding.
  Mask,
  /// The `seqlens_k` and `total_sequence_length` of GroupQueryAttention.
  LastKeys,
  Total,
  /// The one boolean that picks the branch of a merged model.
  UsesCache,
};

/// Replaces each `If` on such a boolean by its branch for true.
void takeBranchWithCache(GraphData &graph);

/// A role for each input, of which one is `Ids` and at least two are `Past`. Fails with the reason
/// if there is no such list.
std::vector<Role> findRoles(const GraphData &graph);

} // namespace ridgeline::importer
