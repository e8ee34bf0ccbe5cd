//===- Perturbation.cpp - An error on its way through a model -------------===//

#include "Evaluate/Perturbation.h"
#include "Evaluate/Measure.h"

namespace mlir::qgraph {

static ArrayRef<float> getFloats(const HostTensor &tensor) {
  return {static_cast<const float *>(tensor.data),
          size_t(getNumElements(tensor.shape))};
}

/// A row with more than the median energy counts like the median one, as it
/// will after a normalization. Else a token with huge values decides for all.
static double measureRows(const HostTensor &actual, const HostTensor &exact) {
  ArrayRef<float> x = getFloats(actual), y = getFloats(exact);
  size_t width = exact.shape.empty() ? 1 : exact.shape.back();
  std::vector<double> signals, noises;
  for (size_t first = 0; first < y.size(); first += width) {
    double signal = 0, noise = 0;
    for (size_t i = first; i < first + width; ++i) {
      // Masks are infinite on both sides.
      double error = x[i] == y[i] ? 0 : x[i] - y[i];
      signal += std::isfinite(y[i]) ? double(y[i]) * y[i] : 0;
      noise += error * error;
    }
    signals.push_back(signal);
    noises.push_back(noise);
  }
  auto sorted = llvm::filter_to_vector(signals, [](double e) { return e > 0; });
  if (sorted.empty())
    return 1;
  double *median = sorted.begin() + sorted.size() / 2, loss = 0;
  std::nth_element(sorted.begin(), median, sorted.end());
  for (auto [signal, noise] : llvm::zip_equal(signals, noises))
    loss += noise / std::max(signal, *median);
  return loss / double(sorted.size());
}

static double measureTensor(const HostTensor &actual, const HostTensor &exact) {
  if (actual.shape != exact.shape)
    return kRuinedLoss;
  if (getBytes(actual) == getBytes(exact))
    return 0;
  double loss = exact.dtype == QRT_F32
                    ? measureRows(actual, exact)
                    : ErrorSums::compare(actual, exact, /*takesSoftmax=*/false)
                          .getLoss(OutputKind::Values);
  return loss < kRuinedLoss ? loss : kRuinedLoss;
}

void Perturbation::measure(const LiveTensors &exact) {
  strength = 0;
  for (const auto &[value, bySample] : tensors)
    for (auto [actual, expected] :
         llvm::zip_equal(bySample, exact.find(value)->second))
      strength += measureTensor(actual, expected) / double(bySample.size());
}

/// a + (b - exact). Of other types than f32, an element of `a` that differs
/// stands.
static HostTensor addDifference(const HostTensor &a, const HostTensor &b,
                                const HostTensor &exact) {
  if (a.shape != exact.shape || b.shape != exact.shape)
    return a;
  HostTensor sum = copyTensor(a);
  void *data = const_cast<void *>(sum.data);
  if (exact.dtype == QRT_F32) {
    auto *next = static_cast<float *>(data);
    for (auto [x, y] : llvm::zip_equal(getFloats(b), getFloats(exact)))
      *next++ += x == y ? 0 : x - y;
    return sum;
  }
  size_t size = getElementSize(exact.dtype);
  StringRef own = getBytes(a), other = getBytes(b), same = getBytes(exact);
  for (size_t first = 0; first < own.size(); first += size)
    if (own.substr(first, size) == same.substr(first, size))
      llvm::copy(other.substr(first, size), static_cast<char *>(data) + first);
  return sum;
}

void Perturbation::absorb(Perturbation other, const LiveTensors &exact) {
  for (auto &[value, bySample] : other.tensors) {
    auto [own, isNew] = tensors.try_emplace(value, bySample);
    if (!isNew)
      for (auto [a, b, expected] :
           llvm::zip_equal(own->second, bySample, exact.find(value)->second))
        a = addDifference(a, b, expected);
  }
  double total = strength + other.strength;
  for (Cause &cause : causes)
    cause.share *= strength / total;
  for (Cause cause : other.causes) {
    cause.share *= other.strength / total;
    causes.push_back(cause);
  }
  strength = total;
}

} // namespace mlir::qgraph
