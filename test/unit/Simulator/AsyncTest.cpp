// Asynchronous copies and multiplications: what they deliver, and that they deliver it late.
#include "SimulatorTest.h"

#include <numeric>

namespace ridgeline::sim {
namespace {

Words sequence(size_t count) {
  Words words(count);
  std::iota(words.begin(), words.end(), 0);
  return words;
}

class AsyncTest : public SimulatorTest {
protected:
  /// Sets `map` to a dense tensor of words, innermost dimension first.
  CUresult encode(CUdeviceptr address, std::vector<cuuint64_t> sizes, Words box,
                  CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_NONE,
                  Words steps = Words(5, 1),
                  CUtensorMapDataType type = CU_TENSOR_MAP_DATA_TYPE_UINT32) {
    std::vector<cuuint64_t> strides;
    for (cuuint64_t size : sizes)
      strides.push_back(size * (strides.empty() ? 4 : strides.back()));
    return cuTensorMapEncodeTiled(
        &map, type, sizes.size(), reinterpret_cast<void *>(address), sizes.data(), strides.data(),
        box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
        CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  }

  /// A kernel in which thread 0 loads a box into `tile + offset`, and each returns a word of it.
  static std::string loadBox(unsigned rank, const std::string &corner, unsigned offset = 0,
                             bool waits = true) {
    std::string box = "tile+" + std::to_string(offset);
    return R"(
      setp.eq.u32 %p0, %t, 0; mov.u32 %r2, %ntid.x; shl.b32 %r2, %r2, 2;
      @%p0 mbarrier.init.shared.b64 [tile+8184], 1;
      @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [tile+8184], %r2;
      @%p0 cp.async.bulk.tensor.)" +
           std::to_string(rank) + "d.shared::cluster.global.mbarrier::complete_tx::bytes [" + box +
           "], [%map, {" + corner + "}], [tile+8184]; bar.sync 0;" +
           (waits
                ? "again: mbarrier.try_wait.parity.shared.b64 %p1, [tile+8184], 0; @!%p1 bra again;"
                : "") +
           "mad.lo.u32 %r1, %t, 4, " + box +
           "; ld.shared.b32 %r0, [%r1]; st.global.b32 [%mine], %r0;";
  }

  const std::string returnTile = R"(
    ld.shared.v4.b32 {%r0, %r1, %r2, %r3}, [tile]; st.global.v4.b32 [%data], {%r0, %r1, %r2, %r3};)";
};

TEST_F(AsyncTest, CopiesLandOnlyWhenTheirGroupIsAwaited) {
  turnChecksOff();
  EXPECT_EQ(run(R"(
    st.shared.v4.b32 [tile], {9, 9, 9, 9};
    cp.async.ca.shared.global [tile], [%data+12], 4; cp.async.commit_group;
    cp.async.ca.shared.global [tile+4], [%data+8], 4; cp.async.commit_group;
    cp.async.commit_group;
    cp.async.ca.shared.global [tile+8], [%data+4], 4;
    cp.async.wait_group 2;)" +
                    returnTile,
                {1, 2, 3, 4}),
            (Words{4, poison, poison, 9}));
}

TEST_F(AsyncTest, AWaitCoversOnlyTheThreadsOwnCopies) {
  turnChecksOff();
  EXPECT_EQ(run(R"(
    mad.lo.u32 %r1, %t, 4, tile; cp.async.ca.shared.global [%r1], [%mine], 4;
    setp.eq.u32 %p0, %t, 2; @%p0 cp.async.wait_all;)" +
                    returnTile,
                {1, 2, 3, 4}, 4),
            (Words{poison, poison, 3, poison}));
}

TEST_F(AsyncTest, CopiesFillWithZerosAndReadNoMore) {
  EXPECT_EQ(run(R"(
    cp.async.ca.shared.global [tile], [%data+16], 8, 2;
    cp.async.ca.shared.global [tile+8], [%data+4000], 4, 0;
    mov.pred %p0, 1; cp.async.ca.shared.global [tile+12], [%data+4000], 4, %p0;
    cp.async.wait_all;)" +
                    returnTile,
                {1, 2, 3, 4, 0x55667788}),
            (Words{0x7788, 0, 0, 0, 0x55667788}));
}

TEST_F(AsyncTest, CopiesCanSignalAnMbarrier) {
  turnChecksOff();
  EXPECT_EQ(run(R"(
    mbarrier.init.shared.b64 [tile+64], 1; cp.async.ca.shared.global [tile], [%data+8], 8;
    cp.async.mbarrier.arrive.shared.b64 [tile+64]; cp.async.ca.shared.global [tile+8], [%data], 8;
    mbarrier.arrive.shared.b64 %d0, [tile+64];
    again: mbarrier.test_wait.shared.b64 %p0, [tile+64], %d0; @!%p0 bra again;)" +
                    returnTile,
                {1, 2, 3, 4}),
            (Words{3, 4, poison, poison}));
}

TEST_F(AsyncTest, MisusedMbarriersAreFindings) {
  EXPECT_TRUE(faults("mbarrier.arrive.shared.b64 _, [tile];", CUDA_ERROR_ILLEGAL_INSTRUCTION,
                     "not initialised"));
  EXPECT_TRUE(faults("mbarrier.init.shared.b64 [tile], 1; mbarrier.arrive.shared.b64 _, [tile], 2;",
                     CUDA_ERROR_ILLEGAL_INSTRUCTION, "pending count is -1"));
  EXPECT_TRUE(faults("mbarrier.init.b64 [%data], 1;", CUDA_ERROR_ILLEGAL_ADDRESS, "shared memory"));
}

TEST_F(AsyncTest, BulkCopiesMoveRanges) {
  turnChecksOff();
  EXPECT_EQ(run(R"(
    mbarrier.init.shared.b64 [tile+64], 1; mbarrier.arrive.expect_tx.shared.b64 _, [tile+64], 16;
    cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [%data], 16, [tile+64];
    again: mbarrier.try_wait.parity.shared.b64 %p0, [tile+64], 0; @!%p0 bra again;
    cp.async.bulk.global.shared::cta.bulk_group [%data+16], [tile], 16; cp.async.bulk.commit_group;
    st.shared.b32 [tile], 9; cp.async.bulk.wait_group.read 0; st.shared.b32 [tile+4], 9;)",
                sequence(8)),
            (Words{0, 1, 2, 3, 9, 1, 2, 3}));
}

TEST_F(AsyncTest, TensorLoadsLandAtTheWaitAndFillOutsideTheTensor) {
  turnChecksOff();
  ASSERT_OK(encode(upload(sequence(16)), {6}, {12}));
  EXPECT_EQ(run(loadBox(1, "-4"), Words(12), 12), (Words{0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 0, 0}));
  EXPECT_EQ(run(loadBox(1, "-4", 0, false), Words(12), 12), Words(12, poison));
}

TEST_F(AsyncTest, TensorLoadsWalkFiveDimensionsWithSteps) {
  ASSERT_OK(encode(upload(sequence(4 * 3 * 2 * 2 * 2)), {4, 3, 2, 2, 2}, {4, 3, 1, 2, 1},
                   CU_TENSOR_MAP_SWIZZLE_NONE, {1, 2, 1, 1, 1}));
  EXPECT_EQ(run(loadBox(5, "0, 0, 1, -1, 1"), Words(16), 16),
            (Words{0, 0, 0, 0, 0, 0, 0, 0, 60, 61, 62, 63, 68, 69, 70, 71}));
}

TEST_F(AsyncTest, TheSwizzleFollowsTheSharedAddress) {
  ASSERT_OK(encode(upload(sequence(8)), {8, 1}, {8, 1}, CU_TENSOR_MAP_SWIZZLE_32B));
  EXPECT_EQ(run(loadBox(2, "0, 0", 256), Words(8), 8), sequence(8));
  EXPECT_EQ(run(loadBox(2, "0, 0", 128), Words(8), 8), (Words{4, 5, 6, 7, 0, 1, 2, 3}));
}

TEST_F(AsyncTest, Tf32TensorsAreRoundedOnTheWay) {
  ASSERT_OK(encode(upload({0x3f801001, 0x3f800fff, 0, 0}), {4}, {4}, CU_TENSOR_MAP_SWIZZLE_NONE,
                   {1}, CU_TENSOR_MAP_DATA_TYPE_TFLOAT32));
  EXPECT_EQ(run(loadBox(1, "0"), Words(4), 4), (Words{0x3f802000, 0x3f800000, 0, 0}));
}

TEST_F(AsyncTest, ABulkPrefetchNeedsARangeThatACopyCouldRead) {
  const std::string prefetch = "cp.async.bulk.prefetch.L2.global ";
  EXPECT_EQ(run(prefetch + "[%data], 16;", {1, 2, 3, 4}), (Words{1, 2, 3, 4}));
  EXPECT_TRUE(faults(prefetch + "[%data], 8;", CUDA_ERROR_ILLEGAL_INSTRUCTION, "multiples of 16"));
  EXPECT_TRUE(faults(prefetch + "[%data+4], 16;", CUDA_ERROR_ILLEGAL_INSTRUCTION, "multiples of"));
  EXPECT_TRUE(faults(prefetch + "[%data], 32;", CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds"));
}

TEST_F(AsyncTest, MisusedTensorCopiesAreFindings) {
  auto faultsWithMap = [&](const std::string &body, CUresult result, const char *text) {
    EXPECT_OK(encode(upload(Words(8)), {4, 3}, {4, 1}));
    return faults(body, result, text, 4);
  };
  EXPECT_TRUE(faults(loadBox(1, "0"), CUDA_ERROR_ILLEGAL_INSTRUCTION, "there is no tensor map"));
  EXPECT_TRUE(faultsWithMap(loadBox(1, "0"), CUDA_ERROR_ILLEGAL_INSTRUCTION, "of rank 2"));
  EXPECT_TRUE(faultsWithMap(loadBox(2, "1, 0"), CUDA_ERROR_ILLEGAL_INSTRUCTION, "innermost"));
  EXPECT_TRUE(faultsWithMap(loadBox(2, "0, 0", 64), CUDA_ERROR_MISALIGNED_ADDRESS, "128 bytes"));
  EXPECT_TRUE(faultsWithMap(loadBox(2, "0, 2"), CUDA_ERROR_ILLEGAL_ADDRESS, "offset 32 of the 32"));
}

struct BlackwellAsyncTest : AsyncTest {
  BlackwellAsyncTest() { architecture = 100; }
};

TEST_F(BlackwellAsyncTest, ASmallTensorWithGapsNeedsItsMapMended) {
  auto encodeWithGaps = [&] {
    const cuuint64_t sizes[] = {4, 2}, strides[] = {32};
    const cuuint32_t box[] = {4, 1}, steps[] = {1, 1};
    return cuTensorMapEncodeTiled(
        &map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2, reinterpret_cast<void *>(upload(sequence(12))),
        sizes, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
        CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  ASSERT_OK(encodeWithGaps());
  EXPECT_TRUE(faults(loadBox(2, "0, 1"), CUDA_ERROR_ILLEGAL_INSTRUCTION, "bit 85", 4));
  ASSERT_OK(encodeWithGaps());
  map.opaque[1] &= ~(uint64_t(1) << 21);
  EXPECT_EQ(run(loadBox(2, "0, 1"), Words(4), 4), (Words{8, 9, 10, 11}));
}

TEST_F(AsyncTest, TensorMapsHaveTheDriversConstraints) {
  CUdeviceptr address = upload(Words(4));
  auto refuses = [&](CUresult result, const char *text) {
    return reports(result, CUDA_ERROR_INVALID_VALUE, text);
  };
  EXPECT_TRUE(refuses(encode(address + 8, {4}, {4}), "the address"));
  EXPECT_TRUE(refuses(encode(address, {4, 1, 1, 1, 1, 1}, Words(6, 4)), "the rank is 6"));
  EXPECT_TRUE(refuses(encode(address, {0}, {4}), "a dimension is 0"));
  EXPECT_TRUE(refuses(encode(address, {6, 2}, {4, 1}), "a stride is 24"));
  EXPECT_TRUE(refuses(encode(address, {4, 2}, {4, 257}), "a side of the box is 257"));
  EXPECT_TRUE(refuses(encode(address, {4}, {2}), "width in bytes is 8"));
  EXPECT_TRUE(refuses(encode(address, {4}, {32}, CU_TENSOR_MAP_SWIZZLE_64B), "the swizzle"));
  EXPECT_TRUE(
      refuses(encode(address, {4}, {4}, CU_TENSOR_MAP_SWIZZLE_NONE, {9}), "element stride"));
}

/// Multiplies ones, in registers, by an unswizzled B whose two halves of K are all 1 and all 2.
std::string multiplyThen(const std::string &rest, const std::string &scales = "1, 1, 1",
                         const std::string &descriptor = "0x100040") {
  return R"(
    setp.lt.u32 %p0, %t, 64; selp.b32 %r4, 0x3c003c00, 0x40004000, %p0;
    mad.lo.u32 %r5, %t, 4, tile; st.shared.b32 [%r5], %r4; fence.proxy.async; bar.sync 0;
    mov.f32 %r0, 1.0; mov.b32 %r4, 0x3c003c00; wgmma.fence.sync.aligned;
    wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r0, %r1, %r2, %r3}, {%r4, %r4, %r4, %r4},)" +
         descriptor + "," + scales + ", 0; wgmma.commit_group.sync.aligned;" + rest +
         "cvt.rni.s32.f32 %r6, %r0; st.global.b32 [%mine], %r6;";
}

TEST_F(AsyncTest, MultiplicationsLandAtTheirWait) {
  std::string wait = "wgmma.wait_group.sync.aligned 0;";
  auto result = [&](const std::string &body) { return run(body, Words(128), 128); };
  EXPECT_EQ(result(multiplyThen(wait)), Words(128, 25));
  EXPECT_EQ(result(multiplyThen(wait, "0, 1, -1")), Words(128, -24));
  turnChecksOff();
  EXPECT_EQ(result(multiplyThen("wgmma.wait_group.sync.aligned 1;")), Words(128, 1));
  EXPECT_EQ(result(multiplyThen("st.shared.b32 [%r5], 0; bar.sync 0;" + wait)), Words(128, 1));
}

TEST_F(AsyncTest, OneWarpsWaitFreesTheOperandsForItsWholeWarpgroup) {
  EXPECT_EQ(run(multiplyThen("wgmma.wait_group.sync.aligned 0; st.shared.b32 [%r5], 0;"),
                Words(128), 128),
            Words(128, 25));
}

TEST_F(AsyncTest, MisusedMultiplicationsAreFindings) {
  EXPECT_TRUE(faults(multiplyThen("", "1, 1, 1", "0x100240"), CUDA_ERROR_ILLEGAL_ADDRESS,
                     "offset 8192 of 8192", 128));
  EXPECT_TRUE(faults(multiplyThen(""), CUDA_ERROR_ILLEGAL_INSTRUCTION, "four warps", 96));
}

} // namespace
} // namespace ridgeline::sim
