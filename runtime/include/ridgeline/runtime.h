/* The C interface of the Ridgeline runtime, which loads engines and runs them.
 *
 * Ownership: the caller destroys each engine, context and buffer that it creates, in any order. A
 * string or array that a function returns belongs to the object it came from.
 *
 * Threads: an engine is immutable, and any number of threads may use it at once. A context belongs
 * to one thread at a time, and its runs must not overlap on the device. Use one context per stream.
 * Threads may share a buffer as they would any device memory.
 *
 * CUDA: an engine lives in its device's primary context, the one that the CUDA runtime API uses.
 * No call changes which context is current, or disturbs the capture of a stream that it was not
 * given. After a kernel faults, CUDA fails all work in that context, and only destroying works.
 *
 * Structs that begin with `size` may grow. Zero them, and set `size` to their sizeof. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RL_API __attribute__((visibility("default")))

typedef enum rl_status {
  RL_OK = 0,
  /* A null pointer, a misaligned one, an unknown name, or a call out of order. */
  RL_ERROR_INVALID_ARGUMENT = 1,
  RL_ERROR_IO = 2,
  /* The bytes are not an engine, or are damaged. */
  RL_ERROR_INVALID_ENGINE = 3,
  /* The engine needs a newer runtime. */
  RL_ERROR_NEWER_ENGINE = 4,
  /* There is no driver, or no such device. */
  RL_ERROR_NO_DEVICE = 5,
  /* The GPU or its driver cannot run this engine. */
  RL_ERROR_WRONG_DEVICE = 6,
  /* The input shapes are not ones that the engine was compiled for. */
  RL_ERROR_INVALID_SHAPE = 7,
  /* An input held an index that is out of range. The context stays usable. */
  RL_ERROR_INVALID_DATA = 8,
  RL_ERROR_OUT_OF_MEMORY = 9,
  /* A call to the driver failed. */
  RL_ERROR_DRIVER = 10,
  RL_ERROR_INTERNAL = 11
} rl_status;

/* Numbered as in ONNX. RL_BOOL takes one byte, which holds 0 or 1. The types of 4 and 2 bits are
 * packed across rows, with the first element in the low bits of its byte. */
typedef enum rl_type {
  RL_FLOAT32 = 1,
  RL_UINT8 = 2,
  RL_INT8 = 3,
  RL_UINT16 = 4,
  RL_INT16 = 5,
  RL_INT32 = 6,
  RL_INT64 = 7,
  RL_BOOL = 9,
  RL_FLOAT16 = 10,
  RL_FLOAT64 = 11,
  RL_UINT32 = 12,
  RL_UINT64 = 13,
  RL_BFLOAT16 = 16,
  RL_FLOAT8_E4M3 = 17,
  RL_FLOAT8_E4M3FNUZ = 18,
  RL_FLOAT8_E5M2 = 19,
  RL_FLOAT8_E5M2FNUZ = 20,
  RL_UINT4 = 21,
  RL_INT4 = 22,
  RL_FLOAT4_E2M1 = 23,
  RL_FLOAT8_E8M0 = 24,
  RL_UINT2 = 25,
  RL_INT2 = 26
} rl_type;

typedef struct rl_engine rl_engine;
typedef struct rl_context rl_context;
typedef struct rl_buffer rl_buffer;
typedef struct rl_host_buffer rl_host_buffer;

/* The same type as CUstream and cudaStream_t. NULL is always the legacy default stream; for the
 * per-thread one, pass cudaStreamPerThread. */
typedef struct CUstream_st *rl_stream;

/* The runtime's version, such as "0.1.0". */
RL_API const char *rl_version(void);

/* The message of this thread's latest failure. It is valid until the thread's next one. */
RL_API const char *rl_last_error(void);

/* For a library on top of the runtime: makes `message` this thread's latest, and returns `status`.
 */
RL_API rl_status rl_report_error(rl_status status, const char *message);

/* The bits of one element, or 0 for an unknown type. */
RL_API size_t rl_type_bits(rl_type type);

/* The type's name as NumPy spells it. */
RL_API const char *rl_type_name(rl_type type);

/* ---- Engines ---- */

typedef struct rl_engine_options {
  size_t size;
  /* "cuda" (or NULL): the first GPU that fits the engine. "cuda:N": GPU N. "sim": the simulator.
   * "auto": a GPU that fits, else the simulator. "none": no device and no driver; the engine
   * describes its first target, and can make no context or buffer. */
  const char *device;
} rl_engine_options;

/* Verifies an engine, and loads its code and weights onto a device. `options` may be NULL. */
RL_API rl_status rl_engine_load_file(const char *path, const rl_engine_options *options,
                                     rl_engine **engine);

/* Likewise from memory, which may be freed once the call returns. */
RL_API rl_status rl_engine_load_memory(const void *data, size_t bytes,
                                       const rl_engine_options *options, rl_engine **engine);

/* Its device memory is freed once its contexts are destroyed too. NULL is allowed. */
RL_API void rl_engine_destroy(rl_engine *engine);

typedef struct rl_engine_info {
  size_t size;
  /* The product that the engine is tuned for, such as "h100". */
  const char *gpu;
  const char *precision;
  /* The device that it was loaded onto: the driver's name for it, and its ordinal. With no
   * device they are "" and -1. */
  const char *device_name;
  int32_t device_ordinal;
  /* 1 if that device is the simulator. */
  int32_t simulated;
  size_t input_count;
  size_t output_count;
  size_t metadata_count;
  /* Device memory for the engine, and for the arena of each context. */
  uint64_t weight_bytes;
  uint64_t arena_bytes;
  const char *model_name;
  /* The architecture of the code, such as "sm_90a". */
  const char *architecture;
  /* The CUDA release that compiled the code, which decides the driver that it needs. 13000 stands
   * for 13.0. */
  int32_t driver_version;
  /* 1 if data decides a shape or a branch: rl_context_enqueue then waits, and cannot be captured.
   */
  int32_t waits_for_data;
  size_t symbol_count;
  /* If not 0, axis 0 of every input and output is one symbol, which may be anything from 1 to this
   * and which no other extent or requirement depends on. That is a fact about shapes: it does not
   * say that the model keeps the rows of that axis apart. */
  int64_t max_batch_size;
} rl_engine_info;

RL_API rl_status rl_engine_get_info(const rl_engine *engine, rl_engine_info *info);

/* A number that shapes depend on, such as the batch size. */
typedef struct rl_symbol_info {
  size_t size;
  const char *name;
  int64_t min;
  /* The value that the engine is tuned for. */
  int64_t typical;
  int64_t max;
  /* Every value is a multiple of this. */
  int64_t divisor;
  /* 1 if a run finds its value, and 0 if the shapes of the inputs give it. */
  int32_t from_data;
} rl_symbol_info;

RL_API rl_status rl_engine_get_symbol(const rl_engine *engine, size_t index, rl_symbol_info *info);

/* Tensors are dense and row-major. */
typedef struct rl_tensor_info {
  size_t size;
  const char *name;
  rl_type type;
  size_t rank;
  /* -1 for a dimension that varies. */
  const int64_t *shape;
  const int64_t *max_shape;
  /* A buffer of this size serves every shape. */
  uint64_t max_bytes;
  /* The shape when every symbol has its minimum, and when every symbol has its typical value. An
   * extent that is undefined or out of bounds there is -1. */
  const int64_t *min_shape;
  const int64_t *typical_shape;
  /* For each axis, the index of the symbol that its extent always equals, or -1 if it is a constant
   * or a formula. Axes with the same symbol have the same extent, across inputs and outputs. */
  const int32_t *symbols;
  /* For each axis, its extent as text for people: "batch", "past + fresh" or "768". */
  const char *const *axis_names;
  /* For an integer input, the inclusive range of values that the model is known to accept. If none
   * is known, they are INT64_MIN and INT64_MAX. */
  int64_t min_value;
  int64_t max_value;
  /* 1 for an input that a run also writes, such as the cache of a generation engine. */
  int64_t updated;
} rl_tensor_info;

/* Inputs and outputs are numbered from 0, each in the model's order. */
RL_API rl_status rl_engine_get_input(const rl_engine *engine, size_t index, rl_tensor_info *info);
RL_API rl_status rl_engine_get_output(const rl_engine *engine, size_t index, rl_tensor_info *info);

/* One entry of the ONNX model's `metadata_props`. */
RL_API rl_status rl_engine_get_metadata(const rl_engine *engine, size_t index, const char **key,
                                        const char **value);

/* ---- Contexts ---- */

typedef struct rl_context_options {
  size_t size;
  /* If not 0, the context allocates no arena, and needs rl_context_bind_arena before it runs. */
  uint64_t caller_arena;
} rl_context_options;

/* Allocates the device memory that runs need. `options` may be NULL. */
RL_API rl_status rl_context_create(const rl_engine *engine, const rl_context_options *options,
                                   rl_context **context);

/* The context's work on the caller's streams must have finished. NULL is allowed. */
RL_API void rl_context_destroy(rl_context *context);

/* Gives a context that was created with `caller_arena` its working memory: at least the engine's
 * `arena_bytes` of device memory, aligned to 256 bytes, that overlaps no input or output. It is
 * used only while a run is on the device and keeps nothing between runs, so contexts whose runs
 * never overlap may share it. It may be changed between runs. NULL unbinds it. */
RL_API rl_status rl_context_bind_arena(rl_context *context, void *pointer, uint64_t bytes);

/* A stream for callers that have none. The context owns it, and its host runs use it too. It does
 * not synchronise with the legacy default stream. */
RL_API rl_status rl_context_get_stream(rl_context *context, rl_stream *stream);

/* Needed for each input whose shape varies. Shapes are checked against each other at their next
 * use, so they may be set in any order. */
RL_API rl_status rl_context_set_input_shape(rl_context *context, const char *name,
                                            const int64_t *shape, size_t rank);

/* The shape that follows from the input shapes. It is valid until one of them is set again. An
 * extent that only a run can tell is given as its maximum: this is the shape to bind memory for. */
RL_API rl_status rl_context_get_output_shape(rl_context *context, const char *name,
                                             const int64_t **shape, size_t *rank);

/* The shape of what the latest rl_context_enqueue writes, densely, at the start of that memory. It
 * is valid until a shape is set or a run starts. If only a run can tell it, and none has succeeded
 * with the current input shapes, this returns RL_ERROR_INVALID_ARGUMENT. */
RL_API rl_status rl_context_get_result_shape(rl_context *context, const char *name,
                                             const int64_t **shape, size_t *rank);

/* Binds device memory, aligned to 16 bytes. No output may overlap another tensor, and nor may an
 * `updated` input, which runs write in spite of the `const`. A tensor with no elements needs no
 * memory. */
RL_API rl_status rl_context_bind_input(rl_context *context, const char *name, const void *pointer);
RL_API rl_status rl_context_bind_output(rl_context *context, const char *name, void *pointer);

/* Queues one run, and does not wait for it. With the shapes and pointers of the previous run, that
 * is one graph launch. If the stream is being captured, the kernels join the caller's graph, which
 * may be replayed for as long as this context and the bound memory live.
 *
 * An engine in which data decides a shape or a branch waits for the stream at each such point. It
 * cannot be captured, and returns RL_ERROR_INVALID_DATA if a size passes its compiled bound. */
RL_API rl_status rl_context_enqueue(rl_context *context, rl_stream stream);

/* Waits for the stream. Returns RL_ERROR_INVALID_DATA if a run since the previous check met an
 * index out of range. Such a run stays within its buffers, but its outputs mean nothing. */
RL_API rl_status rl_context_check(rl_context *context, rl_stream stream);

/* Moves the word in which runs note such an index to 4 bytes of the caller's device memory, which
 * hold 0, are aligned to 16 bytes and overlap no tensor. A caller can then fetch it in one copy
 * with an output, and needs rl_context_check only if it is not 0. NULL moves it back. */
RL_API rl_status rl_context_bind_fault_word(rl_context *context, void *pointer);

/* ---- Device memory, for callers that use no CUDA library ---- */

/* How much of the memory of the engine's device is free now. */
RL_API rl_status rl_engine_get_free_memory(const rl_engine *engine, uint64_t *bytes);

/* Allocates memory on the engine's device, aligned to 256 bytes. Its content is undefined. */
RL_API rl_status rl_buffer_create(const rl_engine *engine, uint64_t bytes, rl_buffer **buffer);

/* The work that uses it must have finished. NULL is allowed. */
RL_API void rl_buffer_destroy(rl_buffer *buffer);

/* Its address on the device, or NULL for a NULL buffer. */
RL_API void *rl_buffer_pointer(const rl_buffer *buffer);

/* Queue a copy to or from the `bytes` at `offset` in the buffer. The other side is host or device
 * memory, and must stay valid until the stream has been waited for. */
RL_API rl_status rl_buffer_write(rl_buffer *buffer, uint64_t offset, const void *source,
                                 uint64_t bytes, rl_stream stream);
RL_API rl_status rl_buffer_read(const rl_buffer *buffer, uint64_t offset, void *destination,
                                uint64_t bytes, rl_stream stream);

/* Waits for a stream of the buffer's device. After a run, rl_context_check does that too. */
RL_API rl_status rl_buffer_wait(const rl_buffer *buffer, rl_stream stream);

/* Allocates page-locked host memory, which the engine's device copies to and from directly and
 * without holding up the calling thread. Its content is undefined. */
RL_API rl_status rl_host_buffer_create(const rl_engine *engine, uint64_t bytes,
                                       rl_host_buffer **buffer);

/* The copies that use it must have finished. NULL is allowed. */
RL_API void rl_host_buffer_destroy(rl_host_buffer *buffer);

/* Its address on the host, or NULL for a NULL buffer. */
RL_API void *rl_host_buffer_pointer(const rl_host_buffer *buffer);

/* ---- Runs on host memory ---- */

typedef struct rl_host_tensor {
  const char *name;
  rl_type type;
  size_t rank;
  const int64_t *shape;
  const void *data;
  size_t bytes;
} rl_host_tensor;

/* Sets the shapes, copies the inputs in, runs, waits, checks and copies the outputs back. Inputs
 * may come in any order. `*outputs` receives all outputs in the model's order, in memory that the
 * context owns until its next rl_context_run. Bound pointers are neither used nor changed. What
 * the run writes to an `updated` input is not copied back: to keep that, bind device memory. */
RL_API rl_status rl_context_run(rl_context *context, const rl_host_tensor *inputs,
                                size_t input_count, const rl_host_tensor **outputs,
                                size_t *output_count);

/* ---- Runs of one launch at a time, to find where results go wrong ---- */

/* Sets the shapes and copies the inputs in as rl_context_run does, and launches nothing. The
 * outputs of an earlier rl_context_run become invalid. Setting a shape or starting any other run on
 * the context ends the stepped run. */
RL_API rl_status rl_context_begin_steps(rl_context *context, const rl_host_tensor *inputs,
                                        size_t input_count);

typedef struct rl_step_info {
  size_t size;
  /* 1 if no launch was left. The other fields are then zero. */
  int32_t finished;
  /* The launch's position among those that `ridgeline inspect` lists, from 0. */
  size_t launch;
  const char *kernel;
  /* How many tensors it read, weights included, and how many it wrote. */
  size_t read_count;
  size_t write_count;
} rl_step_info;

/* Runs the next launch, waits for it and checks it as rl_context_check does. Launches that have
 * nothing to do for these shapes are passed over. */
RL_API rl_status rl_context_step(rl_context *context, rl_step_info *info);

typedef enum rl_access { RL_ACCESS_READ = 0, RL_ACCESS_WRITE = 1 } rl_access;

/* Copies a tensor of the latest step's launch, as it is now, to memory that the context owns until
 * the next call on it. The tensor is dense, and has the type and order of axes that the compiler
 * chose. Its name is that of an input, an output or an ONNX node, and may be empty. */
RL_API rl_status rl_context_get_step_tensor(rl_context *context, rl_access access, size_t index,
                                            rl_host_tensor *tensor);

#ifdef __cplusplus
}
#endif
