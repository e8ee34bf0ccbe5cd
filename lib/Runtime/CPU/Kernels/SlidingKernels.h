//===- SlidingKernels.h - Depthwise windows in registers --------*- C++ -*-===//
//
// A word holds one channel of several rows of the window, so that one dot
// product covers a column of it. Each column is loaded once, and then serves
// every window that holds it.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_KERNELS_SLIDINGKERNELS_H
#define QRT_CPU_KERNELS_SLIDINGKERNELS_H

#include "CPU/Kernels/FinishingKernels.h"

namespace qrt::cpu {

template <typename V, int Size, int Stride>
class SlidingWindow {
  using Ints = typename V::Ints;
  using Math = IntegerMath<V, typename V::Activation>;
  static constexpr int kPerWord = kWordBytes / sizeof(typename V::Activation);
  static constexpr int kBits = 32 / kPerWord;
  static constexpr int kWords = (Size + kPerWord - 1) / kPerWord;
  /// As many pixels as one vector of bytes has pieces.
  static constexpr int kPixels = 4;

  static QRT_INLINE Ints repeat(int32_t byte) {
    return int32_t(uint32_t(byte) *
                   (kPerWord == 4 ? 0x01010101u : 0x00010001u)) -
           Ints{};
  }

public:
  static __attribute__((noinline)) void run(const SlidingRow &shared,
                                            const Encoder &encoder) {
    const SlidingRow row = shared;
    const ByteEncoder<V> encode(encoder);
    const bool givesFloats = encoder.bytes == 0;
    const Ints padding = repeat(row.decoder.zeroPoint),
               flip = repeat(row.decoder.flip);
    // A row of padding is read from elsewhere, and its weights are masked out.
    uint32_t masks[kWords] = {};
    for (int y = row.firstInside; y < row.endInside; ++y)
      masks[y / kPerWord] |= ((1u << kBits) - 1) << y % kPerWord * kBits;
    const bool hasPadding = row.endInside - row.firstInside != Size;

    const char *interleaved = row.weights;
    for (int64_t channel = 0; channel < row.channels; channel += V::kLanes) {
      Ints weights[Size][kWords],
          start = load<V, Ints>(row.corrections + channel);
      auto multipliers = load<V, typename V::Floats>(row.multipliers + channel);
      forEachWord([&](int x, int word) QRT_INLINE_BODY {
        weights[x][word] = load<V, Ints>(interleaved);
        interleaved += V::kBytes;
      });
      if (hasPadding)
        forEachWord([&](int x, int word) QRT_INLINE_BODY {
          start = Math::step(start, padding,
                             weights[x][word] & int32_t(~masks[word]));
          weights[x][word] &= int32_t(masks[word]);
        });

      Ints window[Size][kWords] = {};
      int64_t next = -row.x.padBefore;
      auto slide = [&](bool isInside) QRT_INLINE_BODY {
        forEachWord([&](int x, int word) QRT_INLINE_BODY {
          if (x + 1 < Size)
            window[x][word] = window[x + 1][word];
          else if (isInside || uint64_t(next) < uint64_t(row.x.input))
            window[x][word] = V::interleave(row.rows + word * kPerWord,
                                            next * row.channels + channel,
                                            Size - word * kPerWord < kPerWord
                                                ? Size - word * kPerWord
                                                : kPerWord,
                                            kBits) ^
                              flip;
          else
            window[x][word] = padding;
        });
        ++next;
      };
      typename V::Floats y[kPixels];
      auto computePixels = [&](bool isInside) QRT_INLINE_BODY {
        QRT_UNROLL
        for (int pixel = 0; pixel < kPixels; ++pixel) {
          QRT_UNROLL
          for (int step = 0; step < Stride; ++step)
            slide(isInside);
          Ints sum = start;
          forEachWord([&](int x, int word) QRT_INLINE_BODY {
            sum = Math::step(sum, window[x][word], weights[x][word]);
          });
          y[pixel] = toFloats<V>(sum) * multipliers;
        }
      };
      QRT_UNROLL
      for (int x = Stride; x < Size; ++x)
        slide(false);
      for (int64_t left = row.x.output, first = channel; left > 0;
           left -= kPixels, first += kPixels * row.channels) {
        next >= 0 && next + kPixels *Stride <= row.x.input
            ? computePixels(true)
            : computePixels(false);
        auto forEachPixel = [&](auto body) QRT_INLINE_BODY {
          QRT_UNROLL
          for (int pixel = 0; pixel < kPixels; ++pixel)
            if (pixel < left)
              body(pixel, first + pixel * row.channels);
        };
        if (givesFloats) {
          forEachPixel([&](int pixel, int64_t index) QRT_INLINE_BODY {
            if (row.bias)
              y[pixel] += load<V, typename V::Floats>(row.bias + channel);
            store<V>(row.output + index * kWordBytes, y[pixel]);
          });
          continue;
        }
        auto bytes = encode(y);
        forEachPixel([&](int pixel, int64_t index) QRT_INLINE_BODY {
          storePiece<V, V::kLanes>(row.output + index, bytes, pixel);
        });
      }
    }
  }

private:
  template <typename Body>
  static QRT_INLINE void forEachWord(Body body) {
    QRT_UNROLL
    for (int x = 0; x < Size; ++x) {
      QRT_UNROLL
      for (int word = 0; word < kWords; ++word)
        body(x, word);
    }
  }
};

template <typename V, int Size = kMaxSlidingSize>
void slideWindows(const SlidingRow &row, const Encoder &encoder) {
  if constexpr (Size > 3)
    if (row.x.kernel < Size)
      return slideWindows<V, Size - 2>(row, encoder);
  row.x.stride == 1 ? SlidingWindow<V, Size, 1>::run(row, encoder)
                    : SlidingWindow<V, Size, 2>::run(row, encoder);
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_SLIDINGKERNELS_H
