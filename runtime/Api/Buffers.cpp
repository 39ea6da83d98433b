// The C interface to device memory, and to page-locked host memory.
#include "Api/Boundary.h"
#include "Api/Engines.h"

using namespace ridgeline;
using namespace ridgeline::runtime;

struct rl_buffer {
  rl_buffer(const DeviceDescription &description, uint64_t bytes)
      : device(description), memory(device), bytes(bytes) {
    if (bytes > engine::maxBufferBytes)
      fail(RL_ERROR_OUT_OF_MEMORY, "cannot allocate ", bytes, " bytes: the limit is 16 TiB");
    CurrentDevice current(device);
    // Kernels access a tensor in whole units of this alignment.
    memory.reserve(engine::alignTo(bytes, engine::bufferAlignment), "a buffer");
  }

  CUdeviceptr addressOf(uint64_t offset, uint64_t count) const {
    if (!engine::fitsWithin(offset, count, bytes))
      fail(RL_ERROR_INVALID_ARGUMENT, "cannot copy ", count, " bytes at offset ", offset,
           " of a buffer of ", bytes);
    return memory.get() + offset;
  }

  /// The driver tells host memory from device memory by its address.
  void copy(CUdeviceptr to, CUdeviceptr from, uint64_t count, CUstream stream) const {
    if (count == 0)
      return;
    if (!to || !from)
      fail(RL_ERROR_INVALID_ARGUMENT, "the memory to copy to or from is null");
    CurrentDevice current(device);
    device.driver.check(device.driver.cuMemcpyAsync(to, from, count, stream), "copy ", count,
                        " bytes");
  }

  /// A reference of its own to the device, so that it does not keep the engine's weights alive.
  const Device device;
  DeviceMemory memory;
  const uint64_t bytes;
};

struct rl_host_buffer {
  rl_host_buffer(const DeviceDescription &description, uint64_t bytes)
      : device(description), memory(device) {
    CurrentDevice current(device);
    device.driver.check(memory.acquire([&](void **pointer) {
      return device.driver.cuMemHostAlloc(pointer, std::max<uint64_t>(bytes, 1), 0);
    }),
                        "allocate ", bytes, " bytes of page-locked host memory");
  }

  const Device device;
  Owned<void *, &Driver::cuMemFreeHost> memory;
};

rl_status rl_engine_get_free_memory(const rl_engine *engine, uint64_t *bytes) {
  return guarded([&] {
    const Device &device = nonNull(engine, "engine")->onDevice()->device;
    CurrentDevice current(device);
    size_t free = 0, total = 0;
    device.driver.check(device.driver.cuMemGetInfo(&free, &total), "ask for the free memory");
    *nonNull(bytes, "bytes") = free;
  });
}

rl_status rl_buffer_create(const rl_engine *engine, uint64_t bytes, rl_buffer **buffer) {
  return guarded([&] {
    *nonNull(buffer, "buffer") = nullptr;
    *buffer = new rl_buffer(nonNull(engine, "engine")->onDevice()->device.description, bytes);
  });
}

void rl_buffer_destroy(rl_buffer *buffer) {
  delete buffer;
}

void *rl_buffer_pointer(const rl_buffer *buffer) {
  return buffer ? reinterpret_cast<void *>(buffer->memory.get()) : nullptr;
}

rl_status rl_buffer_write(rl_buffer *buffer, uint64_t offset, const void *source, uint64_t bytes,
                          rl_stream stream) {
  return guarded([&] {
    CUdeviceptr address = nonNull(buffer, "buffer")->addressOf(offset, bytes);
    buffer->copy(address, reinterpret_cast<CUdeviceptr>(source), bytes, stream);
  });
}

rl_status rl_buffer_read(const rl_buffer *buffer, uint64_t offset, void *destination,
                         uint64_t bytes, rl_stream stream) {
  return guarded([&] {
    CUdeviceptr address = nonNull(buffer, "buffer")->addressOf(offset, bytes);
    buffer->copy(reinterpret_cast<CUdeviceptr>(destination), address, bytes, stream);
  });
}

rl_status rl_buffer_wait(const rl_buffer *buffer, rl_stream stream) {
  return guarded([&] {
    const Device &device = nonNull(buffer, "buffer")->device;
    CurrentDevice current(device);
    if (device.isCapturing(stream))
      fail(RL_ERROR_INVALID_ARGUMENT, "cannot wait for a stream while it is being captured");
    device.driver.check(device.driver.cuStreamSynchronize(stream), "finish the device's work");
  });
}

rl_status rl_host_buffer_create(const rl_engine *engine, uint64_t bytes, rl_host_buffer **buffer) {
  return guarded([&] {
    *nonNull(buffer, "buffer") = nullptr;
    *buffer = new rl_host_buffer(nonNull(engine, "engine")->onDevice()->device.description, bytes);
  });
}

void rl_host_buffer_destroy(rl_host_buffer *buffer) {
  delete buffer;
}

void *rl_host_buffer_pointer(const rl_host_buffer *buffer) {
  return buffer ? buffer->memory.get() : nullptr;
}
