// The C interface to contexts: shapes, bindings and runs.
#include "Api/Boundary.h"
#include "Api/Engines.h"
#include "Core/Stepper.h"

using namespace ridgeline;
using namespace ridgeline::runtime;

struct rl_context {
  rl_context(const rl_engine &engine, const rl_context_options &options)
      : context(engine.onDevice(), options.caller_arena ? ArenaOwner::Caller : ArenaOwner::Context),
        bindings(engine.entry) {}

  /// For every call that runs the context or changes its shapes, since that ends a stepped run.
  Context &use() {
    stepper.reset();
    return context;
  }

  HostRunner &runner() { return hostRunner ? *hostRunner : hostRunner.emplace(context); }

  HostRunner &useHostRunner() {
    use();
    return runner();
  }

  Context context;
  Bindings bindings;
  std::optional<HostRunner> hostRunner;
  std::optional<Stepper> stepper;
};

namespace {

CUdeviceptr alignedAddress(const void *pointer, const char *name) {
  auto address = reinterpret_cast<CUdeviceptr>(pointer);
  if (address % engine::bufferAlignment != 0)
    fail(RL_ERROR_INVALID_ARGUMENT, "the memory for '", name, "' is not aligned to ",
         engine::bufferAlignment, " bytes");
  return address;
}

const LoadedEngine &engineOf(const rl_context *context) {
  return *nonNull(context, "context")->context.loaded;
}

Stepper &stepperOf(rl_context *context) {
  if (!nonNull(context, "context")->stepper)
    fail(RL_ERROR_INVALID_ARGUMENT, "no stepped run is under way; call rl_context_begin_steps");
  return *context->stepper;
}

} // namespace

rl_status rl_context_create(const rl_engine *engine, const rl_context_options *options,
                            rl_context **context) {
  return guarded([&] {
    *nonNull(context, "context") = nullptr;
    *context = new rl_context(*nonNull(engine, "engine"), readOptions(options));
  });
}

void rl_context_destroy(rl_context *context) {
  delete context;
}

rl_status rl_context_bind_arena(rl_context *context, void *pointer, uint64_t bytes) {
  return guarded([&] {
    nonNull(context, "context")->use().bindArena(reinterpret_cast<CUdeviceptr>(pointer), bytes);
  });
}

rl_status rl_context_get_stream(rl_context *context, rl_stream *stream) {
  return guarded([&] {
    *nonNull(stream, "stream") = nullptr;
    *stream = nonNull(context, "context")->runner().stream.get();
  });
}

rl_status rl_context_set_input_shape(rl_context *context, const char *name, const int64_t *shape,
                                     size_t rank) {
  return guarded([&] {
    size_t index = engineOf(context).inputNames.indexOf(nonNull(name, "name"));
    context->use().shapes.setInput(index, {rank ? nonNull(shape, "shape") : shape, rank});
  });
}

rl_status rl_context_get_output_shape(rl_context *context, const char *name, const int64_t **shape,
                                      size_t *rank) {
  return guarded([&] {
    size_t index = engineOf(context).outputNames.indexOf(nonNull(name, "name"));
    engine::ShapeState &shapes = context->context.shapes;
    shapes.resolve();
    *nonNull(shape, "shape") = shapes.output(index).data();
    *nonNull(rank, "rank") = shapes.output(index).size();
  });
}

rl_status rl_context_get_result_shape(rl_context *context, const char *name, const int64_t **shape,
                                      size_t *rank) {
  return guarded([&] {
    size_t index = engineOf(context).outputNames.indexOf(nonNull(name, "name"));
    context->context.shapes.resolve();
    const engine::Shape &result = context->context.shapes.result(index);
    *nonNull(shape, "shape") = result.data();
    *nonNull(rank, "rank") = result.size();
  });
}

rl_status rl_context_bind_input(rl_context *context, const char *name, const void *pointer) {
  return guarded([&] {
    size_t index = engineOf(context).inputNames.indexOf(nonNull(name, "name"));
    context->bindings.inputs[index] = alignedAddress(pointer, name);
  });
}

rl_status rl_context_bind_output(rl_context *context, const char *name, void *pointer) {
  return guarded([&] {
    size_t index = engineOf(context).outputNames.indexOf(nonNull(name, "name"));
    context->bindings.outputs[index] = alignedAddress(pointer, name);
  });
}

rl_status rl_context_enqueue(rl_context *context, rl_stream stream) {
  return guarded([&] { nonNull(context, "context")->use().enqueue(context->bindings, stream); });
}

rl_status rl_context_check(rl_context *context, rl_stream stream) {
  return guarded([&] { nonNull(context, "context")->context.check(stream); });
}

rl_status rl_context_bind_fault_word(rl_context *context, void *pointer) {
  return guarded([&] {
    nonNull(context, "context")->use().bindFaultWord(alignedAddress(pointer, "the fault word"));
  });
}

rl_status rl_context_run(rl_context *context, const rl_host_tensor *inputs, size_t input_count,
                         const rl_host_tensor **outputs, size_t *output_count) {
  return guarded([&] {
    *nonNull(outputs, "outputs") = nullptr;
    *nonNull(output_count, "output_count") = 0;
    HostRunner &runner = nonNull(context, "context")->useHostRunner();
    std::span<const rl_host_tensor> results =
        runner.run({input_count ? nonNull(inputs, "inputs") : inputs, input_count});
    *outputs = results.data();
    *output_count = results.size();
  });
}

rl_status rl_context_begin_steps(rl_context *context, const rl_host_tensor *inputs,
                                 size_t input_count) {
  return guarded([&] {
    HostRunner &runner = nonNull(context, "context")->useHostRunner();
    context->stepper.emplace(
        context->context, runner,
        std::span(input_count ? nonNull(inputs, "inputs") : inputs, input_count));
  });
}

rl_status rl_context_step(rl_context *context, rl_step_info *info) {
  return guarded([&] {
    Stepper &stepper = stepperOf(context);
    checkedSize(nonNull(info, "info")->size);
    const engine::Launch *launch = stepper.step();
    if (!launch)
      return writeInfo(info, {.finished = 1});
    const engine::Kernel &kernel = *engineOf(context).target.kernels()->Get(launch->kernel());
    writeInfo(info, {.launch = stepper.position(),
                     .kernel = kernel.name()->c_str(),
                     .read_count = countOf(launch->reads()),
                     .write_count = countOf(launch->writes())});
  });
}

rl_status rl_context_get_step_tensor(rl_context *context, rl_access access, size_t index,
                                     rl_host_tensor *tensor) {
  return guarded([&] { *nonNull(tensor, "tensor") = stepperOf(context).read(access, index); });
}
