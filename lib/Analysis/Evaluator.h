//===- Evaluator.h - Compile-time values of constants -----------*- C++ -*-===//
//
// Upstream does not fold dense_resource constants, so this evaluator does.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_ANALYSIS_EVALUATOR_H
#define QGRAPH_LIB_ANALYSIS_EVALUATOR_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <memory>
#include <vector>

namespace mlir::qgraph {

/// The elements of a constant: stored bytes read in place, or computed values.
class Elements {
public:
  /// Fails on elided data and on unsupported element types.
  static std::optional<Elements> get(Attribute attribute);
  explicit Elements(std::vector<double> values)
      : computed(std::make_shared<std::vector<double>>(std::move(values))) {}

  double operator[](int64_t index) const {
    index = splat ? 0 : index;
    switch (storage) {
    case Storage::Computed:
      return (*computed)[index];
    case Storage::F32:
      return load<float>(bytes, index);
    case Storage::I8:
      return load<int8_t>(bytes, index);
    default:
      return loadUncommon(index);
    }
  }

  /// Converts `count` elements, which lie `stride` apart from `first` on.
  template <typename T>
  void read(int64_t first, int64_t stride, int64_t count, T *target) const {
    if (!splat && storage == Storage::F32)
      return convert<float>(bytes, first, stride, count, target);
    if (!splat && storage == Storage::I8)
      return convert<int8_t>(bytes, first, stride, count, target);
    for (int64_t i = 0; i < count; ++i)
      target[i] = static_cast<T>((*this)[first + i * stride]);
  }

private:
  template <typename Stored>
  static Stored load(const char *bytes, int64_t index) {
    Stored value;
    std::memcpy(&value, bytes + index * sizeof(Stored), sizeof(Stored));
    return value;
  }
  template <typename Stored, typename T>
  static void convert(const char *bytes, int64_t first, int64_t stride,
                      int64_t count, T *target) {
    for (int64_t i = 0; i < count; ++i)
      target[i] = static_cast<T>(load<Stored>(bytes, first + i * stride));
  }

  enum class Storage { Computed, F32, I8, F64, F16, BF16, I16, I32, I64 };
  Elements() = default;

  double loadUncommon(int64_t index) const;

  Storage storage = Storage::Computed;
  bool splat = false;
  const char *bytes = nullptr;
  std::shared_ptr<std::vector<double>> computed;
};

/// The value of a scalar op, rounded to its result type. Fails on an op that
/// the evaluator does not know.
std::optional<double> evaluateScalarOp(Operation *op,
                                       ArrayRef<double> operands);

/// Whether the evaluator knows a constant or scalar op, given its values.
bool isEvaluable(Operation *op);

/// The values that a scalar in the body of an elementwise op takes over
/// `shape`, the start of the op's result. Fails if it depends on more than
/// constants.
std::optional<std::vector<double>>
evaluateInBody(linalg::LinalgOp op, Value value, ArrayRef<int64_t> shape);

/// The row-major elements of a scalar or tensor for which isConstant holds.
std::optional<Elements> evaluate(Value value);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANALYSIS_EVALUATOR_H
