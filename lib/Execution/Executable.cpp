//===- Executable.cpp - A model compiled by the JIT -----------------------===//

#include "Execution/Executable.h"
#include "Execution/Codegen.h"
#include "Execution/Entry.h"
#include "Execution/Jit.h"
#include "Transforms/Transforms.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectResourceBlobManager.h"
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

LogicalResult Executable::State::bindConstants(Location loc) {
  auto constants = getConstantBytes(loc, program, constantCopies);
  if (failed(constants))
    return failure();
  for (ArrayRef<char> bytes : *constants) {
    weightBytes += static_cast<int64_t>(bytes.size());
    weights.push_back(const_cast<char *>(bytes.data()));
  }
  weights.resize(weights.size() + program.layerCount);
  return success();
}

LogicalResult Executable::State::start(Location loc,
                                       const ExecutableOptions &options) {
  std::array<void *, 3> functions = {};
  for (auto [function, suffix] : llvm::zip_equal(functions, kProgramSuffixes)) {
    llvm::Expected<void *> address = jit->lookup(program.name + suffix.str());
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
  // Running an annotated model in float is no mistake, so it gets no warning.
  dropAnnotations(*module);
  FailureOr<Program> program =
      lowerEntry(*module, options.target, options.entry);
  if (failed(program))
    return failure();

  auto state = std::make_unique<State>();
  state->program = std::move(*program);
  if (failed(state->bindConstants(loc)))
    return failure();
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
