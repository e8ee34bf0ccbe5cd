//===- PackedDecode.h - From codes to f16 in registers ----------*- C++ -*-===//

#ifndef QRT_CUDA_KERNELS_PACKEDDECODE_H
#define QRT_CUDA_KERNELS_PACKEDDECODE_H

#include "CUDA/Kernels/Packed.h"
#include "CUDA/Kernels/Quads.h"

#include <type_traits>

namespace qrt::cuda {

/// Each thread has four channels and four pairs of columns in a chunk.
constexpr int kThreadPairs = kQuad * kQuad;
constexpr int kThreadColumns = 2 * kQuad;

using HalfScales = Vector<uint32_t, 2>;

/// code - zero point as pairs of f16, which hold every such value exactly.
struct Pairs {
  QRT_DEVICE uint32_t at(int columnPair, int channel) const {
    return values[kQuad * columnPair + channel];
  }
  /// Makes them the weights over their channel scales, rounded to f16.
  QRT_DEVICE void scale(const HalfScales &scales) {
    QRT_UNROLLED
    for (int pair = 0; pair < kThreadPairs; ++pair)
      values[pair] = scaleHalves(
          values[pair], repeatHalf(scales[pair % kQuad / 2], pair % 2));
  }
  uint32_t values[kThreadPairs];
};

/// Without its group ends, which spares most matrices a load.
QRT_DEVICE PackedStep stepAt(const PackedMatrix &matrix, int index) {
  if (matrix.uniformBits == 0)
    return matrix.steps[index];
  return {uint32_t(index) * (uint32_t(matrix.largestStepBytes) / kOffsetUnit),
          matrix.uniformBits, matrix.uniformHeaders, 0, UINT8_MAX};
}

QRT_DEVICE const char *dataOf(const PackedMatrix &matrix, int64_t panel,
                              PackedStep step) {
  return matrix.panels + panel * matrix.panelBytes +
         int64_t(step.offset) * kOffsetUnit;
}

/// One panel's step, in global or shared memory.
struct StepData {
  QRT_DEVICE StepData(const PackedMatrix &matrix, PackedStep step,
                      const char *data)
      : matrix(matrix), data(data), bits(step.bits), headers(step.headers) {}
  QRT_DEVICE StepData(const PackedMatrix &matrix, int64_t panel, int index)
      : StepData(matrix, stepAt(matrix, index),
                 dataOf(matrix, panel, stepAt(matrix, index))) {}

  QRT_DEVICE int headerOf(int chunk) const { return chunk * headers >> 2; }
  QRT_DEVICE const char *header(int chunk) const {
    return data + headerOf(chunk) * matrix.headerBytes;
  }
  /// `Bits` is the width, where the caller knows it.
  template <int Bits = 0>
  QRT_DEVICE const char *codes(int chunk) const {
    return data + headers * matrix.headerBytes +
           chunk * (Bits ? Bits : bits) * kBytesPerBit;
  }

  QRT_DEVICE const char *givenScales(int chunk) const {
    return matrix.givenBytes
               ? codes(kStepChunks) + headerOf(chunk) * matrix.givenBytes
               : header(chunk);
  }

  QRT_DEVICE HalfScales loadHalfScales(int chunk, unsigned thread) const {
    return loadVector<HalfScales>(header(chunk) +
                                  thread / kQuad * sizeof(HalfScales));
  }
  QRT_DEVICE Floats loadScales(int chunk, unsigned thread) const {
    int channel = thread / kQuad * kQuad;
    if (matrix.scaleType == QRT_F32)
      return loadVector<Floats>(givenScales(chunk) + channel * sizeof(float));
    auto halves = loadVector<Vector<uint16_t, kQuad>>(
        givenScales(chunk) + channel * sizeof(uint16_t));
    Floats scales;
    QRT_UNROLLED
    for (int c = 0; c < kQuad; ++c)
      scales[c] = widenFloat(halves[c], matrix.scaleType);
    return scales;
  }
  /// A byte for each of a thread's channels.
  QRT_DEVICE uint32_t loadZeroPoints(int chunk, unsigned thread) const {
    if (!matrix.hasZeroPoints)
      return 0x01010101u << (bits - 1);
    return loadVector<uint32_t>(header(chunk) + kHalfScalesBytes +
                                thread / kQuad * kQuad);
  }

  const PackedMatrix &matrix;
  const char *data;
  int bits, headers;
};

QRT_DEVICE float invertPowerOfTwo(float value) {
  return floatOf(2 * bitsOf(1) - bitsOf(value));
}

/// Where a thread's word lies among the words of a chunk. Those of 8 bits are
/// two vectors, apart so that a warp reads each without bank conflicts.
QRT_DEVICE int wordIndex(int bits, unsigned thread, int word) {
  if (bits != 8)
    return thread * bits + word;
  return (word / kQuad * kPanelThreads + thread) * kQuad + word % kQuad;
}

/// A thread's part of a chunk.
template <int Bits>
struct ChunkCodes {
  QRT_DEVICE ChunkCodes(const StepData &step, int chunk, unsigned thread)
      : zeroPoints(step.loadZeroPoints(chunk, thread)) {
    const char *codes = step.codes<Bits>(chunk);
    constexpr int kVector = Bits % 4 == 0 ? 4 : Bits % 2 == 0 ? 2 : 1;
    QRT_UNROLLED
    for (int word = 0; word < Bits; word += kVector) {
      auto vector = loadVector<Vector<uint32_t, kVector>>(
          codes + wordIndex(Bits, thread, word) * sizeof(uint32_t));
      QRT_UNROLLED
      for (int i = 0; i < kVector; ++i)
        words[word + i] = vector[i];
    }
  }
  uint32_t words[Bits], zeroPoints;
};

/// A code that lies `place` bits up in the f16 2^(10 - place) adds itself to
/// that number. Each channel has the place that needs the fewest shifts.
template <int Bits>
QRT_DEVICE Pairs decode(const ChunkCodes<Bits> &chunk) {
  constexpr uint32_t kBoth = 0x00010001, kMask = (1u << Bits) - 1;
  auto placeOf = [](int channel) { return channel % (10 / Bits) * Bits; };
  auto powerOf = [](int exponent) { return uint32_t(15 + exponent) << 10; };
  const uint32_t (&words)[Bits] = chunk.words;

  // 2^(10 - place) + zero point, by way of 1024 + zero point.
  uint32_t biases[2];
  QRT_UNROLLED
  for (int i = 0; i < 2; ++i) {
    // The f16 of 1024 - 2^(10 - place).
    auto excessOf = [&](int place) {
      return place ? powerOf(10) - (2048 >> place) : 0;
    };
    uint32_t excess = excessOf(placeOf(2 * i)) | excessOf(placeOf(2 * i + 1))
                                                     << 16;
    biases[i] = pickBytes(chunk.zeroPoints, powerOf(10), 0x5150 + 0x0202 * i);
    if (excess != 0)
      biases[i] = subtractHalves(biases[i], excess);
  }

  Pairs pairs;
  QRT_UNROLLED
  for (int pair = 0; pair < kThreadPairs; ++pair) {
    int word = pair * Bits / 16, shift = pair * Bits % 16;
    int channel = pair % kQuad, place = placeOf(channel);
    uint32_t moved = shift >= place ? words[word] >> (shift - place)
                                    : words[word] << (place - shift);
    uint32_t inFirst = kMask & 0xffff >> shift;
    uint32_t biased = maskAndSet(moved, (inFirst << place) * kBoth,
                                 powerOf(10 - place) * kBoth);
    if (inFirst != kMask)
      biased |= words[(word + 1) % Bits] << (16 - shift + place) &
                ((kMask - inFirst) << place) * kBoth;
    pairs.values[pair] =
        subtractHalves(biased, repeatHalf(biases[channel / 2], channel % 2));
  }
  return pairs;
}

/// Calls `visit` with the width as a constant. The usual one comes first.
template <typename Visit>
QRT_DEVICE void withWidth(int bits, Visit visit) {
  if (bits == 4)
    return visit(std::integral_constant<int, 4>());
  switch (bits) {
  case 1:
    return visit(std::integral_constant<int, 1>());
  case 2:
    return visit(std::integral_constant<int, 2>());
  case 3:
    return visit(std::integral_constant<int, 3>());
  case 5:
    return visit(std::integral_constant<int, 5>());
  case 6:
    return visit(std::integral_constant<int, 6>());
  case 7:
    return visit(std::integral_constant<int, 7>());
  default:
    return visit(std::integral_constant<int, 8>());
  }
}

/// Decodes `Count` chunks, from `first` on.
template <int Count>
QRT_DEVICE void decode(const StepData &step, int first, unsigned thread,
                       Pairs (&pairs)[Count]) {
  withWidth(step.bits, [&](auto bits) {
    QRT_UNROLLED
    for (int i = 0; i < Count; ++i)
      pairs[i] = decode(ChunkCodes<bits.value>(step, first + i, thread));
  });
}

/// A thread's sums over 8 rows: four channels of two rows, as two fragments.
template <typename T>
struct TileSums {
  QRT_DEVICE T &at(int row, int channel) {
    return fragments[channel / 2][channel % 2 * 2 + row];
  }
  T fragments[2][4];
};

/// `x` has the chunk's four pairs of columns, in the row lane / 4.
QRT_DEVICE void multiplyChunk(TileSums<float> &sums, const Pairs &pairs,
                              const uint32_t (&x)[kQuad]) {
  QRT_UNROLLED
  for (int i = 0; i < kQuad; i += 2) {
    QRT_UNROLLED
    for (int c = 0; c < kQuad; c += 2)
      multiplyHalves(sums.fragments[c / 2],
                     {pairs.at(i, c), pairs.at(i, c + 1), pairs.at(i + 1, c),
                      pairs.at(i + 1, c + 1)},
                     x[i], x[i + 1]);
  }
}

/// The column in its chunk of a thread's pair.
QRT_DEVICE int columnOf(unsigned thread, int columnPair) {
  return columnPair * kThreadColumns + thread % kQuad * 2;
}

/// The power of two by which to divide a float of magnitude `largest`, given as
/// bits, to bring it into [2^exponent, 2^(exponent + 1)). It and its reciprocal
/// are normal, so tiny values stay lower.
QRT_DEVICE float rangeScale(uint32_t largest, int exponent) {
  return floatOf(greater(int(largest >> 23) - exponent, 1) << 23);
}

} // namespace qrt::cuda

#endif // QRT_CUDA_KERNELS_PACKEDDECODE_H
