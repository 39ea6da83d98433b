// Checks every index, range and enumerator of a plan, once, so that its readers can trust them.
#include "Format/Validate.h"

#include "Format/Error.h"
#include "Format/Programs.h"

#include <algorithm>
#include <cstring>
#include <elf.h>
#include <unordered_set>

namespace ridgeline::engine {
namespace {

void require(bool condition, const char *problem) {
  if (!condition)
    fail(RL_ERROR_INVALID_ENGINE, "the engine's plan is invalid: ", problem);
}

[[noreturn]] void failAsNewer(std::string_view feature) {
  fail(RL_ERROR_NEWER_ENGINE, "the engine needs a newer Ridgeline runtime: this one does not know ",
       feature);
}

bool isOneOf(uint32_t value, std::initializer_list<uint32_t> choices) {
  return std::ranges::find(choices, value) != choices.end();
}

/// The driver takes a cubin without its size, and finds the end from these tables.
bool isContainedElf(Bytes image) {
  Elf64_Ehdr header;
  if (image.size() < sizeof(header))
    return false;
  std::memcpy(&header, image.data(), sizeof(header));
  return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
         fitsWithin(header.e_shoff, uint64_t{header.e_shnum} * header.e_shentsize, image.size()) &&
         fitsWithin(header.e_phoff, uint64_t{header.e_phnum} * header.e_phentsize, image.size());
}

class Validator {
public:
  Validator(const Plan &plan, uint64_t planBytes, Bytes code)
      : plan(plan), code(code), budget(16 * planBytes) {}

  void checkPlan(uint64_t weightBytes) {
    uint64_t end = 0;
    for (const Weight *weight : *plan.weights()) {
      require(weight->offset() >= end && weight->offset() % weightAlignment == 0,
              "weights overlap or are misaligned");
      require(fitsWithin(weight->offset(), weight->bytes(), weightBytes),
              "a weight lies outside its section");
      end = weight->offset() + weight->bytes();
    }
    require(!isEmpty(*plan.targets()), "it has no target");
    for (const Target *target : *plan.targets())
      checkTarget(*target);
  }

private:
  /// Tables may share one long vector, so a small file could otherwise ask for quadratic work.
  void spend(uint64_t work) {
    require(work <= budget, "it repeats its parts too often");
    budget -= work;
  }

  void checkTarget(const Target &target) {
    require(Architecture::parse(view(target.architecture())).has_value(),
            "a target's architecture is malformed");
    for (const Kernel *kernel : *target.kernels()) {
      require(!checkCode(*kernel->ptx()).empty(), "a kernel has no PTX");
      checkCode(*kernel->source());
      Bytes cubin = checkCode(*kernel->cubin());
      require(cubin.empty() || isContainedElf(cubin), "a kernel's cubin is malformed");
    }
    require(!isEmpty(*target.entryPoints()), "a target has no entry point");
    for (const EntryPoint *entryPoint : *target.entryPoints()) {
      entry = entryPoint;
      checkEntryPoint(target);
    }
  }

  Bytes checkCode(const CodeRange &range) {
    require(range.offset() % codeAlignment == 0 && !code.empty() &&
                fitsWithin(range.offset(), range.bytes(), code.size() - 1) &&
                code[range.offset() + range.bytes()] == std::byte{0},
            "a kernel's code lies outside its section");
    return code.subspan(range.offset(), range.bytes());
  }

  void checkEntryPoint(const Target &target) {
    checkExpressions();
    checkTensors(*entry->inputs());
    checkTensors(*entry->outputs());
    checkUpdates();
    checkSymbols();
    for (const Requirement *requirement : *entry->requirements())
      checkRequirement(*requirement);
    require(entry->arenaBytes() <= maxBufferBytes, "the arena is too large");
    for (uint32_t index = 0; index < entry->buffers()->size(); ++index)
      checkBuffer(*entry->buffers()->Get(index), index);
    if (const Variants *variants = entry->body_as_Variants())
      checkVariants(*variants, target);
    else if (const Program *program = entry->body_as_Program())
      checkProgram(*program, target);
    else
      checkGraph(entry->body_as_LaunchGraph(), target);
  }

  void checkRequirement(const Requirement &requirement) {
    checkExpression(requirement.lhs());
    checkExpression(requirement.rhs());
    if (requirement.relation() > Relation::MAX)
      failAsNewer("a requirement's relation");
  }

  void checkProgram(const Program &program, const Target &target) {
    uint32_t first = 0;
    spend(program.partEnds()->size());
    for (uint32_t end : *program.partEnds()) {
      require(first <= end && end <= program.launches()->size(), "a part's launches do not exist");
      for (uint32_t index = first; index < end; ++index)
        checkLaunch(*program.launches()->Get(index), first, index, target);
      first = end;
    }
    require(first == program.launches()->size(), "a launch belongs to no part");
    checkActions(program, 0, program.actions()->size(), 0);
  }

  void checkActions(const Program &program, uint32_t first, uint32_t end, int depth) {
    require(depth <= maxActionDepth, "actions are nested more than 32 deep");
    for (uint32_t index = first; index < end; index = skipAction(program, index)) {
      const Action &action = *program.actions()->Get(index);
      checkAction(action, program);
      uint32_t next = skipAction(program, index);
      uint32_t middle = action.value_as_Branch() ? action.value_as_Branch()->trueEnd() : next;
      require(index < middle && middle <= next && next <= end, "actions are not properly nested");
      if (next > index + 1) {
        checkActions(program, index + 1, middle, depth + 1);
        checkActions(program, middle, next, depth + 1);
      }
    }
  }

  void checkAction(const Action &action, const Program &program) {
    if (const RunPart *part = action.value_as_RunPart()) {
      require(part->part() < program.partEnds()->size(), "an action names no part");
    } else if (const ReadSymbols *read = action.value_as_ReadSymbols()) {
      require(read->buffer() < entry->buffers()->size(), "an action names no buffer");
      require(read->symbols()->size() <= maxReadSymbols, "an action reads too many symbols");
      checkTargets(*read->symbols());
    } else if (const AssignSymbols *assign = action.value_as_AssignSymbols()) {
      require(assign->symbols()->size() == assign->values()->size(), "a symbol has no value");
      checkTargets(*assign->symbols());
      checkExpressionList(*assign->values());
    } else if (const Requirement *requirement = action.value_as_Requirement()) {
      checkRequirement(*requirement);
    } else if (const Copy *copy = action.value_as_Copy()) {
      checkAddress(copy->source(), copy->bytes());
      checkAddress(copy->destination(), copy->offset());
    } else if (const Branch *branch = action.value_as_Branch()) {
      checkExpression(branch->condition());
    } else if (const Loop *loop = action.value_as_Loop()) {
      checkTargets(std::array{loop->counter()});
      checkExpression(loop->trips());
      checkExpression(loop->condition());
    } else {
      failAsNewer("a kind of action");
    }
  }

  void checkTargets(const auto &symbols) {
    spend(symbols.size());
    for (uint32_t index : symbols)
      require(index < entry->symbols()->size() &&
                  entry->symbols()->Get(index)->source() == SymbolSource::Program,
              "an action sets a symbol that is not the program's");
  }

  void checkVariants(const Variants &variants, const Target &target) {
    checkExpression(variants.size());
    require(!isEmpty(*variants.variants()) && variants.variants()->size() <= maxVariants,
            "an entry point does not have 1 to 16 variants");
    int64_t below = -1;
    for (const Variant *variant : *variants.variants()) {
      require(variant->limit() > below, "the limits of the variants do not rise");
      below = variant->limit();
      const auto &values = *variant->symbols();
      spend(values.size());
      require(values.size() == entry->symbols()->size() &&
                  (isEmpty(values) || isAligned(values.Data())),
              "a variant does not have a value for each symbol");
      for (uint32_t index = 0; index < values.size(); ++index)
        require(entry->symbols()->Get(index)->min() <= values[index] &&
                    values[index] <= entry->symbols()->Get(index)->max(),
                "a variant is tuned for a dimension outside its range");
      checkGraph(variant->body_as_LaunchGraph(), target);
    }
  }

  void checkGraph(const LaunchGraph *graph, const Target &target) {
    if (!graph)
      failAsNewer("an entry point's kind of step");
    for (uint32_t index = 0; index < graph->launches()->size(); ++index)
      checkLaunch(*graph->launches()->Get(index), 0, index, target);
  }

  void checkExpression(uint32_t index) {
    require(index < entry->expressions()->size(), "an expression index is out of range");
  }

  void checkExpressionList(const flatbuffers::Vector<uint32_t> &indices) {
    for (uint32_t index : indices)
      checkExpression(index);
  }

  void checkExpressions() {
    const auto &expressions = *entry->expressions();
    spend(expressions.size());
    // The FlatBuffers verifier checks only the alignment of a vector's length.
    require(isEmpty(expressions) || isAligned(expressions.Data()), "a vector is misaligned");
    for (uint32_t index = 0; index < expressions.size(); ++index) {
      const Expression &node = *expressions[index];
      if (node.op() > Operator::MAX)
        failAsNewer("an expression's operator");
      if (node.op() == Operator::Symbol)
        require(uint64_t(node.value()) < entry->symbols()->size(), "a symbol is out of range");
      else if (node.op() != Operator::Constant)
        require(node.lhs() < index && node.rhs() < index, "an expression precedes its operand");
    }
  }

  static bool isAligned(const void *data) { return reinterpret_cast<uintptr_t>(data) % 8 == 0; }

  void checkTensors(const flatbuffers::Vector<flatbuffers::Offset<Tensor>> &tensors) {
    std::unordered_set<std::string_view> names;
    for (const Tensor *tensor : tensors) {
      spend(tensor->name()->size());
      require(names.insert(view(tensor->name())).second, "two tensors have the same name");
      uint64_t bytes = elementBytes(tensor->type());
      if (bytes == 0)
        failAsNewer(concat("the element type of '", view(tensor->name()), "'"));
      const auto &maxShape = *tensor->maxShape();
      require(tensor->shape()->size() <= maxRank, "a tensor has more than 32 dimensions");
      require(maxShape.size() == tensor->shape()->size(), "a tensor's two shapes differ in rank");
      require(isEmpty(maxShape) || isAligned(maxShape.Data()), "a vector is misaligned");
      checkExpressionList(*tensor->shape());
      for (int64_t extent : maxShape)
        require(extent >= 0 && !__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes),
                "a tensor is too large");
      require(bytes <= maxBufferBytes, "a tensor is too large");
    }
  }

  /// A runtime that does not know the flag would let such an input overlap another.
  void checkUpdates() {
    auto isUpdated = [](const Tensor *tensor) { return tensor->updated(); };
    require(std::none_of(entry->outputs()->begin(), entry->outputs()->end(), isUpdated),
            "an output is marked as updated");
    if (std::none_of(entry->inputs()->begin(), entry->inputs()->end(), isUpdated))
      return;
    const auto &features = *plan.requiredFeatures();
    spend(features.size());
    require(std::any_of(features.begin(), features.end(),
                        [](const auto *feature) { return view(feature) == "updated-inputs"; }),
            "it has an updated input, but does not require that feature");
  }

  void checkSymbols() {
    std::vector<bool> bound(entry->symbols()->size());
    for (const Tensor *input : *entry->inputs())
      for (uint32_t dimension : *input->shape())
        if (const Expression &node = *entry->expressions()->Get(dimension);
            node.op() == Operator::Symbol)
          bound[node.value()] = true;
    for (uint32_t index = 0; index < bound.size(); ++index) {
      const Symbol &symbol = *entry->symbols()->Get(index);
      if (symbol.source() > SymbolSource::MAX)
        failAsNewer("a symbol's source");
      if (symbol.source() == SymbolSource::Program)
        require(!bound[index] && entry->body_as_Program(), "a symbol has two sources, or none");
      else
        require(bound[index], "a symbol is no input's dimension");
      require(0 <= symbol.min() && symbol.min() <= symbol.typical() &&
                  symbol.typical() <= symbol.max() && symbol.divisor() > 0,
              "a symbol's range is malformed");
    }
  }

  void checkBuffer(const Buffer &buffer, uint32_t position) {
    require(buffer.bytes() <= maxBufferBytes && buffer.offset() <= maxBufferBytes,
            "a buffer is too large");
    switch (buffer.kind()) {
    case BufferKind::Input:
      return require(buffer.index() < entry->inputs()->size(), "a buffer names no input");
    case BufferKind::Output:
      return require(buffer.index() < entry->outputs()->size(), "a buffer names no output");
    case BufferKind::Weight:
      return require(buffer.index() < plan.weights()->size(), "a buffer names no weight");
    case BufferKind::Arena:
      return require(buffer.offset() % bufferAlignment == 0 &&
                         fitsWithin(buffer.offset(), buffer.bytes(), entry->arenaBytes()),
                     "a buffer is misaligned or lies outside the arena");
    case BufferKind::Alias:
      return require(buffer.index() < position, "an alias precedes its buffer");
    case BufferKind::Scratch:
    case BufferKind::State:
    case BufferKind::Fault:
      return;
    }
    failAsNewer("a buffer's kind");
  }

  void checkLaunch(const Launch &launch, uint32_t first, uint32_t position, const Target &target) {
    require(launch.kernel() < target.kernels()->size(), "a launch names no kernel");
    require(isOneOf(launch.grid()->size(), {1, 2, 3}) && isOneOf(launch.block()->size(), {1, 2, 3}),
            "a grid or block does not have one to three dimensions");
    checkExpressionList(*launch.grid());
    uint64_t threads = 1;
    for (uint32_t extent : *launch.block()) {
      threads *= extent;
      require(threads >= 1 && threads <= 1024, "a block does not have 1 to 1024 threads");
    }
    spend(launch.dependencies()->size());
    for (const Dependency *dependency : *launch.dependencies()) {
      require(dependency->launch() < position, "a launch precedes its dependency");
      require(dependency->launch() >= first, "a launch depends on one of another part");
      if (dependency->kind() > DependencyKind::MAX)
        failAsNewer("a dependency's kind");
    }
    require(launch.arguments()->size() <= maxArguments, "a launch has too many arguments");
    for (const Argument *argument : *launch.arguments())
      checkArgument(*argument);
    for (const auto *operands : {launch.reads(), launch.writes()})
      for (uint32_t index = 0; operands && index < operands->size(); ++index)
        checkOperand(*operands->Get(index));
  }

  /// An unknown type is no reason to refuse the engine, because a run does not look at it.
  void checkOperand(const Operand &operand) {
    require(operand.buffer() < entry->buffers()->size(), "a launch's tensor names no buffer");
    spend(operand.shape()->size());
    checkExpressionList(*operand.shape());
    if (operand.rowLength()) {
      require(!isEmpty(*operand.shape()), "a scalar has a row length");
      checkExpression(*operand.rowLength());
    }
  }

  void checkArgument(const Argument &argument) {
    if (const Address *address = argument.value_as_Address()) {
      checkAddress(address->buffer(), address->offset());
    } else if (const Integer *integer = argument.value_as_Integer()) {
      checkExpression(integer->value());
      require(isOneOf(integer->bits(), {32, 64}), "an integer is neither 32 nor 64 bits wide");
    } else if (const TensorMap *map = argument.value_as_TensorMap()) {
      checkTensorMap(*map);
    } else {
      failAsNewer("an argument's kind");
    }
  }

  void checkAddress(uint32_t buffer, uint32_t offset) {
    require(buffer < entry->buffers()->size(), "an argument names no buffer");
    checkExpression(offset);
  }

  void checkTensorMap(const TensorMap &map) {
    checkAddress(map.buffer(), map.offset());
    uint32_t rank = map.dimensions()->size();
    require(rank >= 1 && rank <= maxTensorMapRank && map.strides()->size() == rank - 1 &&
                map.box()->size() == (map.windowStrides() ? 2 : rank),
            "a tensor map's dimensions, strides and box do not agree on a rank of 1 to 5");
    for (const auto *list : {map.lowerCorner(), map.upperCorner(), map.windowStrides()})
      require(map.windowStrides() ? list && rank >= 3 && list->size() == rank - 2 : !list,
              "an im2col map does not have corners and a stride for each spatial axis");
    checkExpressionList(*map.dimensions());
    checkExpressionList(*map.strides());
    if (elementBytes(map.type()) == 0)
      failAsNewer("a tensor map's element type");
    require(isOneOf(map.swizzleBytes(), {0, 32, 64, 128}) &&
                isOneOf(map.l2PromotionBytes(), {0, 64, 128, 256}),
            "a tensor map's swizzle or L2 promotion does not exist");
  }

  const Plan &plan;
  Bytes code;
  uint64_t budget;
  const EntryPoint *entry = nullptr;
};

} // namespace

const Plan &validatePlan(Bytes bytes, Bytes code, uint64_t weightBytes) {
  require(bytes.size() <= maxPlanBytes, "it is larger than 256 MiB");
  flatbuffers::Verifier::Options options;
  options.max_tables = bytes.size() / 4;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size(),
                                 options);
  require(VerifyPlanBuffer(verifier), "its structure is malformed");
  const Plan &plan = *GetPlan(bytes.data());
  for (const flatbuffers::String *feature : *plan.requiredFeatures())
    if (view(feature) != "im2col" && view(feature) != "updated-inputs")
      failAsNewer(concat("the feature '", view(feature), "'"));
  Validator(plan, bytes.size(), code).checkPlan(weightBytes);
  return plan;
}

} // namespace ridgeline::engine
