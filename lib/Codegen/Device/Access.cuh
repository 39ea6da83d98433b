// Loads and stores for generated code, and the building of vectors and structs.

#pragma once

#include "SharedMemory.cuh"

namespace rl {

/// A built-in type of `bytes` bytes, which the compiler moves with one instruction.
template <int bytes>
RL_DEVICE auto makeWord() {
  static_assert(bytes <= 16 && (bytes & (bytes - 1)) == 0, "no instruction moves that many bytes");
  if constexpr (bytes == 16)
    return uint4();
  else if constexpr (bytes == 8)
    return uint2();
  else if constexpr (bytes == 4)
    return 0u;
  else if constexpr (bytes == 2)
    return static_cast<unsigned short>(0);
  else
    return static_cast<unsigned char>(0);
}

template <class T, int alignment>
using Word = decltype(makeWord<accessAlignment(sizeof(T) * alignment)>());

/// Zero, with no access, unless `active`. An offset has 64 bits if its tensor needs them.
template <class T>
RL_DEVICE T load(const T *buffer, auto offset, bool active = true) {
  T value = {};
  if (active)
    value = buffer[offset];
  return value;
}

template <class T>
RL_DEVICE void store(T value, T *buffer, auto offset, bool active = true) {
  if (active)
    buffer[offset] = value;
}

/// For a word that other threads may write at the same time, which plain stores must not do.
RL_DEVICE void storeRelaxed(int value, int *buffer, int offset, bool active = true) {
  if (active)
    asm volatile("st.relaxed.gpu.b32 [%0], %1;" ::"l"(buffer + offset), "r"(value));
}

/// Reads the first `count` of `N` elements. `offset` is a multiple of `alignment` elements.
template <int N, int alignment, class T>
RL_DEVICE Vec<T, N> loadVector(const T *buffer, auto offset, bool active = true, int count = N) {
  static_assert(N % alignment == 0, "the vector is a whole number of aligned parts");
  using Part = Word<T, alignment>;
  Vec<T, N> value = {};
  if (active && count >= N) {
#pragma unroll
    for (int i = 0; i < N; i += sizeof(Part) / sizeof(T)) {
      Part part = *reinterpret_cast<const Part *>(buffer + offset + i);
      if constexpr (isSame<T, signed char> && sizeof part == 2) {
        // Two flags are tested in their word, with one instruction each. The compiler would
        // rather extract them first, unless it cannot see where the word came from.
        unsigned word = part;
        asm("" : "+r"(word));
        value[i] = T(word);
        value[i + 1] = T(word >> 8);
      } else {
        memcpy(&value[i], &part, sizeof part);
      }
    }
  } else if (active) {
#pragma unroll
    for (int i = 0; i < N - 1; ++i)
      value[i] = load(buffer + offset, i, i < count);
  }
  return value;
}

template <int N, int alignment, class T>
RL_DEVICE void storeVector(Vec<T, N> value, T *buffer, auto offset, bool active = true,
                           int count = N) {
  static_assert(N % alignment == 0, "the vector is a whole number of aligned parts");
  using Part = Word<T, alignment>;
  if (active && count >= N) {
#pragma unroll
    for (int i = 0; i < N; i += sizeof(Part) / sizeof(T)) {
      Part part;
      memcpy(&part, &value[i], sizeof part);
      *reinterpret_cast<Part *>(buffer + offset + i) = part;
    }
  } else if (active) {
#pragma unroll
    for (int i = 0; i < N - 1; ++i)
      store(value[i], buffer + offset, i, i < count);
  }
}

template <class T>
RL_DEVICE T *advance(T *buffer, int offset) {
  return buffer + offset;
}

/// The block's dynamic shared memory, from the byte `offset` on.
template <class T, int offset>
RL_DEVICE T *getSharedPart() {
  static_assert(offset % 16 == 0, "every buffer suits the widest access");
  return getSharedMemory<T>() + offset / sizeof(T);
}

/// A vector of `N` given elements, or of one element `N` times.
template <int N, class T, class... Rest>
RL_DEVICE Vec<T, N> pack(T first, Rest... rest) {
  static_assert(sizeof...(Rest) == 0 || sizeof...(Rest) == N - 1, "one element, or all");
  Vec<T, N> result = {first, rest...};
#pragma unroll
  for (int i = 1 + sizeof...(Rest); i < N; ++i)
    result[i] = first;
  return result;
}

template <int index, class T, int N>
RL_DEVICE T lane(const Vec<T, N> &vector) {
  return vector[index];
}

/// Generated code has no unsigned types, so a struct says itself what a pointer's bytes are.
template <class T>
struct BytePointer {
  T *address;

  RL_DEVICE operator const void *() const { return address; }
  template <class Element>
    requires(sizeof(Element) == 1)
  RL_DEVICE operator Element *() const {
    return (Element *)address;
  }
};

template <class Field>
RL_DEVICE Field asField(Field field) {
  return field;
}

template <class T>
  requires(sizeof(T) == 1)
RL_DEVICE BytePointer<T> asField(T *pointer) {
  return {pointer};
}

template <class Struct, class... Fields>
RL_DEVICE Struct make(Fields... fields) {
  return Struct{asField(fields)...};
}

/// For a struct with a field whose type has no name, such as a closure.
template <template <class...> class Struct, class... Fields>
RL_DEVICE Struct<Fields...> make(Fields... fields) {
  return {fields...};
}

} // namespace rl
