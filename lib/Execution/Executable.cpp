//===- Executable.cpp - A model compiled by the JIT -----------------------===//

#include "Execution/Executable.h"
#include "Dialect/Common.h"
#include "Execution/Device.h"
#include "Execution/Entry.h"
#include "Execution/Jit.h"
#include "Execution/Profile.h"
#include "Fuse/Fuse.h"
#include "Simplify/Simplify.h"
#include "Support/ModelSource.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "qrt/cpu.h"

#include <set>

namespace mlir::qgraph {

std::vector<std::pair<std::string, void *>>
Device::findCallees(ModuleOp module) const {
  std::vector<std::pair<std::string, void *>> symbols;
  for (auto function : module.getOps<FunctionOpInterface>())
    if (void *address =
            function.isExternal() ? lookup(function.getName()) : nullptr)
      symbols.emplace_back(function.getName(), address);
  return symbols;
}

Executable::~Executable() {
  if (!destroy)
    return;
  device->drain();
  destroy(weights.data());
}

LogicalResult Executable::bindConstants(Location loc) {
  auto constants = getConstantBytes(loc, program, constantCopies);
  if (failed(constants))
    return failure();
  // Equal constants, such as an embedding and a tied head, are stored once.
  std::set<StringRef> counted;
  for (ArrayRef<char> bytes : *constants) {
    if (counted.emplace(bytes.data(), bytes.size()).second)
      weightBytes += static_cast<int64_t>(bytes.size());
    weights.push_back(const_cast<char *>(bytes.data()));
  }
  weights.resize(weights.size() + program.layerCount);
  return success();
}

LogicalResult Executable::start(Location loc) {
  std::array<void *, 3> functions = {};
  for (auto [function, suffix] : llvm::zip_equal(functions, kProgramSuffixes)) {
    llvm::Expected<void *> address = jit->lookup(program.name + suffix.str());
    if (!address)
      return emitError(loc) << "cannot link the model: "
                            << llvm::toString(address.takeError());
    function = *address;
  }
  runModel = reinterpret_cast<qrt_run_fn>(functions[1]);
  destroy = reinterpret_cast<qrt_destroy_fn>(functions[2]);

  const RuntimeContext &runtime = device->getRuntime();
  auto prepare = reinterpret_cast<qrt_prepare_fn>(functions[0]);
  if (prepare(runtime.get(), weights.data()) != QRT_OK)
    return emitError(loc) << runtime.getError();
  return success();
}

/// The shape has a possible rank.
static qrt_tensor makeRuntimeTensor(qrt_dtype dtype, ArrayRef<int64_t> shape,
                                    const void *data = nullptr) {
  qrt_tensor tensor = {
      const_cast<void *>(data), dtype, int32_t(shape.size()), {}};
  llvm::copy(shape, tensor.shape);
  return tensor;
}

/// The message of a check that failed in the model, with the types of the
/// inputs that it concerns.
std::string Executable::explainFailure(ArrayRef<qrt_tensor> inputs) const {
  constexpr size_t kRoomForTypes = 1024;
  std::vector<std::string> names = getDistinctNames(program.inputs, "input");
  SmallVector<const char *> namePointers;
  SmallVector<qrt_tensor, 4> declared;
  for (auto [name, input] : llvm::zip_equal(names, program.inputs)) {
    namePointers.push_back(name.c_str());
    declared.push_back(makeRuntimeTensor(input.dtype, input.shape));
  }
  std::string message = device->getRuntime().getError();
  message.resize(message.size() + kRoomForTypes);
  qrt_cpu_describe_inputs(message.data(), message.size(), inputs.data(),
                          declared.data(), namePointers.data(), inputs.size());
  return message.substr(0, message.find('\0'));
}

namespace {
/// Frees each resource once the runtime has prepared its last layer from it, so
/// that at most one layer is in memory twice.
class SourceReleaser {
public:
  SourceReleaser(const DenseSet<Attribute> &sources, const Program &program,
                 const ExecutableOptions &options)
      : file(options.source) {
    DenseMap<Entry *, int64_t> lastReaders;
    auto note = [&](Attribute constant, int64_t layer) {
      if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant)) {
        int64_t &last = lastReaders[resource.getRawHandle().getResource()];
        last = std::max(last, layer);
      }
    };
    for (Attribute constant : sources)
      note(constant, options.releaseSources ? 0 : kEveryRun);
    for (auto [index, constant] : llvm::enumerate(program.constants))
      note(constant, program.getReaders(int64_t(index)).second);
    for (auto [entry, layer] : lastReaders)
      pending.emplace(layer, entry);
  }

  /// The runtime's prepare hook.
  static qrt_status afterLayer(void *data) {
    auto *self = static_cast<SourceReleaser *>(data);
    self->releaseUpTo(self->prepared++);
    return QRT_OK;
  }
  void finish() { releaseUpTo(kEveryRun - 1); }

private:
  using Entry = DialectResourceBlobManager::BlobEntry;
  static constexpr int64_t kEveryRun = Program::kEveryRun;

  void releaseUpTo(int64_t layer) {
    for (; !pending.empty() && pending.begin()->first <= layer;
         pending.erase(pending.begin()))
      pending.begin()->second->setBlob(AsmResourceBlob());
    if (file)
      file->releasePages();
  }

  const ModelSource *file;
  std::multimap<int64_t, Entry *> pending;
  int64_t prepared = 0;
};
} // namespace

/// Fusing a layer copies its weights out of the model's file, whose pages would
/// otherwise stay in memory beside all the copies.
static FailureOr<Program>
lowerInLittleMemory(ModuleOp module, const ExecutableOptions &options) {
  MLIRContext *context = module.getContext();
  if (options.source)
    context->registerActionHandler(
        [&](function_ref<void()> execute, const tracing::Action &action) {
          execute();
          if (isa<FuseLayerAction>(action))
            options.source->releasePages();
        });
  FailureOr<Program> program =
      lowerEntry(module, options.target, options.entry, options.fallback,
                 options.afterPrepare);
  if (options.source)
    context->registerActionHandler(nullptr);
  return program;
}

static void setPrepareHook(const RuntimeContext &runtime,
                           qrt_status (*hook)(void *), void *data) {
  // A runtime may lack this call, which only saves memory.
  using Setter = decltype(qrt_cpu_context_set_prepare_hook);
  if (auto *set = runtime.find<Setter>("context_set_prepare_hook"))
    set(runtime.get(), hook, data);
}

static llvm::Expected<std::unique_ptr<Device>>
openDevice(const Program &program, const ExecutableOptions &options) {
  if (program.runtime == RuntimeKind::Accelerator)
    return openCpu(options, program.runtimeName);
  return program.runsOnGpu() ? openGpu(program.runtimeName, options)
                             : openCpu(options);
}

FailureOr<std::unique_ptr<Executable>>
Executable::compile(OwningOpRef<ModuleOp> module,
                    const ExecutableOptions &options) {
  Location loc = module->getLoc();
  DenseSet<Attribute> sources;
  module->walk([&](arith::ConstantOp op) { sources.insert(op.getValue()); });
  // What lowering makes belongs to this program alone.
  bool releases =
      options.releaseSources || !module->getOperation()->hasAttr(kProgramsAttr);
  // Running an annotated model in float is no mistake, so it gets no warning.
  dropAnnotations(*module);
  FailureOr<Program> program = lowerInLittleMemory(*module, options);
  if (failed(program))
    return failure();

  std::unique_ptr<Executable> self(new Executable);
  self->program = std::move(*program);
  if (failed(self->bindConstants(loc)))
    return failure();
  if (llvm::Error error =
          openDevice(self->program, options).moveInto(self->device))
    // The machine is at fault, and no line of the model.
    return emitError(UnknownLoc::get(loc.getContext()))
           << toString(std::move(error));
  auto symbols = self->device->findCallees(*module);
  llvm::append_range(symbols, options.symbols);
  if (options.profile)
    symbols.push_back(options.profile->instrument(*module));

  FailureOr<std::unique_ptr<Jit>> jit =
      Jit::compile(*module, symbols, options.runsBriefly);
  if (failed(jit))
    return failure();
  self->jit = std::move(*jit);
  SourceReleaser releaser(sources, self->program, options);
  const RuntimeContext &runtime = self->device->getRuntime();
  if (releases)
    setPrepareHook(runtime, SourceReleaser::afterLayer, &releaser);
  LogicalResult started = self->start(loc);
  setPrepareHook(runtime, nullptr, nullptr);
  if (failed(started))
    return failure();
  if (releases)
    releaser.finish();
  return self;
}

std::string Executable::describeDevice() const { return device->describe(); }

llvm::Expected<SmallVector<HostTensor>>
Executable::run(ArrayRef<HostTensor> inputs) {
  if (inputs.size() != program.inputs.size())
    return llvm::createStringError("expected " + Twine(program.inputs.size()) +
                                   " inputs, but got " + Twine(inputs.size()));
  SmallVector<qrt_tensor, 4> arguments, results(program.outputs.size());
  for (auto [index, input] : llvm::enumerate(inputs)) {
    if (input.shape.size() > QRT_MAX_RANK)
      return llvm::createStringError("the rank of input " + Twine(index) +
                                     " exceeds " + Twine(QRT_MAX_RANK));
    qrt_tensor &argument = arguments.emplace_back(
        makeRuntimeTensor(input.dtype, input.shape, input.data));
    bool isWritten = program.inputs[index].isOverwritten;
    // New zeros cost only the pages that the run touches, unlike a copy. They
    // get this model's type, so that one sample serves any format of cache.
    const TensorSignature &cache = program.inputs[index];
    if (input.isZeros && (isWritten || input.dtype != cache.dtype)) {
      HostTensor &zeros = writtenZeros[index];
      ArrayRef<int64_t> shape =
          ShapedType::isStaticShape(cache.shape) ? cache.shape : input.shape;
      if (llvm::Error error = createZeros(cache.dtype, shape).moveInto(zeros))
        return error;
      argument = makeRuntimeTensor(zeros.dtype, zeros.shape, zeros.data);
    }
    if (llvm::Error error =
            device->place(index, argument, isWritten && !input.isZeros))
      return error;
  }
  const RuntimeContext &runtime = device->getRuntime();
  auto runCode = [&] {
    return runModel(runtime.get(), weights.data(), arguments.data(),
                    results.data());
  };
  if (qrt_status status = device->makeCalls(runCode)) {
    std::string message = status == QRT_MODEL_ERROR ? explainFailure(arguments)
                                                    : runtime.getError();
    device->drain();
    return llvm::createStringError(message);
  }
  if (llvm::Error error = device->collect(results))
    return error;

  SmallVector<HostTensor> outputs;
  for (const qrt_tensor &result : results)
    outputs.push_back({result.dtype,
                       {result.shape, result.shape + result.rank},
                       result.data,
                       nullptr});
  return outputs;
}

} // namespace mlir::qgraph
