//===- Tiles.h - Swizzled tiles in shared memory ----------------*- C++ -*-===//

#ifndef QRT_DOUBLES_TILES_H
#define QRT_DOUBLES_TILES_H

#include <cstdint>
#include <vector>

namespace qrt::emulator {

/// The 128-byte swizzle permutes the pieces of a row, and repeats every 8 rows.
constexpr uint32_t kPieceBytes = 16, kRowBytes = 128, kPatternBytes = 1024;

/// XORs bits 7 to 9 of a shared address into bits 4 to 6.
inline uint32_t swizzle(uint32_t address) {
  return address ^ (address % kPatternBytes / kRowBytes * kPieceBytes);
}

/// What this double keeps in a CUtensorMap: bytes [matrices][rows][rowBytes].
struct TileMap {
  const char *data;
  int64_t rowBytes, rows, matrices;
  int64_t rowStride, matrixStride;
  uint32_t tileRows;
};

/// How wgmma and copies use each kRowBytes of a block's shared memory. A call
/// takes shared addresses, and returns the hazard that it finds, or null.
class TileRows {
public:
  void reset(uint32_t endAddress) {
    rows.assign(endAddress / kRowBytes + 1, {});
  }

  const char *beginReading(uint32_t address, int count) {
    for (Row *row = &rows[address / kRowBytes]; count-- > 0; ++row) {
      ++row->readers;
      if (row->fencesAtStore == fences)
        return "no proxy fence comes between a cp.async and this wgmma";
    }
    return nullptr;
  }

  void endReading(uint32_t address, int count) {
    for (Row *row = &rows[address / kRowBytes]; count-- > 0; ++row)
      --row->readers;
  }

  const char *issueCopy(uint32_t address, uint32_t bytes) const {
    for (uint32_t row = address / kRowBytes; row * kRowBytes < address + bytes;
         ++row)
      if (rows[row].readers > 0)
        return "a wgmma in flight still reads the target of this copy";
    return nullptr;
  }

  /// A cp.async has landed, which wgmma sees only after a fence.
  void store(uint32_t address) {
    rows[address / kRowBytes].fencesAtStore = fences;
  }
  void fence() { ++fences; }

private:
  struct Row {
    int readers = 0;
    int64_t fencesAtStore = -1;
  };

  std::vector<Row> rows;
  int64_t fences = 0;
};

} // namespace qrt::emulator

#endif // QRT_DOUBLES_TILES_H
