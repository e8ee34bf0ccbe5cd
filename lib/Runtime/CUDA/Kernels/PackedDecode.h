//===- PackedDecode.h - From codes to f16 in registers ----------*- C++ -*-===//

#ifndef QRT_CUDA_KERNELS_PACKEDDECODE_H
#define QRT_CUDA_KERNELS_PACKEDDECODE_H

#include "CUDA/Kernels/Packed.h"
#include "CUDA/Kernels/Quads.h"

namespace qrt::cuda {

/// Each thread has four channels and four pairs of columns in a chunk.
constexpr int kThreadPairs = kQuad * kQuad;
constexpr int kThreadColumns = 2 * kQuad;

/// code - zero point as pairs of f16, which hold every such value exactly.
struct Pairs {
  QRT_DEVICE uint32_t at(int columnPair, int channel) const {
    return values[kQuad * columnPair + channel];
  }
  uint32_t values[kThreadPairs];
};

/// A thread's part of a header.
struct Header {
  Floats scales;
  /// A byte for each channel.
  uint32_t zeroPoints;
};

QRT_DEVICE Header loadHeader(const PackedMatrix &matrix, const char *data,
                             int thread, int bits) {
  int channel = thread / kQuad * kQuad;
  Header header;
  if (matrix.scaleType == QRT_F32) {
    header.scales = loadVector<Floats>(data + channel * sizeof(float));
  } else {
    auto halves =
        loadVector<Vector<uint16_t, kQuad>>(data + channel * sizeof(uint16_t));
    QRT_UNROLLED
    for (int c = 0; c < kQuad; ++c)
      header.scales[c] = widenFloat(halves[c], matrix.scaleType);
  }
  header.zeroPoints =
      matrix.hasZeroPoints
          ? loadVector<uint32_t>(data + kPanelChannels * matrix.scaleBytes +
                                 channel)
          : 0x01010101u << (bits - 1);
  return header;
}

/// Where a thread's word lies among the words of a chunk. Those of 8 bits are
/// two vectors, apart so that a warp reads each without bank conflicts.
QRT_DEVICE int wordIndex(int bits, int thread, int word) {
  if (bits != 8)
    return thread * bits + word;
  return (word / kQuad * kPanelThreads + thread) * kQuad + word % kQuad;
}

/// A code in the low bits of the f16 1024 is 1024 + code. One that lies four
/// bits higher does the same to 64, which saves a shift.
template <int Bits>
QRT_DEVICE Pairs decodeAs(const char *codes, int thread, uint32_t zeroPoints) {
  constexpr uint32_t kBoth = 0x00010001, kMask = (1u << Bits) - 1;
  constexpr uint32_t k1024 = 0x6400 * kBoth, k64 = 0x5400 * kBoth,
                     k960 = 0x6380 * kBoth;
  constexpr int kVector = Bits % 4 == 0 ? 4 : Bits % 2 == 0 ? 2 : 1;
  uint32_t words[Bits];
  QRT_UNROLLED
  for (int word = 0; word < Bits; word += kVector) {
    auto vector = loadVector<Vector<uint32_t, kVector>>(
        codes + wordIndex(Bits, thread, word) * sizeof(uint32_t));
    QRT_UNROLLED
    for (int i = 0; i < kVector; ++i)
      words[word + i] = vector[i];
  }

  Pairs pairs;
  QRT_UNROLLED
  for (int pair = 0; pair < kThreadPairs; ++pair) {
    int word = pair * Bits / 16, shift = pair * Bits % 16;
    uint32_t bias =
        pickBytes(zeroPoints, k1024, 0x5050 + 0x0101 * (pair % kQuad));
    uint32_t biased;
    if (Bits == 4 && pair % 2 == 1) {
      biased =
          maskAndSet(words[word] >> (shift - 4), (kMask << 4) * kBoth, k64);
      bias = subtractHalves(bias, k960);
    } else {
      uint32_t inFirst = kMask & 0xffff >> shift;
      biased = maskAndSet(words[word] >> shift, inFirst * kBoth, k1024);
      if (inFirst != kMask)
        biased |= words[(word + 1) % Bits] << (16 - shift) &
                  (kMask - inFirst) * kBoth;
    }
    pairs.values[pair] = subtractHalves(biased, bias);
  }
  return pairs;
}

QRT_DEVICE Pairs decode(int bits, const char *codes, int thread,
                        uint32_t zeroPoints) {
  switch (bits) {
  case 1:
    return decodeAs<1>(codes, thread, zeroPoints);
  case 2:
    return decodeAs<2>(codes, thread, zeroPoints);
  case 3:
    return decodeAs<3>(codes, thread, zeroPoints);
  case 4:
    return decodeAs<4>(codes, thread, zeroPoints);
  case 5:
    return decodeAs<5>(codes, thread, zeroPoints);
  case 6:
    return decodeAs<6>(codes, thread, zeroPoints);
  case 7:
    return decodeAs<7>(codes, thread, zeroPoints);
  default:
    return decodeAs<8>(codes, thread, zeroPoints);
  }
}

/// A chunk in global memory, with the header that applies to it.
struct Chunk {
  QRT_DEVICE Chunk(const PackedMatrix &matrix, int64_t panel, int index) {
    PackedStep step = matrix.steps[index / kStepChunks];
    header = codes = matrix.panels + panel * matrix.panelBytes +
                     int64_t(step.offset) * kOffsetUnit;
    for (int i = 0; i <= index % kStepChunks; ++i) {
      codes += bits * kBytesPerBit;
      uint32_t format = step.formats >> 8 * i;
      bits = format & kFormatBits;
      hasHeader = format & kHasHeader;
      if (hasHeader) {
        header = codes;
        codes += matrix.headerBytes;
      }
    }
  }

  const char *header, *codes;
  int bits = 0;
  bool hasHeader = false;
};

/// The power of two by which to divide a float of magnitude `largest`, given as
/// bits, to bring it into [2^exponent, 2^(exponent + 1)). It and its reciprocal
/// are normal, so tiny values stay lower.
QRT_DEVICE float rangeScale(uint32_t largest, int exponent) {
  return floatOf(greater(int(largest >> 23) - exponent, 1) << 23);
}

QRT_DEVICE float invertPowerOfTwo(float value) {
  return floatOf(2 * bitsOf(1) - bitsOf(value));
}

} // namespace qrt::cuda

#endif // QRT_CUDA_KERNELS_PACKEDDECODE_H
