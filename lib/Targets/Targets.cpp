//===- Targets.cpp - The registry of targets ------------------------------===//

#include "Targets/Targets.h"
#include "Targets/RuntimeTarget.h"

MLIR_DEFINE_EXPLICIT_TYPE_ID(mlir::qgraph::TargetRegistry)
MLIR_DEFINE_EXPLICIT_TYPE_ID(mlir::qgraph::ReferenceRegistry)

namespace mlir::qgraph {

Target::~Target() = default;

LogicalResult Target::lower(ModuleOp module, PipelineRunner runPipeline) const {
  OpPassManager passes(ModuleOp::getOperationName());
  buildPipeline(passes);
  return runPipeline(passes, module);
}

void Target::getDependentDialects(DialectRegistry &registry) const {
  OpPassManager passes(ModuleOp::getOperationName());
  buildPipeline(passes);
  passes.getDependentDialects(registry);
}

TargetRegistry::TargetRegistry() {
  for (auto create : {createAscendTarget, createCpuTarget, createCudaTarget,
                      createLinalgTarget, createXpuTarget}) {
    std::unique_ptr<BuiltinTarget> target = create();
    StringRef name = target->name;
    cantFail(add(name, std::move(target)));
  }
}

llvm::Error TargetRegistry::add(StringRef name,
                                std::unique_ptr<Target> target) {
  if (lookup(name))
    return llvm::createStringError("target '" + name +
                                   "' is already registered");
  if (!target)
    return llvm::createStringError("target '" + name + "' is null");
  if (target->getRuntimeName().empty() &&
      llvm::is_contained({RuntimeKind::Gpu, RuntimeKind::Accelerator},
                         target->getRuntimeKind()))
    return llvm::createStringError("target '" + name +
                                   "' does not name the runtime of its device");
  targets[name.lower()] = std::move(target);
  return llvm::Error::success();
}

const Target *TargetRegistry::lookup(StringRef name) const {
  auto found = targets.find(name.lower());
  return found == targets.end() ? nullptr : found->second.get();
}

SmallVector<StringRef> TargetRegistry::getNames() const {
  return llvm::to_vector_of<StringRef>(llvm::make_first_range(targets));
}

RuntimeKind TargetRegistry::getRuntimeKind(StringRef name) const {
  const Target *target = lookup(name);
  return target ? target->getRuntimeKind() : RuntimeKind::None;
}

static void loadTargetDialects(MLIRContext *context, QGraphDialect *) {
  const auto &targets = getRegistry<TargetRegistry>(context);
  DialectRegistry registry;
  for (StringRef name : targets.getNames())
    targets.lookup(name)->getDependentDialects(registry);
  context->appendDialectRegistry(registry);
  for (StringRef name : registry.getDialectNames())
    context->getOrLoadDialect(name);
}

/// A pass names its dialects before it has a context, and so before it can find
/// its target. An extension runs once there is one.
void getTargetDialects(DialectRegistry &registry) {
  registry.addExtension(&loadTargetDialects);
}

const Target *findTarget(ModuleOp module, StringRef name) {
  const auto &targets = getRegistry<TargetRegistry>(module.getContext());
  const Target *target = targets.lookup(name);
  if (!target)
    emitError(module.getLoc())
        << "unknown target '" << name << "'; the known targets are "
        << llvm::join(targets.getNames(), ", ");
  return target;
}

const Target *findTargetOfLastResort(ModuleOp module, StringRef name,
                                     StringRef fallback) {
  const auto &targets = getRegistry<TargetRegistry>(module.getContext());
  if (!fallback.empty() &&
      targets.getRuntimeKind(fallback) != RuntimeKind::Host) {
    emitError(module.getLoc())
        << "unknown fallback '" << fallback << "'; the only one is cpu";
    return nullptr;
  }
  bool fallsBack = !fallback.empty() &&
                   targets.getRuntimeKind(name) == RuntimeKind::Accelerator;
  return findTarget(module, fallsBack ? fallback : name);
}

} // namespace mlir::qgraph
