//===- LayerChecks.h - Arguments of layers with weights ---------*- C++ -*-===//

#ifndef QRT_COMMON_LAYERCHECKS_H
#define QRT_COMMON_LAYERCHECKS_H

#include "Common/Window.h"

namespace qrt {

/// The largest magnitude of an i16 weight: the difference of two bytes.
constexpr int kLargestWeight = 255;

/// What a linear layer or a convolution is, apart from its weights.
struct LayerSpec {
  enum class Kind { Linear, Conv2d, Packed };

  bool isInteger() const { return isQuantizedType(input.dtype); }

  Kind kind = Kind::Linear;
  qrt_encoding input = {};
  int64_t inputChannels = 0;
  int64_t outputChannels = 0;
  int32_t groups = 1;
  bool hasRowScales = false;
  qrt_window window = {};
  qrt_epilogue epilogue = {};
  int32_t rounding = 0;
};

/// What the layers of all runtimes have in common.
struct PreparedLayer : qrt_layer {
  LayerSpec spec;
  int32_t device = 0;
};

/// The arguments of linear_prepare or conv2d_prepare. All but the weight are
/// optional.
struct DenseSource {
  /// The bias if it is added after the scales, else null.
  const qrt_tensor *floatBias() const {
    return bias && bias->dtype == QRT_F32 ? bias : nullptr;
  }

  const qrt_tensor *weight, *scales, *bias;
};

/// The arguments of a call that runs a layer. All but the input and the output
/// are optional, and only a packed layer takes a bias here.
struct LayerCall {
  const qrt_tensor *input, *rowScales, *bias, *residual, *output;
  /// The layer's, or what the descriptor of a call makes of a packed layer's.
  LayerSpec spec = {};
  /// The checks below find this.
  Geometry geometry = {};
};

/// Fills the fields of `spec` that a descriptor has.
qrt_status readLinearDescriptor(const Checker &check,
                                const qrt_linear_desc *given, LayerSpec &spec);

// These check the arguments of a prepare call, and fill `spec`.
qrt_status checkPrepare(const Checker &check, const qrt_linear_desc *given,
                        const DenseSource &source, LayerSpec &spec);
qrt_status checkPrepare(const Checker &check, const qrt_conv2d_desc *given,
                        const DenseSource &source, LayerSpec &spec);

// These check the tensors of `call` against its spec, and fill its geometry.
qrt_status checkLinear(const Checker &check, LayerCall &call);
qrt_status checkConv2d(const Checker &check, LayerCall &call);

qrt_status checkLayerDevice(const Checker &check, const PreparedLayer &layer);
/// Checks that `handle` is a layer of this kind, and of the context's runtime
/// and device.
qrt_status checkLayer(const Checker &check, const qrt_layer *handle,
                      LayerSpec::Kind kind);

/// Like runCall, for a call on a layer: returns body(context, checker, layer).
template <typename Context, typename Layer, typename Body>
qrt_status runLayerCall(qrt_context *handle, const char *name,
                        const qrt_layer *layer, LayerSpec::Kind kind,
                        Body body) {
  return runCall<Context>(
      handle, name, [&](Context &context, const Checker &check) -> qrt_status {
        QRT_TRY(checkLayer(check, layer, kind));
        return body(context, check, *static_cast<const Layer *>(layer));
      });
}

} // namespace qrt

#endif // QRT_COMMON_LAYERCHECKS_H
