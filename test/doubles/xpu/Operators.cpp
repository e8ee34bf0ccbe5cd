//===- Operators.cpp - The XPU double's simple operators ------------------===//

#include "Machine.h"
#include "Numbers.h"

#include <xft/xdnn_plugin.h>

#include <utility>

using namespace qrt::test::xpu;
using Shape = std::vector<int64_t>;

template <typename TX, typename TY, typename Function>
static int transform(Launch launch, const TX *x, TY *y, int64_t len,
                     Function function) {
  x = launch.map(x, len);
  y = launch.map(y, len);
  return launch.submit([=] {
    for (int64_t index = 0; index < len; ++index)
      y[index] = function(x[index]);
  });
}

/// The strides of `shape`, with 0 for an axis of one element.
static Shape stridesOf(const Shape &shape) {
  Shape strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis])
    strides[axis] = shape[axis] == 1 ? 0 : stride;
  return strides;
}

/// Where element `index` of `shape` lies in an array with `strides`.
static int64_t offsetOf(int64_t index, const Shape &shape,
                        const Shape &strides) {
  int64_t offset = 0;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
    offset += index % shape[axis] * strides[axis];
  return offset;
}

static int broadcast(Launch launch, const float *x, const float *y, float *z,
                     const Shape &xshape, const Shape &yshape,
                     float (*function)(float, float)) {
  if (xshape.size() != yshape.size())
    return baidu::xpu::api::INVALID_PARAM;
  Shape shape = xshape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1)
      shape[axis] = yshape[axis];
    launch.require(yshape[axis] == 1 || yshape[axis] == shape[axis]);
  }
  int64_t size = launch.count(shape);
  launch.require((z != x || xshape == shape) && (z != y || yshape == shape));
  x = launch.map(x, launch.count(xshape));
  y = launch.map(y, launch.count(yshape));
  z = launch.map(z, size);
  return launch.submit([=] {
    Shape xstrides = stridesOf(xshape), ystrides = stridesOf(yshape);
    for (int64_t index = 0; index < size; ++index)
      z[index] = function(x[offsetOf(index, shape, xstrides)],
                          y[offsetOf(index, shape, ystrides)]);
  });
}

namespace baidu::xpu::api {

template <>
int constant(Context *context, float *x, int64_t len, float value) {
  return transform({context, "constant"}, x, x, len,
                   [=](float) { return value; });
}

template <>
int copy(Context *context, const float *x, float *y, int64_t len) {
  return transform({context, "copy"}, x, y, len,
                   [](float value) { return value; });
}

template <>
int abs(Context *context, const float *x, float *y, int64_t len) {
  return transform({context, "abs"}, x, y, len,
                   [](float value) { return std::fabs(value); });
}

template <>
int floor(Context *context, const float *x, float *y, int64_t len) {
  return transform({context, "floor"}, x, y, len,
                   [](float value) { return std::floor(value); });
}

template <>
int scale(Context *context, const float *x, float *y, int64_t len,
          bool bias_after_scale, float factor, float bias) {
  return transform({context, "scale"}, x, y, len, [=](float value) {
    return bias_after_scale ? value * factor + bias : (value + bias) * factor;
  });
}

template <typename TX, typename TY>
int cast(Context *context, const TX *x, TY *y, int64_t len) {
  return transform({context, "cast"}, x, y, len, [](TX value) {
    if constexpr (std::is_same_v<TY, float16>)
      return toHalf(value);
    else if constexpr (std::is_same_v<TY, float>)
      return toFloat(value);
    else if (value >= -128 && value <= 127 && value == std::trunc(value))
      return int8_t(value);
    else
      die("how the device rounds or saturates is unknown", "cast");
  });
}
template int cast(Context *, const float *, float16 *, int64_t);
template int cast(Context *, const float *, int8_t *, int64_t);
template int cast(Context *, const float16 *, float *, int64_t);
template int cast(Context *, const bfloat16 *, float *, int64_t);
template int cast(Context *, const int8_t *, float *, int64_t);
template int cast(Context *, const uint8_t *, float *, int64_t);

template <>
int quantization(Context *context, const float *x, int8_t *y, int64_t len,
                 const float *maxptr) {
  Launch launch(context, "quantization");
  int slots = Context().max_ptr_size();
  maxptr = launch.map(maxptr, slots);
  return transform(launch, x, y, len, [=](float value) {
    return toCode(value, readMaximum(maxptr, slots), 127);
  });
}

template <>
int add(Context *context, const float *x, const float *y, float *z,
        int64_t len) {
  return broadcast({context, "add"}, x, y, z, {len}, {len},
                   [](float a, float b) { return a + b; });
}

template <>
int broadcast_add(Context *context, const float *x, const float *y, float *z,
                  const Shape &xshape, const Shape &yshape) {
  return broadcast({context, "broadcast_add"}, x, y, z, xshape, yshape,
                   [](float a, float b) { return a + b; });
}

template <>
int broadcast_mul(Context *context, const float *x, const float *y, float *z,
                  const Shape &xshape, const Shape &yshape) {
  return broadcast({context, "broadcast_mul"}, x, y, z, xshape, yshape,
                   [](float a, float b) { return a * b; });
}

template <>
int broadcast_div(Context *context, const float *x, const float *y, float *z,
                  const Shape &xshape, const Shape &yshape) {
  return broadcast({context, "broadcast_div"}, x, y, z, xshape, yshape,
                   [](float a, float b) { return a / b; });
}

template <>
int broadcast_max(Context *context, const float *x, const float *y, float *z,
                  const Shape &xshape, const Shape &yshape) {
  return broadcast({context, "broadcast_max"}, x, y, z, xshape, yshape,
                   [](float a, float b) { return std::fmax(a, b); });
}

template <>
int broadcast_min(Context *context, const float *x, const float *y, float *z,
                  const Shape &xshape, const Shape &yshape) {
  return broadcast({context, "broadcast_min"}, x, y, z, xshape, yshape,
                   [](float a, float b) { return std::fmin(a, b); });
}

template <>
int reduce_max(Context *context, const float *x, float *y, const Shape &xshape,
               const Shape &rdims) {
  Launch launch(context, "reduce_max");
  Shape yshape = xshape;
  for (int64_t axis : rdims) {
    if (size_t(axis) >= xshape.size())
      return INVALID_PARAM;
    yshape[axis] = 1;
  }
  int64_t size = launch.count(xshape), kept = launch.count(yshape);
  launch.require(x != y);
  x = launch.map(x, size);
  y = launch.map(y, kept);
  return launch.submit([=] {
    Shape strides = stridesOf(yshape);
    std::fill_n(y, kept, -INFINITY);
    for (int64_t index = 0; index < size; ++index) {
      float &largest = y[offsetOf(index, xshape, strides)];
      largest = std::fmax(largest, x[index]);
    }
  });
}

template <typename T>
int transpose(Context *context, const T *x, T *y, const Shape &xshape,
              const Shape &permute) {
  Launch launch(context, "transpose");
  Shape left = xshape, yshape, strides;
  for (int64_t axis : permute) {
    if (size_t(axis) >= xshape.size())
      return INVALID_PARAM;
    // An axis that comes twice has no extent left.
    yshape.push_back(std::exchange(left[axis], 0));
    strides.push_back(stridesOf(xshape)[axis]);
  }
  int64_t size = launch.count(yshape);
  launch.require(x != y && yshape.size() == xshape.size());
  x = launch.map(x, size);
  y = launch.map(y, size);
  return launch.submit([=] {
    for (int64_t index = 0; index < size; ++index)
      y[index] = x[offsetOf(index, yshape, strides)];
  });
}
template int transpose(Context *, const float *, float *, const Shape &,
                       const Shape &);
template int transpose(Context *, const int8_t *, int8_t *, const Shape &,
                       const Shape &);

} // namespace baidu::xpu::api

namespace baidu::xpu::xftkernel {

template <typename TX, typename TSCALE>
int xft_quant2d_per_channel(api::Context *context, const TX *x,
                            const TSCALE *scale_in, int8_t *y,
                            TSCALE *scale_out, int64_t rows, int64_t columns) {
  Launch launch(context, "xft_quant2d_per_channel");
  int64_t size = launch.count({rows, columns});
  launch.require(columns < 32768 && !scale_in);
  x = launch.map(x, size);
  y = launch.map(y, size);
  scale_out = launch.map(scale_out, columns);
  return launch.submit([=] {
    std::fill_n(scale_out, columns, 1e-30f);
    for (int64_t index = 0; index < size; ++index) {
      float &largest = scale_out[index % columns];
      largest = std::fmax(largest, std::fabs(toFloat(x[index])));
    }
    for (int64_t index = 0; index < size; ++index)
      y[index] = toCode(toFloat(x[index]), scale_out[index % columns], 127);
  });
}
template int xft_quant2d_per_channel(api::Context *, const float16 *,
                                     const float *, int8_t *, float *, int64_t,
                                     int64_t);
template int xft_quant2d_per_channel(api::Context *, const bfloat16 *,
                                     const float *, int8_t *, float *, int64_t,
                                     int64_t);

} // namespace baidu::xpu::xftkernel
