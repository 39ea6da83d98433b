// ridgeline-opt: runs any pass or whole stage on textual IR or on an ONNX model, as mlir-opt does.

#include "ridgeline/Codegen/Cuda.h"
#include "ridgeline/Compiler/Pipeline.h"
#include "ridgeline/Import/Import.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;
using namespace ridgeline;
namespace cl = llvm::cl;

namespace {

cl::list<std::string> dimensions("dim", cl::desc("A dimension of an ONNX model, as for compile"));
cl::list<std::string> shapes("shape", cl::desc("The shape of an ONNX input, as for compile"));
cl::list<std::string> formats("input-format", cl::desc("The frames of an input, as for compile"));
cl::list<std::string> customOps("custom-op", cl::desc("The file of a custom op, as for compile"));
cl::opt<int64_t> maxContext("max-context", cl::desc("Import a decoder, as for compile"));
cl::opt<int64_t> maxSequences("max-sequences", cl::desc("As for compile"), cl::init(1));
cl::opt<int64_t> maxStepTokens("max-step-tokens", cl::desc("As for compile"), cl::init(512));
cl::opt<std::string> kvCache("kv-cache", cl::desc("As for compile"));
cl::opt<bool> listOperators("list-operators", cl::desc("Print the supported ONNX operators"));

struct StageFlags : PassPipelineOptions<StageFlags> {
  Option<std::string> gpu{*this, "gpu", cl::desc("The GPU to compile for"), cl::init("a100")};
  Option<std::string> precision{*this, "precision", cl::desc("fp32, tf32, fp16 or bf16")};
  Option<unsigned> variants{*this, "variants", cl::desc("The most to keep"), cl::init(1)};

  StageOptions get() const {
    return {.gpu = gpu,
            .precision = precision.empty() ? std::nullopt : std::optional(precision.getValue()),
            .variants = variants};
  }
};

void registerPasses() {
  registerCanonicalizerPass();
  registerCSEPass();
  registerCodegenPasses();
  for (const Stage &stage : getStages()) {
    stage.registerPasses();
    PassPipelineRegistration<StageFlags>((stage.name + "-stage").str(),
                                         ("All passes for " + stage.activity).str(),
                                         [&stage](OpPassManager &passes, const StageFlags &flags) {
                                           stage.addPasses(passes, flags.get());
                                         });
  }
  PassPipelineRegistration<StageFlags>("all-stages", "Every stage, from the graph to the plan",
                                       [](OpPassManager &passes, const StageFlags &flags) {
                                         for (const Stage &stage : getStages())
                                           stage.addPasses(passes, flags.get());
                                       });
}

/// A model goes through the importer and becomes text, which also shows that its IR round-trips.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> readInput(const std::string &path,
                                                              const DialectRegistry &registry) {
  if (path.ends_with(".onnx") || path.ends_with(".onnxtxt")) {
    std::vector<SourceFile> sources;
    for (const std::string &source : customOps) {
      auto file = llvm::MemoryBuffer::getFile(source);
      if (!file)
        return llvm::createFileError(source, file.getError());
      sources.push_back({source, (*file)->getBuffer().str()});
    }
    MLIRContext context(registry, MLIRContext::Threading::DISABLED);
    ImportOptions options = {
        .dims = dimensions, .shapes = shapes, .formats = formats, .customOps = sources};
    if (maxContext > 1)
      options.decoder = DecoderOptions{{maxSequences, maxContext, maxStepTokens, kvCache == "fp8"}};
    llvm::Expected<ImportedModel> model = importModel(path, options, context);
    if (!model)
      return model.takeError();
    std::string text;
    llvm::raw_string_ostream stream(text);
    model->module->print(stream, OpPrintingFlags().enableDebugInfo());
    return llvm::MemoryBuffer::getMemBufferCopy(text, path);
  }
  std::string message;
  if (std::unique_ptr<llvm::MemoryBuffer> file = openInputFile(path, &message))
    return file;
  return llvm::createStringError(message);
}

int fail(const std::string &message, int status = 1) {
  llvm::errs() << "error: " << message << "\n";
  return status;
}

} // namespace

int main(int argc, char **argv) {
  llvm::InitLLVM llvm(argc, argv);
  DialectRegistry registry;
  registerDialects(registry);
  registerPasses();
  auto [inputPath, outputPath] =
      registerAndParseCLIOptions(argc, argv, "Ridgeline's pass driver\n", registry);
  if (listOperators) {
    llvm::outs() << describeOperators();
    return 0;
  }

  auto input = readInput(inputPath, registry);
  if (!input) {
    int status = input.errorIsA<ImportUsageError>() ? 2 : 1;
    return fail(llvm::toString(input.takeError()), status);
  }
  std::string message;
  std::unique_ptr<llvm::ToolOutputFile> output = openOutputFile(outputPath, &message);
  if (!output)
    return fail(message);
  if (failed(MlirOptMain(output->os(), std::move(*input), registry,
                         MlirOptMainConfig::createFromCLOptions())))
    return 1;
  output->keep();
  return 0;
}
