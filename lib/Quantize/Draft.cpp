// Starts a recipe from a model's layers, and checks that one from a file belongs to the model.

#include "Groups.h"
#include "Sharing.h"
#include "ridgeline/Target/Roots/Domain.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

#include <fmt/format.h>

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::quantize;
using graph::Layer;
using llvm::createStringError;
using llvm::Error;

/// A tensor core takes this many narrow elements of depth at a time, or a multiple.
constexpr int64_t depthStep = 16;

static bool hasKernel(const Layer &layer, const Kind &kind, int block) {
  WeightShape shape(layer);
  if (!isa<graph::ConvOp>(layer.product))
    return shape.depth % (block ? block : kind.activations ? 1 : depthStep) == 0;
  if (classifyRoot(layer.product) != kernel::RootKind::Convolution)
    return false;
  if (block)
    return kind.activations && shape.groups == 1 && shape.channels % (2 * depthStep) == 0;
  return (kind.activations && shape.groups == 1) ||
         shape.channels % (shape.groups * depthStep) == 0;
}

/// Such a layer reads a raw signal, and its filters take differences of neighbours that are nearly
/// equal. A float's error grows with the values, and not with their differences.
static bool isStem(const Layer &layer) {
  return isa<graph::ConvOp>(layer.product) && WeightShape(layer).channels < depthStep;
}

Recipe quantize::draftRecipe(Model model, const Kind &kind, int block, bool takesTied) {
  DenseMap<const Layer *, Sharing> sharing = findSharing(model);
  Recipe recipe = {&kind};
  for (const Siblings &siblings : findSiblings(model)) {
    GroupRecipe &group = recipe.groups.emplace_back();
    group.tensor = toRecipeName(siblings.front()->inputName);
    for (const Layer *layer : siblings) {
      LayerRecipe &entry = group.layers.emplace_back();
      entry = {toRecipeName(layer->node), toRecipeName(layer->outputName), Wide::No, block};
      // Only INT4 has a choice of blocks.
      while (kind.weights == ElementType::U4 && entry.block > leastBlock &&
             WeightShape(*layer).depth % entry.block != 0)
        entry.block /= 2;
      if (!hasKernel(*layer, kind, entry.block))
        entry.wide = Wide::Shape;
      else if (!takesTied && sharing.lookup(layer) == Sharing::OtherNodes)
        entry.wide = Wide::SharedWeight;
      else if (kind.activations == ElementType::F8E4M3 && isStem(*layer))
        entry.wide = Wide::FewChannels;
    }
  }
  return recipe;
}

static llvm::Regex compilePattern(StringRef name) {
  std::vector<std::string> parts;
  for (StringRef part : llvm::split(name, '*'))
    parts.push_back(llvm::Regex::escape(part));
  return llvm::Regex("^" + llvm::join(parts, ".*") + "$");
}

Error quantize::excludeLayers(Recipe &recipe, ArrayRef<std::string> names) {
  for (const std::string &name : names) {
    llvm::Regex pattern = compilePattern(name);
    bool isKnown = false;
    std::pair<unsigned, StringRef> nearest = {UINT_MAX, ""};
    for (GroupRecipe &group : recipe.groups)
      for (LayerRecipe &layer : group.layers) {
        if (pattern.match(layer.node) || pattern.match(layer.output)) {
          isKnown = true;
          layer.wide = Wide::Excluded;
        }
        nearest = std::min(nearest, {StringRef(name).edit_distance(layer.node), layer.node});
      }
    if (!isKnown)
      return createStringError(fmt::format(
          "--exclude: no MatMul, Gemm or Conv with a constant weight is named '{}'{}", name,
          nearest.second.empty() ? "" : "; the nearest is '" + nearest.second.str() + "'"));
  }
  return Error::success();
}

static Error checkLength(ArrayRef<float> values, int64_t length, StringRef field, StringRef owner,
                         bool isNeeded = false) {
  if (std::ssize(values) == length || (values.empty() && !isNeeded))
    return Error::success();
  return createStringError(fmt::format("'{}' of '{}' has {} numbers, and the model needs {}",
                                       field.str(), owner.str(), values.size(), length));
}

static Error checkLayer(const LayerRecipe &entry, const GroupRecipe &group, const Layer &layer,
                        const Kind &kind) {
  if (entry.output != toRecipeName(layer.outputName))
    return createStringError(
        fmt::format("it has node '{}' where the model has '{}', with output '{}'", entry.node,
                    layer.node, layer.outputName));
  if (!isCandidate(entry))
    return Error::success();
  WeightShape shape(layer);
  if (!hasKernel(layer, kind, entry.block) || (shape.groups > 1 && !group.multiplier.empty()) ||
      (readsPadding(layer) && !group.shift.empty()))
    return createStringError("node '" + entry.node + "' cannot be quantized in that way");
  for (auto [values, field] : {std::pair(&group.shift, "shift"), {&group.multiplier, "multiplier"}})
    if (Error error = checkLength(*values, shape.channels, field, group.tensor))
      return error;
  if (Error error = checkLength(entry.scales, shape.rows, "scales", entry.node, entry.block == 0))
    return error;
  if (Error error = checkLength(entry.reach, shape.rows, "reach", entry.node))
    return error;
  return checkLength(entry.bias, shape.rows, "bias", entry.node, !group.shift.empty());
}

Error quantize::checkRecipe(const Recipe &recipe, Model model) {
  std::vector<Siblings> groups = findSiblings(model);
  for (auto [group, siblings] : llvm::zip(recipe.groups, groups)) {
    if (group.tensor != toRecipeName(siblings.front()->inputName) ||
        group.layers.size() != siblings.size())
      return createStringError(fmt::format(
          "it has {} layers that read '{}' where the model has {} that read '{}'",
          group.layers.size(), group.tensor, siblings.size(), siblings.front()->inputName));
    for (auto [entry, layer] : llvm::zip_equal(group.layers, siblings))
      if (Error error = checkLayer(entry, group, *layer, *recipe.kind))
        return error;
  }
  if (recipe.groups.size() != groups.size())
    return createStringError(fmt::format("its layers read {} tensors, and the model's read {}",
                                         recipe.groups.size(), groups.size()));
  return Error::success();
}
