//===- Reference.h - The runtime's arithmetic, written naively --*- C++ -*-===//
//
// Follows docs/internals/runtime.md and shares no code with the runtime.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_TEST_REFERENCE_H
#define QRT_TEST_REFERENCE_H

#include "qrt/cpu.h"

#include <cmath>
#include <memory>
#include <vector>

namespace qrt::test {

using ContextPtr = std::unique_ptr<qrt_context, void (*)(qrt_context *)>;
using LayerPtr = std::unique_ptr<qrt_layer, void (*)(qrt_layer *)>;
using Shape = std::vector<int64_t>;

constexpr qrt_encoding kAbsent = {QRT_NONE, 0, 0, 0, 0};
constexpr qrt_encoding kFloat = {QRT_F32, 0, 0, 0, 0};
constexpr qrt_encoding kSigned = {QRT_I8, 1, 0, -128, 127};
constexpr qrt_encoding kUnsigned = {QRT_U8, 1, 0, 0, 255};
constexpr qrt_encoding kSigned16 = {QRT_I16, 1, 0, -32768, 32767};
constexpr qrt_encoding kUnsigned16 = {QRT_U16, 1, 0, 0, 65535};
constexpr qrt_epilogue kPlainFloat = {kAbsent, -INFINITY, INFINITY, kFloat};
constexpr qrt_window kOnePixel = {{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}};

/// A tensor that owns exactly its bytes, so that ASan sees any overrun. An
/// empty one has null data, and one of type QRT_NONE stands for a null pointer.
class Tensor {
public:
  Tensor() = default;
  Tensor(qrt_dtype dtype, Shape shape, double value = 77);
  Tensor(qrt_dtype dtype, Shape shape, const std::vector<double> &values);

  int64_t size() const;
  double operator[](int64_t index) const;
  void set(int64_t index, double value);
  const qrt_tensor *abi() const;

  qrt_dtype dtype = QRT_NONE;
  Shape shape;

private:
  std::vector<char> bytes;
  mutable qrt_tensor view;
};

/// A convolution, or a linear layer seen as one over [M, 1, 1, K].
struct WeightedLayer {
  qrt_encoding encoding = kFloat;
  qrt_window window = kOnePixel;
  int32_t groups = 1;
  qrt_epilogue epilogue = kPlainFloat;
  int32_t rounding = 0;
  Tensor input, weight, scales, bias, rowScales, residual;
};

/// The encoding with unit scale and the whole range of an integer type.
qrt_encoding plainEncoding(qrt_dtype dtype);

int encode(float value, const qrt_encoding &encoding, int32_t rounding = 0);
float decode(double value, const qrt_encoding &encoding);
/// Element `index` of the output, from `y` with its bias.
double finish(float y, const qrt_epilogue &epilogue, int32_t rounding,
              const Tensor &residual, int64_t index);

/// The shape that `window` makes of [B, H, W, C], with `channels` channels.
Shape windowedShape(const Shape &input, const qrt_window &window,
                    int64_t channels);

Tensor referenceConv2d(const WeightedLayer &layer);
Tensor referenceMatmul(const qrt_matmul_desc &desc, const Tensor &lhs,
                       const Tensor &rhs, const Tensor &residual);
Tensor referenceMaxPool(const qrt_pool2d_desc &desc, const Tensor &input);
Tensor referenceAveragePool(const qrt_pool2d_desc &desc, const Tensor &input);

} // namespace qrt::test

#endif // QRT_TEST_REFERENCE_H
