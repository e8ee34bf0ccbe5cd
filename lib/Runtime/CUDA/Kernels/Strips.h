//===- Strips.h - From real results to stored ones --------------*- C++ -*-===//
//
// The arithmetic here is that of docs/internals/runtime.md, rounding for
// rounding. Each choice of type or rounding is made once for a strip of quads,
// so that one kernel serves every epilogue at little cost.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CUDA_KERNELS_STRIPS_H
#define QRT_CUDA_KERNELS_STRIPS_H

#include "CUDA/Kernels/Finish.h"
#include "CUDA/Kernels/Quads.h"

#include <type_traits>

namespace qrt::cuda {

/// Quads of a tensor, one below the other.
struct Strip {
  QRT_DEVICE int rowOf(int quad) const { return firstRow + quad * rowStep; }
  QRT_DEVICE bool has(int quad) const { return rowOf(quad) < rows; }
  /// Counting in bytes lets a stride of 32 bits take one multiply-add.
  template <typename T>
  QRT_DEVICE T *addressOf(T *data, int quad) const {
    using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
    return reinterpret_cast<T *>(reinterpret_cast<Byte *>(data + origin) +
                                 stride * (rowOf(quad) * int(sizeof(T))));
  }

  /// The place of the columns in row 0, and the distance between rows.
  int64_t origin, stride;
  int rows, columns, firstRow = 0, rowStep = 1;
  /// Set if the quads are known to be whole and aligned.
  bool isWhole = false;
};

/// Calls visit(quad, element).
template <int Count, typename Visit>
QRT_DEVICE void forEachElement(Visit visit) {
  QRT_UNROLLED
  for (int i = 0; i < Count * kQuad; ++i)
    visit(i / kQuad, i % kQuad);
}

template <typename T>
QRT_DEVICE bool hasWholeQuads(const T *data, const Strip &strip) {
  return strip.isWhole || (isWholeVector(data + strip.origin, strip.columns) &&
                           strip.stride % kQuad == 0);
}

/// Leaves each quad packed in its first words, so that nothing waits for it.
template <typename T, int Count>
QRT_DEVICE void loadStrip(const void *data, const Strip &strip,
                          Words (&quads)[Count]) {
  constexpr int kWords = sizeof(T), kPerWord = kQuad / kWords;
  const T *elements = static_cast<const T *>(data);
  if (!hasWholeQuads(elements, strip))
    return forEachElement<Count>([&](int r, int i) {
      if (strip.has(r) && i < strip.columns)
        quads[r][i / kPerWord] |= uint32_t(strip.addressOf(elements, r)[i])
                                  << i % kPerWord * 8 * kWords;
    });
  QRT_UNROLLED
  for (int r = 0; r < Count; ++r) {
    Vector<uint32_t, kWords> words = {};
    if (strip.has(r))
      words = loadVector<decltype(words)>(strip.addressOf(elements, r));
    QRT_UNROLLED
    for (int i = 0; i < kWords; ++i)
      quads[r][i] = words[i];
  }
}

template <typename T, int Count>
QRT_DEVICE void storeStrip(void *data, const Strip &strip,
                           const Words (&bits)[Count]) {
  T *elements = static_cast<T *>(data);
  if (!hasWholeQuads(elements, strip))
    return forEachElement<Count>([&](int r, int i) {
      if (strip.has(r) && i < strip.columns)
        strip.addressOf(elements, r)[i] = T(bits[r][i]);
    });
  QRT_UNROLLED
  for (int r = 0; r < Count; ++r)
    storeQuad(strip.addressOf(elements, r), bits[r], strip.has(r));
}

/// The low bits of each code are q.
template <int Count>
QRT_DEVICE void encode(Floats (&reals)[Count], const Encoder &encoder,
                       Words (&codes)[Count]) {
  // Adding 1.5 * 2^23 rounds to an integer, which lands in the low bits.
  constexpr float kRounder = 0x1.8p23f;
  auto update = [&](auto function) {
    forEachElement<Count>(
        [&](int r, int i) { reals[r][i] = function(reals[r][i]); });
  };
  if (encoder.rounding & QRT_ROUND_DIVIDE)
    update([&](float y) { return y / encoder.scale; });
  else
    update([&](float y) { return y * encoder.inverseScale; });
  update(
      [&](float y) { return clampKeepingNaN(y, encoder.low, encoder.high); });
  // The last bit of a tie below 2^22 is 0. Setting it moves ties away from zero
  // and takes no other value onto or across a tie.
  if (encoder.rounding & QRT_ROUND_TIES_AWAY)
    update([](float y) { return floatOf(bitsOf(y) | 1); });
  // This is above every code, so only NaN becomes it. It ends in the zero
  // point.
  float zero = float(encoder.zeroPoint), forNaN = kRounder + 0x1p18f + zero;
  forEachElement<Count>([&](int r, int i) {
    codes[r][i] = bitsOf(lesserNumber(reals[r][i] + kRounder + zero, forNaN));
  });
}

QRT_DEVICE Words encode(Floats quad, const Encoder &encoder) {
  Floats reals[1] = {quad};
  Words codes[1];
  encode(reals, encoder, codes);
  return codes[0];
}

template <int Count>
QRT_DEVICE void loadResidual(const Results &results, const Strip &strip,
                             Words (&quads)[Count]) {
  forEachElement<Count>([&](int r, int i) { quads[r][i] = 0; });
  qrt_dtype dtype = results.epilogue.residualType;
  if (dtype == QRT_NONE)
    return;
  if (bytesOf(dtype) == 1)
    loadStrip<uint8_t>(results.residual, strip, quads);
  else if (bytesOf(dtype) == 2)
    loadStrip<uint16_t>(results.residual, strip, quads);
  else
    loadStrip<uint32_t>(results.residual, strip, quads);
}

template <int Count>
QRT_DEVICE void addResidual(const Epilogue &epilogue, Floats (&reals)[Count],
                            const Words (&quads)[Count]) {
  qrt_dtype dtype = epilogue.residualType;
  forEachElement<Count>([&](int r, int i) {
    uint32_t bits = bytesOf(dtype) == 1 ? pickBytes(quads[r][0], 0, 0x4440 + i)
                    : bytesOf(dtype) == 2
                        ? uint16_t(quads[r][i / 2] >> i % 2 * 16)
                        : quads[r][i];
    reals[r][i] += isFloat(dtype) ? widenFloat(bits, dtype)
                                  : decodeReal(bits, epilogue.residual);
  });
}

/// Adds what loadResidual gave to `reals`, then clamps, encodes and stores
/// them.
template <int Count>
QRT_DEVICE void storeResults(const Results &results, Floats (&reals)[Count],
                             const Words (&residual)[Count],
                             const Strip &strip) {
  const Epilogue &epilogue = results.epilogue;
  if (epilogue.residualType != QRT_NONE)
    addResidual(epilogue, reals, residual);
  qrt_dtype dtype = epilogue.outputType;
  Words bits[Count];
  if (!isFloat(dtype)) {
    encode(reals, epilogue.output, bits);
    if (bytesOf(dtype) == 1)
      return storeStrip<uint8_t>(results.output, strip, bits);
    return storeStrip<uint16_t>(results.output, strip, bits);
  }
  if (epilogue.clampMin > -INFINITY || epilogue.clampMax < INFINITY)
    forEachElement<Count>([&](int r, int i) {
      reals[r][i] =
          clampReal(reals[r][i], epilogue.clampMin, epilogue.clampMax);
    });
  if (dtype == QRT_F32) {
    forEachElement<Count>(
        [&](int r, int i) { bits[r][i] = bitsOf(reals[r][i]); });
    return storeStrip<uint32_t>(results.output, strip, bits);
  }
  // One conversion rounds two values.
  QRT_UNROLLED
  for (int i = 0; i < Count * kQuad; i += 2) {
    float low = reals[i / kQuad][i % kQuad],
          high = reals[i / kQuad][i % kQuad + 1];
    uint32_t pair =
        dtype == QRT_F16 ? packHalves(low, high) : packBfloats(low, high);
    bits[i / kQuad][i % kQuad] = pair;
    bits[i / kQuad][i % kQuad + 1] = pair >> 16;
  }
  storeStrip<uint16_t>(results.output, strip, bits);
}

} // namespace qrt::cuda

#endif // QRT_CUDA_KERNELS_STRIPS_H
