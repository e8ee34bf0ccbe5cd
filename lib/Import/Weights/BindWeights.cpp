//===- BindWeights.cpp - Turn arguments into constants --------------------===//
//
// Everything that can fail happens before the first change to the IR: matching
// names, checking headers and calls, and reading the values. Only what the
// checkpoint adds to layers comes later, since it needs the layers.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Constants.h"
#include "Dialect/Common.h"
#include "Dialect/QGraph/WeightArguments.h"
#include "Formats/Checkpoints/Checkpoint.h"
#include "Formats/Checkpoints/WeightMapper.h"
#include "Formats/InputFiles.h"
#include "Import/Weights/BindingGaps.h"
#include "Import/Weights/PackedBinder.h"
#include "Support/FileClaims.h"
#include "Support/PassDetail.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTBINDWEIGHTS
#include "qgraph/Passes.h.inc"

namespace {
struct Binding {
  const WeightSource *weight = nullptr;
  /// The stored shape, with the argument's element type. The shape of a packed
  /// weight is the argument's.
  RankedTensorType type;
  /// In one of `Binder::templates`, whose ops are copied into each function.
  Value value;
};
} // namespace

static qrt_dtype getStorableType(Type element) {
  return element.isIndex() ? QRT_NONE : getRuntimeType(element);
}

/// Its name is empty unless the argument has one.
static TensorSignature getSignature(func::FuncOp function, unsigned index) {
  TensorSignature signature;
  if (auto name = function.getArgAttrOfType<StringAttr>(index, kNameAttr))
    signature.name = name.str();
  if (auto type = dyn_cast<TensorType>(function.getArgumentTypes()[index])) {
    signature.dtype = getStorableType(type.getElementType());
    if (type.hasRank())
      signature.shape = llvm::to_vector(type.getShape());
  }
  return signature;
}

static InFlightDiagnostic emitCannotBind(Value value, const Twine &what) {
  auto argument = cast<BlockArgument>(value);
  auto function = cast<func::FuncOp>(argument.getOwner()->getParentOp());
  return emitError(getArgumentLoc(argument))
         << "cannot bind " << what << " to argument " << argument.getArgNumber()
         << " of '" << function.getName() << "': ";
}

/// The type of the value that replaces `argument`. Reads only headers.
static FailureOr<RankedTensorType> getConstantType(Value argument,
                                                   const WeightSource &weight) {
  auto fail = [&] { return emitCannotBind(argument, weight.describe()); };
  auto type = dyn_cast<TensorType>(argument.getType());
  auto ranked = dyn_cast<RankedTensorType>(argument.getType());
  if (!type || (ranked && ranked.getEncoding()) ||
      getStorableType(type.getElementType()) == QRT_NONE)
    return fail() << "expected a dense tensor of f16, bf16, f32, f64, i1, or "
                     "signless or unsigned integers of 8, 16, 32 or 64 bits, "
                     "but the argument has type "
                  << argument.getType();
  if (weight.isPacked) {
    if (ranked &&
        isa<Float16Type, BFloat16Type, Float32Type>(ranked.getElementType()))
      return ranked;
    return fail() << "a packed weight needs a ranked tensor of f16, bf16 or "
                     "f32, but the argument has type "
                  << argument.getType();
  }
  llvm::Expected<SmallVector<int64_t>> shape = weight.getDenseShape();
  if (!shape)
    return fail() << toString(shape.takeError());
  if (ranked && !matchesShape(ranked.getShape(), *shape))
    return fail() << toString(makeShapeError(ranked.getShape(), *shape));
  return RankedTensorType::get(*shape, type.getElementType());
}

static llvm::Expected<Value> readDense(OpBuilder &builder,
                                       const WeightSource &weight,
                                       RankedTensorType type) {
  llvm::Expected<HostTensor> tensor =
      weight.readDense(getStorableType(type.getElementType()));
  if (!tensor)
    return tensor.takeError();
  if (ArrayRef(tensor->shape) != type.getShape())
    return llvm::createStringError("file changed while being read");
  Location loc = builder.getUnknownLoc();
  // A file has a byte for each boolean, but an attribute packs them.
  if (tensor->dtype == QRT_BOOL) {
    ArrayRef<bool> values(static_cast<const bool *>(tensor->data),
                          type.getNumElements());
    return arith::ConstantOp::create(builder, loc,
                                     DenseElementsAttr::get(type, values))
        .getResult();
  }
  return createConstant(builder, loc, type, getElements<char>(*tensor),
                        weight.pieces.front().name);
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

namespace {
class Binder {
public:
  Binder(ModuleOp module, StringRef path, Checkpoint &checkpoint)
      : module(module), path(path), checkpoint(checkpoint),
        packed(module, checkpoint), gaps(module.getLoc(), path, checkpoint) {}

  LogicalResult run(bool isPartial, function_ref<LogicalResult()> runPrepare) {
    std::vector<TensorSignature> arguments;
    SmallVector<func::FuncOp> functions;
    SymbolTableCollection symbols;
    SymbolUserMap userMap(symbols, module);
    module.walk([&](func::FuncOp function) {
      if (function.isExternal())
        return;
      functions.push_back(function);
      for (unsigned index : llvm::seq(function.getNumArguments()))
        arguments.push_back(getSignature(function, index));
      users[function] = llvm::to_vector(userMap.getUsers(function));
    });
    WeightMapper mapper(checkpoint, arguments);
    // The `arg0` of a helper is not the `arg0` of the model.
    bool hasPublic = llvm::any_of(
        functions, [](func::FuncOp function) { return function.isPublic(); });
    for (func::FuncOp function : functions)
      if (failed(match(function,
                       users[function].empty() &&
                           (function.isPublic() || !hasPublic),
                       mapper)))
        return failure();
    if (bindings.empty()) {
      InFlightDiagnostic error = emitError(module.getLoc());
      error << "nothing to bind: no argument names a tensor of '" << path
            << "', which holds "
            << (checkpoint.getTensors().empty() ? "none" : gaps.listUnused());
      error.attachNote() << "an argument binds to the tensor that its "
                         << kNameAttr << " names, and an unnamed argument N to "
                         << "'argN'";
      return error;
    }
    for (func::FuncOp function : functions)
      if (failed(checkCalls(function)))
        return failure();
    if (failed(readValues()) || failed(checkUnusedAreWhole()))
      return failure();
    packed.takeUnboundBiases(gaps.getMultiplied());
    if (failed(gaps.check(isPartial)))
      return failure();

    // Calls go first, so that an argument that is only passed on needs no
    // constant.
    for (func::FuncOp function : functions)
      if (BitVector bound = getBoundArguments(function); bound.any())
        for (Operation *user : users[function])
          eraseOperands(cast<func::CallOp>(user), bound);
    for (func::FuncOp function : functions)
      rewrite(function);
    warn();
    if (!packed.needsLayers())
      return success();
    return failure(failed(runPrepare()) || failed(packed.completeLayers()));
  }

private:
  /// Finds the stored weight for each argument. With `byPosition`, an unnamed
  /// argument N takes the tensor `argN`.
  LogicalResult match(func::FuncOp function, bool byPosition,
                      WeightMapper &mapper) {
    DenseSet<Value> weightArguments(llvm::from_range,
                                    findWeightArguments(function));
    for (BlockArgument argument : function.getArguments()) {
      unsigned index = argument.getArgNumber();
      TensorSignature signature = getSignature(function, index);
      if (signature.name.empty()) {
        signature.name = "arg" + std::to_string(index);
        if (!byPosition || !checkpoint.lookup(signature.name))
          continue;
      }
      std::optional<WeightSource> found;
      if (llvm::Error error = mapper.find(signature).moveInto(found))
        return emitCannotBind(argument, "a tensor")
               << toString(std::move(error));
      if (!found) {
        gaps.addUnbound(argument, weightArguments.contains(argument));
        continue;
      }
      const WeightSource &weight =
          weights.try_emplace(found->getKey(), *found).first->second;
      if (std::optional<unsigned> result =
              findOverwritingResult(function, index))
        return emitCannotBind(argument, weight.describe())
               << "result " << *result << " overwrites it (" << kAliasesAttr
               << ")";
      FailureOr<RankedTensorType> type = getConstantType(argument, weight);
      if (failed(type))
        return failure();
      bindings[argument] = {&weight, *type, nullptr};
      gaps.addBound(argument, weight);
    }
    return success();
  }

  /// A call loses an operand only if that is bound to the same tensor, so that
  /// no value is ever replaced by another.
  LogicalResult checkCalls(func::FuncOp function) {
    for (BlockArgument argument : function.getArguments()) {
      const WeightSource *weight = bindings.lookup(argument).weight;
      if (!weight)
        continue;
      for (Operation *user : users[function]) {
        auto call = dyn_cast<func::CallOp>(user);
        if (call &&
            bindings.lookup(call.getOperand(argument.getArgNumber())).weight ==
                weight)
          continue;
        InFlightDiagnostic error = emitCannotBind(argument, weight->describe());
        error << (call ? "a call passes another value"
                       : "the function is used other than by a call");
        error.attachNote(user->getLoc()) << "used here";
        return error;
      }
    }
    return success();
  }

  /// A truncated download is an error even if only unused tensors are cut off.
  LogicalResult checkUnusedAreWhole() {
    for (const CheckpointTensor &weight : checkpoint.getTensors()) {
      if (weight.isUsed)
        continue;
      // An unused tensor may have a type that cannot be read.
      auto array = llvm::expectedToOptional(weight.entry.open());
      if (array && array->isTruncated())
        return emitError(module.getLoc())
               << "cannot read " << weight.describe() << ": file is truncated";
    }
    return success();
  }

  LogicalResult readValues() {
    // A tensor is held twice while it is read, so the largest go first.
    SmallVector<std::pair<int64_t, size_t>> order;
    for (auto [index, entry] : llvm::enumerate(bindings)) {
      RankedTensorType type = entry.second.type;
      order.emplace_back(type.hasStaticShape() ? -type.getNumElements() : 0,
                         index);
    }
    llvm::sort(order);
    DenseMap<std::pair<const WeightSource *, Type>, Value> values;
    OpBuilder builder(module.getContext());
    for (size_t index : llvm::make_second_range(order)) {
      auto &[argument, binding] = bindings.begin()[index];
      const WeightSource &weight = *binding.weight;
      Value &value = values[{&weight, binding.type}];
      if (!value) {
        builder.setInsertionPointToEnd(
            templates.emplace_back(std::make_unique<Block>()).get());
        llvm::Expected<Value> read =
            weight.isPacked ? packed.read(builder, weight, binding.type)
                            : readDense(builder, weight, binding.type);
        if (!read)
          return emitCannotBind(argument, weight.describe())
                 << toString(read.takeError());
        value = *read;
      }
      binding.value = value;
    }
    return success();
  }

  void warn() {
    // What is doubtful in one layer usually is in all of them.
    if (ArrayRef<std::string> doubts = checkpoint.getWarnings();
        !doubts.empty()) {
      InFlightDiagnostic warning = emitWarning(module.getLoc(), doubts.front());
      if (doubts.size() > 1)
        warning << " (and " << doubts.size() - 1 << " more)";
    }
    if (std::string unused = gaps.listUnused(); !unused.empty())
      emitWarning(module.getLoc())
          << "unused tensors in '" << path << "': " << unused;
  }

  BitVector getBoundArguments(func::FuncOp function) const {
    BitVector bound;
    for (Value argument : function.getArguments())
      bound.push_back(bindings.contains(argument));
    return bound;
  }

  /// Replaces the bound arguments with constants, and renumbers the others.
  void rewrite(func::FuncOp function) {
    BitVector bound = getBoundArguments(function);
    if (bound.none())
      return;
    auto builder = OpBuilder::atBlockBegin(&function.front());
    IRMapping copies;
    for (unsigned index : bound.set_bits()) {
      Value argument = function.getArgument(index);
      if (argument.use_empty())
        continue;
      Value value = bindings.lookup(argument).value;
      if (!copies.contains(value))
        for (Operation &op : *value.getParentBlock())
          builder.clone(op, copies)->setLoc(argument.getLoc());
      Value constant = copies.lookup(value);
      if (constant.getType() != argument.getType())
        constant = tensor::CastOp::create(builder, argument.getLoc(),
                                          argument.getType(), constant);
      argument.replaceAllUsesWith(constant);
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
    pruneWeightNames(function);
  }

  ModuleOp module;
  StringRef path;
  Checkpoint &checkpoint;
  PackedBinder packed;
  BindingGaps gaps;
  /// By their keys, so that equal weights have one address.
  llvm::StringMap<WeightSource> weights;
  llvm::MapVector<Value, Binding> bindings;
  /// The ops that give each value, outside the IR. Copies share their data.
  std::vector<std::unique_ptr<Block>> templates;
  DenseMap<Operation *, SmallVector<Operation *>> users;
};
} // namespace

static LogicalResult bindWeights(ModuleOp module, StringRef path,
                                 bool isPartial, const Omissions &omissions,
                                 function_ref<LogicalResult()> runPrepare) {
  if (path.empty())
    return emitError(module.getLoc())
           << "--quant-bind-weights needs path=FILE: a .safetensors or .npz "
              "file, or a folder of them";
  llvm::Expected<Checkpoint> checkpoint = Checkpoint::open(path, omissions);
  if (!checkpoint)
    return emitError(module.getLoc())
           << "cannot read weights: " << toString(checkpoint.takeError());
  if (std::optional<ConfigProblem> problem = findConfigProblem(*checkpoint))
    return emitError(module.getLoc())
           << "cannot bind '" << path << "': " << problem->message << "; "
           << problem->advice;
  return Binder(module, path, *checkpoint).run(isPartial, runPrepare);
}

namespace {
struct BindWeightsPass : impl::QuantBindWeightsBase<BindWeightsPass> {
  using QuantBindWeightsBase::QuantBindWeightsBase;

  void getDependentDialects(DialectRegistry &registry) const override {
    createQuantPrepare()->getDependentDialects(registry);
  }
  LogicalResult initialize(MLIRContext *context) override {
    return claimFiles(context,
                      reading("the checkpoint", listCheckpointFiles(path)));
  }
  void runOnOperation() override {
    OpPassManager prepare(ModuleOp::getOperationName());
    prepare.addPass(createQuantPrepare());
    if (failed(bindWeights(
            getOperation(), path, partial, {*ignoreKeys, *ignoreTensors},
            [&] { return runPipeline(prepare, getOperation()); })))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph
