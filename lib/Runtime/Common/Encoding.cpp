//===- Encoding.cpp - Encodings as kernels take them ----------------------===//

#include "Common/Encoding.h"
#include "Common/Tensor.h"
#include "qrt/cpu.h"

#include <algorithm>

using namespace qrt;

Decoder qrt::makeDecoder(const qrt_encoding &encoding) {
  if (!isQuantizedType(encoding.dtype))
    return {};
  int32_t flip = encoding.dtype == QRT_I8    ? 128
                 : encoding.dtype == QRT_U16 ? -32768
                                             : 0;
  return {int32_t(elementBytes(encoding.dtype)), flip,
          encoding.zero_point + flip, encoding.scale};
}

Encoder qrt::makeEncoder(const qrt_encoding &encoding, int32_t rounding) {
  if (!isQuantizedType(encoding.dtype))
    return {};
  return {int32_t(elementBytes(encoding.dtype)),
          rounding,
          encoding.scale,
          1 / encoding.scale,
          float(encoding.min - encoding.zero_point),
          float(encoding.max - encoding.zero_point),
          encoding.zero_point};
}

Epilogue qrt::makeEpilogue(const qrt_epilogue &epilogue, int32_t rounding) {
  // Scaling is monotonic, so clamping before it equals clamping after it to
  // the scaled bounds, and two clamps in a row are one.
  Encoder encoder = makeEncoder(epilogue.output, rounding);
  auto scaled = [encoder](float bound) {
    return std::clamp(encoder.rounding & QRT_ROUND_DIVIDE
                          ? bound / encoder.scale
                          : bound * encoder.inverseScale,
                      encoder.low, encoder.high);
  };
  encoder.low = scaled(epilogue.clamp_min);
  encoder.high = scaled(epilogue.clamp_max);
  return {epilogue.residual.dtype,
          makeDecoder(epilogue.residual),
          epilogue.output.dtype,
          encoder,
          epilogue.clamp_min,
          epilogue.clamp_max,
          (rounding & QRT_CPU_NAN_TO_MIN) != 0};
}

int64_t qrt::largestCentered(const qrt_encoding &encoding) {
  auto [lowest, highest] = valuesOf(encoding.dtype);
  return std::max(encoding.zero_point - lowest, highest - encoding.zero_point);
}
