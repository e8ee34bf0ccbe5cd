//===- Entry.cpp - The function of a model that gets compiled -------------===//

#include "Execution/Entry.h"
#include "Analysis/Constants.h"
#include "Dialect/Common.h"
#include "Support/HeldWarnings.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "qgraph/Passes.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::qgraph {

/// The entry among `names`: the one asked for, else the only one, else `main`.
template <typename Names>
static std::optional<size_t> lookUpEntry(const Names &names, StringRef wanted) {
  if (wanted.empty() && names.size() == 1)
    return 0;
  auto found = llvm::find(names, wanted.empty() ? "main" : wanted);
  return found == names.end() ? std::nullopt
                              : std::optional<size_t>(found - names.begin());
}

/// The same, with an error if there is none.
static FailureOr<size_t> chooseEntry(Location loc, ArrayRef<StringRef> names,
                                     StringRef wanted) {
  if (names.empty())
    return emitError(loc) << "found no public function to run";
  if (std::optional<size_t> index = lookUpEntry(names, wanted))
    return *index;
  InFlightDiagnostic error = emitError(loc);
  if (wanted.empty())
    error << "choose a function with --entry, or with entry= in a pass";
  else
    error << "found no function '" << wanted << "'";
  return error << "; the functions are " << llvm::join(names, ", ");
}

FailureOr<func::FuncOp> findEntry(ModuleOp module, StringRef wanted) {
  SmallVector<func::FuncOp> functions;
  SmallVector<StringRef> names;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isPublic() ||
        (function.getName() == wanted && !function.isExternal())) {
      functions.push_back(function);
      names.push_back(function.getName());
    }
  }
  FailureOr<size_t> entry = chooseEntry(module.getLoc(), names, wanted);
  if (failed(entry))
    return failure();
  return functions[*entry];
}

std::vector<std::string> findDefaultEntries(ModuleOp module) {
  std::vector<std::string> names;
  if (module->hasAttr(kProgramsAttr)) {
    // Lowering an entry will report a malformed description.
    HeldErrors repeatedLater(module.getContext());
    for (const Program &program :
         readPrograms(module).value_or(std::vector<Program>()))
      names.push_back(program.name);
  } else {
    for (auto function : module.getOps<func::FuncOp>())
      if (function.isPublic())
        names.push_back(function.getName().str());
  }
  if (names.empty() || lookUpEntry(names, ""))
    return {""};
  return names;
}

namespace {
/// Shows the module once stage 0, which --quant-lower runs, has finished.
struct PrepareListener : PassInstrumentation {
  explicit PrepareListener(function_ref<void(ModuleOp)> see) : see(see) {}
  void runAfterPass(Pass *pass, Operation *module) override {
    // A target's pipeline may run that stage again, on expanded kernels.
    if (see && pass->getTypeID() == prepare)
      std::exchange(see, nullptr)(cast<ModuleOp>(module));
  }

  function_ref<void(ModuleOp)> see;
  TypeID prepare = createQuantPrepare()->getTypeID();
};
} // namespace

static LogicalResult lower(ModuleOp module, StringRef target, StringRef wanted,
                           StringRef fallback,
                           const std::function<void(ModuleOp)> &afterPrepare) {
  FailureOr<func::FuncOp> entry = findEntry(module, wanted);
  if (failed(entry))
    return failure();
  for (auto symbol : module.getOps<SymbolOpInterface>())
    symbol.setPrivate();
  entry->setPublic();
  PassManager passes(module.getContext());
  // Nobody sees the IR between the passes, so only the result is verified.
  passes.enableVerifier(false);
  if (afterPrepare)
    passes.addInstrumentation(std::make_unique<PrepareListener>(afterPrepare));
  passes.addPass(createSymbolDCEPass());
  passes.addPass(createQuantLower({target.str(), fallback.str()}));
  if (failed(passes.run(module)))
    return failure();
  // Upstream dialects alone run as generated loops.
  passes.clear();
  passes.addPass(createQuantLower({kHostRuntime.str(), /*fallback=*/""}));
  if (module->hasAttr(kExpandedAttr) && failed(passes.run(module)))
    return failure();
  return verify(module);
}

/// Reports the output of a pass in the middle of stage 5.
static LogicalResult verifyNoCallsRemain(ModuleOp module) {
  WalkResult result = module.walk([](Operation *op) -> WalkResult {
    if (op->getName().getDialectNamespace() != "qcall")
      return success();
    return emitError(op->getLoc())
           << "the model is partly lowered; run the remaining passes of "
              "--quant-lower, or start from before them";
  });
  return failure(result.wasInterrupted());
}

FailureOr<Program>
lowerEntry(ModuleOp module, StringRef target, StringRef entry,
           StringRef fallback,
           const std::function<void(ModuleOp)> &afterPrepare) {
  Location loc = module.getLoc();
  if (failed(verifyNoCallsRemain(module)))
    return failure();
  bool cameLowered = module->hasAttr(kProgramsAttr);
  if (!cameLowered &&
      failed(lower(module, target, entry, fallback, afterPrepare)))
    return failure();
  if (!module->hasAttr(kProgramsAttr))
    return emitError(loc) << "the JIT cannot run target '" << target << "'";
  FailureOr<std::vector<Program>> programs = readPrograms(module);
  if (failed(programs))
    return failure();
  FailureOr<size_t> index = chooseEntry(
      loc,
      llvm::map_to_vector(*programs,
                          [](const Program &p) { return StringRef(p.name); }),
      entry);
  if (failed(index))
    return failure();
  Program &program = (*programs)[*index];
  if (cameLowered && !target.equals_insensitive(program.target))
    return emitError(loc) << "the model was lowered for target '"
                          << program.target << "', not '" << target << "'";
  if (const Target *known = getRegistry<TargetRegistry>(loc.getContext())
                                .lookup(program.target)) {
    program.runtime = known->getRuntimeKind();
    program.runtimeName = known->getRuntimeName();
  }
  module->removeAttr(kProgramsAttr);
  return std::move(program);
}

/// The elements of a splat, boolean or sparse constant, one after another.
static std::optional<std::vector<char>> expandConstant(ElementsAttr constant,
                                                       int64_t elementBytes) {
  std::vector<char> bytes(constant.getNumElements() * elementBytes);
  char *next = bytes.data();
  auto append = [&](const APInt &bits) {
    std::memcpy(next, bits.getRawData(), elementBytes);
    next += elementBytes;
  };
  if (auto integers = constant.tryGetValues<APInt>())
    llvm::for_each(*integers, append);
  else if (auto floats = constant.tryGetValues<APFloat>())
    for (const APFloat &value : *floats)
      append(value.bitcastToAPInt());
  else
    return std::nullopt;
  return bytes;
}

FailureOr<SmallVector<ArrayRef<char>>>
getConstantBytes(Location loc, const Program &program,
                 std::vector<std::vector<char>> &copies) {
  SmallVector<ArrayRef<char>> constants;
  for (ElementsAttr constant : program.constants) {
    int64_t elementBytes = getStorageBytes(constant.getElementType());
    auto size = static_cast<size_t>(constant.getNumElements() * elementBytes);
    std::optional<ArrayRef<char>> stored = getStoredBytes(constant);
    bool isResource = isa<DenseResourceElementsAttr>(constant);
    if (stored && stored->size() == size && size != 0 &&
        (isResource || !constant.getElementType().isInteger(1))) {
      if (reinterpret_cast<uintptr_t>(stored->data()) % elementBytes != 0)
        stored = copies.emplace_back(stored->begin(), stored->end());
      constants.push_back(*stored);
      continue;
    }
    std::optional<std::vector<char>> bytes =
        isResource && size != 0 ? std::nullopt
                                : expandConstant(constant, elementBytes);
    if (!bytes)
      return emitError(loc)
             << "the values of a constant of type " << constant.getType()
             << " are elided or unreadable, but running needs them";
    constants.push_back(copies.emplace_back(std::move(*bytes)));
  }
  return constants;
}

std::vector<std::string> getDistinctNames(ArrayRef<TensorSignature> tensors,
                                          StringRef stem) {
  std::vector<std::string> names;
  llvm::StringSet<> used;
  for (auto [index, tensor] : llvm::enumerate(tensors)) {
    std::string name =
        tensor.name.empty() ? (stem + Twine(index)).str() : tensor.name;
    while (!used.insert(name).second)
      name += "_" + std::to_string(index);
    names.push_back(std::move(name));
  }
  return names;
}

} // namespace mlir::qgraph
