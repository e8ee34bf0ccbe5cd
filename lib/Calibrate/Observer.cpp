//===- Observer.cpp - Streaming statistics of one site --------------------===//

#include "Calibrate/Observer.h"
#include "Annotate/ObserverName.h"
#include "Calibrate/Histogram.h"
#include "llvm/ADT/STLExtras.h"

#include <cfloat>

namespace mlir::qgraph {

using llvm::Error;
namespace json = llvm::json;

//===----------------------------------------------------------------------===//
// Saved fields
//===----------------------------------------------------------------------===//

/// Leaves room to add two counts, and to go on counting.
constexpr uint64_t kMaxCount = uint64_t(1) << 62;

static Error makeFieldError(StringRef key, const llvm::Twine &expected) {
  return llvm::createStringError("'" + key + "' must be " + expected);
}

/// Reads `count`, and adds it to `total`.
static Error readCount(const json::Value *value, StringRef key, uint64_t &count,
                       uint64_t &total) {
  std::optional<uint64_t> read = value ? value->getAsUINT64() : std::nullopt;
  if (!read)
    return makeFieldError(key, "made of whole numbers from 0 to 2^62");
  if (*read > kMaxCount || total + *read > kMaxCount)
    return llvm::createStringError("'" + key + "' takes a count beyond 2^62");
  count = *read;
  total += count;
  return Error::success();
}

static Error readRange(const json::Object &saved, StringRef key, Range &range) {
  const json::Array *ends = saved.getArray(key);
  if (ends && ends->size() == 2) {
    double low = ends->front().getAsNumber().value_or(NAN);
    double high = ends->back().getAsNumber().value_or(NAN);
    if (-FLT_MAX <= low && low <= high && high <= FLT_MAX) {
      range = {static_cast<float>(low), static_cast<float>(high)};
      return Error::success();
    }
  }
  return makeFieldError(key, "two finite f32 numbers, the lower one first");
}

/// Doubles are printed with every digit, so the floats read back exactly.
static void writeRange(json::OStream &json, StringRef key, Range range) {
  json.attribute(key, json::Array{double(range.low), double(range.high)});
}

//===----------------------------------------------------------------------===//
// Min-max
//===----------------------------------------------------------------------===//

bool Observer::observe(ArrayRef<float> values) {
  std::optional<Range> extremes = findExtremes(values);
  if (!extremes)
    return false;
  ++batches;
  seen.include(*extremes);
  if (!extremes->empty())
    observeMore(values, *extremes);
  return true;
}

Range Observer::getRange(const NumberFormat &format) const {
  return seen.empty() ? Range{0, 0} : chooseRange(seen, format);
}

void Observer::save(json::OStream &json) const {
  json.attribute("batches", batches);
  if (seen.empty())
    return json.attribute("extremes", nullptr);
  writeRange(json, "extremes", seen);
  saveMore(json);
}

Error Observer::merge(const json::Object &saved) {
  uint64_t count = 0;
  if (Error error = readCount(saved.get("batches"), "batches", count, batches))
    return error;
  if (saved.getNull("extremes"))
    return Error::success();
  Range extremes;
  if (Error error = readRange(saved, "extremes", extremes))
    return error;
  if (count == 0)
    return makeFieldError("extremes", "null if there were no batches");
  seen.include(extremes);
  return mergeMore(saved, extremes);
}

//===----------------------------------------------------------------------===//
// Moving average
//===----------------------------------------------------------------------===//

namespace {
class MovingAverageObserver final : public Observer {
public:
  using Observer::Observer;

private:
  static constexpr float kRate = 0.01F;

  static float step(float mean, float x) {
    // In f32 like PyTorch, unless the difference overflows.
    return std::isfinite(x - mean) ? mean + kRate * (x - mean)
                                   : (1 - kRate) * mean + kRate * x;
  }

  void setAverage(double low, double high) {
    average = Range{-FLT_MAX, FLT_MAX}.clamp(low, high);
  }

  void observeMore(ArrayRef<float> values, Range extremes) override {
    if (updates++ == 0)
      first = average = extremes;
    setAverage(step(average.low, extremes.low),
               step(average.high, extremes.high));
  }

  Range chooseRange(Range extremes, const NumberFormat &format) const override {
    return extremes.clamp(average.low, average.high);
  }

  void saveMore(json::OStream &json) const override {
    json.attribute("updates", updates);
    writeRange(json, "first", first);
    writeRange(json, "average", average);
  }

  Error mergeMore(const json::Object &saved, Range extremes) override {
    uint64_t count = 0;
    Range start, end;
    if (Error error =
            readCount(saved.get("updates"), "updates", count, updates))
      return error;
    if (count == 0)
      return makeFieldError("updates", "at least 1");
    if (Error error = readRange(saved, "first", start))
      return error;
    if (Error error = readRange(saved, "average", end))
      return error;
    if (first.empty())
      first = average = start;
    // The saved run started from its first batch instead of from our average.
    // That difference decays with each update.
    double decay = std::pow(1.0 - kRate, static_cast<double>(count));
    setAverage(end.low + decay * (double(average.low) - start.low),
               end.high + decay * (double(average.high) - start.high));
    return Error::success();
  }

  /// The batches that held a finite value.
  uint64_t updates = 0;
  Range first, average;
};

//===----------------------------------------------------------------------===//
// Histograms
//===----------------------------------------------------------------------===//

class HistogramObserver final : public Observer {
public:
  using Search =
      std::function<Range(const Histogram &, Range, const NumberFormat &)>;

  HistogramObserver(std::string name, Search search)
      : Observer(std::move(name)), search(std::move(search)) {}

private:
  void observeMore(ArrayRef<float> values, Range extremes) override {
    histogram.cover(extremes.low, extremes.high);
    histogram.add(values);
  }

  Range chooseRange(Range extremes, const NumberFormat &format) const override {
    return search(histogram, extremes, format);
  }

  void saveMore(json::OStream &json) const override {
    json.attribute("zeros", histogram.getZeros());
    json.attribute("exponent", histogram.getExponent());
    json.attribute("first_bin", histogram.getFirstBin());
    json.attribute("counts", json::Array(histogram.getCounts()));
  }

  Error mergeMore(const json::Object &saved, Range extremes) override {
    Histogram other;
    other.cover(extremes.low, extremes.high);
    auto mismatch = [](StringRef key, const llvm::Twine &expected) {
      return makeFieldError(key, expected + " for these extremes");
    };
    if (saved.getNumber("exponent") != other.getExponent())
      return mismatch("exponent", llvm::Twine(other.getExponent()));
    if (saved.getNumber("first_bin") != other.getFirstBin())
      return mismatch("first_bin", llvm::Twine(other.getFirstBin()));
    std::vector<uint64_t> counts = other.getCounts();
    const json::Array *array = saved.getArray("counts");
    if (!array || array->size() != counts.size())
      return mismatch("counts", llvm::Twine(counts.size()) + " numbers");

    uint64_t zeros = 0, total = histogram.getTotal();
    if (Error error = readCount(saved.get("zeros"), "zeros", zeros, total))
      return error;
    for (auto [value, count] : llvm::zip_equal(*array, counts))
      if (Error error = readCount(&value, "counts", count, total))
        return error;
    other.assign(counts, zeros);
    if (other.getTotal() == 0)
      return makeFieldError("extremes", "null if nothing was counted");
    histogram.merge(other);
    return Error::success();
  }

  Search search;
  Histogram histogram;
};
} // namespace

llvm::Expected<std::unique_ptr<Observer>> Observer::create(StringRef text) {
  llvm::Expected<ObserverName> name = ObserverName::parse(text);
  if (!name)
    return name.takeError();
  switch (name->kind) {
  case ObserverName::Kind::MinMax:
    return std::make_unique<Observer>(name->str());
  case ObserverName::Kind::MovingAverage:
    return std::make_unique<MovingAverageObserver>(name->str());
  case ObserverName::Kind::Percentile:
    return std::make_unique<HistogramObserver>(
        name->str(),
        [percent = name->percent](const Histogram &histogram, Range seen,
                                  const NumberFormat &format) {
          return findPercentileRange(histogram, seen, format, percent);
        });
  case ObserverName::Kind::Mse:
    return std::make_unique<HistogramObserver>(name->str(), findMseRange);
  case ObserverName::Kind::Entropy:
    return std::make_unique<HistogramObserver>(name->str(), findEntropyRange);
  }
  llvm_unreachable("unknown kind of observer");
}

} // namespace mlir::qgraph
