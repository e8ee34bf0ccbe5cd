//===- EntryPoint.cpp - Arguments, results and constants of a run ---------===//

#include "Dialect/Common.h"
#include "Dialect/SourceDialects.h"
#include "Lowering/Calls/Program.h"
#include "Lowering/Calls/RuntimeBuilder.h"
#include "Lowering/Memory/Buffers.h"
#include "Lowering/Pass.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_BUILDENTRYPOINTS
#define GEN_PASS_DEF_VERIFYLOWERABLE
#include "qgraph/LoweringPasses.h.inc"

/// Why no runtime could run `op`, or empty.
static StringRef whyNotLowerable(Operation *op) {
  static constexpr StringLiteral kDialects[] = {
      "affine",  "arith", "bufferization", "builtin", "cf",     "complex",
      "func",    "index", "linalg",        "math",    "memref", "qgraph",
      "qkernel", "scf",   "tensor",        "ub",      "vector"};
  StringRef dialect = op->getName().getDialectNamespace();
  if (!getLoweringAdvice(dialect).empty())
    return getLoweringAdvice(dialect);
  if (dialect == "qcall")
    return "--quant-lower cannot start from the output of one of its passes";
  if (!llvm::is_contained(kDialects, dialect))
    return "QGraph has no lowering for its dialect; a compiler that embeds "
           "QGraph can add one to the ReferenceRegistry";
  if (isa<CallOpInterface>(op))
    return "its callee cannot be inlined, as it is external, recursive or "
           "no_inline";
  if (op->getNumSuccessors() != 0)
    return "control flow must be structured, as in the scf dialect";
  if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<UnrankedTensorType>))
    return "its result has no rank";
  return "";
}

/// Reports a signature that the ABI cannot pass, and a name that is taken.
static LogicalResult verifyEntryPoint(func::FuncOp function) {
  for (StringRef suffix : kProgramSuffixes)
    if (std::string name = (function.getName() + suffix).str();
        SymbolTable::lookupSymbolIn(function->getParentOp(), name))
      return emitError(function.getLoc())
             << "cannot lower '" << function.getName() << "', since '" << name
             << "' already exists";
  auto verify = [&](ArrayRef<Type> types, StringRef role) -> LogicalResult {
    for (auto [index, type] : llvm::enumerate(types)) {
      auto tensor = dyn_cast<RankedTensorType>(type);
      if (!tensor || tensor.getRank() > QRT_MAX_RANK || tensor.getEncoding() ||
          getRuntimeType(tensor.getElementType()) == QRT_NONE)
        return emitError(function.getLoc())
               << role << " " << index << " of '" << function.getName()
               << "' has type " << type
               << ", but must be a dense tensor of rank " << QRT_MAX_RANK
               << " or less, of f16, bf16, f32, f64, i1, or signless or "
                  "unsigned integers of 8, 16, 32 or 64 bits";
    }
    return success();
  };
  return failure(failed(verify(function.getArgumentTypes(), "argument")) ||
                 failed(verify(function.getResultTypes(), "result")));
}

static StringRef getName(DictionaryAttr attributes) {
  auto name = attributes ? attributes.getAs<StringAttr>(kNameAttr) : nullptr;
  return name ? name.getValue() : "";
}

/// Whether `value` may lie in the memory of `argument` with its old elements.
static bool mayBeOldValue(Value value, Value argument) {
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t next = 0; next < sources.size(); ++next) {
    auto result = dyn_cast<OpResult>(sources[next]);
    if (!result ||
        isa<DestinationStyleOpInterface, bufferization::AllocTensorOp>(
            result.getOwner()))
      continue;
    // Views, selections and branches pass on any tensor that they read.
    result.getOwner()->walk([&](Operation *op) {
      for (Value operand : op->getOperands())
        if (isa<TensorType>(operand.getType()))
          sources.insert(operand);
    });
  }
  return sources.contains(argument);
}

/// Copies each result that updating an argument in place would overwrite.
/// So too a part of the new value, for which bufferization would copy it all.
static void saveOldValues(func::FuncOp function, MutableArrayRef<Value> results,
                          RuntimeBuilder &b) {
  for (unsigned update : llvm::seq(function.getNumResults())) {
    auto input =
        function.getResultAttrOfType<IntegerAttr>(update, kAliasesAttr);
    if (!input)
      continue;
    Value argument = function.getArgument(input.getValue().getZExtValue());
    for (auto [index, result] : llvm::enumerate(results))
      if ((index != update && mayBeOldValue(result, argument)) ||
          (result != results[update] && mayBeOldValue(result, results[update])))
        result = bufferization::AllocTensorOp::create(
            b, getTensorType(result), ValueRange(), /*copy=*/result);
  }
}

static void bindResults(func::FuncOp function, Program &program,
                        RuntimeBuilder &b) {
  Operation *terminator = function.front().getTerminator();
  b.setInsertionPoint(terminator);
  SmallVector<Value> results(terminator->getOperands());
  saveOldValues(function, results, b);
  for (auto [index, result] : llvm::enumerate(results)) {
    program.outputs.push_back(getSignature(
        getName(function.getResultAttrDict(index)), getTensorType(result)));
    program.outputQuantization.push_back(
        asQuantization(function.getResultAttr(index, kQuantizedAttr)));
    if (auto input =
            function.getResultAttrOfType<IntegerAttr>(index, kAliasesAttr)) {
      program.mutableInputs.resize(index, -1);
      program.mutableInputs.push_back(input.getValue().getSExtValue());
      result =
          bufferization::MaterializeInDestinationOp::create(
              b, result, function.getArgument(program.mutableInputs.back()))
              .getResult();
    }
  }
  // The results are handed over last, so that none reuses another's memory.
  for (Value &result : results)
    result = getBuffer(b, result);
  for (auto [index, result] : llvm::enumerate(results))
    qcall::OutputOp::create(b, result, index);
  terminator->setOperands(Value(arith::ConstantIntOp::create(b, QRT_OK, 32)));
}

/// Moves the constants of `function` to the weights table.
static Program createEntryPoint(func::FuncOp function, RuntimeBuilder &b) {
  Program program;
  program.name = function.getName().str();
  b.setLoc(function.getLoc());
  bindResults(function, program, b);

  Block &body = function.front();
  SmallVector<Value> tensors(body.getArguments());
  SmallVector<Type> types(4, b.getPointerType());
  SmallVector<Value> arguments(
      body.addArguments(types, SmallVector(types.size(), b.getLoc())));
  b.setInsertionPointToStart(&body);
  for (auto [index, tensor] : llvm::enumerate(tensors)) {
    program.inputs.push_back(getSignature(
        getName(function.getArgAttrDict(index)), getTensorType(tensor)));
    program.inputQuantization.push_back(
        asQuantization(function.getArgAttr(index, kQuantizedAttr)));
    Value descriptor =
        b.createOffset(arguments[kInputs], int64_t(index * sizeof(qrt_tensor)));
    tensor.replaceAllUsesWith(bufferization::ToTensorOp::create(
        b, tensor.getType(), b.loadTensor(getBufferType(tensor), descriptor),
        /*restrict=*/true,
        /*writable=*/llvm::is_contained(program.mutableInputs, index)));
  }
  body.eraseArguments(0, tensors.size());

  function.walk([&](arith::ConstantOp op) {
    if (!isa<RankedTensorType>(op.getType()) || op->use_empty())
      return;
    Value data = b.loadPointer(
        b.createEntry(arguments[kWeights], int64_t(program.constants.size())));
    program.constants.push_back(cast<ElementsAttr>(op.getValue()));
    op.getResult().replaceAllUsesWith(bufferization::ToTensorOp::create(
        b, op.getType(), b.createBuffer(getBufferType(op), data, {}),
        /*restrict=*/true, /*writable=*/false));
  });

  function.removeArgAttrsAttr();
  function.removeResAttrsAttr();
  function->setDiscardableAttrs(ArrayRef<NamedAttribute>());
  function.setFunctionType(b.getFunctionType(types, b.getI32Type()));
  function.setName(program.name + "_run");
  return program;
}

namespace {
struct VerifyLowerablePass : impl::VerifyLowerableBase<VerifyLowerablePass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    SmallVector<func::FuncOp> entries = getEntries(getOperation());
    if (entries.empty()) {
      emitError(getOperation().getLoc()) << "found no public function to lower";
      return signalPassFailure();
    }
    for (func::FuncOp function : entries) {
      WalkResult result = function.walk([](Operation *op) -> WalkResult {
        if (StringRef reason = whyNotLowerable(op); !reason.empty())
          return emitError(op->getLoc())
                 << "cannot run '" << op->getName() << "': " << reason;
        return success();
      });
      if (result.wasInterrupted() || failed(verifyEntryPoint(function)))
        return signalPassFailure();
    }
  }
};

struct BuildEntryPointsPass : impl::BuildEntryPointsBase<BuildEntryPointsPass> {
  using BuildEntryPointsBase::BuildEntryPointsBase;

  void runOnOperation() override {
    RuntimeBuilder builder(getOperation());
    std::vector<Program> programs;
    for (func::FuncOp function : getEntries(getOperation())) {
      if (failed(verifyEntryPoint(function)))
        return signalPassFailure();
      programs.push_back(createEntryPoint(function, builder));
      programs.back().target = target;
    }
    getOperation()->removeAttr(kExpandedAttr);
    writePrograms(getOperation(), programs);
  }
};
} // namespace

} // namespace mlir::qgraph
