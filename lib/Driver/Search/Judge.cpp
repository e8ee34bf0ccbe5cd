//===- Judge.cpp - The error of a model's outputs -------------------------===//

#include "Driver/Search/Judge.h"
#include "Dialect/Common.h"

#include <cmath>

namespace mlir::qgraph {

namespace {
struct SampleEnergies {
  double signal = 0, noise = 0;
};
} // namespace

static bool holdsFloats(const HostTensor &tensor) {
  return llvm::is_contained({QRT_F32, QRT_F16, QRT_BF16, QRT_F64},
                            tensor.dtype);
}

static bool hasNothingFinite(const HostTensor &tensor) {
  int64_t count = getNumElements(tensor.shape);
  return holdsFloats(tensor) && count != 0 &&
         llvm::none_of(llvm::seq(count), [&](int64_t index) {
           return std::isfinite(getElement(tensor, index));
         });
}

FailureOr<Judge> Judge::create(func::FuncOp function, const Sampling &sampling,
                               size_t count, Runner reference) {
  FailureOr<ChosenSamples> samples = ChosenSamples::open(function, sampling);
  if (failed(samples))
    return failure();
  samples->thin(count);
  Judge judge(function.getLoc());
  for (unsigned index : llvm::seq(function.getNumResults()))
    judge.states.push_back(bool(function.getResultAttr(index, kAliasesAttr)));
  // The logits of one sample of a language model can take 100 MB.
  constexpr size_t kMostBytes = size_t{1} << 30;
  size_t bytes = 0;
  auto add = [&](const Sample &sample) -> llvm::Error {
    if (bytes > kMostBytes && judge.cases.size() >= 2)
      return llvm::Error::success();
    llvm::Expected<SmallVector<HostTensor>> results = reference(sample.tensors);
    if (!results)
      return results.takeError();
    if (llvm::any_of(*results, hasNothingFinite))
      return llvm::createStringError("the float model computes only NaN or "
                                     "infinity, so no error can be measured");
    for (const HostTensor &result : *results)
      bytes += getBytes(result).size();
    judge.cases.push_back({sample.description,
                           llvm::map_to_vector(sample.tensors, copyTensor),
                           llvm::map_to_vector(*results, copyTensor)});
    return llvm::Error::success();
  };
  if (failed(samples->forEach(add)))
    return failure();
  if (llvm::none_of(judge.cases.front().expected, holdsFloats))
    return emitError(judge.loc)
           << "a search needs a float result whose error it can measure";
  return judge;
}

/// What the float model leaves infinite or NaN, such as a mask, is no signal.
static SampleEnergies compareTensors(const HostTensor &actual,
                                     const HostTensor &expected) {
  if (actual.shape != expected.shape)
    return {0, INFINITY};
  SampleEnergies sums;
  auto read = [](const HostTensor &tensor, int64_t index) {
    return tensor.dtype == QRT_F32
               ? static_cast<const float *>(tensor.data)[index]
               : getElement(tensor, index);
  };
  for (int64_t index : llvm::seq(getNumElements(expected.shape))) {
    if (double exact = read(expected, index); std::isfinite(exact)) {
      double error = read(actual, index) - exact;
      sums.signal += exact * exact;
      sums.noise += error * error;
    }
  }
  return sums;
}

static void addOutput(Verdict &verdict, ArrayRef<SampleEnergies> samples,
                      bool isState) {
  // Far above any real error, and still finite in sums.
  constexpr double kRuined = 1e30;
  SampleEnergies all;
  for (SampleEnergies sample : samples)
    all = {all.signal + sample.signal, all.noise + sample.noise};
  if (all.noise == 0)
    return;
  double share = all.noise / all.signal, deviation = 0;
  if (!(share < kRuined)) {
    share = kRuined;
  } else if (auto count = double(samples.size()); count > 1) {
    for (SampleEnergies sample : samples)
      deviation += std::pow(sample.noise - share * sample.signal, 2);
    deviation = std::sqrt(deviation * count / (count - 1)) / all.signal;
  }
  verdict.total += share;
  verdict.stateless += isState ? 0 : share;
  verdict.worst = std::max(verdict.worst, share);
  verdict.cautious = std::max(verdict.cautious, share + 2 * deviation);
}

FailureOr<Verdict> Judge::judge(Runner model) const {
  std::vector<std::vector<SampleEnergies>> outputs(
      cases.front().expected.size());
  for (const Case &each : cases) {
    llvm::Expected<SmallVector<HostTensor>> results = model(each.inputs);
    if (!results)
      return emitError(loc)
             << each.description << ": " << llvm::toString(results.takeError());
    for (auto [samples, actual, expected] :
         llvm::zip_equal(outputs, *results, each.expected))
      if (holdsFloats(expected))
        samples.push_back(compareTensors(actual, expected));
  }
  Verdict verdict;
  for (auto [samples, isState] : llvm::zip_equal(outputs, states))
    addOutput(verdict, samples, isState);
  return verdict;
}

} // namespace mlir::qgraph
