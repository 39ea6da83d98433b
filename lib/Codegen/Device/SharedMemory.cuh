// The block's dynamic shared memory, as a pointer and as the address that PTX instructions take.

#pragma once

#include "Types.cuh"

namespace rl {

/// A byte address in the shared window.
using SharedAddress = unsigned;

/// Aligned to 1024 bytes, the period of the widest swizzle that hardware derives from an address.
template <class T>
RL_DEVICE T *getSharedMemory() {
  extern __shared__ __align__(1024) unsigned char dynamicSharedMemory[];
  return reinterpret_cast<T *>(dynamicSharedMemory);
}

RL_DEVICE SharedAddress getSharedAddress() {
  return __cvta_generic_to_shared(getSharedMemory<unsigned char>());
}

template <class T>
RL_DEVICE T &getShared(SharedAddress address) {
  return *reinterpret_cast<T *>(getSharedMemory<unsigned char>() + (address - getSharedAddress()));
}

} // namespace rl
