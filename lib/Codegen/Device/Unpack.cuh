// Widens narrow weights and their scales to pairs of 16-bit floats, exactly, with logic and
// multiply-adds. `cvt` would take an instruction for each element, at a quarter of the rate.
//
// A pair is a word with two adjacent elements, the first in its low half.

#pragma once

#include "Types.cuh"

namespace rl {

template <class Code>
inline constexpr int codeBits =
    isSame<Code, Int4> || isSame<Code, UInt4> || isSame<Code, Float4E2M1> ? 4 : 8;

/// Byte `i` of the result is the one among the eight of `low` and `high` that nibble `i` names.
RL_DEVICE unsigned pickBytes(unsigned low, unsigned high, unsigned nibbles) {
  unsigned result;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(nibbles));
  return result;
}

/// `(bits & mask) ^ flips`. Written with operators, two constants would take two instructions.
RL_DEVICE unsigned maskAndFlip(unsigned bits, unsigned mask, unsigned flips) {
  asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(bits) : "r"(mask), "r"(flips));
  return bits;
}

/// Arithmetic on pairs of `T`. It is all multiply-adds, the only kind that sm_80 has for bf16.
template <class T>
struct Pairs {
  static_assert(isSame<T, Half> || isSame<T, BFloat16>);
  static constexpr unsigned signs = 0x80008000;
  static constexpr unsigned minusOnes = isSame<T, Half> ? 0xbc00bc00 : 0xbf80bf80;

  RL_DEVICE static unsigned multiplyAdd(unsigned a, unsigned b, unsigned c) {
    unsigned result;
    if constexpr (isSame<T, Half>)
      asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
    else
      asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
    return result;
  }
  RL_DEVICE static unsigned multiply(unsigned a, unsigned b) { return multiplyAdd(a, b, signs); }
  RL_DEVICE static unsigned subtract(unsigned a, unsigned b) {
    return multiplyAdd(b, minusOnes, a);
  }

  /// One element of `pair` in both halves, which a multiply-add can read at no cost.
  RL_DEVICE static unsigned repeat(unsigned pair, int element) {
    asm("mov.b32 %0, {%1, %1};" : "=r"(pair) : "h"(pickHalf(pair, element)));
    return pair;
  }
};

/// The `index`th pair of a word of 4-bit integers.
///
/// In a float whose last place is worth 1, as from 1024 in f16 and from 128 in bf16, low mantissa
/// bits are an integer. So a code is put there, and the float without it is subtracted. Flipping a
/// signed code's top bit adds 8 to it, and to that float too. From 64 in f16, it is bit 4 that is
/// worth 1, so a high nibble can stay where it is.
template <class T, bool isSigned>
RL_DEVICE unsigned unpackNibbles(unsigned word, int index) {
  constexpr bool isHalf = isSame<T, Half>;
  constexpr unsigned mask = isHalf ? 0x00f0000f : 0x000f000f;
  constexpr unsigned base = (isHalf ? 0x54006400 : 0x43004300) | (isSigned ? mask & 0x880088 : 0);
  unsigned spread = pickBytes(word, isHalf ? word : word >> 4, 0x4400 + index * 0x1111);
  return Pairs<T>::subtract(maskAndFlip(spread, mask, base), base);
}

/// The same for 8-bit integers. bf16 has room for seven bits, so there the eighth goes to the
/// exponent of what is subtracted, and makes 256 of 128.
template <class T, bool isSigned>
RL_DEVICE unsigned unpackBytes(unsigned word, int index) {
  unsigned nibbles = 0x4140 + index * 0x0202;
  if constexpr (isSame<T, Half>) {
    unsigned spread = pickBytes(isSigned ? word ^ 0x80808080 : word, 0x64, nibbles);
    return Pairs<T>::subtract(spread, isSigned ? 0x64806480 : 0x64006400);
  } else {
    unsigned spread = pickBytes(word, 0, nibbles);
    unsigned low = maskAndFlip(spread, 0x007f007f, 0x43004300);
    if constexpr (isSigned)
      return Pairs<T>::subtract(low, maskAndFlip(spread, 0x00800080, 0x43004300));
    // 256 without the top bit, and 128 with it.
    unsigned lessTop = maskAndFlip(spread, 0x00800080, 0x43804380);
    return Pairs<T>::subtract(low, Pairs<T>::subtract(lessTop, 0x43004300));
  }
}

/// The same for E2M1. Its eight magnitudes are looked up four at a time, with the codes as the
/// nibbles of `pickBytes`. Neighbouring pairs share most of this work.
template <class T>
RL_DEVICE unsigned unpackFloat4(unsigned word, int index) {
  constexpr bool isHalf = isSame<T, Half>;
  unsigned magnitudes = (word & 0x77777777) >> index / 2 * 16;
  // The high and the low bytes of 0, 0.5, 1 and 1.5, and of 2, 3, 4 and 6.
  unsigned high = isHalf ? pickBytes(0x3e3c3800, 0x46444240, magnitudes)
                         : pickBytes(0x3f3f3f00, 0x40404040, magnitudes);
  unsigned low = isHalf ? 0 : pickBytes(0xc0800000, 0xc0804000, magnitudes);
  unsigned signs = pickBytes(word << 4, word, 0x5140 + index / 2 * 0x2222);
  return pickBytes(low, maskAndFlip(signs, 0x80808080, high), 0x5140 + index % 2 * 0x2222);
}

/// The `index`th pair of the codes in `words`.
template <class T, class Code>
RL_DEVICE unsigned unpackCodes(const unsigned *words, int index) {
  if constexpr (isSame<Code, Float4E2M1>)
    return unpackFloat4<T>(words[index / 4], index % 4);
  else if constexpr (codeBits<Code> == 4)
    return unpackNibbles<T, isSame<Code, Int4>>(words[index / 4], index % 4);
  else
    return unpackBytes<T, !isSame<Code, unsigned char>>(words[index / 2], index % 2);
}

/// The `index`th pair of a word of E4M3 values. Their bits go to the bottom of the exponent and the
/// top of the mantissa, where subnormals line up too, and a multiplication corrects the bias.
template <class T>
RL_DEVICE unsigned unpackE4M3(unsigned word, int index) {
  constexpr bool isHalf = isSame<T, Half>;
  if constexpr (isHalf && __CUDA_ARCH__ >= 890) {
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(word) : "h"(pickHalf(word, index)));
    return word;
  }
  constexpr unsigned lastPlace = 0x01000100 >> (isHalf ? 1 : 4);
  unsigned spread = pickBytes(word, 0, 0x1404 + index * 0x2020);
  unsigned magnitude = (spread & 0x7f007f00) >> (isHalf ? 1 : 4);
  // Only a NaN, whose seven bits are all ones, carries. That fills the rest of its exponent.
  unsigned rest = (magnitude + lastPlace & lastPlace << 7) * (isHalf ? 1 : 15);
  return Pairs<T>::multiply(maskAndFlip(spread, Pairs<T>::signs, magnitude) | rest,
                            isHalf ? 0x5c005c00 : 0x7b807b80);
}

/// The same for E8M0, which is the exponent of a bf16, but for its first code and its last.
template <class T>
RL_DEVICE unsigned unpackE8M0(unsigned word, int index) {
  unsigned pair = pickBytes(word, 0, 0x4140 + index * 0x0202) << 7;
  // Zero becomes 2^-127, and infinity a NaN.
  asm("max.bf16x2 %0, %0, %1;" : "+r"(pair) : "r"(0x00400040));
  pair = Pairs<BFloat16>::multiplyAdd(pair, 0, pair);
  if constexpr (isSame<T, Half>)
    asm("cvt.rn.f16x2.f32 %0, %1, %2;"
        : "=r"(pair)
        : "f"(__uint_as_float(pair & 0xffff0000)), "f"(__uint_as_float(pair << 16)));
  return pair;
}

/// The `index`th pair of the scales in `words`, rounded to `T`.
template <class T, class Scale>
RL_DEVICE unsigned unpackScales(const unsigned *words, int index) {
  if constexpr (isSame<Scale, T>)
    return words[index];
  else if constexpr (isSame<Scale, Float8E4M3>)
    return unpackE4M3<T>(words[index / 2], index % 2);
  else
    return unpackE8M0<T>(words[index / 2], index % 2);
}

} // namespace rl
