//===- Observer.h - Streaming statistics of one site ------------*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_OBSERVER_H
#define QGRAPH_LIB_CALIBRATE_OBSERVER_H

#include "Numerics/NumberFormat.h"
#include "Numerics/Range.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/JSON.h"

#include <memory>

namespace mlir::qgraph {

/// Sees the values at a site, batch by batch, in constant memory. This class
/// is the min-max observer; the others keep more than the extremes.
class Observer {
public:
  explicit Observer(std::string name) : name(std::move(name)) {}
  virtual ~Observer() = default;

  /// Fails unless `text` is an ObserverName.
  static llvm::Expected<std::unique_ptr<Observer>> create(llvm::StringRef text);
  /// The same for every spelling.
  llvm::StringRef getName() const { return name; }

  /// Infinities do not count. Returns false if a value is NaN.
  bool observe(llvm::ArrayRef<float> values);
  bool isReached() const { return batches != 0; }
  bool sawNonzero() const { return seen.low < 0 || seen.high > 0; }
  /// The range to quantize; [0, 0] if no finite value was seen.
  Range getRange(const NumberFormat &format) const;

  /// Writes attributes into the current object.
  void save(llvm::json::OStream &json) const;
  /// Adds what an observer of this name saved, as if its batches came next.
  llvm::Error merge(const llvm::json::Object &saved);

protected:
  // These are only called with a range of extremes that is not empty.
  virtual void observeMore(llvm::ArrayRef<float> values, Range extremes) {}
  virtual Range chooseRange(Range extremes, const NumberFormat &format) const {
    return extremes;
  }
  virtual void saveMore(llvm::json::OStream &json) const {}
  virtual llvm::Error mergeMore(const llvm::json::Object &saved,
                                Range extremes) {
    return llvm::Error::success();
  }

private:
  std::string name;
  uint64_t batches = 0;
  Range seen;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CALIBRATE_OBSERVER_H
