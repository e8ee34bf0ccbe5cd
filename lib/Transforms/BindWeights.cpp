//===- BindWeights.cpp - Turn arguments into constants --------------------===//
//
// Everything that can fail happens before the first change to the IR: matching
// names, checking headers and calls, and reading the values.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Common.h"
#include "Formats/TensorFile.h"
#include "Layers/Constants.h"
#include "Transforms/PassDetail.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FileSystem.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTBINDWEIGHTS
#include "qgraph/Passes.h.inc"

namespace {
/// A tensor of the checkpoint.
struct Weight {
  ArrayEntry entry;
  std::string file;
  bool isUsed = false;

  std::string describe() const {
    return "tensor " + quote(entry.name) + " of '" + file + "'";
  }
};

struct Binding {
  Weight *weight = nullptr;
  /// The stored shape, with the argument's element type.
  RankedTensorType type;
  TypedAttr value;
};

class Binder {
public:
  Binder(ModuleOp module, StringRef path) : module(module), path(path) {}

  LogicalResult run();

private:
  llvm::Error addFile(StringRef file);
  llvm::Error openCheckpoint();
  LogicalResult match(func::FuncOp function, bool byPosition);
  LogicalResult checkCalls(func::FuncOp function);
  LogicalResult checkUnusedAreWhole();
  LogicalResult readValues();
  std::string listUnused() const;
  BitVector getBoundArguments(func::FuncOp function) const;
  void rewrite(func::FuncOp function);

  ModuleOp module;
  StringRef path;
  std::vector<Weight> weights;
  llvm::StringMap<size_t> weightIndices;
  llvm::MapVector<Value, Binding> bindings;
  /// The names of the arguments that stay inputs.
  SmallVector<std::string> unboundNames;
  DenseMap<Operation *, SmallVector<Operation *>> users;
};
} // namespace

static qrt_dtype getStorableType(Type element) {
  std::string name;
  llvm::raw_string_ostream(name) << element;
  for (qrt_dtype dtype : {QRT_F32, QRT_F64, QRT_F16, QRT_BF16, QRT_I8, QRT_I16,
                          QRT_I32, QRT_I64, QRT_U8, QRT_BOOL})
    if (getName(dtype) == name)
      return dtype;
  return QRT_NONE;
}

static InFlightDiagnostic emitCannotBind(Value value, const Weight &weight) {
  auto argument = cast<BlockArgument>(value);
  auto function = cast<func::FuncOp>(argument.getOwner()->getParentOp());
  Location loc = argument.getLoc()->findInstanceOf<FileLineColLoc>()
                     ? argument.getLoc()
                     : function.getLoc();
  return emitError(loc) << "cannot bind " << weight.describe()
                        << " to argument " << argument.getArgNumber() << " of '"
                        << function.getName() << "': ";
}

static bool isTruncated(const StoredArray &array) {
  return array.getNumStoredRows() < array.getNumRows();
}

/// The type of the constant that replaces `argument`. Reads only headers.
static FailureOr<RankedTensorType> getConstantType(Value argument,
                                                   const Weight &weight) {
  auto fail = [&] { return emitCannotBind(argument, weight); };
  auto type = dyn_cast<TensorType>(argument.getType());
  auto ranked = dyn_cast<RankedTensorType>(argument.getType());
  if (!type || (ranked && ranked.getEncoding()) ||
      getStorableType(type.getElementType()) == QRT_NONE)
    return fail() << "expected a dense tensor of f16, bf16, f32, f64, i1, i8, "
                     "ui8, i16, i32 or i64, but the argument has type "
                  << argument.getType();
  llvm::Expected<StoredArray> array = weight.entry.open();
  if (!array)
    return fail() << toString(array.takeError());
  ArrayRef<int64_t> shape = array->getLayout().shape;
  if (ranked && failed(verifyCompatibleShape(ranked.getShape(), shape)))
    return fail() << "expected shape " << formatShape(ranked.getShape())
                  << ", but got " << formatShape(shape);
  if (isTruncated(*array))
    return fail() << "file is truncated";
  return RankedTensorType::get(shape, type.getElementType());
}

static llvm::Expected<TypedAttr> readValue(const Weight &weight,
                                           RankedTensorType type) {
  HostTensor tensor;
  {
    // The array's buffers are freed before the constant takes its copy.
    llvm::Expected<StoredArray> array = weight.entry.open();
    if (!array)
      return array.takeError();
    if (llvm::Error error =
            array
                ->readRows(0, array->getNumRows(),
                           getStorableType(type.getElementType()))
                .moveInto(tensor))
      return error;
  }
  if (ArrayRef(tensor.shape) != type.getShape())
    return llvm::createStringError("file changed while being read");
  StringRef bytes = getBytes(tensor);
  // A file has a byte for each boolean, but an attribute packs them.
  if (tensor.dtype == QRT_BOOL)
    return TypedAttr(DenseElementsAttr::get(
        type, ArrayRef(static_cast<const bool *>(tensor.data), bytes.size())));
  OpBuilder detached(type.getContext());
  OwningOpRef<arith::ConstantOp> constant =
      createConstant(detached, detached.getUnknownLoc(), type,
                     {bytes.data(), bytes.size()}, weight.entry.name)
          .getDefiningOp<arith::ConstantOp>();
  return constant->getValue();
}

/// The candidate that `name` misspells or differs from by a prefix such as
/// "model.", or an empty string.
static StringRef findCloseName(StringRef name,
                               ArrayRef<std::string> candidates) {
  auto extends = [](StringRef longer, StringRef shorter) {
    return longer.consume_back(shorter) && longer.ends_with(".");
  };
  unsigned limit = std::clamp<size_t>(name.size() / 3, 1, 3);
  unsigned best = limit + 1;
  StringRef closest;
  for (StringRef candidate : candidates) {
    unsigned distance = extends(name, candidate) || extends(candidate, name)
                            ? 0
                            : name.edit_distance_insensitive(
                                  candidate, /*AllowReplacements=*/true, limit);
    if (distance < best) {
      best = distance;
      closest = candidate;
    }
  }
  return closest;
}

llvm::Error Binder::addFile(StringRef file) {
  llvm::Expected<std::vector<ArrayEntry>> entries = listArrays(file);
  if (!entries)
    return addContext("'" + file + "'", entries.takeError());
  for (ArrayEntry &entry : *entries) {
    if (entry.name.empty())
      return llvm::createStringError(
          "'" + file +
          "': tensor has no name; expected a .safetensors or .npz file");
    auto [known, isNew] = weightIndices.try_emplace(entry.name, weights.size());
    if (!isNew)
      return llvm::createStringError(weights[known->second].describe() +
                                     " is also in '" + file + "'");
    weights.push_back({std::move(entry), file.str()});
  }
  return llvm::Error::success();
}

llvm::Error Binder::openCheckpoint() {
  if (!llvm::sys::fs::is_directory(path))
    return addFile(path);
  llvm::Expected<std::vector<std::string>> files = listFolder(path);
  if (!files)
    return files.takeError();
  llvm::erase_if(*files, [](StringRef file) {
    std::optional<TensorFormat> format = getFormatOfPath(file);
    return !format || format == TensorFormat::Npy;
  });
  if (files->empty())
    return llvm::createStringError(
        "'" + path + "': folder holds no .safetensors or .npz file");
  for (StringRef file : *files)
    if (llvm::Error error = addFile(file))
      return error;
  return llvm::Error::success();
}

LogicalResult Binder::match(func::FuncOp function, bool byPosition) {
  for (BlockArgument argument : function.getArguments()) {
    unsigned index = argument.getArgNumber();
    auto given = function.getArgAttrOfType<StringAttr>(index, kNameAttr);
    if (!given && !byPosition)
      continue;
    std::string name = given ? given.str() : "arg" + std::to_string(index);
    auto found = weightIndices.find(name);
    if (found == weightIndices.end()) {
      if (given)
        unboundNames.push_back(std::move(name));
      continue;
    }
    Weight &weight = weights[found->second];
    for (unsigned result : llvm::seq(function.getNumResults())) {
      auto alias =
          function.getResultAttrOfType<IntegerAttr>(result, kAliasesAttr);
      if (alias && alias.getValue() == index)
        return emitCannotBind(argument, weight)
               << "result " << result << " overwrites it (" << kAliasesAttr
               << ")";
    }
    FailureOr<RankedTensorType> type = getConstantType(argument, weight);
    if (failed(type))
      return failure();
    weight.isUsed = true;
    bindings[argument] = {&weight, *type, nullptr};
  }
  return success();
}

/// A call loses an operand only if that is bound to the same tensor, so that no
/// value is ever replaced by another.
LogicalResult Binder::checkCalls(func::FuncOp function) {
  for (BlockArgument argument : function.getArguments()) {
    Weight *weight = bindings.lookup(argument).weight;
    if (!weight)
      continue;
    for (Operation *user : users[function]) {
      auto call = dyn_cast<func::CallOp>(user);
      if (call &&
          bindings.lookup(call.getOperand(argument.getArgNumber())).weight ==
              weight)
        continue;
      InFlightDiagnostic error = emitCannotBind(argument, *weight);
      error << (call ? "a call passes another value"
                     : "the function is used other than by a call");
      error.attachNote(user->getLoc()) << "used here";
      return error;
    }
  }
  return success();
}

LogicalResult Binder::checkUnusedAreWhole() {
  for (const Weight &weight : weights) {
    if (weight.isUsed)
      continue;
    // An unused tensor may have a type that cannot be read.
    auto array = llvm::expectedToOptional(weight.entry.open());
    if (array && isTruncated(*array))
      return emitError(module.getLoc())
             << "cannot read " << weight.describe() << ": file is truncated";
  }
  return success();
}

LogicalResult Binder::readValues() {
  // A tensor is held twice while it is read, so the largest go first.
  SmallVector<std::pair<int64_t, size_t>> order;
  for (auto [index, entry] : llvm::enumerate(bindings))
    order.emplace_back(-entry.second.type.getNumElements(), index);
  llvm::sort(order);
  DenseMap<std::pair<Weight *, Type>, TypedAttr> values;
  for (size_t index : llvm::make_second_range(order)) {
    auto &[argument, binding] = bindings.begin()[index];
    TypedAttr &value = values[{binding.weight, binding.type}];
    if (!value)
      if (llvm::Error error =
              readValue(*binding.weight, binding.type).moveInto(value))
        return emitCannotBind(argument, *binding.weight)
               << toString(std::move(error));
    binding.value = value;
  }
  return success();
}

/// A few names, starting with those that are close to an argument's.
std::string Binder::listUnused() const {
  constexpr size_t kMaxListed = 5;
  SmallVector<std::string> names;
  size_t numClose = 0;
  for (const Weight &weight : weights) {
    if (weight.isUsed)
      continue;
    std::string name = quote(weight.entry.name);
    StringRef close = numClose < kMaxListed
                          ? findCloseName(weight.entry.name, unboundNames)
                          : "";
    if (close.empty())
      names.push_back(name);
    else
      names.insert(names.begin() + numClose++,
                   name + " (did you mean " + quote(close) + "?)");
  }
  std::string list = llvm::join(ArrayRef(names).take_front(kMaxListed), ", ");
  if (names.size() > kMaxListed)
    list += " and " + std::to_string(names.size() - kMaxListed) + " more";
  return list;
}

BitVector Binder::getBoundArguments(func::FuncOp function) const {
  BitVector bound;
  for (Value argument : function.getArguments())
    bound.push_back(bindings.contains(argument));
  return bound;
}

static void eraseOperands(func::CallOp call, const BitVector &erased) {
  call->eraseOperands(erased);
  ArrayAttr attributes = call.getArgAttrsAttr();
  if (!attributes || attributes.size() != erased.size())
    return;
  SmallVector<Attribute> kept;
  for (auto [index, attribute] : llvm::enumerate(attributes))
    if (!erased[index])
      kept.push_back(attribute);
  call.setArgAttrsAttr(ArrayAttr::get(call.getContext(), kept));
}

void Binder::rewrite(func::FuncOp function) {
  BitVector bound = getBoundArguments(function);
  if (bound.none())
    return;
  auto builder = OpBuilder::atBlockBegin(&function.front());
  DenseMap<Attribute, Value> constants;
  for (unsigned index : bound.set_bits()) {
    Value argument = function.getArgument(index);
    if (argument.use_empty())
      continue;
    TypedAttr value = bindings.lookup(argument).value;
    Value &constant = constants[value];
    if (!constant)
      constant = arith::ConstantOp::create(builder, argument.getLoc(), value);
    Value replacement = constant;
    if (constant.getType() != argument.getType())
      replacement = tensor::CastOp::create(builder, argument.getLoc(),
                                           argument.getType(), constant);
    argument.replaceAllUsesWith(replacement);
  }
  for (unsigned result : llvm::seq(function.getNumResults())) {
    auto alias =
        function.getResultAttrOfType<IntegerAttr>(result, kAliasesAttr);
    if (!alias)
      continue;
    uint64_t index = alias.getValue().getZExtValue();
    index -= llvm::count_if(bound.set_bits(),
                            [&](unsigned erased) { return erased < index; });
    function.setResultAttr(result, kAliasesAttr,
                           builder.getIntegerAttr(alias.getType(), index));
  }
  // Any list of types is valid for a func.func.
  std::ignore = function.eraseArguments(bound);
}

LogicalResult Binder::run() {
  if (path.empty())
    return emitError(module.getLoc())
           << "--quant-bind-weights needs path=FILE: a .safetensors or .npz "
              "file, or a folder of them";
  if (llvm::Error error = openCheckpoint())
    return emitError(module.getLoc())
           << "cannot read weights: " << toString(std::move(error));

  SmallVector<func::FuncOp> functions;
  SymbolTableCollection symbols;
  SymbolUserMap userMap(symbols, module);
  module.walk([&](func::FuncOp function) {
    if (function.isExternal())
      return;
    functions.push_back(function);
    users[function] = llvm::to_vector(userMap.getUsers(function));
  });
  // The `arg0` of a helper is not the `arg0` of the model.
  bool hasPublic = llvm::any_of(
      functions, [](func::FuncOp function) { return function.isPublic(); });
  for (func::FuncOp function : functions)
    if (failed(match(function, users[function].empty() &&
                                   (function.isPublic() || !hasPublic))))
      return failure();
  if (bindings.empty()) {
    InFlightDiagnostic error = emitError(module.getLoc());
    error << "nothing to bind: no argument names a tensor of '" << path
          << "', which holds " << (weights.empty() ? "none" : listUnused());
    error.attachNote() << "an argument binds to the tensor that its "
                       << kNameAttr << " names, and an unnamed argument N to "
                       << "'argN'";
    return error;
  }
  for (func::FuncOp function : functions)
    if (failed(checkCalls(function)))
      return failure();
  if (failed(checkUnusedAreWhole()) || failed(readValues()))
    return failure();

  // Calls go first, so that an argument that is only passed on needs no
  // constant.
  for (func::FuncOp function : functions)
    if (BitVector bound = getBoundArguments(function); bound.any())
      for (Operation *user : users[function])
        eraseOperands(cast<func::CallOp>(user), bound);
  for (func::FuncOp function : functions)
    rewrite(function);
  if (std::string unused = listUnused(); !unused.empty())
    emitWarning(module.getLoc())
        << "unused tensors in '" << path << "': " << unused;
  return success();
}

namespace {
struct BindWeightsPass : impl::QuantBindWeightsBase<BindWeightsPass> {
  using QuantBindWeightsBase::QuantBindWeightsBase;

  void runOnOperation() override {
    if (failed(Binder(getOperation(), path).run()))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph
