// Calls every instruction wrapper of the device library in every form. It is compiled, never run.
#include "AmpereInstructions.cuh"
#include "AttentionInstructions.cuh"
#include "BlockScaledInstructions.cuh"
#include "ClusterInstructions.cuh"
#include "DependentLaunch.cuh"
#include "HopperInstructions.cuh"
#include "PairInstructions.cuh"
#include "Tcgen05Instructions.cuh"
#include "WgmmaChain.cuh"

using namespace rl;

template <class T, bool transposeA, bool transposeB, int... columns>
void multiply(float *sums) {
  (wgmma<T, T, transposeA, transposeB>(*reinterpret_cast<float (*)[columns / 2]>(sums), {}, {}),
   ...);
}

template <class T>
void multiplyInEveryMajor(float *sums) {
  multiply<T, false, false, 64>(sums);
  multiply<T, false, true, 64>(sums);
  multiply<T, true, false, 64>(sums);
  multiply<T, true, true, 64>(sums);
}

template <class A, class... Bs>
void multiplyBytes(void *sums, const unsigned *words) {
  (mmaSync<A, Bs>(static_cast<SumOf<A> *>(sums), words, words), ...);
#if __CUDA_ARCH__ == 900
  (wgmma<A, Bs, false, false>(*static_cast<SumOf<A>(*)[16]>(sums), {}, {}), ...);
#endif
}

extern "C" __global__ void bytes(void *sums, const unsigned *words) {
  multiplyBytes<signed char, signed char, unsigned char>(sums, words);
  multiplyBytes<unsigned char, signed char, unsigned char>(sums, words);
  multiplyBytes<Float8E4M3, Float8E4M3, Float8E5M2>(sums, words);
  multiplyBytes<Float8E5M2, Float8E4M3, Float8E5M2>(sums, words);
}

extern "C" __global__ void blockScaled(float *sums, const unsigned *words, int bytes) {
  copyWordAsync(0, sums, bytes);
  mmaSyncScaled<Float8E4M3>(sums, words, words, 0, 0);
  mmaSyncScaled<Float8E8M0>(sums, words, words, 0, 0);
}

extern "C" __global__ void ampere(float *sums, unsigned (&words)[4], int bytes) {
  copyAsync(0, sums, bytes);
  commitCopies();
  waitForCopies<0>();
  loadMatrices<false>(words, 0);
  loadMatrices<true>(words, 0);
  mmaSync<Half>(sums, words, words);
  mmaSync<BFloat16>(sums, words, words);
  mmaSync<float>(sums, words, words);
}

#if __CUDA_ARCH__ >= 900
extern "C" __global__ void copies(const __grid_constant__ TensorMap map, Barrier barrier) {
  copyBox<2>(0, map, {}, barrier);
  copyBox<3>(0, map, {}, barrier);
  copyBox<4>(0, map, {}, barrier);
  copyBox<5>(0, map, {}, barrier);
  copyWindows<3>(0, map, {}, {}, barrier);
  copyWindows<4>(0, map, {}, {}, barrier);
  copyWindows<5>(0, map, {}, {}, barrier);
}
#endif

#if __CUDA_ARCH__ == 900
extern "C" __global__ void hopper(const __grid_constant__ TensorMap map, float *sums) {
  prefetchPieces<2, 128, 64, 1>(sums);
  awaitEarlierLaunches();
  admitLaterLaunches();
  Barrier barrier = {0};
  barrier.initialize(electOneLane());
  barrier.arrive();
  barrier.arriveAndExpect(0);
  barrier.wait(0);
  fenceAsyncProxy();
  prefetchTensorMap(map);
  storeBox(map, 0, 0, 0);
  commitStores();
  waitForStoresToRead();
  multicastBox<2, 2>(0, map, {}, barrier);
  multicastBox<5, 2>(0, map, {}, barrier);
  arriveInBlock(barrier, 1);
  arriveInCluster();
  waitForCluster();

  fenceWgmma();
  multiplyInEveryMajor<Half>(sums);
  multiplyInEveryMajor<BFloat16>(sums);
  multiply<float, false, false, 32, 64, 96, 128, 192, 256>(sums);
  commitWgmma();
  waitForWgmma<0>();
}

template <class T, int... columns>
void chain(float *sums, const unsigned *words) {
  wgmmaOrOverwrite<T>(*reinterpret_cast<float (*)[32]>(sums), {}, {}, false);
  (wgmmaFromRegisters<T>(*reinterpret_cast<float (*)[columns / 2]>(sums), words, {}), ...);
}

extern "C" __global__ void attention(float *sums, const unsigned *words) {
  shrinkRegisters<24>();
  growRegisters<240>();
  chain<Half, 64, 128, 192, 256>(sums, words);
  chain<BFloat16, 64>(sums, words);
}
#endif

#if __CUDA_ARCH__ == 1000
template <int blocks, class A, class... Bs>
void multiplyIntoTensorMemory() {
  (tcgen05Mma<A, Bs, blocks, 128 * blocks, 64, false, false>(0, {}, {}, true), ...);
  if constexpr (sizeof(A) < 4) {
    tcgen05Mma<A, A, blocks, 128 * blocks, 64, false, true>(0, {}, {}, true);
    tcgen05Mma<A, A, blocks, 128 * blocks, 64, true, false>(0, {}, {}, true);
    tcgen05Mma<A, A, blocks, 128 * blocks, 64, true, true>(0, {}, {}, true);
  }
}

template <int blocks, int... columns>
void useTensorMemory() {
  allocateTensorMemory<blocks, 32>(0);
  relinquishTensorMemory<blocks>();
  multiplyIntoTensorMemory<blocks, Half, Half>();
  multiplyIntoTensorMemory<blocks, BFloat16, BFloat16>();
  multiplyIntoTensorMemory<blocks, float, float>();
  multiplyIntoTensorMemory<blocks, signed char, signed char, unsigned char>();
  multiplyIntoTensorMemory<blocks, unsigned char, signed char, unsigned char>();
  multiplyIntoTensorMemory<blocks, Float8E4M3, Float8E4M3, Float8E5M2>();
  multiplyIntoTensorMemory<blocks, Float8E5M2, Float8E4M3, Float8E5M2>();
  copyScalesToTensorMemory<blocks>(0, describeScales(0));
  (tcgen05MmaScaled<Float8E4M3, blocks, columns>(0, {}, {}, 0, 0, true), ...);
  tcgen05MmaScaled<Float8E8M0, blocks, 64, 2>(0, {}, {}, 0, 0, true);
  commitTcgen05<blocks>({0});
  freeTensorMemory<blocks, 32>(0);
}

extern "C" __global__ void blackwell(float (&sums)[32], unsigned (&words)[16]) {
  useTensorMemory<1, 64, 128, 192, 256>();
  tcgen05Mma<Half, Half, 1, 64, 64, false, false>(0, {}, {}, true);
  tcgen05MmaFromTensorMemory<Half, 64>(0, 0, {}, true);
  tcgen05MmaFromTensorMemory<BFloat16, 64>(0, 0, {}, true);
  fenceTensorMemoryAfterSync();
  loadTensorRows(sums, 0);
  loadTensorRows(words, 0);
  loadTensorFragments(words, 0);
  waitForTensorLoads(sums, words);
  storeTensorRows(0, sums);
  storeTensorRows(0, words);
  waitForTensorStores();
  fenceTensorMemoryBeforeSync();
}

extern "C" __global__ void blackwellPair(const __grid_constant__ TensorMap map) {
  useTensorMemory<2, 64, 128, 192, 256>();
  PairBarrier barrier = PairBarrier::at({0});
  copyBox<2>(0, map, {}, barrier);
  copyBox<3>(0, map, {}, barrier);
  copyBox<4>(0, map, {}, barrier);
  copyBox<5>(0, map, {}, barrier);
  copyWindows<3>(0, map, {}, {}, barrier);
  copyWindows<4>(0, map, {}, {}, barrier);
  copyWindows<5>(0, map, {}, {}, barrier);
}
#endif
