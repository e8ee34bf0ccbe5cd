//===- Reference.cpp - The runtime's arithmetic, written naively ----------===//

#include "Reference.h"

#include <algorithm>

namespace qrt::test {

template <typename Body>
static auto withType(qrt_dtype dtype, Body body) {
  if (dtype == QRT_F32)
    return body(float());
  if (dtype == QRT_I32)
    return body(int32_t());
  if (dtype == QRT_I64)
    return body(int64_t());
  if (dtype == QRT_I16)
    return body(int16_t());
  // A tensor of f16 shows its bits.
  if (dtype == QRT_U16 || dtype == QRT_F16)
    return body(uint16_t());
  return dtype == QRT_I8 ? body(int8_t()) : body(uint8_t());
}

Tensor::Tensor(qrt_dtype dtype, Shape shape, double value)
    : dtype(dtype), shape(std::move(shape)) {
  int64_t count = size();
  bytes.resize(count * withType(dtype, [](auto zero) { return sizeof(zero); }));
  for (int64_t index = 0; index < count; ++index)
    set(index, value);
}

Tensor::Tensor(qrt_dtype dtype, Shape shape, const std::vector<double> &values)
    : Tensor(dtype, std::move(shape)) {
  for (int64_t index = 0; index < size(); ++index)
    set(index, values[index % values.size()]);
}

int64_t Tensor::size() const {
  int64_t count = 1;
  for (int64_t extent : shape)
    count *= extent;
  return count;
}

double Tensor::operator[](int64_t index) const {
  return withType(dtype, [&](auto zero) {
    return double(
        reinterpret_cast<const decltype(zero) *>(bytes.data())[index]);
  });
}

void Tensor::set(int64_t index, double value) {
  withType(dtype, [&](auto zero) {
    reinterpret_cast<decltype(zero) *>(bytes.data())[index] =
        decltype(zero)(value);
  });
}

const qrt_tensor *Tensor::abi() const {
  if (dtype == QRT_NONE)
    return nullptr;
  view = {const_cast<char *>(bytes.data()), dtype, int32_t(shape.size()), {}};
  std::copy(shape.begin(), shape.end(), view.shape);
  return &view;
}

qrt_encoding plainEncoding(qrt_dtype dtype) {
  for (qrt_encoding encoding : {kSigned, kUnsigned, kSigned16, kUnsigned16})
    if (encoding.dtype == dtype)
      return encoding;
  return kAbsent;
}

int encode(float value, const qrt_encoding &encoding, int32_t rounding) {
  if (std::isnan(value))
    return encoding.zero_point;
  float scaled = rounding & QRT_ROUND_DIVIDE ? value / encoding.scale
                                             : value * (1 / encoding.scale);
  double q = rounding & QRT_ROUND_TIES_AWAY ? std::round(scaled)
                                            : std::nearbyint(scaled);
  return int(
      std::clamp<double>(q + encoding.zero_point, encoding.min, encoding.max));
}

static double centered(double value, const qrt_encoding &encoding) {
  return encoding.dtype == QRT_F32 ? value : value - encoding.zero_point;
}

float decode(double value, const qrt_encoding &encoding) {
  return encoding.dtype == QRT_F32
             ? float(value)
             : float(centered(value, encoding)) * encoding.scale;
}

static double stored(float y, const qrt_encoding &encoding, int32_t rounding) {
  return encoding.dtype == QRT_F32 ? y : encode(y, encoding, rounding);
}

double finish(float y, const qrt_epilogue &epilogue, int32_t rounding,
              const Tensor &residual, int64_t index) {
  if (residual.abi())
    y += decode(residual[index], epilogue.residual);
  return stored(std::clamp(y, epilogue.clamp_min, epilogue.clamp_max),
                epilogue.output, rounding);
}

/// Replaces kernel extents of 0 by the window that they stand for.
static qrt_window resolve(qrt_window window, const Shape &input) {
  for (int axis : {0, 1})
    if (window.kernel[axis] == 0) {
      window.kernel[axis] = int32_t(input[axis + 1]);
      window.dilation[axis] = 1;
      window.pad_before[axis] = window.pad_after[axis] = 0;
    }
  return window;
}

Shape windowedShape(const Shape &input, const qrt_window &given,
                    int64_t channels) {
  qrt_window window = resolve(given, input);
  Shape shape = {input[0], 0, 0, channels};
  for (int axis : {0, 1})
    for (int64_t start = -window.pad_before[axis];
         start + (window.kernel[axis] - 1) * window.dilation[axis] <
         input[axis + 1] + window.pad_after[axis];
         start += window.stride[axis])
      ++shape[axis + 1];
  return shape;
}

/// Calls visit(tap, input pixel) for the window of output element `index`.
template <typename Visit>
static void forEachTap(const Shape &input, const Shape &output,
                       const qrt_window &given, int64_t index, Visit visit) {
  qrt_window window = resolve(given, input);
  int64_t pixel = index / output[3];
  int64_t image = pixel / output[2] / output[1];
  int64_t top =
      pixel / output[2] % output[1] * window.stride[0] - window.pad_before[0];
  int64_t left = pixel % output[2] * window.stride[1] - window.pad_before[1];
  for (int64_t i = 0; i < window.kernel[0]; ++i)
    for (int64_t j = 0; j < window.kernel[1]; ++j) {
      int64_t y = top + i * window.dilation[0],
              x = left + j * window.dilation[1];
      if (y >= 0 && y < input[1] && x >= 0 && x < input[2])
        visit(i * window.kernel[1] + j, (image * input[1] + y) * input[2] + x);
    }
}

// Sums are doubles, which hold every integer sum of these tests exactly.

Tensor referenceConv2d(const WeightedLayer &layer) {
  const Shape &in = layer.input.shape, &filter = layer.weight.shape;
  Tensor output(layer.epilogue.output.dtype,
                windowedShape(in, layer.window, filter[0]));
  for (int64_t index = 0; index < output.size(); ++index) {
    int64_t n = index % filter[0], group = n / (filter[0] / layer.groups);
    double sum = layer.bias.dtype == QRT_I32 ? layer.bias[n] : 0;
    forEachTap(
        in, output.shape, layer.window, index, [&](int64_t tap, int64_t pixel) {
          for (int64_t c = 0; c < filter[3]; ++c)
            sum +=
                centered(layer.input[pixel * in[3] + group * filter[3] + c],
                         layer.encoding) *
                layer.weight[(n * filter[1] * filter[2] + tap) * filter[3] + c];
        });
    float y = float(sum);
    if (layer.scales.abi()) {
      float scale = layer.rowScales.abi()
                        ? float(layer.rowScales[index / filter[0]])
                        : layer.encoding.scale;
      y *= scale * float(layer.scales[n]);
    }
    if (layer.bias.dtype == QRT_F32)
      y += float(layer.bias[n]);
    output.set(index, finish(y, layer.epilogue, layer.rounding, layer.residual,
                             index));
  }
  return output;
}

Tensor referenceMatmul(const qrt_matmul_desc &desc, const Tensor &lhs,
                       const Tensor &rhs, const Tensor &residual) {
  int64_t rows = lhs.shape[1], depth = lhs.shape[2], columns = rhs.shape[2];
  Tensor output(desc.epilogue.output.dtype, {lhs.shape[0], rows, columns});
  for (int64_t index = 0; index < output.size(); ++index) {
    int64_t row = index / columns;
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k)
      sum += centered(lhs[row * depth + k], desc.lhs) *
             centered(rhs[(row / rows * depth + k) * columns + index % columns],
                      desc.rhs);
    float y = float(sum);
    if (lhs.dtype != QRT_F32)
      y *= desc.lhs.scale * desc.rhs.scale;
    output.set(index, finish(y, desc.epilogue, desc.rounding, residual, index));
  }
  return output;
}

Tensor referenceMaxPool(const qrt_pool2d_desc &desc, const Tensor &input) {
  int64_t channels = input.shape[3];
  Tensor output(input.dtype, windowedShape(input.shape, desc.window, channels));
  for (int64_t index = 0; index < output.size(); ++index) {
    double best = input.dtype == QRT_F32
                      ? -INFINITY
                      : float(plainEncoding(input.dtype).min);
    forEachTap(input.shape, output.shape, desc.window, index,
               [&](int64_t, int64_t pixel) {
                 double value = input[pixel * channels + index % channels];
                 if (std::isnan(value) || value > best)
                   best = value;
               });
    output.set(index, best);
  }
  return output;
}

Tensor referenceAveragePool(const qrt_pool2d_desc &desc, const Tensor &input) {
  int64_t channels = input.shape[3];
  Tensor output(desc.output.dtype,
                windowedShape(input.shape, desc.window, channels));
  for (int64_t index = 0; index < output.size(); ++index) {
    double sum = 0;
    forEachTap(input.shape, output.shape, desc.window, index,
               [&](int64_t, int64_t pixel) {
                 sum += centered(input[pixel * channels + index % channels],
                                 desc.input);
               });
    float y = input.dtype == QRT_F32
                  ? float(sum) / desc.divisor
                  : float(sum) * (desc.input.scale / desc.divisor);
    output.set(index, stored(y, desc.output, desc.rounding));
  }
  return output;
}

} // namespace qrt::test
