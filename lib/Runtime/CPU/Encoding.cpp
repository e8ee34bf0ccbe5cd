//===- Encoding.cpp - Encodings as kernels take them ----------------------===//

#include "CPU/Encoding.h"
#include "Common/Tensor.h"

#include <algorithm>

using namespace qrt::cpu;

Decoder qrt::cpu::makeDecoder(const qrt_encoding &encoding) {
  if (!isByteType(encoding.dtype))
    return {};
  int32_t flip = encoding.dtype == QRT_I8 ? 128 : 0;
  return {flip, encoding.zero_point + flip, encoding.scale};
}

Encoder qrt::cpu::makeEncoder(const qrt_encoding &encoding) {
  if (!isByteType(encoding.dtype))
    return {};
  return {1 / encoding.scale, float(encoding.min - encoding.zero_point),
          float(encoding.max - encoding.zero_point), encoding.zero_point};
}

Epilogue qrt::cpu::makeEpilogue(const qrt_epilogue &epilogue) {
  // Scaling is monotonic, so clamping before it equals clamping after it to
  // the scaled bounds, and two clamps in a row are one.
  Encoder encoder = makeEncoder(epilogue.output);
  auto scaled = [encoder](float bound) {
    return std::clamp(bound * encoder.inverseScale, encoder.low, encoder.high);
  };
  encoder.low = scaled(epilogue.clamp_min);
  encoder.high = scaled(epilogue.clamp_max);
  return {epilogue.residual.dtype, makeDecoder(epilogue.residual),
          epilogue.output.dtype,   encoder,
          epilogue.clamp_min,      epilogue.clamp_max};
}
