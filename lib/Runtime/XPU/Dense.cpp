//===- Dense.cpp - Linear layers and convolutions of int8 -----------------===//

#include "XPU/Layer.h"

#include <cinttypes>

using namespace qrt;
using namespace qrt::xpu;

/// This many products of bytes fit int32.
static constexpr int64_t kLargestDepth = INT32_MAX / (128 * 128);

static qrt_status checkSupported(Context &context, const LayerSpec &spec,
                                 const qrt_tensor &weight, int64_t depth) {
  if (spec.input.dtype != QRT_I8 || weight.dtype != QRT_I8)
    return context.refuse(
        QRT_UNSUPPORTED,
        "an XPU needs an input and weights of i8, but got %s and %s",
        typeName(spec.input.dtype), typeName(weight.dtype));
  if (spec.input.zero_point != 0)
    return context.refuse(QRT_UNSUPPORTED,
                          "an XPU needs the input zero point 0, but got %d",
                          spec.input.zero_point);
  if (depth > kLargestDepth)
    return context.refuse(QRT_UNSUPPORTED,
                          "an XPU sums at most %" PRId64
                          " products, but got %" PRId64,
                          kLargestDepth, depth);
  return checkEpilogue(context, spec.epilogue);
}

/// Uploads [N, taps, channels] as [N, channels, taps].
static qrt_status uploadWeights(Context &context, const qrt_tensor &weight,
                                int64_t depth, Layer &layer) {
  int64_t size = countElements(weight),
          channels = weight.shape[weight.rank - 1];
  if (depth == channels)
    return layer.weights.upload(context, weight.data, size);
  int64_t taps = depth / channels;
  const auto *given = dataOf<int8_t>(&weight);
  return uploadFilled<int8_t>(
      context, layer.weights, size, [&](int8_t *filters) {
        for (int64_t first = 0; first < size; first += depth)
          for (int64_t tap = 0; tap < taps; ++tap)
            for (int64_t channel = 0; channel < channels; ++channel)
              filters[first + channel * taps + tap] = *given++;
      });
}

static qrt_status uploadBias(Context &context, const qrt_tensor &bias,
                             const float *scales, Layer &layer) {
  const LayerSpec &spec = layer.spec;
  int64_t columns = spec.outputChannels;
  if (bias.dtype == QRT_F32)
    return (spec.hasRowScales ? layer.lateBias : layer.earlyBias)
        .upload(context, &bias);
  return uploadValues<float>(context, layer.earlyBias, columns, [&](int64_t n) {
    return float(dataOf<int32_t>(&bias)[n]) * (spec.input.scale * scales[n]);
  });
}

/// XDNN computes sum * input max * weight max * channel max / 127^2. Weights
/// with a scale for each channel have the weight max 1.
qrt_status Layer::prepare(Context &context, const DenseSource &source) {
  const qrt_tensor &weight = *source.weight, *bias = source.bias;
  int64_t columns = spec.outputChannels;
  int64_t depth = columns == 0 ? 0 : countElements(weight) / columns;
  QRT_TRY(checkSupported(context, spec, weight, depth));
  if (depth != 0)
    QRT_TRY(uploadWeights(context, weight, depth, *this));

  int64_t slots = context.operators->max_ptr_size();
  QRT_TRY(
      uploadFilled<float>(context, tensorMaxima, 2 * slots, [&](float *maxima) {
        std::fill_n(maxima, slots, spec.input.scale * kLargestCode);
        std::fill_n(maxima + slots, slots, 1.0f);
      }));
  const auto *scales = dataOf<float>(source.scales);
  QRT_TRY(uploadValues<float>(context, channelMaxima, columns, [&](int64_t n) {
    return scales[n] * kLargestCode;
  }));
  return bias ? uploadBias(context, *bias, scales, *this) : QRT_OK;
}

/// The product of a layer whose input has no elements.
static qrt_status fillWithBias(const Layer &layer, const Matrix &product) {
  QRT_TRY(product.fill(0));
  return product.addToColumns(layer.earlyBias.data<float>());
}

static qrt_status multiply(const Layer &layer, const int8_t *input,
                           const Matrix &product) {
  int64_t k = layer.spec.inputChannels, n = product.columns;
  if (k == 0)
    return fillWithBias(layer, product);
  Context &context = product.context;
  const float *maxima = layer.tensorMaxima.data<float>();
  int code = xdnn::fc_fusion<int8_t, int8_t, float, int8_t>(
      context.operators, input, layer.weights.data<int8_t>(), product.data,
      product.rows, n, k, /*x_trans=*/false, /*w_trans=*/true, maxima,
      maxima + context.operators->max_ptr_size(), /*y_maxptr=*/nullptr,
      /*ldx=*/k, /*ldw=*/k, /*ldy=*/n, /*alpha=*/1, /*beta=*/0,
      layer.earlyBias.data<float>(), xdnn::Activation_t::LINEAR,
      layer.channelMaxima.data<float>());
  return context.checkOperator(code, "fc_fusion");
}

/// Int8 convolution is only known to work with channels first, so the input and
/// the product pass through `planarInput` and `planarProduct`.
static qrt_status convolve(const Layer &layer, const Geometry &geometry,
                           const int8_t *input, int8_t *planarInput,
                           float *planarProduct, const Matrix &product) {
  Context &context = product.context;
  const Axis &y = geometry.y, &x = geometry.x;
  int64_t batch = geometry.batch, channels = geometry.channels;
  QRT_XDNN(context, transpose, input, planarInput,
           Extents{batch, y.input, x.input, channels}, Extents{0, 3, 1, 2});

  const float *maxima = layer.tensorMaxima.data<float>();
  const int32_t *padAfter = layer.spec.window.pad_after;
  int code = xdnn::conv2d_fusion<int8_t, int8_t, float, int8_t>(
      context.operators, planarInput, layer.weights.data<int8_t>(),
      planarProduct, batch, channels, y.input, x.input, product.columns,
      Extents{y.kernel, x.kernel}, Extents{y.stride, x.stride},
      Extents{y.padBefore, padAfter[0], x.padBefore, padAfter[1]},
      Extents{y.dilation, x.dilation}, layer.spec.groups, maxima,
      maxima + context.operators->max_ptr_size(), /*y_maxptr=*/nullptr,
      /*is_nchw=*/true, layer.earlyBias.data<float>(), /*branch=*/nullptr,
      xdnn::Activation_t::LINEAR, /*branch_maxptr=*/nullptr,
      layer.channelMaxima.data<float>());
  QRT_TRY(context.checkOperator(code, "conv2d_fusion"));

  QRT_XDNN(context, transpose, planarProduct, product.data,
           Extents{batch, product.columns, y.output, x.output},
           Extents{0, 2, 3, 1});
  return QRT_OK;
}

qrt_status Layer::runLinear(Context &context, const LayerCall &call) const {
  return runProduct(context, call, {}, [&](const Matrix &product, char *) {
    QRT_TRY(multiply(*this, dataOf<int8_t>(call.input), product));
    QRT_TRY(product.multiplyRows(dataOf<float>(call.rowScales)));
    return product.addToColumns(lateBias.data<float>());
  });
}

qrt_status Layer::runConv2d(Context &context, const LayerCall &call) const {
  WorkspacePlan plan;
  int64_t planarInput = plan.add({countElements(*call.input)});
  int64_t planarProduct =
      plan.add({countElements(*call.output), sizeof(float)});
  auto compute = [&](const Matrix &product, char *workspace) {
    if (countElements(*call.input) == 0)
      return fillWithBias(*this, product);
    return convolve(*this, call.geometry, dataOf<int8_t>(call.input),
                    arrayAt<int8_t>(workspace, planarInput),
                    arrayAt(workspace, planarProduct), product);
  };
  return runProduct(context, call, plan, compute);
}
