// The subcommands and their options. Each returns the program's exit status, or throws.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ridgeline::cli {

/// What `compile` and `tune` share.
struct ModelArguments {
  std::string model;
  std::string output;
  std::optional<std::string> gpu;
  std::optional<std::string> precision;
  std::vector<std::string> dimensions;
  std::vector<std::string> shapes;
  std::vector<std::string> inputFormats;
  /// Each is NAME=FILE.
  std::vector<std::string> constants;
  std::vector<std::string> customOps;
  std::optional<int64_t> maxSequences;
  std::optional<int64_t> maxContext;
  std::optional<int64_t> maxStepTokens;
  std::optional<std::string> kvCache;
  std::optional<unsigned> variants;
  std::optional<std::string> scales;
  bool allLayers = false;
  std::string nvrtc;
};

struct QuantizeArguments {
  std::optional<std::string> kind;
  std::optional<std::string> calibration;
  std::optional<std::string> method;
  std::optional<int> blockSize;
  bool plainRounding = false;
  bool quantizeTied = false;
  std::vector<std::string> excluded;
  std::optional<double> maxError;
  std::optional<std::string> scalesOutput;
  std::optional<std::string> modelOutput;
};

struct CompileArguments : ModelArguments {
  QuantizeArguments quantization;
  std::optional<std::string> tuning;
  unsigned scheduleRank = 0;
  bool serial = false;
  std::string dumpFolder;
  bool timings = false;
  bool json = false;
};

struct TuneArguments : ModelArguments {
  std::string device = "auto";
  unsigned candidates = 6;
  bool rehearse = false;
  bool json = false;
};

/// What the commands that run an engine share.
struct SessionArguments {
  bool describesInputs() const { return inputs || !namedInputs.empty() || !dimensions.empty(); }

  std::string engine;
  std::string device = "auto";
  std::optional<std::string> inputs;
  /// Each is NAME=FILE.
  std::vector<std::string> namedInputs;
  /// Each is NAME=N.
  std::vector<std::string> dimensions;
  /// Made-up inputs have the dimensions that this variant is tuned for, and get no remark.
  std::optional<size_t> variant;
  uint64_t seed = 0;
  bool check = false;
};

struct RunArguments : SessionArguments {
  std::optional<std::string> output;
  std::optional<std::string> counters;
};

struct GeneratorArguments {
  std::optional<int64_t> cacheTokens;
  std::optional<uint64_t> cacheBytes;
  std::optional<int64_t> maxSequences;
  std::optional<int64_t> maxStepTokens;
};

struct GenerateArguments : SessionArguments, GeneratorArguments {
  /// Each of these has ids with commas between.
  std::vector<std::string> prompts;
  std::string stopTokens;
  int64_t maxNewTokens = 0;
  std::optional<float> temperature;
  std::optional<int32_t> topK;
  std::optional<float> topP;
  std::optional<std::string> logits;
  std::optional<std::string> counters;
  bool json = false;
};

/// The requests that `verify` and `bench` make up for a generation engine.
struct WorkloadArguments {
  std::optional<int64_t> batch;
  std::optional<int64_t> promptTokens;
  std::optional<int64_t> newTokens;
  std::optional<int64_t> maxStepTokens;
};

struct VerifyArguments : SessionArguments, WorkloadArguments {
  std::string model;
  std::optional<std::string> expected;
  std::optional<double> tolerance;
  bool launches = false;
  bool json = false;
};

struct BenchArguments : SessionArguments, WorkloadArguments {
  double seconds = 1;
  bool profile = false;
  bool rehearse = false;
  bool json = false;
};

struct InspectArguments {
  std::string engine;
  std::optional<std::string> gpu;
  std::optional<unsigned> variant;
  std::vector<std::string> profiles;
  std::optional<std::string> html;
  bool json = false;
  bool ptx = false;
  bool cuda = false;
};

int compileCommand(const CompileArguments &arguments);
int tuneCommand(const TuneArguments &arguments);
int runCommand(const RunArguments &arguments);
int generateCommand(const GenerateArguments &arguments);
int verifyCommand(const VerifyArguments &arguments);
int inspectCommand(const InspectArguments &arguments);
int benchCommand(const BenchArguments &arguments);
int gpusCommand();
/// It reads its own arguments, which are those after its name.
int execCommand(const std::vector<std::string> &arguments);

/// Parses the arguments and runs the subcommand that they name.
int runCommandLine(int argc, char **argv);

} // namespace ridgeline::cli
