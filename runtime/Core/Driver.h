// The CUDA driver's entry points, resolved at run time from the driver or from the simulator.
#pragma once

#include "Format/Error.h"

#include <cuda.h>

// cuda.h renames some of these to their current versions, such as cuMemAlloc to cuMemAlloc_v2. That
// gives each member the right type, while the driver is asked for the name as written here.
#define RIDGELINE_DRIVER_FUNCTIONS(X)                                                              \
  X(cuInit)                                                                                        \
  X(cuDriverGetVersion)                                                                            \
  X(cuGetErrorName)                                                                                \
  X(cuGetErrorString)                                                                              \
  X(cuDeviceGetCount)                                                                              \
  X(cuDeviceGet)                                                                                   \
  X(cuDeviceGetName)                                                                               \
  X(cuDeviceGetAttribute)                                                                          \
  X(cuDevicePrimaryCtxRetain)                                                                      \
  X(cuDevicePrimaryCtxRelease)                                                                     \
  X(cuCtxPushCurrent)                                                                              \
  X(cuCtxPopCurrent)                                                                               \
  X(cuModuleLoadData)                                                                              \
  X(cuModuleUnload)                                                                                \
  X(cuModuleGetFunction)                                                                           \
  X(cuFuncSetAttribute)                                                                            \
  X(cuFuncGetParamInfo)                                                                            \
  X(cuMemAlloc)                                                                                    \
  X(cuMemFree)                                                                                     \
  X(cuMemGetInfo)                                                                                  \
  X(cuMemHostAlloc)                                                                                \
  X(cuMemFreeHost)                                                                                 \
  X(cuMemcpyAsync)                                                                                 \
  X(cuMemcpyHtoDAsync)                                                                             \
  X(cuMemcpyDtoHAsync)                                                                             \
  X(cuMemcpyDtoDAsync)                                                                             \
  X(cuMemsetD8Async)                                                                               \
  X(cuStreamCreate)                                                                                \
  X(cuStreamDestroy)                                                                               \
  X(cuStreamSynchronize)                                                                           \
  X(cuStreamIsCapturing)                                                                           \
  X(cuThreadExchangeStreamCaptureMode)                                                             \
  X(cuLaunchKernel)                                                                                \
  X(cuGraphCreate)                                                                                 \
  X(cuGraphDestroy)                                                                                \
  X(cuGraphAddKernelNode)                                                                          \
  X(cuGraphAddDependencies)                                                                        \
  X(cuGraphInstantiateWithFlags)                                                                   \
  X(cuGraphExecDestroy)                                                                            \
  X(cuGraphExecKernelNodeSetParams)                                                                \
  X(cuGraphNodeSetEnabled)                                                                         \
  X(cuGraphLaunch)                                                                                 \
  X(cuTensorMapEncodeTiled)                                                                        \
  X(cuTensorMapEncodeIm2col)                                                                       \
  X(cuEventCreate)                                                                                 \
  X(cuEventDestroy)                                                                                \
  X(cuEventRecord)                                                                                 \
  X(cuEventSynchronize)                                                                            \
  X(cuEventElapsedTime)

namespace ridgeline::runtime {

using engine::concat;
using engine::Error;
using engine::fail;

/// An initialised driver. It stays loaded for the life of the process.
class Driver {
public:
  /// Both throw `Error` if the library is missing or does not initialise.
  static const Driver &cuda();
  static const Driver &simulator();

  /// Throws unless `result` is success. The parts of `action` complete the sentence "cannot ...".
  void check(CUresult result, const auto &...action) const {
    if (result != CUDA_SUCCESS) [[unlikely]]
      fail(result == CUDA_ERROR_OUT_OF_MEMORY ? RL_ERROR_OUT_OF_MEMORY : RL_ERROR_DRIVER, "cannot ",
           action..., ": ", describe(result));
  }

  std::string describe(CUresult result) const;

  /// Whether this is the simulator, and the current context has its checks on.
  bool isChecking() const { return askIfChecking && askIfChecking(); }
  /// One of the simulator's own functions. Throws if the library lacks it.
  void *findExtension(const char *name) const;

#define RIDGELINE_DECLARE(name) decltype(&::name) name = nullptr;
  RIDGELINE_DRIVER_FUNCTIONS(RIDGELINE_DECLARE)
#undef RIDGELINE_DECLARE

  /// As `cuDriverGetVersion` counts: 13000 is CUDA 13.0.
  int version = 0;

private:
  explicit Driver(void *library);

  void *library;
  int (*askIfChecking)() = nullptr;
};

/// Prints 13000 as "13.0".
std::string describeCudaVersion(int64_t version);

} // namespace ridgeline::runtime
