// Declares every flag but those of `exec`. Only this file includes CLI11, which is slow to compile.
#include "Commands.h"
#include "Console.h"
#include "Core/DeviceSelection.h"

#include <CLI/CLI.hpp>

namespace ridgeline::cli {
namespace {

/// A flag that may be given many times, with one value each time.
CLI::Option *addRepeated(CLI::App &command, const char *name, std::vector<std::string> &values,
                         const char *type, const char *help) {
  return command.add_option(name, values, help)->allow_extra_args(false)->type_name(type);
}

template <typename T>
CLI::Option *addOptional(CLI::App &command, const char *name, std::optional<T> &value,
                         const char *type, const char *help) {
  return command.add_option_function<T>(
                    name, [&value](const T &given) { value = given; }, help)
      ->type_name(type);
}

std::string checkCount(const std::string &count) {
  int64_t value = 0;
  return CLI::detail::lexical_cast(count, value) && value >= 1
             ? ""
             : text("expected a whole number from 1 on, but found '{}'", count);
}

CLI::Option *addCount(CLI::App &command, const char *name, std::optional<int64_t> &value,
                      const char *help) {
  return addOptional(command, name, value, "N", help)->check(checkCount);
}

void addPath(CLI::App &command, const char *name, std::string &path, const char *help) {
  command.add_option(name, path, help)->required()->type_name("");
}

std::string checkDevice(const std::string &device) {
  try {
    runtime::DeviceRequest::parse(device);
    return {};
  } catch (const runtime::Error &error) {
    return error.what();
  }
}

void addDevice(CLI::App &command, std::string &device) {
  command
      .add_option("--device", device,
                  "cuda, cuda:N, sim, or auto (default): a GPU that fits, else the simulator")
      ->type_name("DEVICE")
      ->check(checkDevice);
}

void addSessionOptions(CLI::App &command, SessionArguments &arguments) {
  addPath(command, "ENGINE", arguments.engine, "The engine file");
  CLI::Option *inputs = addOptional(command, "--inputs", arguments.inputs, "DATA",
                                    "An .npz file, or a folder with input_0.pb, ...");
  CLI::Option *named = addRepeated(command, "--input", arguments.namedInputs, "NAME=FILE",
                                   "One input, from a .npy, .npz or .pb file")
                           ->excludes(inputs);
  addRepeated(command, "--dim", arguments.dimensions, "NAME=N",
              "A dimension of made-up inputs (default: its typical value)")
      ->excludes(inputs, named);
  command.add_option("--seed", arguments.seed, "The seed of made-up inputs (default: 0)")
      ->type_name("N")
      ->excludes(inputs, named);
  addDevice(command, arguments.device);
}

void addCheck(CLI::App &command, SessionArguments &arguments) {
  command.add_flag("--check", arguments.check,
                   "Run on the simulator, and fail on a race, an overrun or a missing fence");
}

void addWorkload(CLI::App &command, WorkloadArguments &arguments) {
  for (CLI::Option *option :
       {addCount(command, "--batch", arguments.batch, "How many prompts to make up (default: 1)"),
        addCount(command, "--prompt-tokens", arguments.promptTokens, "The length of each"),
        addCount(command, "--new-tokens", arguments.newTokens, "How many to generate for each"),
        addCount(command, "--max-step-tokens", arguments.maxStepTokens,
                 "The most tokens that one step takes")})
    option->group("For a generation engine");
}

void addRehearse(CLI::App &command, bool &rehearse) {
  command.add_flag("--rehearse", rehearse,
                   "Go through every step briefly, on the simulator too, and print no times");
}

void addModelOptions(CLI::App &command, ModelArguments &arguments, const char *outputType,
                     const char *outputHelp) {
  addPath(command, "MODEL", arguments.model, "An .onnx or .onnxtxt file");
  command.add_option("-o,--output", arguments.output, outputHelp)
      ->required()
      ->type_name(outputType);
  addOptional(command, "--gpu", arguments.gpu, "GPU",
              "A product or architecture from `ridgeline gpus`, or several with commas between "
              "(default: this machine's)");
  addOptional(command, "--precision", arguments.precision, "PRECISION",
              "fp32, tf32, fp16 or bf16 (default: the model's own types)");
  addRepeated(command, "--dim", arguments.dimensions, "NAME=SIZE",
              "An open dimension: N, MIN:TYPICAL:MAX, MIN:TYPICAL:MAX/DIVISOR, or a sum of others");
  addRepeated(command, "--shape", arguments.shapes, "INPUT=SHAPE",
              "An input's shape, such as 1x3x224x224, or three of them as MIN:TYPICAL:MAX");
  addRepeated(command, "--input-format", arguments.inputFormats, "INPUT=FORMAT",
              "Take camera frames, as in image=uint8,nhwc,scale=1/255,mean=0.5,std=0.25:0.2:0.25");
  addRepeated(command, "--constant", arguments.constants, "NAME=FILE",
              "Fix an input at the tensor in this .npy, .npz or .pb file");
  addRepeated(command, "--custom-op", arguments.customOps, "FILE",
              "A CUDA file that defines an operator, and declares its tensors and their shapes");
  addOptional(command, "--max-sequences", arguments.maxSequences, "N",
              "Make a decoder a generation engine, which runs up to N sequences in one step");
  addOptional(command, "--max-context", arguments.maxContext, "T",
              "The most tokens of one such sequence, its prompt included");
  addOptional(command, "--max-step-tokens", arguments.maxStepTokens, "M",
              "The most new tokens in one step; longer prompts take several (default: 512)");
  addOptional(command, "--kv-cache", arguments.kvCache, "TYPE",
              "fp8, or auto (default): the type that attention runs in");
  addOptional(command, "--variants", arguments.variants, "N",
              "At most this many variants for wide dimensions (default: 4)");
  addOptional(command, "--scales", arguments.scales, "FILE",
              "Quantize by this file of `compile --save-scales`, with no calibration");
  command.add_flag("--all-layers", arguments.allLayers,
                   "Also quantize the layers where the roofline model predicts no gain");
  command
      .add_option("--nvrtc", arguments.nvrtc,
                  "Another NVRTC, 12.8 or later: its library, its toolkit or its wheel's folder")
      ->type_name("PATH");
}

void addQuantizeOptions(CLI::App &command, QuantizeArguments &arguments) {
  addOptional(
      command, "--quantize", arguments.kind, "KIND",
      "int8, fp8, nvfp4, mxfp4, or int8-weights, int4-weights, nvfp4-weights, mxfp4-weights");
  addOptional(command, "--calibration", arguments.calibration, "DATA",
              "Sample inputs: an .npz file, or a folder with one for each batch");
  addOptional(command, "--calibration-method", arguments.method, "METHOD",
              "The range of INT8 activations: max, percentile, entropy or mse (default)");
  addOptional(command, "--block-size", arguments.blockSize, "N",
              "How many INT4 weights share a scale (default: 128)");
  command.add_flag("--plain-rounding", arguments.plainRounding,
                   "No smoothing, search of scales or correction of biases");
  command.add_flag("--quantize-tied", arguments.quantizeTied,
                   "Give a layer with a tied weight, such as a decoder's head, a quantized copy");
  addRepeated(command, "--exclude", arguments.excluded, "NAME",
              "Keep this node wide; * stands for any text");
  addOptional(command, "--max-error", arguments.maxError, "E",
              "Keep sensitive layers wide until the outputs' relative L2 error is within E");
  addOptional(command, "--save-scales", arguments.scalesOutput, "FILE",
              "Write the scales as JSON, for --scales");
  addOptional(command, "--save-quantized", arguments.modelOutput, "FILE",
              "Write the quantized model as standard ONNX, for another runtime to check");
}

CLI::App *addCompile(CLI::App &app, CompileArguments &arguments) {
  CLI::App &command = *app.add_subcommand("compile", "Compile an ONNX model to an engine");
  addModelOptions(command, arguments, "ENGINE", "The engine file to write");
  addQuantizeOptions(command, arguments.quantization);
  addOptional(command, "--tuning", arguments.tuning, "FILE",
              "Take schedules from this file of `ridgeline tune`");
  command
      .add_option("--schedule-rank", arguments.scheduleRank,
                  "For testing: give each kernel its Nth schedule after the best")
      ->type_name("N");
  command.add_flag("--serial", arguments.serial, "Run launches one after another, with no overlap");
  command.add_option("--dump-dir", arguments.dumpFolder, "Write the IR after each stage there")
      ->type_name("DIR");
  command.add_flag("--timings", arguments.timings, "Print the time that each stage took");
  command.add_flag("--json", arguments.json, "Print the summary as JSON");
  return &command;
}

CLI::App *addTune(CLI::App &app, TuneArguments &arguments) {
  CLI::App &command = *app.add_subcommand("tune", "Time each launch's best schedules on a GPU");
  addModelOptions(command, arguments, "FILE", "The tuning file to write, for `compile --tuning`");
  command
      .add_option("--candidates", arguments.candidates,
                  "How many schedules to time for each launch (default: 6)")
      ->type_name("N");
  addDevice(command, arguments.device);
  addRehearse(command, arguments.rehearse);
  command.add_flag("--json", arguments.json, "Print the result as JSON");
  return &command;
}

CLI::App *addRun(CLI::App &app, RunArguments &arguments) {
  CLI::App &command = *app.add_subcommand("run", "Run an engine once");
  addSessionOptions(command, arguments);
  addCheck(command, arguments);
  addOptional(command, "-o,--output", arguments.output, "DATA",
              "An .npz, .npy or .pb file, or a folder for output_0.pb, ...");
  addOptional(command, "--counters", arguments.counters, "FILE",
              "Run on the simulator, and write each launch's counters as JSON");
  return &command;
}

void addSampling(CLI::App &command, GenerateArguments &arguments) {
  addOptional(command, "--temperature", arguments.temperature, "T",
              "Draw from softmax(logits / T) (default: 0, greedy; 1 with --top-k or --top-p)");
  addOptional(command, "--top-k", arguments.topK, "K", "Draw among the K likeliest tokens");
  addOptional(command, "--top-p", arguments.topP, "P",
              "Draw among the likeliest tokens whose probabilities reach P");
  command.add_option("--seed", arguments.seed, "The seed of each prompt's draws (default: 0)")
      ->type_name("N");
}

void addGeneratorOptions(CLI::App &command, GeneratorArguments &arguments) {
  addCount(command, "--cache-tokens", arguments.cacheTokens,
           "The cache's size (default: what the prompts need, as far as the device has room)");
  addOptional(command, "--cache-bytes", arguments.cacheBytes, "SIZE", "The same, as in 512MiB")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->check(checkCount);
  addCount(command, "--max-sequences", arguments.maxSequences,
           "The most prompts that run at once (default: the engine's)");
  addCount(command, "--max-step-tokens", arguments.maxStepTokens,
           "The most tokens that one step takes (default: the engine's)");
}

CLI::App *addGenerate(CLI::App &app, GenerateArguments &arguments) {
  CLI::App &command = *app.add_subcommand("generate", "Continue prompts of token ids");
  addPath(command, "ENGINE", arguments.engine,
          "An engine that was compiled with --max-sequences and --max-context");
  // Not into a vector, for which CLI11 would split "[1,2]" into two prompts.
  command
      .add_option_function<std::string>(
          "--tokens", [&](const std::string &ids) { arguments.prompts.push_back(ids); },
          "A prompt, as in 1,2,3. Give the flag once for each")
      ->trigger_on_parse()
      ->required()
      ->type_name("IDS");
  command
      .add_option("--max-new-tokens", arguments.maxNewTokens, "The most to generate for a prompt")
      ->required()
      ->check(checkCount)
      ->type_name("N");
  command.add_option("--stop-tokens", arguments.stopTokens, "End a prompt after one of these")
      ->type_name("IDS");
  addSampling(command, arguments);
  addGeneratorOptions(command, arguments);
  addDevice(command, arguments.device);
  addCheck(command, arguments);
  addOptional(command, "--logits", arguments.logits, "FILE",
              "Write the logits of every new token to an .npz file");
  addOptional(command, "--counters", arguments.counters, "FILE",
              "Run on the simulator, and write each step's counters as JSON");
  command.add_flag("--json", arguments.json, "Print the results as JSON, with why each ended");
  return &command;
}

CLI::App *addVerify(CLI::App &app, VerifyArguments &arguments) {
  CLI::App &command = *app.add_subcommand("verify", "Compare an engine's outputs with its model's");
  addPath(command, "MODEL", arguments.model, "The model, which is evaluated on the CPU");
  addSessionOptions(command, arguments);
  addCheck(command, arguments);
  addOptional(
      command, "--expected", arguments.expected, "DATA",
      "Compare with these outputs instead: an .npz file, or a folder with output_0.pb, ...");
  addOptional(
      command, "--tolerance", arguments.tolerance, "E",
      "The largest relative L2 error (default: fp32 1e-4, tf32 5e-3, fp16 1e-2, bf16 5e-2)");
  command.add_flag("--launches", arguments.launches,
                   "Check and list every launch, even if the outputs pass");
  addWorkload(command, arguments);
  command.add_flag("--json", arguments.json, "Print the result as JSON");
  return &command;
}

CLI::App *addInspect(CLI::App &app, InspectArguments &arguments) {
  CLI::App &command = *app.add_subcommand("inspect", "Describe an engine");
  addPath(command, "ENGINE", arguments.engine, "The engine file");
  addOptional(command, "--gpu", arguments.gpu, "GPU",
              "Describe the target for this product or architecture (default: the first)");
  addOptional(command, "--variant", arguments.variant, "N",
              "Describe this variant (default: the one for the typical dimensions)");
  CLI::Option *json = command.add_flag("--json", arguments.json, "Print the description as JSON");
  CLI::Option *ptx = command.add_flag("--ptx", arguments.ptx, "Print the kernels' PTX");
  ptx->excludes(json);
  CLI::Option *cuda =
      command.add_flag("--cuda", arguments.cuda, "Print the kernels' generated CUDA C++");
  cuda->excludes(json, ptx);
  addOptional(command, "--html", arguments.html, "FILE",
              "Write a report as one self-contained page")
      ->excludes(json, ptx, cuda);
  addRepeated(command, "--profile", arguments.profiles, "FILE",
              "Add the measured times that `bench --profile --json` printed for this engine")
      ->excludes(ptx, cuda);
  return &command;
}

CLI::App *addBench(CLI::App &app, BenchArguments &arguments) {
  CLI::App &command = *app.add_subcommand("bench", "Measure an engine on a GPU");
  addSessionOptions(command, arguments);
  command.add_option("--seconds", arguments.seconds, "About how long to measure (default: 1)")
      ->type_name("S");
  command.add_flag("--profile", arguments.profile, "Also time each launch");
  addWorkload(command, arguments);
  addRehearse(command, arguments.rehearse);
  command.add_flag("--json", arguments.json, "Print the result as JSON");
  return &command;
}

} // namespace

int runCommandLine(int argc, char **argv) {
  // trtexec's syntax is not CLI11's.
  if (argc > 1 && std::string_view(argv[1]) == "exec")
    return execCommand({argv + 2, argv + argc});
  CLI::App app("Compiles ONNX models to engines for NVIDIA GPUs, and runs them.", "ridgeline");
  app.set_version_flag("--version", text("ridgeline {}", rl_version()));
  app.require_subcommand(0, 1);
  CompileArguments compile;
  RunArguments run;
  GenerateArguments generate;
  VerifyArguments verify;
  InspectArguments inspect;
  BenchArguments bench;
  TuneArguments tune;
  const std::pair<CLI::App *, std::function<int()>> commands[] = {
      {addCompile(app, compile), [&] { return compileCommand(compile); }},
      {addRun(app, run), [&] { return runCommand(run); }},
      {addGenerate(app, generate), [&] { return generateCommand(generate); }},
      {addVerify(app, verify), [&] { return verifyCommand(verify); }},
      {addInspect(app, inspect), [&] { return inspectCommand(inspect); }},
      {addBench(app, bench), [&] { return benchCommand(bench); }},
      {addTune(app, tune), [&] { return tuneCommand(tune); }},
      {app.add_subcommand("exec", "Compile, run and time a model, with trtexec's flags"),
       [] { return execCommand({}); }},
      {app.add_subcommand("gpus", "List the GPUs that engines can be compiled for"), gpusCommand},
  };
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    if (error.get_exit_code() != 0)
      reject<UsageError>("{}\nRun with --help for the usage.", error.what());
    std::ostringstream help;
    app.exit(error, help, help);
    printVerbatim(help.str());
    return 0;
  }
  for (const auto &[command, action] : commands)
    if (command->parsed())
      return action();
  reject<UsageError>("a subcommand is required\n{}", app.help());
}

} // namespace ridgeline::cli
