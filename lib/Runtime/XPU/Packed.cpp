//===- Packed.cpp - Int8 weights beside a float input ---------------------===//
//
// XDNN's weight-only product reads and writes f16. So that neither can
// overflow, each row of the input is divided by its largest magnitude, and each
// channel of the weights by the sum of its magnitudes. Both are undone in f32.
//
//===----------------------------------------------------------------------===//

#include "XPU/Layer.h"

using namespace qrt;
using namespace qrt::xpu;

/// No f16 product exceeds this.
static constexpr float kLargestProduct = 0x1p15f;

static qrt_status uploadMatrix(Context &context, const PackedSource &source,
                               Layer &layer) {
  int64_t columns = layer.spec.outputChannels, depth = layer.spec.inputChannels;
  Buffer scratch;
  QRT_TRY(scratch.reserve(context, columns * sizeof(float)));
  // For each channel, the product's real unit over the weight's scale.
  auto *units = scratch.data<float>();

  int bits = source.bits(0);
  QRT_TRY(uploadFilled<int8_t>(
      context, layer.weights, columns * depth, [&](int8_t *weights) {
        for (int64_t n = 0; n < columns; ++n) {
          const uint8_t *stream = source.codesOf(n);
          int64_t magnitudes = 1;
          for (int64_t k = 0; k < depth; ++k, ++weights) {
            *weights = int8_t(readCode(stream, bits, k) - (1 << (bits - 1)));
            magnitudes += std::abs(*weights);
          }
          units[n] = float(magnitudes) / kLargestProduct;
        }
      }));
  QRT_TRY(
      uploadValues<float>(context, layer.channelMaxima, columns,
                          [&](int64_t n) { return kLargestCode / units[n]; }));
  return uploadValues<float>(
      context, layer.channelFactors, columns,
      [&](int64_t n) { return source.scale(n, 0) * units[n]; });
}

qrt_status Layer::prepare(Context &context, const PackedSource &source) {
  if (source.groupCount() > 1 || source.zeroPoints || source.permutation)
    return context.refuse(QRT_UNSUPPORTED, "an XPU needs a matrix without %s",
                          source.zeroPoints    ? "zero points"
                          : source.permutation ? "a permutation"
                                               : "groups");
  return spec.inputChannels == 0 ? QRT_OK
                                 : uploadMatrix(context, source, *this);
}

qrt_status Layer::runPacked(Context &context, const LayerCall &call) const {
  if (call.spec.isInteger())
    return context.refuse(QRT_UNSUPPORTED,
                          "an XPU needs an input of f32, but got i8");
  QRT_TRY(checkEpilogue(context, call.spec.epilogue));
  int64_t m = call.geometry.batch, n = spec.outputChannels,
          k = spec.inputChannels;
  WorkspacePlan plan;
  int64_t rowMaximaAt = plan.add({m, sizeof(float)});
  int64_t floatsAt = plan.add({m, k, sizeof(float)});
  int64_t halvesAt = plan.add({m, k, sizeof(float16)});
  int64_t productAt = plan.add({m, n, sizeof(float16)});

  auto multiply = [&](const Matrix &product, char *workspace) {
    float *rowMaxima = arrayAt(workspace, rowMaximaAt);
    float *floats = arrayAt(workspace, floatsAt);
    auto *halves = arrayAt<float16>(workspace, halvesAt);
    auto *halfProduct = arrayAt<float16>(workspace, productAt);

    Matrix input = {context, dataOf<float>(call.input), m, k};
    QRT_TRY(input.findLargest(/*axis=*/1, rowMaxima, floats));
    QRT_XDNN(context, broadcast_div, input.data, rowMaxima, floats,
             input.shape(), Extents{m, 1});
    QRT_XDNN(context, cast, floats, halves, input.size());

    int code = xdnn::gpt_fc_fusion<float16, int8_t, float16, int8_wo_t>(
        context.operators, halves, weights.data<int8_t>(), halfProduct, m, n, k,
        /*x_trans=*/false, /*w_trans=*/true, /*x_maxptr=*/nullptr,
        /*w_maxptr=*/nullptr, /*y_maxptr=*/nullptr, /*ldx=*/k, /*ldw=*/k,
        /*ldy=*/n, /*alpha=*/1, /*beta=*/0, /*bias=*/nullptr,
        xdnn::Activation_t::LINEAR, channelMaxima.data<float>());
    QRT_TRY(context.checkOperator(code, "gpt_fc_fusion"));

    QRT_XDNN(context, cast, halfProduct, product.data, product.size());
    QRT_TRY(product.multiplyColumns(channelFactors.data<float>()));
    return product.multiplyRows(rowMaxima);
  };
  auto compute = [&](const Matrix &product, char *workspace) {
    QRT_TRY(k == 0 ? product.fill(0) : multiply(product, workspace));
    return product.addToColumns(dataOf<float>(call.bias));
  };
  return runProduct(context, call, plan, compute);
}
