// Imports the nodes of one graph: the model's own, a branch, or the body of a function.

#pragma once

#include "Emitter.h"
#include "Schedule.h"

#include "llvm/ADT/StringMap.h"

namespace ridgeline::importer {

struct CustomOps;
struct Definition;
struct Schema;

class Scope {
public:
  /// Fails, listing them all, if nodes that the outputs need have no rule. A graph inside another
  /// has the custom ops of that.
  Scope(const GraphData &graph, int64_t opset, Emission &emission, Scope *parent = nullptr,
        const CustomOps *customOps = nullptr);
  ~Scope();

  void define(StringRef name, Value value);
  /// Finds a tensor here or in an enclosing graph. Its first user emits an initializer.
  Value lookUp(StringRef name, Emitter &user);
  bool isUsed(StringRef name) const { return schedule.used.contains(name); }

  /// Gives the graph's outputs. The ops of a function's body all take the `caller`'s location.
  SmallVector<Value> importNodes(mlir::NameLoc caller = {});

  /// Null unless a node or input of this very graph has defined the tensor, or read it.
  Value find(StringRef name) const { return values.lookup(name); }

  int64_t getOpset(const NodeData &node) const { return node.opset ? node.opset : opset; }

  const int64_t opset;
  Emission &emission;
  /// If set, it sees each node just before that is imported.
  std::function<void(const NodeData &)> beforeNode;

private:
  const Definition *findCustom(const NodeData &node) const;
  std::unique_ptr<const Schema> makeSchema(const NodeData &node) const;
  void checkOperators();
  void importNode(const NodeData &data, mlir::NameLoc location);

  const GraphData &graph;
  Scope *parent;
  const CustomOps *customOps;
  Schedule schedule;
  /// By operator and opset.
  llvm::DenseMap<std::pair<StringRef, int64_t>, std::unique_ptr<const Schema>> schemas;
  llvm::DenseMap<StringRef, const TensorData *> initializers;
  llvm::DenseMap<StringRef, Value> values;
};

} // namespace ridgeline::importer
