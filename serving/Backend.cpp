// The functions that Triton Inference Server looks up in the backend's library.
#include "GenerationInstance.h"
#include "Model.h"
#include "Server.h"

using namespace ridgeline::serving;

static triton::Error *guarded(const auto &body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return toServerError(std::current_exception()).release();
  }
}

// These are null after a failed initialization, which the server finalizes all the same.
static Model *stateOf(triton::Model *model) {
  return static_cast<Model *>(ask(triton::TRITONBACKEND_ModelState, model));
}

static Instance *stateOf(triton::Instance *instance) {
  return static_cast<Instance *>(ask(triton::TRITONBACKEND_ModelInstanceState, instance));
}

#pragma GCC visibility push(default)
extern "C" {

triton::Error *TRITONBACKEND_Initialize(triton::Backend *) {
  return guarded([] {
    uint32_t major = 0;
    uint32_t minor = 0;
    check(triton::TRITONBACKEND_ApiVersion(&major, &minor));
    if (major != triton::apiMajor || minor < triton::apiMinor)
      refuse("the Ridgeline backend needs version ", triton::apiMajor, ".", triton::apiMinor,
             " of the backend interface or a later minor one, but the server has ", major, ".",
             minor);
  });
}

triton::Error *TRITONBACKEND_ModelInitialize(triton::Model *handle) {
  return guarded([&] {
    auto model = std::make_unique<Model>(handle);
    check(TRITONBACKEND_ModelSetState(handle, model.get()));
    model.release();
  });
}

triton::Error *TRITONBACKEND_ModelFinalize(triton::Model *handle) {
  return guarded([&] { delete stateOf(handle); });
}

triton::Error *TRITONBACKEND_ModelInstanceInitialize(triton::Instance *handle) {
  return guarded([&] {
    Model &model = *stateOf(ask(triton::TRITONBACKEND_ModelInstanceModel, handle));
    std::unique_ptr<Instance> instance;
    if (model.generates())
      instance = std::make_unique<GenerationInstance>(model, handle);
    else
      instance = std::make_unique<BatchInstance>(model, handle);
    check(TRITONBACKEND_ModelInstanceSetState(handle, instance.get()));
    instance.release();
  });
}

triton::Error *TRITONBACKEND_ModelInstanceFinalize(triton::Instance *handle) {
  return guarded([&] { delete stateOf(handle); });
}

/// After an error the requests are still the server's, and it answers them.
triton::Error *TRITONBACKEND_ModelInstanceExecute(triton::Instance *handle,
                                                  triton::Request **requests, uint32_t count) {
  return guarded([&] { stateOf(handle)->execute({requests, count}); });
}

} // extern "C"
#pragma GCC visibility pop
