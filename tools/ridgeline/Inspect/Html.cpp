// Puts the report together: the files of Page/, and the engine's description for them to draw.
//
// What comes from the engine enters the page in one place, as JSON in a block that is never run.
#include "Format/DriverNeed.h"
#include "Inspect/Description.h"
#include "Inspect/Lifetimes.h"
#include "Inspect/Steps.h"

#include "ridgeline/Target/Gpu.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SHA256.h"

#include <map>

namespace ridgeline::cli {
namespace {

struct PageFile {
  std::string_view name;
  std::string_view content;
};

constexpr PageFile pageFiles[] = {
#include "PageFiles.inc"
};

std::string joinFiles(std::string_view extension) {
  std::string joined;
  for (const PageFile &file : pageFiles)
    if (file.name.ends_with(extension))
      joined += file.content;
  return joined;
}

/// The page's policy lets only the style and the script with these hashes take effect.
std::string hashForPolicy(const std::string &content) {
  return "sha256-" + llvm::encodeBase64(llvm::SHA256::hash(llvm::arrayRefFromStringRef(content)));
}

/// Only a '<' can end a script element or start a comment in it, and JSON has one only in a string.
std::string escapeForScript(std::string_view json) {
  std::string escaped;
  for (char character : json)
    if (character == '<')
      escaped += "\\u003c";
    else
      escaped += character;
  return escaped;
}

/// Replaces each "{{name}}" of the template. What it inserts is not searched again.
std::string fill(llvm::StringRef pattern, const std::map<llvm::StringRef, std::string> &values) {
  std::string page;
  while (pattern.contains("{{")) {
    auto [before, marked] = pattern.split("{{");
    auto [name, after] = marked.split("}}");
    page.append(before).append(values.at(name));
    pattern = after;
  }
  return page.append(pattern);
}

/// Left out for a product that this version's table lacks, and the page then draws no roofs.
void writePeaks(JsonObject &json, const engine::Target &target) {
  llvm::Expected<const Gpu &> gpu = findGpu(engine::view(target.gpu()));
  if (!gpu)
    return llvm::consumeError(gpu.takeError());
  json.object("product", [&](JsonObject &item) {
    item.string("title", gpu->title);
    item.integer("sm_count", gpu->smCount);
    item.number("dram_gb_per_s", gpu->dramGbPerSecond);
    item.object("teraflops", [&](JsonObject &peaks) {
      peaks.number("fp32", gpu->getFp32Teraflops());
      peaks.number("tf32", gpu->tf32Teraflops);
      peaks.number("fp16", gpu->fp16Teraflops);
      peaks.number("int8", gpu->int8Teraflops);
      peaks.number("fp8", gpu->fp8Teraflops);
      peaks.number("fp4", gpu->fp4Teraflops);
    });
  });
}

void writeSources(JsonObject &json, const engine::EngineFile &file, const engine::Target &target) {
  json.objects("kernels", target.kernels()->size(), [&](size_t index, JsonObject &item) {
    const engine::Kernel &kernel = *target.kernels()->Get(index);
    item.string("name", engine::view(kernel.name()));
    item.string("source", file.code(*kernel.source()));
  });
}

void writeProgram(JsonObject &json, const engine::EntryPoint &entry) {
  std::vector<Step> steps = listSteps(entry);
  json.objects("program", steps.size(), [&](size_t index, JsonObject &item) {
    item.string("text", steps[index].text);
    item.integer("depth", steps[index].depth);
    item.integer("first_launch", steps[index].firstLaunch);
    item.integer("launch_count", steps[index].launchCount);
  });
}

void writeLifetimes(JsonObject &json, const Lifetimes &lifetimes) {
  json.integers("moments", lifetimes.moments);
  json.objects("slots", lifetimes.slots.size(), [&](size_t index, JsonObject &item) {
    const Lifetime &lifetime = lifetimes.slots[index];
    item.string("name", engine::view(lifetime.slot->name()));
    item.integer("offset", lifetime.slot->offset());
    item.integer("bytes", lifetime.slot->bytes());
    item.integer("first", lifetime.first);
    item.integer("last", lifetime.last);
    item.integers("launches", lifetime.launches);
  });
}

/// Page/types.d.ts declares what this writes.
std::string describeForPage(const std::string &enginePath, const InspectOptions &options) {
  Subject subject(enginePath, options);
  View chosen = subject.chosenView();
  std::vector<std::vector<View>> targets;
  for (const engine::Target *target : *subject.file.plan().targets()) {
    if (options.gpu && target != &chosen.target)
      continue;
    std::vector<View> &views = targets.emplace_back();
    for (size_t variant = 0; variant < variantCount(entryOf(*target)); ++variant)
      views.push_back(subject.view(*target, variant));
  }
  std::vector<size_t> firstShown;
  for (const std::vector<View> &views : targets)
    firstShown.push_back(&views[0].target == &chosen.target ? chosen.variant
                                                            : typicalVariant(views[0].entry));

  auto writeViews = [&](size_t index, JsonObject &json) {
    const std::vector<View> &views = targets[index];
    writeTarget(json, views[0].target);
    json.string("driver", engine::describeDriverNeed(views[0].target.driverVersion()));
    writePeaks(json, views[0].target);
    writeRanges(json, views[0].entry);
    writeProgram(json, views[0].entry);
    writeSources(json, subject.file, views[0].target);
    json.integer("shown_variant", firstShown[index]);
    json.objects("views", views.size(), [&](size_t variant, JsonObject &item) {
      writeView(item, views[variant]);
      writeLifetimes(item, findLifetimes(views[variant]));
    });
  };
  auto writeAll = [&](JsonObject &json) {
    writeEngine(json, subject);
    json.string("file", llvm::sys::path::filename(enginePath));
    json.string("shown_gpu", engine::view(chosen.target.gpu()));
    json.objects("targets", targets.size(), writeViews);
  };
  return JsonObject::render(writeAll, /*indent=*/0);
}

} // namespace

std::string inspectAsHtml(const std::string &enginePath, const InspectOptions &options) {
  std::string data = describeForPage(enginePath, options);
  std::string style = joinFiles(".css");
  std::string script = joinFiles(".js");
  return fill(joinFiles(".html"), {{"style", style},
                                   {"style_hash", hashForPolicy(style)},
                                   {"script", script},
                                   {"script_hash", hashForPolicy(script)},
                                   {"data", escapeForScript(data)}});
}

} // namespace ridgeline::cli
