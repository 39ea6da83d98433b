// Parses `--dim` and `--shape`, and says which of them are missing.

#include "Dimensions.h"

#include "Failure.h"
#include "ridgeline/Import/Import.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

#include <fmt/ranges.h>

using namespace ridgeline;
using namespace ridgeline::importer;

namespace {
/// An open dimension. All axes that bear its name share it.
struct OpenDimension {
  /// The first axis that bears the name.
  StringRef input;
  size_t axis = 0;
  /// The flag that settles it, and the relation in that flag until `value` is worked out.
  std::string flag;
  StringRef relation;
  std::optional<Expr> value;
};

class Resolver {
public:
  Resolver(ArrayRef<PortData> ports, Bounds &bounds) : inputs(ports), bounds(bounds) {
    for (const PortData &input : inputs)
      for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis)
        if (!(*input.shape)[axis].name.empty())
          declaredNames.push_back((*input.shape)[axis].name);
    llvm::sort(declaredNames);
    for (const PortData &input : inputs)
      declare(input);
  }

  /// `origin` is the flag that messages name.
  void applyShape(StringRef text, std::string origin);
  /// With `onlyAsBound`, a flag that is no bound is passed over.
  void applyDim(StringRef text, bool onlyAsBound);
  void applyAll(const ImportOptions &options);
  std::vector<Exprs> finish();
  std::vector<std::string> suggest(const GenerationLimits &limits) const;

private:
  template <typename... Arguments>
  [[noreturn]] void reject(fmt::format_string<const Arguments &...> format,
                           const Arguments &...arguments) const {
    fail<UsageFailure>("{}: {}", flag, fmt::format(format, arguments...));
  }

  std::string getName(const PortData &input, size_t axis) const;
  void declare(const PortData &input);
  OpenDimension &find(StringRef name);
  void checkRange(const Symbol &symbol) const;
  void setRange(const Symbol &symbol);
  void setBound(const Symbol &symbol);
  int64_t parseExtent(StringRef text) const;
  Expr parseSum(StringRef &text, int depth);
  Expr parseProduct(StringRef &text, int depth);
  Expr parseFactor(StringRef &text, int depth);
  Expr resolve(OpenDimension &dimension, int depth);
  void reportMissing() const;

  std::vector<PortData> inputs;
  Bounds &bounds;
  std::vector<StringRef> declaredNames;
  llvm::MapVector<std::string, OpenDimension, std::map<std::string, unsigned>> dimensions;
  /// The flag being read, for messages.
  std::string flag;
};
} // namespace

std::string importer::quoteForShell(StringRef word) {
  auto isPlain = [](char c) { return llvm::isAlnum(c) || StringRef("_-+=:./").contains(c); };
  return llvm::all_of(word, isPlain) ? word.str()
                                     : "'" + llvm::join(llvm::split(word, '\''), "'\\''") + "'";
}

std::string Resolver::getName(const PortData &input, size_t axis) const {
  if (StringRef name = (*input.shape)[axis].name; !name.empty())
    return name.str();
  std::string name = fmt::format("{}_{}", input.name, axis);
  while (llvm::binary_search(declaredNames, name))
    name += '_';
  return name;
}

void Resolver::declare(const PortData &input) {
  if (input.shape && input.shape->size() > maxRank)
    fail("input '{}' has {} axes; the limit is {}", input.name, input.shape->size(), maxRank);
  for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis)
    if (!(*input.shape)[axis].extent &&
        dimensions.insert({getName(input, axis), {input.name, axis}}).second)
      bounds.inputNames.push_back(dimensions.back().first);
}

[[noreturn]] static void failAsUnknown(StringRef flag, StringRef name,
                                       ArrayRef<std::string> names) {
  if (names.empty())
    fail<UsageFailure>("{}: the model has no open dimensions", flag);
  fail<UsageFailure>("{}: the model has no open dimension '{}'; it has {}", flag, name,
                     llvm::join(names, ", "));
}

std::optional<Symbol> Bounds::take(StringRef name) {
  constexpr size_t maxOffered = 32;
  if (offeredNames.size() < maxOffered && !llvm::is_contained(offeredNames, name))
    offeredNames.push_back(name.str());
  untaken.erase(name.str());
  return has(name) ? std::optional(ranges.at(name.str())) : std::nullopt;
}

std::string Bounds::avoidInputs(std::string name) const {
  while (llvm::is_contained(inputNames, name))
    name += '_';
  return name;
}

void Bounds::checkAllWereTaken() const {
  if (!untaken.empty())
    failAsUnknown(
        untaken.begin()->second, untaken.begin()->first,
        llvm::to_vector_of<std::string>(llvm::concat<const std::string>(inputNames, offeredNames)));
}

OpenDimension &Resolver::find(StringRef name) {
  if (auto *found = dimensions.find(name.str()); found != dimensions.end())
    return found->second;
  failAsUnknown(flag, name, bounds.inputNames);
}

int64_t Resolver::parseExtent(StringRef text) const {
  uint64_t extent = 0;
  if (text.trim().getAsInteger(10, extent) || extent > maxElements)
    reject("'{}' is not a whole number from 0 to {}", text, maxElements);
  return int64_t(extent);
}

void Resolver::checkRange(const Symbol &symbol) const {
  if (symbol.min > symbol.typical || symbol.typical > symbol.max)
    reject("expected MIN <= TYPICAL <= MAX");
  if (symbol.divisor == 0 ||
      symbol.min % symbol.divisor + symbol.typical % symbol.divisor + symbol.max % symbol.divisor)
    reject("the sizes must be multiples of the divisor {}", symbol.divisor);
}

void Resolver::setBound(const Symbol &symbol) {
  checkRange(symbol);
  if (auto [entry, isNew] = bounds.ranges.emplace(symbol.name, symbol); entry->second != symbol)
    reject("'{}' was given other sizes", symbol.name);
}

void Resolver::setRange(const Symbol &symbol) {
  checkRange(symbol);
  OpenDimension &dimension = find(symbol.name);
  if (!dimension.flag.empty() && dimension.value != Expr::symbol(symbol))
    reject("'{}' was given other sizes by {}", symbol.name, dimension.flag);
  dimension.flag = flag;
  dimension.value = Expr::symbol(symbol);
}

void Resolver::applyShape(StringRef text, std::string origin) {
  flag = std::move(origin);
  auto [name, value] = text.rsplit('=');
  SmallVector<StringRef> parts(llvm::split(value, ':'));
  if (!text.contains('=') || (parts.size() != 1 && parts.size() != 3))
    reject("expected INPUT=1x3x224x224, or INPUT=MIN:TYPICAL:MAX with a full shape for each");
  auto input = llvm::find_if(inputs, [&](const PortData &port) { return port.name == name; });
  if (input == inputs.end())
    reject("the model has no input '{}'; it has {}", name,
           llvm::join(llvm::map_range(inputs, [](auto &port) { return port.name; }), ", "));

  SmallVector<SmallVector<int64_t>, 3> shapes(parts.size());
  for (auto [part, shape] : llvm::zip(parts, shapes)) {
    if (!part.empty())
      for (StringRef extent : llvm::split(part, 'x'))
        shape.push_back(parseExtent(extent));
    if (!input->shape) {
      input->shape.emplace(shape.size());
      declare(*input);
    }
    if (shape.size() != input->shape->size())
      reject("the input has {} axes, not {}", input->shape->size(), shape.size());
  }
  for (auto [axis, declared] : llvm::enumerate(*input->shape)) {
    Symbol symbol = {getName(*input, axis), shapes.front()[axis], shapes[shapes.size() / 2][axis],
                     shapes.back()[axis]};
    if (!declared.extent)
      setRange(symbol);
    else if (!llvm::all_equal({*declared.extent, symbol.min, symbol.typical, symbol.max}))
      reject("the model fixes axis {} at {}", axis, *declared.extent);
  }
}

void Resolver::applyDim(StringRef text, bool onlyAsBound) {
  flag = "--dim " + text.str();
  auto [name, value] = text.rsplit('=');
  bool isRange = value.find_first_not_of("0123456789:/-. ") == StringRef::npos ||
                 (value.contains(':') && llvm::isDigit(value.front()));
  auto [range, divisor] = value.split('/');
  SmallVector<StringRef> sizes(llvm::split(range, ':'));
  if (value.empty() || (isRange && sizes.size() != 1 && sizes.size() != 3))
    reject("expected NAME=N, NAME=MIN:TYPICAL:MAX[/DIVISOR] or a relation such as total=past+seq");
  bool isBound = isRange && !dimensions.contains(name.str());
  if (onlyAsBound && !isBound)
    return;
  if (isRange) {
    Symbol symbol = {name.str(), parseExtent(sizes.front()), parseExtent(sizes[sizes.size() / 2]),
                     parseExtent(sizes.back()), value.contains('/') ? parseExtent(divisor) : 1};
    if (!isBound)
      return setRange(symbol);
    if (!onlyAsBound)
      bounds.untaken[symbol.name] = flag;
    // One number is an upper bound.
    symbol.min = sizes.size() == 1 ? 0 : symbol.min;
    return setBound(symbol);
  }
  OpenDimension &dimension = find(name);
  if (!dimension.flag.empty())
    reject("'{}' was given other sizes by {}", name, dimension.flag);
  dimension.flag = flag;
  dimension.relation = value;
}

static bool take(StringRef &text, StringRef token) {
  text = text.ltrim();
  return text.consume_front(token);
}

Expr Resolver::parseFactor(StringRef &text, int depth) {
  if (depth > 4 * maxNesting)
    reject("the relation depends on itself, or is nested too deeply");
  if (take(text, "(")) {
    Expr inner = parseSum(text, depth + 1);
    if (!take(text, ")"))
      reject("expected ')'");
    return inner;
  }
  StringRef word = text.take_until([](char c) { return StringRef("+-*/() ").contains(c); });
  text = text.drop_front(word.size());
  if (word.empty())
    reject("expected a number or the name of a dimension");
  return llvm::all_of(word, llvm::isDigit) ? parseExtent(word) : resolve(find(word), depth + 1);
}

Expr Resolver::parseProduct(StringRef &text, int depth) {
  for (Expr result = parseFactor(text, depth);;) {
    if (take(text, "*"))
      result *= parseFactor(text, depth);
    else if (take(text, "/"))
      result = floorDiv(result, parseFactor(text, depth));
    else
      return result;
  }
}

Expr Resolver::parseSum(StringRef &text, int depth) {
  for (Expr result = parseProduct(text, depth);;) {
    if (take(text, "+"))
      result += parseProduct(text, depth);
    else if (take(text, "-"))
      result += -parseProduct(text, depth);
    else
      return result;
  }
}

Expr Resolver::resolve(OpenDimension &dimension, int depth) {
  if (dimension.value)
    return *dimension.value;
  std::string outerFlag = std::exchange(flag, dimension.flag);
  StringRef text = dimension.relation;
  Expr value = parseSum(text, depth);
  if (!text.empty())
    reject("expected +, -, * or / before '{}'", text);
  if (!value.isValid() || value.getTypical() < 0)
    reject("the relation overflows, divides by zero, or is negative at the typical sizes");
  flag = std::move(outerFlag);
  return *(dimension.value = value);
}

void Resolver::reportMissing() const {
  std::string names, flags;
  for (const auto &[name, dimension] : dimensions)
    if (dimension.flag.empty()) {
      names += fmt::format("\n  {}: axis {} of input '{}'", name, dimension.axis, dimension.input);
      flags += " --dim " + quoteForShell(name + (dimension.axis == 0 ? "=1:1:8" : "=1:64:128"));
    }
  for (const PortData &input : inputs)
    if (!input.shape) {
      names += fmt::format("\n  the whole shape of input '{}'", input.name);
      flags += " --shape " + quoteForShell(input.name.str() + "=1x3x224x224");
    }
  if (names.empty())
    return;
  // A flag that names nothing is then most likely a slip.
  bounds.checkAllWereTaken();
  fail<UsageFailure>("the model leaves these dimensions open:{}\nGive each one size, or a range "
                     "MIN:TYPICAL:MAX. For example, add:\n {}",
                     names, flags);
}

std::vector<Exprs> Resolver::finish() {
  reportMissing();
  std::vector<Exprs> shapes;
  for (const PortData &input : inputs) {
    Exprs &shape = shapes.emplace_back();
    for (auto [axis, declared] : llvm::enumerate(*input.shape))
      shape.push_back(declared.extent ? *declared.extent : resolve(find(getName(input, axis)), 0));
  }
  return shapes;
}

void Resolver::applyAll(const ImportOptions &options) {
  for (const HostTensor &constant : options.constants)
    applyShape(fmt::format("{}={}", constant.name, fmt::join(constant.shape, "x")),
               "--constant " + constant.name);
  for (const std::string &text : options.shapes)
    applyShape(text, "--shape " + text);
  for (const std::string &text : options.dims)
    applyDim(text, /*onlyAsBound=*/false);
  for (const std::string &text : options.bounds)
    applyDim(text, /*onlyAsBound=*/true);
}

std::vector<std::string> Resolver::suggest(const GenerationLimits &limits) const {
  auto hasRank = [](const PortData &input, size_t rank) {
    return input.shape && input.shape->size() == rank;
  };
  auto isTokens = [&](const PortData &input) {
    std::optional<ElementType> type = findElementType(input.type);
    return hasRank(input, 2) && type && !isFloat(*type);
  };
  auto getOpenName = [&](auto input, size_t axis) {
    return input == inputs.end() || (*input->shape)[axis].extent ? "" : getName(*input, axis);
  };
  auto ids = llvm::find_if(inputs, isTokens);
  std::string tokens = getOpenName(ids, 1);
  std::string past =
      getOpenName(llvm::find_if(inputs, [&](auto &input) { return hasRank(input, 4); }), 2);

  std::vector<std::string> flags;
  for (const auto &[name, dimension] : dimensions) {
    const PortData &input = *std::ranges::find(inputs, dimension.input, &PortData::name);
    if (!dimension.flag.empty() || (dimension.axis > 0 && ids == inputs.end()))
      continue;
    if (dimension.axis == 0)
      flags.push_back(fmt::format("{}=1:1:{}", name, limits.sequences));
    else if (name == past)
      flags.push_back(
          fmt::format("{}=0:{}:{}", name, (limits.context - 1) / 2, limits.context - 1));
    else if (!past.empty() && name != tokens && isTokens(input))
      flags.push_back(fmt::format("{}={}+{}", name, past, tokens.empty() ? "1" : tokens));
    else if (dimension.axis == 1 && !hasRank(input, 4))
      flags.push_back(
          fmt::format("{}=1:{}:{}", name, past.empty() ? limits.context : 1, limits.context));
  }
  return flags;
}

std::vector<Exprs> importer::resolveInputShapes(ArrayRef<PortData> inputs,
                                                const ImportOptions &options, Bounds &bounds) {
  Resolver resolver(inputs, bounds);
  resolver.applyAll(options);
  return resolver.finish();
}

std::vector<std::string> importer::suggestMissingDimensions(ArrayRef<PortData> inputs,
                                                            const ImportOptions &options,
                                                            const GenerationLimits &limits) {
  Bounds bounds;
  Resolver resolver(inputs, bounds);
  resolver.applyAll(options);
  return resolver.suggest(limits);
}
