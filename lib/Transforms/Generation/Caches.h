// Recognises a cache: an argument to which the token's keys or values are appended, and which then
// goes both to attention and to a result.

#pragma once

#include "ridgeline/Dialect/Graph/Graph.h"

namespace ridgeline::generation {

/// What an operand of attention, or a result, turns out to be.
struct CacheUse {
  /// [1, heads, past, width].
  mlir::BlockArgument past;
  /// The token's own keys or values, whose elements are in the order [heads, width].
  mlir::Value fresh;
  /// The constant factor that lies between those and the use.
  double scale = 1;
};

/// The coordinates, in some tensor, of one element of one key of one head.
using Locator = llvm::function_ref<Exprs(const Expr &head, const Expr &key, const Expr &element)>;

/// Follows a tensor of `heads` heads back through views, casts and factors. Adjacent heads may
/// share one of the cache.
std::optional<CacheUse> traceToCache(mlir::Value tensor, int64_t heads, int64_t width,
                                     const Expr &past, Locator locate);

/// Whether `result` is exactly the cache of `use` with its token appended. A model that keeps less,
/// or something else, would not mean the same with a cache that keeps everything.
bool extendsCache(mlir::Value result, const CacheUse &use, const Expr &past);

} // namespace ridgeline::generation
