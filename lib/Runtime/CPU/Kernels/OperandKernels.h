//===- OperandKernels.h - Preparing the operands of tiles -------*- C++ -*-===//

#ifndef QRT_CPU_KERNELS_OPERANDKERNELS_H
#define QRT_CPU_KERNELS_OPERANDKERNELS_H

#include "CPU/Kernels/Vector.h"

#include <utility>

namespace qrt::cpu {

template <typename V, typename Source, typename Operand>
void stage(const char *input, char *output, int64_t size, int32_t flip) {
  constexpr int kWidth = V::kBytes / sizeof(Operand);
  forEachVector<kWidth>(
      size, [&](int64_t index, int64_t count) QRT_INLINE_BODY {
        auto values = load<V, Vector<Source, kWidth>>(
            input + index * sizeof(Source), count * sizeof(Source));
        store<V>(output + index * sizeof(Operand),
                 __builtin_convertvector(values ^ Source(flip),
                                         Vector<Operand, kWidth>),
                 count * sizeof(Operand));
      });
}

/// Interleaves `rows` x `count` values from (`row`, `column`) on into one
/// vector of each plane.
template <typename V, int SourceBytes, int OperandBytes>
QRT_INLINE void interleaveVector(const MatrixPanel &panel, int64_t row,
                                 int64_t rows, int64_t column, int64_t count) {
  using Ints = typename V::Ints;
  using Words = typename V::Words;
  constexpr int kPerWord = kWordBytes / OperandBytes, kBits = 8 * OperandBytes;
  Ints sums = load<V, Ints>(panel.sums + column);
  Words planes[SourceBytes] = {};
  QRT_UNROLL
  for (int i = 0; i < rows; ++i) {
    Ints values = loadCentered<V, SourceBytes>(
        panel.matrix + (row + i) * panel.rowStride + column * SourceBytes,
        count, panel.decoder);
    sums += values;
    auto insert = [i](Words &words, Ints operands) QRT_INLINE_BODY {
      words |= ((Words)operands & ((1u << kBits) - 1)) << i * kBits;
    };
    if constexpr (SourceBytes == 1) {
      insert(planes[0], values);
    } else {
      insert(planes[0], values % 256);
      insert(planes[1], values / 256);
    }
  }
  store<V>(panel.sums + column, sums);
  char *target = panel.interleaved + row / kPerWord * panel.stepBytes +
                 column * kWordBytes;
  for (int plane = 0; plane < SourceBytes; ++plane)
    store<V>(target + plane * panel.planeBytes, planes[plane]);
}

template <typename V, int SourceBytes, int OperandBytes>
void interleavePanel(const MatrixPanel &shared) {
  const MatrixPanel panel = shared;
  forEachVector<kWordBytes / OperandBytes>(
      panel.rows, [&](int64_t row, int64_t rows) QRT_INLINE_BODY {
        forEachVector<V::kLanes>(
            panel.columns, [&](int64_t column, int64_t count) QRT_INLINE_BODY {
              interleaveVector<V, SourceBytes, OperandBytes>(panel, row, rows,
                                                             column, count);
            });
      });
}

/// Alternates runs of `Run` words from `a` and `b`, within each span of `Span`
/// words: those of the spans' low halves into `a`, and the others into `b`.
template <typename V, int Run, int Span, int... Lane>
QRT_INLINE void zipWords(typename V::Words &a, typename V::Words &b,
                         std::integer_sequence<int, Lane...>) {
  constexpr auto kSource = [](int lane) {
    int run = lane % Span / Run;
    return run % 2 * V::kLanes + lane / Span * Span + run / 2 * Run +
           lane % Run;
  };
  typename V::Words low = __builtin_shufflevector(a, b, kSource(Lane)...);
  b = __builtin_shufflevector(a, b, (kSource(Lane) + Span / 2)...);
  a = low;
}

/// Shuffles are cheapest within four words, so each square of that size is
/// transposed first. Whole squares then change places.
template <typename V, int Run = 1>
QRT_INLINE void transposeSquare(typename V::Words (&rows)[V::kLanes]) {
  if constexpr (Run < V::kLanes) {
    constexpr int kDistance = Run == 1 ? 2 : Run == 2 ? 1 : Run;
    QRT_UNROLL
    for (int row = 0; row < V::kLanes; ++row)
      if ((row & kDistance) == 0)
        zipWords<V, (Run < 4 ? 1 : Run), (Run < 4 ? 4 : 2 * Run)>(
            rows[row], rows[row + kDistance],
            std::make_integer_sequence<int, V::kLanes>());
    transposeSquare<V, 2 * Run>(rows);
  }
}

template <typename V>
void transposeWords(const WordPanel &shared) {
  using Words = typename V::Words;
  constexpr int kLanes = V::kLanes;
  const WordPanel panel = shared;
  for (int64_t column = 0; column < panel.columns; column += kLanes) {
    typename V::Ints sums = {};
    forEachVector<kLanes>(
        panel.steps, [&](int64_t step, int64_t count) QRT_INLINE_BODY {
          Words square[kLanes];
          QRT_UNROLL
          for (int row = 0; row < kLanes; ++row)
            square[row] =
                column + row < panel.columns
                    ? load<V, Words>(panel.matrix +
                                         ((column + row) * panel.steps + step) *
                                             kWordBytes,
                                     count * kWordBytes) ^
                          panel.flip
                    : Words{};
          transposeSquare<V>(square);
          QRT_UNROLL
          for (int row = 0; row < count; ++row) {
            store<V>(panel.interleaved + (step + row) * panel.stepBytes +
                         column * kWordBytes,
                     square[row]);
            if (panel.sums)
              sums = V::dotSmall(sums, 0x01010101 - typename V::Ints{},
                                 (typename V::Ints)square[row]);
          }
        });
    if (panel.sums)
      store<V>(panel.sums + column, sums);
  }
}

/// Narrow elements pass through the square as words.
template <typename V, typename Element>
QRT_INLINE void transposeTile(const Transposition &matrix, int64_t row,
                              int64_t rows, int64_t column, int64_t columns) {
  using Words = typename V::Words;
  using Line = Vector<Element, V::kLanes>;
  const char *input =
      matrix.input + (row * matrix.inputStride + column) * sizeof(Element);
  char *output =
      matrix.output + (column * matrix.outputStride + row) * sizeof(Element);
  Words square[V::kLanes] = {};
  QRT_UNROLL
  for (int line = 0; line < V::kLanes; ++line) {
    if (line == rows)
      break;
    Line elements = load<V, Line>(input, columns * sizeof(Element));
    if constexpr (sizeof(Element) == kWordBytes)
      square[line] = elements;
    else
      square[line] = (Words)V::widen(elements);
    input += matrix.inputStride * sizeof(Element);
  }
  transposeSquare<V>(square);
  QRT_UNROLL
  for (int line = 0; line < V::kLanes; ++line) {
    if (line == columns)
      break;
    if constexpr (sizeof(Element) == 1)
      store<V>(output, V::narrow((typename V::Ints)square[line]), rows);
    else
      store<V>(output, __builtin_convertvector(square[line], Line),
               rows * sizeof(Element));
    output += matrix.outputStride * sizeof(Element);
  }
}

template <typename V, typename Element>
void transpose(const Transposition &shared) {
  constexpr int64_t kLanes = V::kLanes;
  const Transposition matrix = shared;
  for (int64_t column = 0; column < matrix.columns; column += kLanes)
    for (int64_t row = 0; row < matrix.rows; row += kLanes) {
      int64_t rows = matrix.rows - row, columns = matrix.columns - column;
      if (rows >= kLanes && columns >= kLanes)
        transposeTile<V, Element>(matrix, row, kLanes, column, kLanes);
      else
        transposeTile<V, Element>(matrix, row, rows < kLanes ? rows : kLanes,
                                  column, columns < kLanes ? columns : kLanes);
    }
}

template <typename V>
void sumRows(const char *input, int32_t *sums, int64_t rows, int64_t width,
             int32_t flip, int32_t factor) {
  using Words = typename V::Words;
  // The zeros that fill up a row's last vector are flipped too.
  uint32_t excess = uint32_t(-width & (V::kBytes - 1)) * flip;
  for (int64_t row = 0; row < rows; ++row, input += width) {
    Words lanes = {};
    forEachVector<V::kBytes>(width, [&](int64_t index,
                                        int64_t count) QRT_INLINE_BODY {
      Words bytes = load<V, Words>(input + index, count) ^ (flip * 0x01010101u);
      Words pairs = (bytes & 0x00ff00ff) + (bytes >> 8 & 0x00ff00ff);
      lanes += (pairs & 0xffff) + (pairs >> 16);
    });
    uint32_t sum = 0;
    for (int lane = 0; lane < V::kLanes; ++lane)
      sum += lanes[lane];
    sums[row] = int32_t((sum - excess) * factor);
  }
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_OPERANDKERNELS_H
