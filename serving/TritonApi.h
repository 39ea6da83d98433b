// The part of Triton Inference Server's C interface that the backend calls, as of version 1.19.
//
// The server defines these functions, and the dynamic linker finds them when it loads the backend.
// test/serving checks the declarations by using them in a real server.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ridgeline::serving::triton {

inline constexpr uint32_t apiMajor = 1;
inline constexpr uint32_t apiMinor = 19;

/// The only form of a model's configuration: its protobuf message as JSON.
inline constexpr uint32_t configurationFormat = 1;
inline constexpr uint32_t finalResponse = 1;
inline constexpr uint32_t releaseAll = 1;

/// A function that can fail returns one, which its caller deletes, or null for success.
struct Error;
struct Message;
struct Backend;
struct Model;
struct Instance;
struct Request;
struct Input;
struct Response;
struct Output;

enum class ErrorCode : int { Internal = 1, InvalidArgument = 3, Unavailable = 4, Cancelled = 7 };
enum class LogLevel : int { Info = 0, Warning = 1, Error = 2, Verbose = 3 };
enum class InstanceKind : int { Cpu = 1, Gpu = 2, Model = 3 };
enum class Memory : int { Host = 0, Pinned = 1, Gpu = 2 };
enum class Storage : int { FileSystem = 0 };
enum class Type : int {
  Bool = 1,
  U8 = 2,
  U16 = 3,
  U32 = 4,
  U64 = 5,
  I8 = 6,
  I16 = 7,
  I32 = 8,
  I64 = 9,
  F16 = 10,
  F32 = 11,
  F64 = 12,
  Bytes = 13,
  BF16 = 14
};

#pragma GCC visibility push(default)
extern "C" {

Error *TRITONSERVER_ErrorNew(ErrorCode, const char *text);
const char *TRITONSERVER_ErrorMessage(Error *);
void TRITONSERVER_ErrorDelete(Error *);

bool TRITONSERVER_LogIsEnabled(LogLevel);
Error *TRITONSERVER_LogMessage(LogLevel, const char *file, int line, const char *text);

Error *TRITONSERVER_MessageNewFromSerializedJson(Message **, const char *text, size_t bytes);
Error *TRITONSERVER_MessageSerializeToJson(Message *, const char **text, size_t *bytes);
Error *TRITONSERVER_MessageDelete(Message *);

Error *TRITONBACKEND_ApiVersion(uint32_t *major, uint32_t *minor);
/// The server keeps this message.
Error *TRITONBACKEND_BackendConfig(Backend *, Message **);

Error *TRITONBACKEND_ModelName(Model *, const char **);
Error *TRITONBACKEND_ModelVersion(Model *, uint64_t *);
Error *TRITONBACKEND_ModelRepository(Model *, Storage *, const char **folder);
Error *TRITONBACKEND_ModelBackend(Model *, Backend **);
Error *TRITONBACKEND_ModelAutoCompleteConfig(Model *, bool *);
/// The caller deletes the messages of these two.
Error *TRITONBACKEND_ModelConfig(Model *, uint32_t format, Message **);
Error *TRITONBACKEND_ModelSetConfig(Model *, uint32_t format, Message *);
Error *TRITONBACKEND_ModelState(Model *, void **);
Error *TRITONBACKEND_ModelSetState(Model *, void *);

Error *TRITONBACKEND_ModelInstanceName(Instance *, const char **);
Error *TRITONBACKEND_ModelInstanceKind(Instance *, InstanceKind *);
Error *TRITONBACKEND_ModelInstanceDeviceId(Instance *, int32_t *);
Error *TRITONBACKEND_ModelInstanceModel(Instance *, Model **);
Error *TRITONBACKEND_ModelInstanceState(Instance *, void **);
Error *TRITONBACKEND_ModelInstanceSetState(Instance *, void *);
/// Times are nanoseconds of the steady clock.
Error *TRITONBACKEND_ModelInstanceReportStatistics(Instance *, Request *, bool succeeded,
                                                   uint64_t start, uint64_t computeStart,
                                                   uint64_t computeEnd, uint64_t end);
Error *TRITONBACKEND_ModelInstanceReportBatchStatistics(Instance *, uint64_t rows, uint64_t start,
                                                        uint64_t computeStart, uint64_t computeEnd,
                                                        uint64_t end);

Error *TRITONBACKEND_RequestIsCancelled(Request *, bool *);
Error *TRITONBACKEND_RequestInputCount(Request *, uint32_t *);
Error *TRITONBACKEND_RequestInputName(Request *, uint32_t index, const char **);
Error *TRITONBACKEND_RequestInput(Request *, const char *name, Input **);
Error *TRITONBACKEND_RequestOutputCount(Request *, uint32_t *);
Error *TRITONBACKEND_RequestOutputName(Request *, uint32_t index, const char **);
Error *TRITONBACKEND_RequestRelease(Request *, uint32_t flags);

/// Any of the results may be null.
Error *TRITONBACKEND_InputProperties(Input *, const char **name, Type *, const int64_t **shape,
                                     uint32_t *rank, uint64_t *bytes, uint32_t *pieceCount);
/// Here and for an output, `memory` and `gpu` state a wish and receive the truth.
Error *TRITONBACKEND_InputBuffer(Input *, uint32_t piece, const void **data, uint64_t *bytes,
                                 Memory *memory, int64_t *gpu);

Error *TRITONBACKEND_ResponseNew(Response **, Request *);
Error *TRITONBACKEND_ResponseOutput(Response *, Output **, const char *name, Type,
                                    const int64_t *shape, uint32_t rank);
Error *TRITONBACKEND_OutputBuffer(Output *, void **data, uint64_t bytes, Memory *memory,
                                  int64_t *gpu);
/// Takes the response, but not `failure`.
Error *TRITONBACKEND_ResponseSend(Response *, uint32_t flags, Error *failure);

} // extern "C"
#pragma GCC visibility pop

} // namespace ridgeline::serving::triton
