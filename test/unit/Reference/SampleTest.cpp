// The reference evaluation of graph.sample.

#include "Fixture.h"

#include <cmath>
#include <fmt/format.h>
#include <numeric>
#include <set>

using namespace ridgeline;
using namespace ridgeline::reference;
using testing::ElementsAre;
using enum ElementType;

namespace {
class Sample : public GraphTest {
protected:
  /// One draw for each of `count` seeds, from -4 on.
  std::vector<double> draw(const std::vector<double> &logits, double temperature, double k,
                           double p, int64_t count) {
    auto length = int64_t(logits.size());
    std::vector<double> seeds(count);
    std::iota(seeds.begin(), seeds.end(), -4);
    auto repeat = [&](ElementType type, double value) {
      return makeTensor(type, {}, {value}).broadcast(count);
    };
    std::vector<Tensor> inputs = {makeTensor(F32, length, logits).broadcast({count, length}),
                                  repeat(F32, temperature), repeat(I32, k), repeat(F32, p),
                                  makeTensor(I64, count, seeds)};
    mlir::func::FuncOp function = parse(fmt::format(R"(
      !logits = tensor<{0}x{1}xf32>
      !f32 = tensor<{0}xf32>
      !i32 = tensor<{0}xi32>
      !i64 = tensor<{0}xi64>
      func.func @f(%x: !logits, %t: !f32, %k: !i32, %p: !f32, %seeds: !i64) -> !i32 {{
        %0 = graph.sample %x temperature %t top_k %k top_p %p seed %seeds
            : (!logits, !f32, !i32, !f32, !i64) -> !i32
        return %0 : !i32
      }})",
                                                    count, length));
    return toVector(llvm::cantFail(evaluate(function, inputs)).front());
  }

  std::set<double> findKept(const std::vector<double> &logits, double temperature, double k = 0,
                            double p = 1) {
    std::vector<double> drawn = draw(logits, temperature, k, p, 500);
    return {drawn.begin(), drawn.end()};
  }

  const std::vector<double> mixed = {1, 3, 0.5, 2, 2, -1};
};
} // namespace

/// The values are those of test/e2e/sampling.py, which also judges the kernel.
TEST_F(Sample, ASeedFixesTheDraw) {
  EXPECT_THAT(draw(mixed, 2, 0, 1, 12), ElementsAre(1, 4, 3, 3, 2, 4, 0, 1, 4, 1, 0, 1));
  EXPECT_THAT(draw(mixed, 3, 5, 0.8, 12), ElementsAre(1, 4, 3, 3, 4, 4, 0, 1, 4, 1, 0, 1));
}

TEST_F(Sample, GreedyTakesTheFirstOfTheGreatest) {
  for (double temperature : {0.0, -1.0, 1e-40, double(NAN)})
    EXPECT_THAT(findKept({NAN, -1, -0.0, 0}, temperature), ElementsAre(2));
}

TEST_F(Sample, EqualLogitsStayTogether) {
  EXPECT_THAT(findKept(mixed, 1, 1), ElementsAre(1));
  EXPECT_THAT(findKept(mixed, 1, 2), ElementsAre(1, 3, 4));
  EXPECT_THAT(findKept(mixed, 1, 0, 0.55), ElementsAre(1, 3, 4));
  EXPECT_THAT(findKept(mixed, 2, 7), ElementsAre(0, 1, 2, 3, 4, 5));
}

/// The greatest has 51% of the whole weight, and 58% of that of the greatest three.
TEST_F(Sample, TopPSeesWhatTopKHasLeft) {
  EXPECT_THAT(findKept(mixed, 1, 3, 0.55), ElementsAre(1));
  EXPECT_THAT(findKept(mixed, 1, 0, 0.5), ElementsAre(1));
  EXPECT_THAT(findKept(mixed, 1, 0, 0), ElementsAre(1));
}

TEST_F(Sample, InfinitiesAndNaNs) {
  EXPECT_THAT(findKept({INFINITY, 3e38, NAN, INFINITY}, 1), ElementsAre(0, 3));
  EXPECT_THAT(findKept({-INFINITY, -3e38, NAN, 5}, INFINITY), ElementsAre(1, 3));
  EXPECT_THAT(findKept({1, 1.0000001, 1.0000001}, 1e-30), ElementsAre(1, 2));
  EXPECT_THAT(findKept({NAN, -INFINITY}, 1), ElementsAre(-1));
  EXPECT_THAT(findKept({NAN, -INFINITY}, 0), ElementsAre(-1));
}
