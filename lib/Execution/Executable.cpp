//===- Executable.cpp - A model compiled by the JIT -----------------------===//

#include "Execution/Executable.h"
#include "Dialect/Common.h"
#include "Execution/Jit.h"
#include "Layers/Constants.h"
#include "Targets/Program.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "qgraph/Passes.h"
#include "qrt/cpu.h"

namespace mlir::qgraph {

struct Executable::State {
  ~State() {
    if (destroy)
      destroy(weights.data());
    if (context)
      qrt_cpu_context_destroy(context);
  }

  LogicalResult bindConstants(Location loc);
  LogicalResult start(Location loc, const ExecutableOptions &options);

  Program program;
  std::unique_ptr<Jit> jit;
  qrt_context *context = nullptr;
  qrt_run_fn run = nullptr;
  qrt_destroy_fn destroy = nullptr;
  std::vector<void *> weights;
  int64_t weightBytes = 0;
  /// Constants that could not be used in place, and inputs that a run writes.
  std::vector<std::vector<char>> constantCopies, inputCopies;
};

/// The entry among `names`: the one asked for, else the only one, else `main`.
static FailureOr<size_t> chooseEntry(Location loc, ArrayRef<StringRef> names,
                                     StringRef wanted) {
  if (names.empty())
    return emitError(loc) << "found no public function to run";
  if (wanted.empty() && names.size() == 1)
    return 0;
  const auto *found = llvm::find(names, wanted.empty() ? "main" : wanted);
  if (found != names.end())
    return found - names.begin();
  InFlightDiagnostic error = emitError(loc);
  if (wanted.empty())
    error << "the entry must be named";
  else
    error << "found no function '" << wanted << "'";
  return error << "; the functions are " << llvm::join(names, ", ");
}

static LogicalResult lower(ModuleOp module, const ExecutableOptions &options) {
  SmallVector<func::FuncOp> functions;
  SmallVector<StringRef> names;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isPublic() ||
        (function.getName() == options.entry && !function.isExternal())) {
      functions.push_back(function);
      names.push_back(function.getName());
    }
  }
  FailureOr<size_t> entry = chooseEntry(module.getLoc(), names, options.entry);
  if (failed(entry))
    return failure();
  for (auto symbol : module.getOps<SymbolOpInterface>())
    symbol.setPrivate();
  functions[*entry].setPublic();
  PassManager passes(module.getContext());
  passes.addPass(createSymbolDCEPass());
  passes.addPass(createQuantLower({options.target}));
  if (failed(passes.run(module)))
    return failure();
  // Upstream dialects alone run as generated loops.
  passes.clear();
  passes.addPass(createQuantLower({"cpu"}));
  return module->hasAttr(kExpandedAttr) ? passes.run(module) : success();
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

LogicalResult Executable::State::bindConstants(Location loc) {
  for (ElementsAttr constant : program.constants) {
    int64_t elementBytes = getStorageBytes(constant.getElementType());
    auto size = static_cast<size_t>(constant.getNumElements() * elementBytes);
    weightBytes += static_cast<int64_t>(size);
    std::optional<ArrayRef<char>> stored = getStoredBytes(constant);
    bool isResource = isa<DenseResourceElementsAttr>(constant);
    if (stored && stored->size() == size && size != 0 &&
        (isResource || !constant.getElementType().isInteger(1))) {
      if (reinterpret_cast<uintptr_t>(stored->data()) % elementBytes != 0)
        stored = constantCopies.emplace_back(stored->begin(), stored->end());
      weights.push_back(const_cast<char *>(stored->data()));
      continue;
    }
    std::optional<std::vector<char>> bytes =
        isResource && size != 0 ? std::nullopt
                                : expandConstant(constant, elementBytes);
    if (!bytes)
      return emitError(loc)
             << "the values of a constant of type " << constant.getType()
             << " are elided or unreadable, but running needs "
                "them";
    weights.push_back(constantCopies.emplace_back(std::move(*bytes)).data());
  }
  weights.resize(weights.size() + program.layerCount);
  return success();
}

LogicalResult Executable::State::start(Location loc,
                                       const ExecutableOptions &options) {
  std::array<void *, 3> functions = {};
  for (auto [function, suffix] :
       llvm::zip_equal(functions, std::array{"_prepare", "_run", "_destroy"})) {
    llvm::Expected<void *> address = jit->lookup(program.name + suffix);
    if (!address)
      return emitError(loc) << "cannot link the model: "
                            << llvm::toString(address.takeError());
    function = *address;
  }
  run = reinterpret_cast<qrt_run_fn>(functions[1]);
  destroy = reinterpret_cast<qrt_destroy_fn>(functions[2]);

  qrt_context_options contextOptions = {sizeof(qrt_context_options),
                                        options.threads, options.userData};
  if (qrt_cpu_context_create(&contextOptions, &context) != QRT_OK ||
      reinterpret_cast<qrt_prepare_fn>(functions[0])(context, weights.data()) !=
          QRT_OK)
    return emitError(loc) << (context ? qrt_cpu_context_error(context)
                                      : "out of memory");
  return success();
}

/// Frees each of `resources` that no run of `program` reads.
static void releaseSources(DenseSet<Attribute> resources,
                           const Program &program) {
  resources.insert_range(program.constants);
  DenseSet<const void *> live;
  for (Attribute constant :
       ArrayRef(program.constants).take_front(program.firstPackedConstant))
    if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant))
      live.insert(resource.getRawHandle().getResource());
  for (Attribute constant : resources)
    if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant))
      if (auto *entry = resource.getRawHandle().getResource();
          !live.contains(entry))
        entry->setBlob(AsmResourceBlob());
}

FailureOr<std::unique_ptr<Executable>>
Executable::compile(OwningOpRef<ModuleOp> module,
                    const ExecutableOptions &options) {
  Location loc = module->getLoc();
  DenseSet<Attribute> sources;
  module->walk([&](arith::ConstantOp op) { sources.insert(op.getValue()); });
  bool cameLowered = (*module)->hasAttr(kProgramsAttr);
  if (!cameLowered && failed(lower(*module, options)))
    return failure();
  if (!(*module)->hasAttr(kProgramsAttr))
    return emitError(loc) << "the JIT cannot run target '" << options.target
                          << "'";
  FailureOr<std::vector<Program>> programs = readPrograms(*module);
  if (failed(programs))
    return failure();
  FailureOr<size_t> entry = chooseEntry(
      loc,
      llvm::map_to_vector(*programs,
                          [](const Program &p) { return StringRef(p.name); }),
      options.entry);
  if (failed(entry))
    return failure();

  auto state = std::make_unique<State>();
  state->program = std::move((*programs)[*entry]);
  if (cameLowered &&
      !StringRef(options.target).equals_insensitive(state->program.target))
    return emitError(loc) << "the model was lowered for target '"
                          << state->program.target << "', not '"
                          << options.target << "'";
  if (failed(state->bindConstants(loc)))
    return failure();
  (*module)->removeAttr(kProgramsAttr);
  FailureOr<std::unique_ptr<Jit>> jit = Jit::compile(*module, options.symbols);
  if (failed(jit))
    return failure();
  state->jit = std::move(*jit);
  if (failed(state->start(loc, options)))
    return failure();
  if (options.releaseSources)
    releaseSources(std::move(sources), state->program);
  return std::unique_ptr<Executable>(new Executable(std::move(state)));
}

Executable::Executable(std::unique_ptr<State> state)
    : state(std::move(state)) {}
Executable::~Executable() = default;

StringRef Executable::getEntry() const { return state->program.name; }
ArrayRef<TensorSignature> Executable::getInputs() const {
  return state->program.inputs;
}
ArrayRef<TensorSignature> Executable::getOutputs() const {
  return state->program.outputs;
}
int64_t Executable::getWeightBytes() const { return state->weightBytes; }
StringRef Executable::getInstructionSet() const {
  return qrt_cpu_context_isa(state->context);
}
int Executable::getThreads() const {
  return qrt_cpu_context_threads(state->context);
}

llvm::Expected<SmallVector<HostTensor>>
Executable::run(ArrayRef<HostTensor> inputs) {
  const Program &program = state->program;
  if (inputs.size() != program.inputs.size())
    return llvm::createStringError("expected " + Twine(program.inputs.size()) +
                                   " inputs, but got " + Twine(inputs.size()));
  SmallVector<qrt_tensor, 4> arguments, results(program.outputs.size());
  state->inputCopies.resize(inputs.size());
  for (auto [index, input] : llvm::enumerate(inputs)) {
    if (input.shape.size() > QRT_MAX_RANK)
      return llvm::createStringError("the rank of input " + Twine(index) +
                                     " exceeds " + Twine(QRT_MAX_RANK));
    qrt_tensor &argument = arguments.emplace_back();
    argument = {const_cast<void *>(input.data),
                input.dtype,
                static_cast<int32_t>(input.shape.size()),
                {}};
    llvm::copy(input.shape, argument.shape);
    if (llvm::is_contained(program.mutableInputs, index)) {
      const auto *begin = static_cast<const char *>(input.data);
      state->inputCopies[index].assign(
          begin, begin + ShapedType::getNumElements(input.shape) *
                             getElementSize(input.dtype));
      argument.data = state->inputCopies[index].data();
    }
  }
  if (state->run(state->context, state->weights.data(), arguments.data(),
                 results.data()) != QRT_OK)
    return llvm::createStringError(
        Twine(qrt_cpu_context_error(state->context)));
  SmallVector<HostTensor> outputs;
  for (const qrt_tensor &result : results)
    outputs.push_back({result.dtype,
                       {result.shape, result.shape + result.rank},
                       result.data,
                       nullptr});
  return outputs;
}

} // namespace mlir::qgraph
