//===- Measure.cpp - How far a result is from its reference ---------------===//

#include "Evaluate/Measure.h"
#include "Formats/Tensors/ElementType.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/raw_ostream.h"

namespace mlir::qgraph {

/// A logit this low has been masked, with -10000 or less.
constexpr double kMaskedLogit = -9e3;

/// Rows run along the last axis, or the last before unit ones, as in NxCx1x1.
static int64_t getRowSize(ArrayRef<int64_t> shape) {
  while (shape.size() > 2 && shape.back() == 1)
    shape = shape.drop_back();
  return shape.empty() ? 1 : shape.back();
}

static void loadRow(const HostTensor &tensor, int64_t first,
                    MutableArrayRef<double> row) {
  if (tensor.dtype == QRT_F32) {
    std::copy_n(static_cast<const float *>(tensor.data) + first, row.size(),
                row.begin());
    return;
  }
  ElementType type = ElementType::get(tensor.dtype);
  const char *next = getBytes(tensor).data() + first * type.size;
  for (double &element : row)
    element = type.load(std::exchange(next, next + type.size));
}

bool isAllZero(StringRef bytes) {
  return bytes.empty() ||
         (bytes.front() == 0 && bytes.drop_front() == bytes.drop_back());
}

/// Most rows of a key-value cache are never written.
static bool isZeroRow(const HostTensor &tensor, int64_t first, int64_t count) {
  int64_t size = getElementSize(tensor.dtype);
  return isAllZero(getBytes(tensor).substr(first * size, count * size));
}

static void addElements(ErrorSums &sums, ArrayRef<double> actual,
                        ArrayRef<double> expected, double peak) {
  // Where the other elements are small, a mask may also have been added.
  bool mayAddMask = std::abs(peak) < -kMaskedLogit / 4;
  ErrorSums row;
  for (auto [x, y] : llvm::zip_equal(actual, expected)) {
    // A mask is the same in both models, and is no signal.
    if (y <= kMaskedLogit ? x == y || (mayAddMask && x <= kMaskedLogit)
                          : x == y && std::isinf(y))
      continue;
    if (!std::isfinite(y)) {
      ++row.undefined;
      continue;
    }
    ++row.elements;
    row.differing += x != y;
    row.nonzero += x != 0 || y != 0;
    row.broken += !std::isfinite(x);
    row.signal += y * y;
    row.noise += (x - y) * (x - y);
    row.energy += x * x;
    row.product += x * y;
    row.sum += y;
  }
  sums += row;
}

/// With p = softmax(y), KL = sum(p (y - x)) + logsumexp(x) - logsumexp(y).
static void addSoftmax(ErrorSums &sums, ArrayRef<double> actual,
                       ArrayRef<double> expected, double actualPeak,
                       double expectedPeak) {
  double actualMass = 0, mass = 0, gap = 0, depth = 0;
  double count = 0, sum = 0, squares = 0;
  for (auto [x, y] : llvm::zip_equal(actual, expected)) {
    double below = y - expectedPeak;
    actualMass += std::exp(float(x - actualPeak));
    if (below <= kMaskedLogit)
      continue;
    double weight = std::exp(float(below));
    mass += weight;
    gap += weight * (below - (x - actualPeak));
    depth += weight * below;
    count += 1;
    sum += below;
    squares += below * below;
  }
  if (!std::isnormal(mass))
    return;
  ++sums.softmaxRows;
  sums.divergence += std::max(gap / mass + std::log(actualMass / mass), 0.0);
  sums.variance += squares / count - std::pow(sum / count, 2);
  double entropy = std::log(mass) - depth / mass;
  sums.entropy += entropy;
  sums.sharpness += std::log(count) - entropy;
}

ErrorSums ErrorSums::compare(const HostTensor &actual,
                             const HostTensor &expected, bool takesSoftmax,
                             ArrayRef<bool> visible) {
  ErrorSums sums;
  int64_t count = getNumElements(expected.shape);
  int64_t part = visible.empty() ? count : count / int64_t(visible.size());
  int64_t rowSize = std::min(getRowSize(expected.shape), part);
  std::vector<double> x(rowSize), y(rowSize);
  for (int64_t first = 0; first < count; first += rowSize) {
    if (!visible.empty() && !visible[first / part])
      continue;
    sums.rows += rowSize > 1;
    if (isZeroRow(expected, first, rowSize) &&
        isZeroRow(actual, first, rowSize)) {
      sums.elements += rowSize;
      sums.agreeing += rowSize > 1;
      continue;
    }
    loadRow(actual, first, x);
    loadRow(expected, first, y);
    auto actualPeak = llvm::max_element(x), expectedPeak = llvm::max_element(y);
    addElements(sums, x, y, *expectedPeak);
    if (rowSize == 1)
      continue;
    sums.agreeing += actualPeak - x.begin() == expectedPeak - y.begin();
    if (takesSoftmax)
      addSoftmax(sums, x, y, *actualPeak, *expectedPeak);
  }
  return sums;
}

ErrorSums &ErrorSums::operator+=(const ErrorSums &other) {
  using S = ErrorSums;
  for (double S::*total :
       {&S::signal, &S::noise, &S::energy, &S::product, &S::sum, &S::divergence,
        &S::variance, &S::entropy, &S::sharpness})
    this->*total += other.*total;
  for (int64_t S::*count :
       {&S::elements, &S::differing, &S::nonzero, &S::broken, &S::undefined,
        &S::rows, &S::agreeing, &S::softmaxRows})
    this->*count += other.*count;
  parts.resize(std::max(parts.size(), other.parts.size()));
  for (auto [more, part] : llvm::zip_first(other.parts, parts))
    part += more;
  return *this;
}

double ErrorSums::getSqnr() const {
  return noise == 0 ? INFINITY : toDecibels(noise / signal);
}

double ErrorSums::getCosine() const {
  double norms = std::sqrt(energy) * std::sqrt(signal);
  return norms == 0 ? noise == 0 : product / norms;
}

std::optional<double> ErrorSums::getAgreement() const {
  if (rows == 0)
    return std::nullopt;
  return double(agreeing) / double(rows);
}

double ErrorSums::getDivergence() const {
  return softmaxRows == 0 ? 0 : divergence / double(softmaxRows);
}

double ErrorSums::getEqualShare() const {
  return elements == 0 ? 1 : 1 - double(differing) / double(elements);
}

bool ErrorSums::looksLikeLogits() const {
  // Trained logits spread by a few units, unless some classes never occur. Far
  // wider rows with one sure winner are measurements, on which a softmax would
  // ask for a precision that nobody needs.
  constexpr double kLeastSharpness = 0.25, kWidestSpread = 16, kUnsure = 0.7;
  auto count = double(softmaxRows);
  return count != 0 && sharpness >= kLeastSharpness * count &&
         (variance <= kWidestSpread * kWidestSpread * count ||
          entropy >= kUnsure * count);
}

double ErrorSums::getPartLoss() const {
  // A part that varies less than this is a constant.
  constexpr double kLeastVariation = 1e-5;
  double loss = 0;
  for (const ErrorSums &part : parts) {
    if (part.signal > 0) {
      double variation =
          part.signal - part.sum * part.sum / double(part.elements);
      loss = std::max(loss, part.noise / std::max(variation, kLeastVariation *
                                                                 part.signal));
    }
  }
  return loss;
}

double ErrorSums::getLoss(OutputKind kind) const {
  constexpr double kDivergencePerLoss = 3, kPartLossPerLoss = 10;
  if (broken != 0)
    return kRuinedLoss;
  if (noise == 0)
    return 0;
  // Labels flip in proportion to the amplitude of the noise. A few flips may be
  // chance, so their standard deviation is forgiven. A background of zeros
  // would hide the loss of all else.
  if (kind == OutputKind::Labels)
    return std::pow(
        (double(differing) - std::sqrt(differing)) / double(nonzero), 2);
  double loss = noise / signal;
  if (kind == OutputKind::Logits)
    loss = std::max(loss, getDivergence() / kDivergencePerLoss);
  if (kind == OutputKind::Variations)
    loss = std::max(loss, getPartLoss() / kPartLossPerLoss);
  return loss < kRuinedLoss ? loss : kRuinedLoss;
}

std::string ErrorSums::describe(OutputKind kind) const {
  std::string text;
  llvm::raw_string_ostream os(text);
  os << llvm::format("SQNR %.2f dB, cosine %.6f", getSqnr(), getCosine());
  if (std::optional<double> agreement = getAgreement())
    os << llvm::format(", top-1 agreement %.1f%% (", 100 * *agreement)
       << agreeing << "/" << rows << ")";
  if (kind == OutputKind::Logits)
    os << llvm::format(", KL %.3g", getDivergence());
  if (getLoss(kind) > getLoss(OutputKind::Values) &&
      kind == OutputKind::Variations)
    os << llvm::format(", %.2f dB about the mean of a part",
                       toDecibels(getPartLoss()));
  if (kind == OutputKind::Labels)
    os << llvm::format(", equal %.1f%% (", 100 * getEqualShare())
       << elements - differing << "/" << elements << ")";
  return text;
}

bool holdsLogProbabilities(const HostTensor &tensor) {
  // Rows in f16 or bf16 are this close.
  constexpr double kTolerance = 0.02;
  if (getNumElements(tensor.shape) == 0)
    return false;
  std::vector<double> row(getRowSize(tensor.shape));
  loadRow(tensor, 0, row);
  double mass = 0;
  for (double x : row)
    mass += x <= 0 ? std::exp(x) : INFINITY;
  return row.size() > 1 && std::abs(mass - 1) < kTolerance;
}

} // namespace mlir::qgraph
