// Takes a recipe from a draft or a file, through calibration, into the graph.

#include "Quantization.h"

#include "CustomOps.h"
#include "Reimport.h"
#include "ridgeline/Dialect/Graph/Control.h"
#include "ridgeline/Import/SaveQuantized.h"
#include "ridgeline/Quantize/Quantize.h"

#include <fmt/ranges.h>

#include <cmath>
#include <map>

using namespace mlir;
using namespace ridgeline;
using namespace ridgeline::quantize;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

static Error refuse(const llvm::Twine &problem) {
  return llvm::make_error<ImportUsageError>(problem);
}

static Error refuse(Error error) {
  return refuse(llvm::toString(std::move(error)));
}

static Model getModel(const ImportedModel &model) {
  return {*model.module.get().getOps<func::FuncOp>().begin(), model.layers};
}

static Expected<Recipe> readScales(StringRef text) {
  Expected<Recipe> recipe = parseRecipe(text);
  if (!recipe)
    return createStringError("the scale file " + llvm::toString(recipe.takeError()));
  return recipe;
}

static Error checkScales(const Recipe &recipe, const ImportedModel &model) {
  if (Error error = checkRecipe(recipe, getModel(model)))
    return createStringError("the scale file does not fit the model: " +
                             llvm::toString(std::move(error)));
  return Error::success();
}

Error Quantizer::settleKind() {
  const QuantizeOptions &asked = options.quantization;
  if (asked.scales)
    if (Error error = readScales(*asked.scales).moveInto(recipe))
      return error;
  if (asked.kind) {
    Expected<const Kind &> kind = findKind(*asked.kind);
    if (!kind)
      return refuse(kind.takeError());
    if (recipe.kind && recipe.kind != &*kind)
      return refuse("the scale file is for " + recipe.kind->name + ", not for " + kind->name);
    recipe.kind = &*kind;
  }
  return recipe.kind->activations ? checkActivationFormat(*recipe.kind->activations, gpu)
                                  : Error::success();
}

Error Quantizer::checkOptions() {
  if (Error error = settleKind())
    return error;
  const QuantizeOptions &asked = options.quantization;
  const Kind &kind = *recipe.kind;
  if (asked.scales && (asked.method || asked.blockSize || asked.plainRounding))
    return refuse("--calibration-method, --block-size and --plain-rounding choose scales, and "
                  "--scales has them already");
  if (asked.scales && asked.quantizeTied)
    return refuse("--quantize-tied needs scales for one more layer, so give it to the compile that "
                  "writes the scale file, and not with --scales");
  if (kind.needsData() && !asked.scales && !asked.calibration)
    return refuse("--quantize " + kind.name +
                  " needs sample inputs from --calibration, or a file from --scales. The kinds "
                  "that end in -weights need neither");
  if ((asked.maxError || asked.method) && !asked.calibration)
    return refuse(llvm::Twine(asked.maxError ? "--max-error" : "--calibration-method") +
                  " needs sample inputs from --calibration");
  if (asked.maxError && !(std::isfinite(*asked.maxError) && *asked.maxError >= 0))
    return refuse("--max-error takes a relative error of 0 or more, such as 0.02");
  if (asked.blockSize && kind.weights != ElementType::U4)
    return refuse("--block-size is for int4-weights, and not for " + kind.name);
  if (asked.blockSize && !isBlockSize(*asked.blockSize))
    return refuse(
        fmt::format("--block-size takes a power of two from {} to {}", leastBlock, greatestBlock));
  if (!kind.activations && options.precision != "fp16" && options.precision != "bf16")
    return refuse(kind.name + " needs activations in fp16 or bf16, not in " + *options.precision);
  if (asked.method)
    if (Error error = findMethod(*asked.method).moveInto(method))
      return refuse(std::move(error));
  return Error::success();
}

Error Quantizer::chooseLayers(const ImportedModel &model) {
  const QuantizeOptions &asked = options.quantization;
  if (!asked.scales)
    recipe = draftRecipe(getModel(model), *recipe.kind,
                         asked.blockSize.value_or(recipe.kind->block), asked.quantizeTied);
  else if (Error error = checkScales(recipe, model))
    return error;
  // What did not pay on one GPU may do so on this one, but must not break a bound on the error.
  for (GroupRecipe &group : recipe.groups)
    for (LayerRecipe &layer : group.layers)
      if (layer.wide == Wide::Unprofitable && (!recipe.maxError || asked.maxError))
        layer.wide = Wide::No;
  if (Error error = excludeLayers(recipe, asked.excluded))
    return refuse(std::move(error));
  if (!asked.allLayers)
    markUnprofitable(recipe, getModel(model), gpu);
  return Error::success();
}

Error Quantizer::calibrate(const ImportedModel &model, QuantizeSummary &summary,
                           std::vector<std::string> &remarks) {
  const QuantizeOptions &asked = options.quantization;
  ScaleOptions scaling = {nullptr, method, asked.plainRounding, options.progress};
  if (!asked.calibration)
    return asked.scales ? Error::success() : chooseScales(recipe, getModel(model), scaling);

  Expected<Batches> batches = Batches::plan(*asked.calibration, model.inputs);
  if (!batches)
    return batches.takeError();
  llvm::append_range(remarks, batches->getRemarks());
  // Shapes were simplified with the engine's ranges, which the samples need not keep to.
  Expected<ImportedModel> sampled =
      importAsCompiled(options, *model.module.get().getContext(), batches->getShapeRanges());
  if (!sampled)
    return createStringError(fmt::format("the model cannot take the shapes in '{}': {}",
                                         asked.calibration->name,
                                         llvm::toString(sampled.takeError())));
  if (graph::hasControl(getModel(*sampled).function.front()))
    return createStringError(
        "calibration cannot follow control flow, or shapes that depend on data. "
        "The kinds that need no --calibration work without it");
  if (Error error = checkForReferences(
          *sampled->module, "calibration",
          "take scales from --scales, or use a kind that needs no --calibration"))
    return error;
  // What a custom op's reference holds, or makes constant, is no layer of the engine.
  if (!options.customOps.empty())
    std::erase_if(sampled->layers, [&](const graph::Layer &layer) {
      return std::ranges::count(model.layers, layer.outputName, &graph::Layer::outputName) == 0;
    });
  if (!llvm::all_of_zip(model.layers, sampled->layers, [](auto &first, auto &second) {
        return first.outputName == second.outputName;
      }))
    return createStringError(
        fmt::format("with the shapes in '{}', the model runs other layers than "
                    "the engine would",
                    asked.calibration->name));

  scaling.batches = &*batches;
  if (!asked.scales)
    if (Error error = chooseScales(recipe, getModel(*sampled), scaling))
      return error;
  Expected<OutputError> measured =
      settleError(recipe, getModel(*sampled), *batches, asked.maxError, options.progress);
  if (!measured)
    return measured.takeError();
  summary.error = measured->error;
  summary.errorSamples = measured->samples;
  summary.samples = batches->getSampleCount();
  return Error::success();
}

/// Prints "'a', 'b', 'c' and 9 more".
static std::string listNodes(ArrayRef<std::string> nodes) {
  constexpr size_t maxNamed = 3;
  return fmt::format("'{}'{}", fmt::join(nodes.take_front(maxNamed), "', '"),
                     nodes.size() > maxNamed ? fmt::format(" and {} more", nodes.size() - maxNamed)
                                             : "");
}

static void describeLayers(const Recipe &recipe, const QuantizeOptions &asked,
                           QuantizeSummary &summary, std::vector<std::string> &remarks) {
  std::map<Wide, std::vector<std::string>> nodes;
  std::vector<std::string> smallerBlocks;
  for (const GroupRecipe &group : recipe.groups)
    for (const LayerRecipe &layer : group.layers) {
      nodes[layer.wide].push_back(layer.node);
      ++summary.layers;
      if (layer.wide == Wide::No && layer.block < asked.blockSize.value_or(0))
        smallerBlocks.push_back(layer.node);
    }
  summary.narrowLayers = nodes[Wide::No].size();
  for (const auto &[reason, names] : nodes)
    if (reason != Wide::No)
      remarks.push_back(fmt::format("{} {} wide: {}", listNodes(names),
                                    names.size() == 1 ? "stays" : "stay", explain(reason).str()));
  if (!smallerBlocks.empty())
    remarks.push_back(fmt::format("blocks of {} do not divide the depth of {}, so smaller "
                                  "ones are used there",
                                  *asked.blockSize, listNodes(smallerBlocks)));
  if (recipe.groups.empty())
    remarks.emplace_back("there is nothing to quantize: no MatMul, Gemm or Conv has a "
                         "constant weight of 16 bits or more");
  if (asked.method && *asked.method != "max" && recipe.kind->activations != ElementType::I8)
    remarks.emplace_back("--calibration-method only changes int8; no other kind gains from "
                         "clipping activations");
}

Error Quantizer::decide(const ImportedModel &model, QuantizeSummary &summary,
                        std::vector<std::string> &remarks) {
  summary.kind = recipe.kind->name;
  if (Error error = chooseLayers(model))
    return error;
  if (Error error = calibrate(model, summary, remarks))
    return error;
  describeLayers(recipe, options.quantization, summary, remarks);
  summary.narrowShare = getNarrowShare(recipe, getModel(model));
  summary.scales = printRecipe(recipe);
  return Error::success();
}

Error Quantizer::apply(const ImportedModel &model) const {
  graph::Patches patches = applyRecipe(recipe, getModel(model));
  const std::string &output = options.quantization.modelOutput;
  return output.empty() ? Error::success() : saveQuantized(options.modelPath, patches, output);
}

Error ridgeline::applyRecordedScales(const ImportedModel &model, StringRef scales) {
  Expected<Recipe> recipe = readScales(scales);
  if (!recipe)
    return recipe.takeError();
  if (Error error = checkScales(*recipe, model))
    return error;
  applyRecipe(*recipe, getModel(model));
  return Error::success();
}
