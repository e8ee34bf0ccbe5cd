//===- Stager.h - The left operand of a product -----------------*- C++ -*-===//

#ifndef QRT_CPU_GEMM_STAGER_H
#define QRT_CPU_GEMM_STAGER_H

#include "CPU/Gemm/Gemm.h"

namespace qrt::cpu {

/// Tiles read a padded image of u8 or i16 operands, and may read past the end
/// of a run. If the input is not like that, each thread copies the band of
/// lines that it is working on. A line is a row of the padded image; lines are
/// numbered through the whole batch.
class Stager {
public:
  /// Serves blocks of up to `blockRows` output pixels.
  Stager(const Gemm &gemm, int64_t blockRows);

  /// The size of the band.
  int64_t bytes() const;

  /// Writes the distance of each step's word from the corner of its window.
  void computeOffsets(int64_t *offsets) const;

  /// Writes the address of the window of each pixel in `block`. Blocks come in
  /// order, with the same `band`, and the last one ends at pixel `end`.
  void locate(Range block, int64_t end, char *band, const char **windows);

private:
  int64_t topLine(int64_t pixel) const;
  void stageLine(int64_t line, char *target) const;
  void pad(char *target, int64_t pixels) const;

  const Gemm &gemm;
  int64_t pixelBytes;
  int64_t lineBytes;
  /// The lines that the band can hold; 0 if the input is read in place.
  int64_t capacity = 0;
  Range staged = {0, 0};
};

} // namespace qrt::cpu

#endif // QRT_CPU_GEMM_STAGER_H
