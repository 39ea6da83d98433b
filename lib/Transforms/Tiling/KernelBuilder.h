// Builds the function of one kernel: its parameters, its index arithmetic and its control flow.

#pragma once

#include "ridgeline/Dialect/Kernel/Kernel.h"

#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/StringMap.h"

#include <unordered_map>

namespace ridgeline::tiling {

/// The greatest index in 32 bits. Those of the last block run a little past the last element.
inline constexpr int64_t maxNarrowIndex = INT32_MAX - (1 << 16);

/// Whether a tensor of this shape can have elements that 32 bits do not reach.
inline bool isHuge(llvm::ArrayRef<Expr> shape) {
  return product(shape).getMax() > maxNarrowIndex;
}

/// Ops are only ever appended, so a value dominates the insertion point if its region encloses it.
class KernelBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using Value = mlir::Value;
  using Values = llvm::SmallVector<Value, 2>;

  /// Starts an unnamed function, outside any module, for `group`.
  explicit KernelBuilder(kernel::GroupOp group);

  kernel::FuncOp getFunction() { return *function; }
  /// Ends the function, and gives it up.
  mlir::OwningOpRef<kernel::FuncOp> finish();
  /// What a call passes for each parameter.
  mlir::ArrayAttr getArguments() { return getArrayAttr(arguments); }

  /// The parameter that receives `argument`, added at its first use.
  Value getParameter(mlir::Attribute argument, mlir::Type type);
  /// The position of `tensor`, a body argument or a result of the group, among a call's buffers.
  unsigned getBufferIndex(Value tensor);
  Value getBuffer(Value tensor);
  /// The floats of a `#kernel.workspace`, or the words of a `#kernel.counters`.
  Value getScratch(mlir::Attribute argument);
  Value getFaultWord();
  /// What to store in that word to report `message`.
  Value getFaultCode(llvm::StringRef message);

  /// A new index variable that stands for the `i32` `value`, which lies in [0, extent).
  Expr bind(Value value, const Expr &extent);
  /// The same for the value of `expr`, which is computed in 64 bits if the extent calls for that.
  Expr bind(const Expr &expr, const Expr &extent);
  /// A new index variable with no value, to be substituted before it is emitted.
  Expr makeVariable(const Expr &extent);

  /// Computes `expr` in 32 bits, or in 64 if it is `wide`. Equal expressions are computed once.
  /// In a group with a huge tensor, asking for 32 bits of what may not fit them is a failure.
  Value emit(const Expr &expr, bool wide = false);
  /// The position of an element of `tensor`, in as many bits as that needs.
  Value emitAddress(Value tensor, const Expr &address);
  /// The `i1` that says whether `expr` is at least 0.
  Value emitIsNonNegative(const Expr &expr);

  /// A scalar constant of any integer or float type.
  Value getConstant(mlir::Type type, double value);
  Value getConstant(mlir::TypedAttr value);

  /// Runs `body` only if `expr` is at least 0.
  void emitIf(const Expr &expr, llvm::function_ref<void()> body);
  /// Runs `body` at every point of `extents`, passing values from each to the next.
  Values emitLoops(llvm::ArrayRef<Expr> extents, mlir::ValueRange initial,
                   llvm::function_ref<Values(llvm::ArrayRef<Expr>, mlir::ValueRange)> body);

  bool isVisible(Value value);
  /// Says why the function is not to be used, in a literal for the model's owner.
  void fail(llvm::StringRef reason) { failure = reason; }
  /// Empty if there was none.
  llvm::StringRef getFailure() const { return failure; }
  static constexpr llvm::StringLiteral indexOverflow =
      "the index arithmetic of these nodes is too large to compile";

private:
  Value emitWrapping(const Expr &expr, bool wide);
  Value emitSum(const Expr &expr, bool wide);
  Value emitAtom(const Atom &atom, bool wide);

  kernel::GroupOp group;
  bool hasHugeTensor = false;
  mlir::OwningOpRef<kernel::FuncOp> function;
  llvm::SmallVector<mlir::Attribute> arguments;
  llvm::StringMap<Value> variables;
  std::unordered_map<Expr, Value, ExprHash> computed[2];
  llvm::DenseMap<mlir::Attribute, Value> constants;
  llvm::StringRef failure;
};

} // namespace ridgeline::tiling
