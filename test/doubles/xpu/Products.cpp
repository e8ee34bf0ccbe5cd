//===- Products.cpp - The XPU double's matrix products --------------------===//

#include "Machine.h"
#include "Numbers.h"

using namespace qrt::test::xpu;
using Shape = std::vector<int64_t>;

namespace {
/// A matrix [rows, k] whose rows are `ld` apart, or its transpose.
struct Operand {
  int64_t span(Launch &launch) const {
    int64_t lines = isTransposed ? k : rows, length = isTransposed ? rows : k;
    launch.require(length > 0 && ld >= length);
    return launch.count({lines, ld}) - ld + length;
  }
  int64_t offset(int64_t row, int64_t index) const {
    return isTransposed ? index * ld + row : row * ld + index;
  }

  int64_t rows, k, ld;
  bool isTransposed;
};

/// What turns a sum of products of codes into a real result.
struct Dequantizer {
  Dequantizer(Launch &launch, const float *xMax, const float *wMax,
              const float *scale, const float *bias, int64_t channels)
      : xMax(launch.map(xMax, slots)), wMax(launch.map(wMax, slots)),
        scale(launch.mapOptional(scale, channels)),
        bias(launch.mapOptional(bias, channels)) {}

  float operator()(int64_t sum, int64_t channel) const {
    float y = float(sum) * (readMaximum(xMax, slots) *
                            readMaximum(wMax, slots) / (127 * 127));
    return y * (scale ? scale[channel] : 1) + (bias ? bias[channel] : 0);
  }

  int slots = baidu::xpu::api::Context().max_ptr_size();
  const float *xMax, *wMax, *scale, *bias;
};
} // namespace

template <typename T>
static int64_t dot(const T *x, const Operand &left, int64_t row,
                   const int8_t *w, const Operand &right, int64_t column) {
  int64_t sum = 0, xStep = left.offset(0, 1), wStep = right.offset(0, 1);
  x += left.offset(row, 0);
  w += right.offset(column, 0);
  for (int64_t index = 0; index < left.k; ++index)
    sum += x[index * xStep] * w[index * wStep];
  return sum;
}

/// The double knows these arguments only in their neutral form.
static void requirePlain(const char *name, bool isPlain) {
  if (!isPlain)
    die("no known caller passes such arguments", name);
}

namespace baidu::xpu::api {

template <>
int fc_fusion<int8_t, int8_t, float, int8_t>(
    Context *context, const int8_t *x, const int8_t *w, float *y, int64_t m,
    int64_t n, int64_t k, bool x_trans, bool w_trans, const float *x_maxptr,
    const float *w_maxptr, float *y_maxptr, int64_t ldx, int64_t ldw,
    int64_t ldy, float alpha, float beta, const float *bias,
    const Activation_t &, const float *scale) {
  requirePlain("fc_fusion", !y_maxptr && alpha == 1 && beta == 0);
  Launch launch(context, "fc_fusion");
  Operand left = {m, k, ldx, x_trans}, right = {n, k, ldw, !w_trans},
          result = {m, n, ldy, false};
  x = launch.map(x, left.span(launch));
  w = launch.map(w, right.span(launch));
  y = launch.map(y, result.span(launch));
  Dequantizer dequantize(launch, x_maxptr, w_maxptr, scale, bias, n);
  return launch.submit([=] {
    for (int64_t i = 0; i < m; ++i)
      for (int64_t j = 0; j < n; ++j)
        y[result.offset(i, j)] = dequantize(dot(x, left, i, w, right, j), j);
  });
}

/// Reduces the whole input to 15-bit integers with one maximum.
template <>
int gpt_fc_fusion<float16, int8_t, float16, int8_wo_t>(
    Context *context, const float16 *x, const int8_t *w, float16 *y, int64_t m,
    int64_t n, int64_t k, bool x_trans, bool w_trans, const float *x_maxptr,
    const float *w_maxptr, float *y_maxptr, int64_t ldx, int64_t ldw,
    int64_t ldy, float alpha, float beta, const float *bias,
    const Activation_t &, const float *scale) {
  constexpr float kLimit = 16383;
  requirePlain("gpt_fc_fusion", !x_maxptr && !w_maxptr && !y_maxptr &&
                                    alpha == 1 && beta == 0 && !x_trans &&
                                    ldx == k);
  Launch launch(context, "gpt_fc_fusion");
  Operand left = {m, k, ldx, x_trans}, right = {n, k, ldw, !w_trans},
          result = {m, n, ldy, false};
  x = launch.map(x, left.span(launch));
  w = launch.map(w, right.span(launch));
  y = launch.map(y, result.span(launch));
  scale = launch.map(scale, n);
  bias = launch.mapOptional(bias, n);
  return launch.submit([=] {
    float largest = 1e-30f;
    for (int64_t index = 0; index < m * k; ++index)
      largest = std::fmax(largest, std::fabs(toFloat(x[index])));
    std::vector<int16_t> codes(m * k);
    for (int64_t index = 0; index < m * k; ++index)
      codes[index] = toCode(toFloat(x[index]), largest, kLimit);
    for (int64_t i = 0; i < m; ++i)
      for (int64_t j = 0; j < n; ++j) {
        float sum = float(dot(codes.data(), left, i, w, right, j));
        y[result.offset(i, j)] = toHalf(
            sum * (largest / kLimit) * (scale[j] / 127) + (bias ? bias[j] : 0));
      }
  });
}

template <>
int conv2d_fusion<int8_t, int8_t, float, int8_t>(
    Context *context, const int8_t *x, const int8_t *weight, float *y,
    int64_t n, int64_t c, int64_t h, int64_t w, int64_t f, const Shape &ksize,
    const Shape &stride, const Shape &pad, const Shape &dilation, int64_t group,
    const float *x_maxptr, const float *weight_maxptr, float *y_maxptr,
    bool is_nchw, const float *bias, const float *branch, const Activation_t &,
    const float *branch_maxptr, const float *scale) {
  requirePlain("conv2d_fusion", is_nchw && !y_maxptr && !branch &&
                                    !branch_maxptr && pad.size() == 4);
  if (ksize.size() != 2 || stride.size() != 2 || dilation.size() != 2 ||
      stride[0] < 1 || stride[1] < 1 || group < 1)
    return INVALID_PARAM;
  Launch launch(context, "conv2d_fusion");
  launch.require(c % group == 0 && f % group == 0);
  auto slide = [&](int axis, int64_t extent) {
    int64_t before = pad[2 * axis], after = pad[2 * axis + 1];
    int64_t room =
        before + extent + after - (ksize[axis] - 1) * dilation[axis] - 1;
    launch.require(before >= 0 && after >= 0 && dilation[axis] > 0 &&
                   room >= 0);
    return room / stride[axis] + 1;
  };
  int64_t oh = slide(0, h), ow = slide(1, w), depth = c / group;
  int64_t size = launch.count({n, f, oh, ow});
  x = launch.map(x, launch.count({n, c, h, w}));
  weight = launch.map(weight, launch.count({f, depth, ksize[0], ksize[1]}));
  y = launch.map(y, size);
  Dequantizer dequantize(launch, x_maxptr, weight_maxptr, scale, bias, f);
  return launch.submit([=] {
    for (int64_t index = 0; index < size; ++index) {
      int64_t filter = index / (oh * ow) % f, image = index / (f * oh * ow);
      int64_t top = index / ow % oh * stride[0] - pad[0];
      int64_t left = index % ow * stride[1] - pad[2];
      const int8_t *planes =
          x + (image * c + filter / (f / group) * depth) * h * w;
      const int8_t *taps = weight + filter * depth * ksize[0] * ksize[1];
      int64_t sum = 0;
      for (int64_t plane = 0; plane < depth; ++plane)
        for (int64_t i = 0; i < ksize[0]; ++i)
          for (int64_t j = 0; j < ksize[1]; ++j, ++taps) {
            int64_t row = top + i * dilation[0],
                    column = left + j * dilation[1];
            if (row >= 0 && row < h && column >= 0 && column < w)
              sum += planes[(plane * h + row) * w + column] * *taps;
          }
      y[index] = dequantize(sum, filter);
    }
  });
}

} // namespace baidu::xpu::api
