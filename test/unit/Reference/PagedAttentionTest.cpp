// The reference for paged attention, against values worked out by hand.

#include "Fixture.h"

#include "ridgeline/Reference/Updates.h"

#include <cmath>
#include <numeric>

using namespace ridgeline;
using namespace ridgeline::reference;
using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;
using enum ElementType;

namespace {
/// Two heads of one element share their keys. The first sequence brings the positions 15 and 16,
/// and has the pages 2 and 0. The second brings its first token, to page 1.
class PagedReference : public GraphTest {
protected:
  PagedReference() {
    // The cached keys are 0, and the values their positions. No other row may be read.
    std::vector<double> keys(48, NAN), values(48, NAN);
    std::fill_n(keys.begin() + 32, 15, 0);
    std::iota(values.begin() + 32, values.begin() + 47, 0);
    inputs = {makeTensor(F32, {3, 2, 1}, {0, 1, 0, 1, 0, 1}),
              makeTensor(F32, {3, 1, 1}, {std::log(5), std::log(10), 7}),
              makeTensor(F32, {3, 1, 1}, {15, 16, -3}),
              makeTensor(F32, {3, 1, 16, 1}, keys),
              makeTensor(F32, {3, 1, 16, 1}, values),
              makeTensor(I32, {3}, {0, 2, 3}),
              makeTensor(I32, {3}, {15, 16, 0}),
              makeTensor(I32, {2, 2}, {2, 0, 1, -1})};
  }

  mlir::func::FuncOp parseWithBody(const std::string &body) {
    return parse(R"(
      !q = tensor<3x2x1xf32>  !k = tensor<3x1x1xf32>  !c = tensor<3x1x16x1xf32>
      !n = tensor<3xi32>  !t = tensor<2x2xi32>  !s = tensor<3x2x32xf32>  !i = tensor<3x2x32xi32>
      func.func @f(%q: !q, %k: !k, %v: !k, %keys: !c, %values: !c, %starts: !n, %at: !n, %t: !t) -> !q {
        %y = graph.paged_attention %q, %k, %v cache %keys, %values starts %starts positions %at
            pages %t [] : (!q, !k, !k, !c, !c, !n, !n, !t) -> !q {
        ^bb0(%p: !s):)" +
                 body + "} return %y : !q }");
  }

  /// A body that replaces the products with a gather, by key, from `length` zeros.
  static std::string gatherZeros(int length) {
    std::string type = "tensor<" + std::to_string(length) + "xf32>";
    return "%zeros = graph.constant dense<0.0> : " + type +
           " %key = graph.iota axis 2 : !i  %s = graph.gather %zeros[%key] map [-1] : " + type +
           "[!i] -> !s  graph.yield %s : !s";
  }

  std::vector<Tensor> inputs;
};
} // namespace

TEST_F(PagedReference, EachTokenSeesItsSequenceUpToItself) {
  auto results = llvm::cantFail(evaluate(parseWithBody("graph.yield %p : !s"), inputs));
  // The first head takes means. In the second, the new keys weigh 5 and 10, and the others 1.
  EXPECT_THAT(toVector(results.front()),
              Pointwise(DoubleNear(1e-5), {7.5, 180.0 / 20, 8.0, 340.0 / 30, -3.0, -3.0}));
}

TEST_F(PagedReference, OnlyTheNewRowsAreWritten) {
  auto updated = llvm::cantFail(evaluateUpdates(parseWithBody("graph.yield %p : !s"), inputs));
  std::vector<double> values = toVector(inputs[4]);
  EXPECT_TRUE(std::isnan(values[0]));
  std::tie(values[47], values[0], values[16]) = std::tuple(15, 16, -3);
  EXPECT_THAT(toVector(updated[4]), Pointwise(testing::NanSensitiveDoubleEq(), values));
  EXPECT_EQ(toVector(updated[3])[16], 7);
}

TEST_F(PagedReference, TheBodyNeverSeesALaterKey) {
  auto results = llvm::cantFail(evaluate(parseWithBody(gatherZeros(17)), inputs));
  EXPECT_THAT(toVector(results.front()),
              Pointwise(DoubleNear(1e-5), {7.5, 7.5, 8.0, 8.0, -3.0, -3.0}));
  EXPECT_THAT(llvm::toString(evaluate(parseWithBody(gatherZeros(16)), inputs).takeError()),
              HasSubstr("index 16 is out of range"));
}
