// One wrapper for each PTX instruction of the `mma.sync` family, which exists from sm_80.

#pragma once

#include "ProductTypes.cuh"
#include "SharedMemory.cuh"

namespace rl {

/// Starts to copy 16 bytes to shared memory, bypassing L1. Only the first `sourceBytes` are read
/// and the rest are zero, so `source` may be out of bounds when there are none.
RL_DEVICE void copyAsync(SharedAddress destination, const void *source, int sourceBytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(destination), "l"(source),
               "r"(sourceBytes)
               : "memory");
}

/// Closes this thread's current group of copies.
RL_DEVICE void commitCopies() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}

/// Waits for all but the newest `pending` of this thread's groups. Other threads' copies are only
/// visible after a barrier as well.
template <int pending>
RL_DEVICE void waitForCopies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
}

/// Where an operand lies, and how often it is read.
enum class Reading { Repeated, Once, Shared };

/// Loads 16 bytes, or unless `active` leaves `words` as they are. What is read once is kept out of
/// L1 and is the first to leave L2, so that it displaces neither activations nor the weights that
/// the next launch has prefetched. L2 fetches it in whole runs, of which other warps want the rest.
template <Reading reading>
RL_DEVICE void loadWords(unsigned (&words)[4], const void *source, bool active) {
#define RL_LOAD_WORDS(modifiers, policy, ...)                                                      \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %4, 0;\n"                                           \
               "@p ld" modifiers ".v4.u32 {%0, %1, %2, %3}, [%5]" policy "; }"                     \
               : "+r"(words[0]), "+r"(words[1]), "+r"(words[2]), "+r"(words[3])                    \
               : "r"(unsigned(active)), __VA_ARGS__                                                \
               : "memory")
  if constexpr (reading == Reading::Once) {
    unsigned long long policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
    RL_LOAD_WORDS(".global.L1::no_allocate.L2::cache_hint.L2::256B", ", %6", "l"(source),
                  "l"(policy));
  } else if constexpr (reading == Reading::Shared) {
    RL_LOAD_WORDS(".shared", "", "r"(SharedAddress(__cvta_generic_to_shared(source))));
  } else {
    RL_LOAD_WORDS(".global", "", "l"(source));
  }
#undef RL_LOAD_WORDS
}

/// Loads four matrices of 8 rows by 16 bytes. Lane `l` gives the address of row `l % 8` of matrix
/// `l / 8`, and receives word `l % 4` of row `l / 4` of each. Transposing treats them as 8 x 8
/// 16-bit elements.
template <bool transpose>
RL_DEVICE void loadMatrices(unsigned (&words)[4], SharedAddress row) {
  if constexpr (transpose)
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(row)
                 : "memory");
  else
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(row)
                 : "memory");
}

/// Rounds the bits of a float to the nearest TF32. Tensor cores would truncate, which shrinks every
/// product and compounds from layer to layer.
RL_DEVICE unsigned roundToTf32(unsigned bits) {
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
  return bits;
}

/// Two FP8 elements as two halves, exactly.
template <class T>
RL_DEVICE unsigned widenFloat8s(unsigned short pair) {
  unsigned halves;
  if constexpr (isSame<T, Float8E4M3>)
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pair));
  else
    asm("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(halves) : "h"(pair));
  return halves;
}

/// Whether `mmaSync` keeps only 13 bits of a sum, so that its caller must `promote`.
template <class T>
inline constexpr bool hasShortSums = isFloat8<T> && __CUDA_ARCH__ == 890;

/// Moves such short sums into FP32 ones.
template <int count>
RL_DEVICE void promote(float *sums, float (&products)[count]) {
#pragma unroll
  for (int index = 0; index < count; ++index) {
    sums[index] += products[index];
    products[index] = 0;
  }
}

/// Adds the product of a 16-row A fragment and an 8-column B fragment, each 32 bytes deep, to four
/// accumulators. `float` operands are TF32.
template <class A, class B = A>
RL_DEVICE void mmaSync(SumOf<A> *sums, const unsigned *a, const unsigned *b) {
#define RL_MMA_SYNC(kind)                                                                          \
  asm volatile("mma.sync.aligned.m16n8%10 "                                                        \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                   \
               : kind(sums[0]), kind(sums[1]), kind(sums[2]), kind(sums[3])                        \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]),                 \
                 "C"(ProductText<A, B>::mmaSync))
  if constexpr (isByteInteger<A>) {
    RL_MMA_SYNC("+r");
  } else if constexpr (isFloat8<A> && __CUDA_ARCH__ >= 900 && __CUDA_ARCH__ < 1200) {
    // These have no FP8 in `mma.sync`. ptxas would widen the operands too, but then add each pair
    // of FP16 products to the sums with four more instructions.
#pragma unroll
    for (int pair = 0; pair < 2; ++pair) {
      unsigned rows[4], columns[2];
#pragma unroll
      for (int word = 0; word < 4; ++word)
        rows[word] = widenFloat8s<A>(pickHalf(a[word], pair));
#pragma unroll
      for (int word = 0; word < 2; ++word)
        columns[word] = widenFloat8s<B>(pickHalf(b[word], pair));
      mmaSync<Half>(sums, rows, columns);
    }
  } else {
    RL_MMA_SYNC("+f");
  }
#undef RL_MMA_SYNC
}

} // namespace rl
