//===- NameValues.cpp - IR that people can read and diff ------------------===//
//
// MLIR numbers values in order, so one more op renames all later ones. Here a
// value is named after the layer that it belongs to. The names follow from the
// ops and their attributes alone, so they are the same after a trip through
// text, which drops locations.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Constants.h"
#include "Dialect/Common.h"
#include "Dialect/QGraph/FormatVersion.h"
#include "Simplify/Simplify.h"
#include "Support/PassDetail.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "qgraph/Layer.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTNAMEVALUES
#include "qgraph/Passes.h.inc"

/// Makes a short identifier of a user's text. Where that loses more than
/// punctuation, a hash keeps different texts apart.
static std::string toIdentifier(StringRef text) {
  constexpr size_t kMaxLength = 48;
  std::string name;
  for (char c : text)
    if (llvm::isAlnum(c) || (!name.empty() && name.back() != '_'))
      name += llvm::isAlnum(c) ? c : '_';
  // The end of a path says the most.
  StringRef kept = StringRef(name).take_back(kMaxLength).trim('_');
  std::string identifier = kept.str();
  if (name.size() > kMaxLength || kept.empty() || !llvm::isASCII(text))
    identifier += llvm::formatv("_{0:x-4}", uint16_t(llvm::xxh3_64bits(text)));
  // MLIR reads a name that starts with a digit as a number.
  return llvm::isDigit(identifier.front()) ? "_" + identifier : identifier;
}

/// What `op` does, in a word. For a generic op, that is its last scalar op.
static std::string getVerb(Operation *op) {
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    if (Operation *last = generic.getBlock()->back().getPrevNode())
      op = last;
  return op->getName().stripDialect().str();
}

static std::string describeType(Type type) {
  std::string text;
  llvm::raw_string_ostream os(text);
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    for (int64_t size : tensor.getShape())
      os << (ShapedType::isDynamic(size) ? "n" : std::to_string(size)) << "x";
  os << getElementTypeOrSelf(type);
  return text;
}

/// Spells -1.5 as c_neg1_5_f32, so that a name is one word to text tools.
static std::string describeNumber(StringRef digits, Type type) {
  std::string name = "c";
  for (char c : digits.lower())
    if (c != '+')
      name += c == '-' ? "_neg" : std::string(1, c == '.' ? '_' : c);
  return name + "_" + describeType(type);
}

/// CSE makes unrelated layers share empty tensors, fills and single numbers.
/// These are named after their contents; any other op gets an empty name.
static std::string describeSharedConstant(Operation *op) {
  Value value = op->getResult(0);
  if (isa<tensor::EmptyOp, linalg::FillOp>(op))
    return getVerb(op) + "_" + describeType(value.getType());
  APInt integer;
  APFloat real(0.0);
  bool isScalar = !isa<ShapedType>(value.getType());
  if (!isScalar && matchPattern(value, m_AnyZeroFloat()))
    return "zeros_" + describeType(value.getType());
  // Zero points are integers, and a single float in a tensor is a scale.
  if (matchPattern(value, m_ConstantInt(&integer)) &&
      (isScalar || getShape(value).empty()))
    return describeNumber(llvm::toString(integer, 10, /*Signed=*/true),
                          value.getType());
  if (!isScalar || !matchPattern(value, m_ConstantFloat(&real)))
    return "";
  SmallString<16> digits;
  real.toString(digits, /*FormatPrecision=*/4);
  return describeNumber(digits, value.getType());
}

/// What an operand of one of our own ops is called, or nothing.
static StringRef getOperandName(Operation *op, Value operand) {
  auto choose = [&](std::initializer_list<std::pair<Value, StringRef>> names,
                    StringRef otherwise) {
    for (auto [value, name] : names)
      if (value == operand)
        return name;
    return otherwise;
  };
  return TypeSwitch<Operation *, StringRef>(op)
      .Case<QuantizeOp, DequantizeOp>([&](auto q) {
        return choose({{q.getInput(), "codes"}, {q.getScale(), "scale"}},
                      "zero_point");
      })
      .Case([&](ReconstructOp matrix) {
        return choose({{matrix.getCodes(), "codes"},
                       {matrix.getScales(), "scales"},
                       {matrix.getZeroPoints(), "zero_points"}},
                      "permutation");
      })
      .Case<qkernel::LinearOp, qkernel::Conv2DOp>([&](auto kernel) {
        return choose({{kernel.getWeight(), "weight"},
                       {kernel.getWeightScales(), "scales"},
                       {kernel.getBias(), "bias"}},
                      "");
      })
      .Default(StringRef());
}

namespace {
/// Chooses the names in one function. An activation is named after the last
/// layer that it depends on, and a constant after its first reader.
class ValueNamer {
public:
  explicit ValueNamer(func::FuncOp function);

  /// The results of an op share the name of the first.
  DenseMap<Value, StringAttr> names;

private:
  /// The layer or argument that an activation comes from. Of several, the one
  /// with the highest `order` came last.
  struct Origin {
    std::string name;
    unsigned order = 0;
  };

  void visit(Operation *op);
  void nameConstant(Value constant, std::string name);
  void assign(Value value, const std::string &name);
  bool isFromConstants(Value value) const {
    return constants.contains(value.getDefiningOp());
  }

  func::FuncOp function;
  DenseMap<Operation *, std::string> layerOfOp;
  /// For the weights and biases of layers.
  DenseMap<Value, std::string> parameterNames;
  DenseMap<Value, Origin> origins;
  DenseSet<Operation *> constants;
  llvm::StringMap<unsigned> timesUsed;
  unsigned order = 0;
};
} // namespace

ValueNamer::ValueNamer(func::FuncOp function) : function(function) {
  for (const Layer &layer : findLayers(function)) {
    // Other layers take their names from locations or from counting.
    if (!layer.anchor->hasAttr(kLayerAttr))
      continue;
    std::string name = toIdentifier(layer.name);
    for (Operation *op : layer.ops)
      layerOfOp[op] = name;
    for (const LayerOperand &operand : layer.operands)
      if (operand.role != OperandRole::Activation)
        parameterNames.try_emplace(
            operand.get(),
            name + (operand.role == OperandRole::Bias ? "_bias" : "_weight"));
  }
  for (auto [index, argument] : llvm::enumerate(function.getArguments())) {
    auto given = function.getArgAttrOfType<StringAttr>(index, kNameAttr);
    std::string name = "arg" + std::to_string(index);
    assign(argument, name);
    origins[argument] = {given ? toIdentifier(given) : name, ++order};
  }
  // The scalar ops inside a layer's loops keep their numbers, which are local.
  function.getBody().walk([&](Operation *op) {
    if (op->getParentOp() == function ||
        llvm::any_of(op->getResultTypes(), llvm::IsaPred<ShapedType>))
      visit(op);
  });
}

void ValueNamer::visit(Operation *op) {
  SetVector<Value> inputs = getInputsAndCaptures(op);
  auto layer = op->getAttrOfType<StringAttr>(kLayerAttr);
  if (!layer && isa_and_nonnull<qkernel::QKernelDialect>(op->getDialect()))
    layer = op->getAttrOfType<StringAttr>("layer");
  if (!layer && op->getNumResults() == 1 &&
      (isa<tensor::EmptyOp>(op) || llvm::all_of(inputs, [&](Value input) {
         return isFromConstants(input);
       }))) {
    constants.insert(op);
    return;
  }

  Origin origin{toIdentifier(function.getName())};
  for (Value input : inputs)
    if (auto found = origins.find(input);
        found != origins.end() && found->second.order > origin.order)
      origin = found->second;
  if (layer)
    origin = {toIdentifier(layer), ++order};
  else if (auto member = layerOfOp.find(op); member != layerOfOp.end())
    origin = {member->second, ++order};
  for (Value result : op->getResults())
    origins[result] = origin;

  // The op's constants are named after `stem` too.
  std::string stem = origin.name;
  std::string name = layer ? stem : stem + "_" + getVerb(op);
  if (auto annotation = dyn_cast<AnnotateOp>(op)) {
    name = toIdentifier(annotation.getSite());
  } else if (auto owner = op->getAttrOfType<StringAttr>("layer");
             owner && isa<QuantizeOp, DequantizeOp>(op)) {
    stem = toIdentifier(owner);
    stem += stem == origin.name ? "_output" : "_input";
    name = isa<QuantizeOp>(op) ? stem + "_codes" : stem;
  }
  if (op->getNumResults() != 0)
    assign(op->getResult(0), name);
  for (Value input : inputs) {
    StringRef role = getOperandName(op, input);
    nameConstant(input, stem + "_" + (role.empty() ? "constant" : role.str()));
  }
}

/// The stored or dequantized values take `name` itself. The views and casts on
/// the way to them add their verb, and codes and scales add their role.
void ValueNamer::nameConstant(Value constant, std::string name) {
  SmallVector<std::pair<Value, std::string>> pending;
  pending.emplace_back(constant, std::move(name));
  while (!pending.empty()) {
    auto [value, stem] = pending.pop_back_val();
    if (!isFromConstants(value) || names.contains(value))
      continue;
    if (auto known = parameterNames.find(value); known != parameterNames.end())
      stem = known->second;
    Operation *op = value.getDefiningOp();
    if (std::string shared = describeSharedConstant(op); !shared.empty())
      assign(value, shared);
    else if (isa<DequantizeOp, ReconstructOp>(op) || op->getNumOperands() == 0)
      assign(value, stem);
    else
      assign(value, stem + "_" + getVerb(op));
    for (Value input : getInputsAndCaptures(op)) {
      StringRef role = getOperandName(op, input);
      pending.emplace_back(input,
                           role.empty() ? stem : stem + "_" + role.str());
    }
  }
}

/// Repeats are counted for each name, so that they do not affect other names.
void ValueNamer::assign(Value value, const std::string &name) {
  std::string unique = name;
  while (!timesUsed.try_emplace(unique, 1).second)
    unique = name + "_" + std::to_string(++timesUsed[name]);
  names[value] = StringAttr::get(value.getContext(), unique);
}

/// A context numbers the resources of one name, also those of discarded work.
/// So each one that a pass has made gets the name of its value. Its data stays
/// where it is, since another module may use the old resource.
static TypedAttr renameResource(TypedAttr value, StringAttr name) {
  auto resource = dyn_cast<DenseResourceElementsAttr>(value);
  if (!resource || !name)
    return value;
  StringRef key = resource.getRawHandle().getKey();
  const AsmResourceBlob *blob = resource.getRawHandle().getBlob();
  if (!blob || !key.starts_with(kResourcePrefix) || key == name.getValue())
    return value;
  return DenseResourceElementsAttr::get(
      resource.getType(), name,
      UnmanagedAsmResourceBlob::allocateWithAlign(blob->getData(),
                                                  blob->getDataAlignment()));
}

/// The printer takes a value's name from the outermost NameLoc. A value without
/// a name must have none, or it would be numbered through the whole function.
static Location withName(Location loc, StringAttr name) {
  if (name)
    return NameLoc::get(name, loc);
  return loc->findInstanceOf<NameLoc>() ? UnknownLoc::get(loc.getContext())
                                        : loc;
}

static void storeInLocations(func::FuncOp function,
                             const DenseMap<Value, StringAttr> &names) {
  function.walk([&](Block *block) {
    for (BlockArgument argument : block->getArguments())
      argument.setLoc(withName(argument.getLoc(), names.lookup(argument)));
    for (Operation &op : *block)
      if (op.getNumResults() != 0)
        op.setLoc(withName(op.getLoc(), names.lookup(op.getResult(0))));
  });
}

namespace {
struct NameValuesPass : impl::QuantNameValuesBase<NameValuesPass> {
  using QuantNameValuesBase::QuantNameValuesBase;

  void runOnOperation() override {
    if (!isBeforeLowering(getOperation()))
      return markAllAnalysesPreserved();
    moveConstantsToReaders(getOperation());
    DenseMap<Attribute, TypedAttr> renamed;
    for (auto function :
         cast<ModuleOp>(getOperation()).getOps<func::FuncOp>()) {
      if (function.isExternal())
        continue;
      DenseMap<Value, StringAttr> names = ValueNamer(function).names;
      function.walk([&](arith::ConstantOp op) {
        TypedAttr &value = renamed[op.getValue()];
        if (!value)
          value = renameResource(op.getValue(), names.lookup(op));
        op.setValueAttr(value);
      });
      if (!keepLocations)
        storeInLocations(function, names);
    }
  }
};
} // namespace

} // namespace mlir::qgraph
