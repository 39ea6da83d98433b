// The element and vector types of device code, and the conversions between them.

#pragma once

#define RL_DEVICE __device__ __forceinline__

namespace rl {

/// Storage for the 16-bit floating-point formats. Arithmetic on them is done in `float`.
struct Half {
  unsigned short bits;
};
struct BFloat16 {
  unsigned short bits;
};

/// Storage for the 8-bit floating-point formats.
struct Float8E4M3 {
  unsigned char bits;
};
struct Float8E5M2 {
  unsigned char bits;
};
struct Float8E8M0 {
  unsigned char bits;
};

/// Storage for the 4-bit formats. A byte of memory holds two elements, the first in its low half.
struct Float4E2M1 {
  unsigned char bits;
};
struct Int4 {
  unsigned char bits;
};
struct UInt4 {
  unsigned char bits;
};

template <class A, class B>
inline constexpr bool isSame = false;
template <class A>
inline constexpr bool isSame<A, A> = true;

/// The widest access, of at most 16 bytes, that divides an object of `bytes` bytes.
constexpr int accessAlignment(int bytes) {
  return bytes % 16 == 0 ? 16 : bytes & -bytes;
}

/// `N` consecutive elements, aligned so that a copy takes the widest loads and stores.
template <class T, int N>
struct alignas(accessAlignment(sizeof(T) * N)) Vec {
  T data[N];

  RL_DEVICE T &operator[](int index) { return data[index]; }
  RL_DEVICE const T &operator[](int index) const { return data[index]; }
};

/// The low or the high half of a word. Unlike a shift, this costs nothing where the instruction
/// that uses it can read either half.
RL_DEVICE unsigned short pickHalf(unsigned word, int index) {
  unsigned short halves[2];
  asm("mov.b32 {%0, %1}, %2;" : "=h"(halves[0]), "=h"(halves[1]) : "r"(word));
  return halves[index];
}

/// Converts among `float`, `Half` and `BFloat16`, rounding to nearest even.
template <class To, class From>
RL_DEVICE To convert(From from) {
  To to;
  if constexpr (isSame<To, From>)
    to = from;
  else if constexpr (isSame<From, float> && isSame<To, Half>)
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(to.bits) : "f"(from));
  else if constexpr (isSame<From, float> && isSame<To, BFloat16>)
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(to.bits) : "f"(from));
  else if constexpr (isSame<From, Half> && isSame<To, float>)
    asm("cvt.f32.f16 %0, %1;" : "=f"(to) : "h"(from.bits));
  else if constexpr (isSame<From, BFloat16> && isSame<To, float>)
    to = __uint_as_float(unsigned(from.bits) << 16);
  else {
    static_assert(!isSame<From, float> && !isSame<To, float>, "no such conversion");
    to = convert<To>(convert<float>(from));
  }
  return to;
}

} // namespace rl
