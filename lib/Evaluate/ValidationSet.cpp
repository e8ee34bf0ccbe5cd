//===- ValidationSet.cpp - Samples, and their float results ---------------===//

#include "Evaluate/ValidationSet.h"
#include "Calibrate/ObservedRun.h"
#include "Convert/Caches.h"
#include "Convert/Convert.h"
#include "Dialect/Common.h"
#include "Dialect/QGraph/WeightArguments.h"
#include "Execution/Entry.h"
#include "Support/Progress.h"

namespace mlir::qgraph {

const OutputEvaluation &Evaluation::getWorst() const {
  return *llvm::max_element(
      outputs, [](const OutputEvaluation &a, const OutputEvaluation &b) {
        return a.loss < b.loss;
      });
}

std::vector<std::string> getResultNames(func::FuncOp function) {
  SmallVector<TensorSignature> results(function.getNumResults());
  for (auto [index, result] : llvm::enumerate(results))
    if (auto name = function.getResultAttrOfType<StringAttr>(index, kNameAttr))
      result.name = name.str();
  return getDistinctNames(results, "output");
}

FailureOr<ValidationSet> ValidationSet::open(func::FuncOp function,
                                             const Sampling &sampling,
                                             size_t count, size_t bytes) {
  FailureOr<ChosenSamples> chosen = ChosenSamples::open(function, sampling);
  if (failed(chosen))
    return failure();
  chosen->thin(count);
  ValidationSet validation(function, sampling.threads, bytes);
  validation.offered = chosen->countOffered();
  auto keep = [&](const Sample &sample) {
    validation.samples.push_back(
        {llvm::map_to_vector(sample.tensors, copyTensor), sample.description});
    validation.references[sample.description] = std::nullopt;
    return llvm::Error::success();
  };
  if (failed(chosen->forEach(keep)))
    return failure();
  return validation;
}

HostTensor copySparsely(const HostTensor &tensor, int64_t *bytesLeft) {
  constexpr size_t kPage = 4096, kLarge = 64 * kPage;
  auto spend = [&](size_t bytes) {
    if (bytesLeft)
      *bytesLeft -= int64_t(bytes);
  };
  StringRef bytes = getBytes(tensor);
  std::optional<HostTensor> copy =
      bytes.size() < kLarge
          ? std::nullopt
          : llvm::expectedToOptional(createZeros(tensor.dtype, tensor.shape));
  if (!copy) {
    spend(bytes.size());
    return copyTensor(tensor);
  }
  copy->isZeros = false;
  auto *target = static_cast<char *>(const_cast<void *>(copy->data));
  for (size_t first = 0; first < bytes.size(); first += kPage) {
    if (StringRef page = bytes.substr(first, kPage); !isAllZero(page)) {
      llvm::copy(page, target + first);
      spend(page.size());
    }
  }
  return *copy;
}

void ValidationSet::addReference(const Sample &sample,
                                 ArrayRef<HostTensor> results) {
  auto found = references.find(sample.description);
  if (isFull() || found == references.end() || found->second)
    return;
  SmallVector<HostTensor> &copies = found->second.emplace();
  for (const HostTensor &result : results)
    copies.push_back(copySparsely(result, &bytesLeft));
  ++referenceCount;
}

LogicalResult ValidationSet::complete() {
  auto isMissing = [&](const Sample &sample) {
    return !references.at(sample.description);
  };
  std::optional<WatchedProgram> floats;
  for (const Sample &sample : samples) {
    if (isFull() || !isMissing(sample))
      continue;
    if (!floats &&
        failed(floats.emplace().compile(
            function->getParentOfType<ModuleOp>().clone(), function.getName(),
            threads, WatchedProgram::Purpose::FewRuns)))
      return failure();
    llvm::Expected<SmallVector<HostTensor>> results =
        floats->run(sample.tensors);
    if (!results)
      return emitError(function.getLoc())
             << sample.description << ": " << toString(results.takeError());
    addReference(sample, *results);
  }
  llvm::erase_if(samples, isMissing);
  return success();
}

bool ValidationSet::ignoreConstantOutputs() {
  for (size_t output : llvm::seq(function.getNumResults()))
    if (llvm::all_equal(llvm::map_range(samples, [&](const Sample &sample) {
          return getBytes(getReference(sample)[output]);
        })))
      ignored.insert(output);
  return ignored.size() < function.getNumResults();
}

bool ValidationSet::roundCaches(unsigned bits) {
  if (bits == cacheBits)
    return false;
  SmallVector<unsigned> caches = findCacheResults(function);
  if (caches.empty())
    return false;
  cacheBits = bits;
  auto others = ignored;
  ignored.insert(caches.begin(), caches.end());
  if (ignored.size() == function.getNumResults())
    ignored = std::move(others);
  return true;
}

const Sample *ValidationSet::findUndefinedResult() const {
  auto hasNothingFinite = [](const HostTensor &tensor) {
    int64_t count = getNumElements(tensor.shape);
    return count != 0 && llvm::none_of(llvm::seq(count), [&](int64_t index) {
             return std::isfinite(getElement(tensor, index));
           });
  };
  for (const Sample &sample : samples)
    if (llvm::any_of(getReference(sample), hasNothingFinite))
      return &sample;
  return nullptr;
}

/// For each sample, how much lower the loss would be without it.
static std::vector<double> leaveOneOut(ArrayRef<ErrorSums> bySample,
                                       OutputKind kind) {
  std::vector<ErrorSums> after(bySample.size() + 1);
  for (size_t index : llvm::reverse(llvm::seq(bySample.size())))
    (after[index] = after[index + 1]) += bySample[index];
  double loss = after.front().getLoss(kind);
  std::vector<double> changes;
  ErrorSums before;
  for (auto [own, others] :
       llvm::zip_first(bySample, llvm::drop_begin(after))) {
    changes.push_back(own.broken != 0
                          ? kRuinedLoss
                          : loss - (others += before).getLoss(kind));
    before += own;
  }
  return changes;
}

OutputEvaluation
ValidationSet::evaluateOutput(size_t output, ArrayRef<ErrorSums> bySample,
                              MutableArrayRef<double> lossBySample) {
  OutputEvaluation evaluation;
  for (const ErrorSums &sums : bySample)
    evaluation.sums += sums;
  const HostTensor &first = getReference(samples.front())[output];
  evaluation.kind = metrics.getKind(output, first.dtype, evaluation.sums);
  metrics.fixKind(output, evaluation.kind);
  if (ignored.contains(output))
    return evaluation;
  evaluation.loss = evaluation.sums.getLoss(evaluation.kind);
  for (auto [sum, change] :
       llvm::zip_equal(lossBySample, leaveOneOut(bySample, evaluation.kind)))
    sum += change;
  // A KL comes from rare rows, so its deviation would be as large as itself.
  OutputKind plain = evaluation.kind == OutputKind::Logits ? OutputKind::Values
                                                           : evaluation.kind;
  evaluation.plainLoss = evaluation.sums.getLoss(plain);
  // The jackknife's estimate.
  double squares = 0;
  for (double change : leaveOneOut(bySample, plain))
    squares += change * change;
  evaluation.deviation = std::sqrt(squares * (1 - 1 / double(bySample.size())));
  return evaluation;
}

FailureOr<Evaluation> ValidationSet::evaluate(ModuleOp quantized) {
  OwningOpRef<ModuleOp> copy = quantized.clone();
  restoreFloatBorders(copy->lookupSymbol<func::FuncOp>(function.getName()),
                      function.getFunctionType());
  if (cacheBits != 32) {
    if (failed(encodeCaches(*copy, cacheBits)))
      return failure();
    simulateEncodedCaches(*copy);
  }
  WatchedProgram model;
  if (failed(model.compile(std::move(copy), function.getName(), threads,
                           WatchedProgram::Purpose::FewRuns)))
    return failure();
  Evaluation evaluation;
  evaluation.weightBytes = model.getWeightBytes();
  std::vector<std::vector<ErrorSums>> outputs(function.getNumResults());
  ErrorSums ruined;
  ruined.broken = 1;
  ruined.noise = NAN;
  Progress progress("checking", samples.size());
  for (const Sample &sample : samples) {
    progress.advance();
    // A rounded index can be out of range, which wider layers may mend.
    llvm::Expected<SmallVector<HostTensor>> results = model.run(sample.tensors);
    if (!results)
      evaluation.fault =
          sample.description + ": " + toString(results.takeError());
    for (auto [output, expected] : llvm::enumerate(getReference(sample)))
      outputs[output].push_back(
          results && (*results)[output].shape == expected.shape
              ? metrics.compare(output, (*results)[output], expected,
                                sample.tensors)
              : ruined);
  }
  evaluation.lossBySample.resize(samples.size());
  for (auto [output, name] : llvm::enumerate(getResultNames(function))) {
    evaluation.outputs.push_back(
        evaluateOutput(output, outputs[output], evaluation.lossBySample));
    evaluation.outputs.back().name = name;
  }
  return evaluation;
}

} // namespace mlir::qgraph
