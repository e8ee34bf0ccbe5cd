//===- Comparison.cpp - A model beside its reference ----------------------===//

#include "Evaluate/Report/Comparison.h"
#include "Algorithms/Algorithms.h"
#include "Annotate/Constraints.h"
#include "Convert/Caches.h"
#include "Evaluate/Timing.h"
#include "Schemes/QuantizedForm.h"
#include "Simplify/Simplify.h"
#include "Support/HeldWarnings.h"
#include "Support/Tool.h"
#include "Targets/Targets.h"
#include "mlir/Pass/PassManager.h"
#include "qgraph/Passes.h"

namespace mlir::qgraph {

Comparison::Comparison(CompiledModel &model, CompiledModel &reference)
    : model(model), reference(reference), metrics(reference.getMetrics()) {
  metrics.adoptStatedKinds(model.getMetrics());
  auto describe = [](const CompiledModel &each) {
    return ReportedModel{each.getName().str(),
                         each.getExecutable().getWeightBytes()};
  };
  report.model = describe(model);
  report.reference = describe(reference);
  for (const std::string &name : model.getResultNames())
    report.outputs.push_back({name});
  dtypes.resize(report.outputs.size());
}

llvm::Expected<std::unique_ptr<Comparison>>
Comparison::create(CompiledModel &model, CompiledModel &reference) {
  size_t count = model.getResultNames().size();
  size_t referenceCount = reference.getResultNames().size();
  if (count != referenceCount)
    return llvm::createStringError("the number of results is " + Twine(count) +
                                   " in '" + model.getName() + "', but " +
                                   Twine(referenceCount) + " in '" +
                                   reference.getName() + "'");
  return std::unique_ptr<Comparison>(new Comparison(model, reference));
}

/// Brings a copy of `model` to the form in which layers are found.
static llvm::Error prepareCopy(ModuleOp copy, const CompiledModel &model) {
  if (StringRef stage = findLateStage(copy); !stage.empty())
    return llvm::createStringError(
        "--report needs layers, but '" + model.getName() + "' is already " +
        stage + "; pass the model from before --quant-fuse and --quant-lower");
  dropAnnotations(copy);
  simulateEncodedCaches(copy);
  // Stage 0 would drop an entry that is private and unused.
  copy.lookupSymbol<func::FuncOp>(model.getExecutable().getEntry()).setPublic();
  PassManager passes(copy.getContext());
  passes.addPass(createQuantPrepare());
  if (failed(passes.run(copy)))
    return makeReportedError();
  return llvm::Error::success();
}

llvm::Error Comparison::addLayers(OwningOpRef<ModuleOp> modelCopy,
                                  OwningOpRef<ModuleOp> referenceCopy,
                                  int numThreads, StringRef target,
                                  bool timesLayers) {
  HeldWarnings givenWhenCompiled(modelCopy->getContext());
  threads = numThreads;
  if (!target.empty()) {
    const Target *found = findTarget(*modelCopy, target);
    if (!found)
      return makeReportedError();
    report.constraints = found->getConstraints();
    report.allowsFloat =
        allowsScheme(getRegistry<SchemeRegistry>(modelCopy->getContext()),
                     report.constraints, kFloatScheme);
  }
  if (llvm::Error error = prepareCopy(*modelCopy, model))
    return error;
  if (llvm::Error error = prepareCopy(*referenceCopy, reference))
    return error;
  migrateSchemeRecords(*modelCopy);
  replayRescalings(*modelCopy, *referenceCopy);
  StringRef entry = model.getExecutable().getEntry();
  auto function = modelCopy->lookupSymbol<func::FuncOp>(entry);
  auto original = referenceCopy->lookupSymbol<func::FuncOp>(
      reference.getExecutable().getEntry());
  auto reject = [&](StringRef problem) {
    return llvm::createStringError("cannot report on '" + model.getName() +
                                   "' against '" + reference.getName() +
                                   "': " + problem);
  };
  if (function.getArgumentTypes() != original.getArgumentTypes())
    return reject("their arguments differ in type");
  if (auto uses = SymbolTable::getSymbolUses(original); uses && !uses->empty())
    return reject("the reference uses a global");
  if (timesLayers)
    untimed = modelCopy->clone();
  WatchedProgram &program = layerErrors.emplace();
  if (failed(watchLayerErrors(function, original, program, report)))
    return reject("they have no layer of the same name, kind and shape; see "
                  "--quant-list-layers");
  if (failed(program.compile(std::move(modelCopy), entry, threads)))
    return makeReportedError();
  return llvm::Error::success();
}

bool Comparison::differsInCacheFormat(size_t result) const {
  const TensorSignature &own = model.getExecutable().getOutputs()[result];
  const TensorSignature &other = reference.getExecutable().getOutputs()[result];
  auto isCache = [&](const TensorSignature &input) {
    return input.isOverwritten && input.dtype == own.dtype &&
           input.shape == own.shape;
  };
  return (own.dtype != other.dtype || own.shape != other.shape) &&
         llvm::any_of(model.getExecutable().getInputs(), isCache);
}

llvm::Error Comparison::compareResults(const Sample &sample,
                                       ArrayRef<HostTensor> results) {
  llvm::Expected<SmallVector<HostTensor>> references = reference.run(sample);
  if (!references)
    return references.takeError();
  for (auto [index, output] : llvm::enumerate(report.outputs)) {
    if (differsInCacheFormat(index))
      continue;
    HostTensor actual = model.getRealValues(index, results[index]);
    HostTensor expected = reference.getRealValues(index, (*references)[index]);
    dtypes[index] = expected.dtype;
    std::string subject = sample.description + ": result '" + output.name + "'";
    if (actual.shape != expected.shape)
      return llvm::createStringError(
          subject + " has shape " + formatShape(actual.shape) + " in '" +
          model.getName() + "', but " + formatShape(expected.shape) + " in '" +
          reference.getName() + "'");
    ErrorSums &sums = output.sums;
    sums += metrics.compare(index, actual, expected, sample.tensors);
    if (sums.undefined != 0)
      sums.noise = sums.product = NAN;
    if (!std::isfinite(sums.noise) && report.warning.empty())
      report.warning =
          subject + " holds NaN or infinity in '" +
          (sums.undefined == 0 ? model : reference).getName().str() +
          "', so its figures are not finite";
  }
  return llvm::Error::success();
}

llvm::Error Comparison::measureSpeed(const Sample &sample) {
  constexpr TimeBudget kBriefTurn = {1, std::chrono::milliseconds(20)};
  auto times = timeInTurns({&model, &reference}, sample, kBriefTurn);
  if (!times)
    return times.takeError();
  report.model.milliseconds = findMedian(times->front());
  report.reference.milliseconds = findMedian(times->back());
  if (!untimed)
    return llvm::Error::success();
  HeldWarnings givenWhenCompiled(untimed->getContext());
  return timeLayers(std::move(untimed), model.getExecutable().getEntry(),
                    threads, sample.tensors, report);
}

llvm::Error Comparison::add(const Sample &sample,
                            ArrayRef<HostTensor> results) {
  ++report.numSamples;
  if (llvm::Error error = compareResults(sample, results);
      error || !layerErrors)
    return error;
  if (report.numSamples == 1)
    if (llvm::Error error = measureSpeed(sample))
      return error;
  if (llvm::Error error = layerErrors->run(sample.tensors).takeError())
    return llvm::createStringError("the report failed on " +
                                   sample.description + ": " +
                                   toString(std::move(error)));
  return llvm::Error::success();
}

const ReportData &Comparison::finish() {
  report.device = model.getExecutable().describeDevice();
  for (auto [index, output] : llvm::enumerate(report.outputs))
    output.kind = metrics.getKind(index, dtypes[index], output.sums);
  bool hasIntegerCache = false;
  for (size_t index : llvm::reverse(llvm::seq(report.outputs.size()))) {
    if (!differsInCacheFormat(index))
      continue;
    report.outputs.erase(report.outputs.begin() + int64_t(index));
    hasIntegerCache |=
        model.getExecutable().getOutputs()[index].dtype == QRT_I8;
  }
  for (ReportedLayer &layer : report.layers)
    layer.takeWorstErrors();
  // Figures that are not finite rule out advice.
  if (report.warning.empty())
    advise(report);
  if (report.warning.empty() && hasIntegerCache && !report.layers.empty())
    report.warning = "the rounding of the key-value cache is part of the "
                     "accumulated errors, but of no layer's own, and no rule "
                     "lowers it; a wider kv-cache does";
  return report;
}

} // namespace mlir::qgraph
