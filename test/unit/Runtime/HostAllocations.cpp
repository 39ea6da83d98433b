// Replaces `malloc`, and finds which library each call comes from. A library may have a private
// `operator new`, so replacing that would not do.
#include "HostAllocations.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <execinfo.h>
#include <link.h>
#include <malloc.h>
#include <span>
#include <utility>

namespace ridgeline::engine {
namespace {

std::atomic<int64_t> liveBlocks = 0;
std::atomic<int64_t> liveBytes = 0;
thread_local AllocationWatch *watch = nullptr;

struct Library {
  explicit Library(const char *name) : name(name) {
    dl_iterate_phdr(
        [](dl_phdr_info *info, size_t, void *data) {
          auto &self = *static_cast<Library *>(data);
          if (!std::strstr(info->dlpi_name, self.name))
            return 0;
          self.begin = info->dlpi_addr;
          for (const ElfW(Phdr) &segment : std::span(info->dlpi_phdr, info->dlpi_phnum))
            self.size = std::max<uintptr_t>(self.size, segment.p_vaddr + segment.p_memsz);
          return 1;
        },
        this);
  }

  bool holds(void *code) const { return reinterpret_cast<uintptr_t>(code) - begin < size; }

  const char *name;
  uintptr_t begin = 0;
  uintptr_t size = 0;
};

/// Looks through the frames of the standard library for the nearest of our libraries.
bool isCalledByRuntime() {
  static const Library runtime("libridgeline_runtime.so");
  static const Library generation("libridgeline_generation.so");
  static const Library simulator("libridgeline_sim.so");
  void *frames[12];
  for (void *frame : std::span(frames, backtrace(frames, std::size(frames))))
    if (runtime.holds(frame) || generation.holds(frame) || simulator.holds(frame))
      return !simulator.holds(frame);
  return false;
}

bool mustFail() {
  // Taking a backtrace may allocate too.
  AllocationWatch *current = std::exchange(watch, nullptr);
  bool fails = current && isCalledByRuntime() && ++current->count == current->failing;
  watch = current;
  return fails;
}

void *counted(void *block) {
  liveBlocks += block != nullptr;
  liveBytes += int64_t(malloc_usable_size(block));
  return block;
}

void forget(void *block) {
  liveBlocks -= block != nullptr;
  liveBytes -= int64_t(malloc_usable_size(block));
}

} // namespace

int64_t countLiveBlocks() {
  return liveBlocks;
}

int64_t countLiveBytes() {
  return liveBytes;
}

AllocationWatch::AllocationWatch(uint64_t failing) : failing(failing) {
  watch = this;
}

AllocationWatch::~AllocationWatch() {
  watch = nullptr;
}

} // namespace ridgeline::engine

using namespace ridgeline::engine;

// The names are the C library's.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-*)
#pragma GCC visibility push(default)
extern "C" {

void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *block, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);
void __libc_free(void *block);

void *malloc(size_t bytes) noexcept {
  return mustFail() ? nullptr : counted(__libc_malloc(bytes));
}

void *calloc(size_t count, size_t bytes) noexcept {
  return mustFail() ? nullptr : counted(__libc_calloc(count, bytes));
}

void *memalign(size_t alignment, size_t bytes) noexcept {
  return mustFail() ? nullptr : counted(__libc_memalign(alignment, bytes));
}

void *aligned_alloc(size_t alignment, size_t bytes) noexcept {
  return memalign(alignment, bytes);
}

int posix_memalign(void **block, size_t alignment, size_t bytes) noexcept {
  *block = memalign(alignment, bytes);
  return *block ? 0 : ENOMEM;
}

void free(void *block) noexcept {
  forget(block);
  __libc_free(block);
}

void *realloc(void *block, size_t bytes) noexcept {
  if (mustFail())
    return nullptr;
  forget(block);
  return counted(__libc_realloc(block, bytes));
}
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier, readability-*)
