//===- WeightsFile.h - A verified weights file ------------------*- C++ -*-===//
//
// It is read and never mapped: whoever overwrites or truncates a mapped file
// changes the constants, or kills the process.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_DEPLOY_WEIGHTSFILE_H
#define QRT_DEPLOY_WEIGHTSFILE_H

#include "Common/Buffer.h"
#include "Deploy/Checksum.h"
#include "Deploy/WeightsFormat.h"

namespace qrt::deploy {

class WeightsFile {
public:
  ~WeightsFile() { close(); }

  /// Call it once. The rest is valid only if it succeeds. `path` must last
  /// until `close`.
  qrt_status open(qrt_context &context, const char *path);
  /// The constants that are held stay in memory.
  void close();

  uint64_t checksum() const { return storedChecksum; }
  int64_t count() const { return header.count; }
  /// Keeps a constant in memory until it is released. Fails if it is no longer
  /// what `open` verified.
  qrt_status hold(qrt_context &context, int64_t index, const void *&data);
  void release(int64_t index);

private:
  /// The padded bytes of a constant, and of any that equal it.
  struct Extent : Allocated {
    uint64_t offset = 0, size = 0;
    /// The file's checksum up to either end.
    Checksum before;
    uint64_t after = 0;
    Buffer bytes;
    int64_t holders = 0;
  };

  __attribute__((format(printf, 3, 4))) qrt_status reject(qrt_context &context,
                                                          const char *format,
                                                          ...) const;
  /// Also adds the bytes to `sum`, unless that is null.
  qrt_status read(qrt_context &context, uint64_t offset, uint64_t size,
                  void *target, Checksum *sum = nullptr) const;
  qrt_status checkHeader(qrt_context &context);
  qrt_status findExtents(qrt_context &context);
  qrt_status verify(qrt_context &context);

  const WeightsEntry &entry(int64_t index) const {
    return reinterpret_cast<const WeightsEntry *>(table.data<WeightsHeader>() +
                                                  1)[index];
  }
  /// Null for an empty constant, or an offset at which none starts.
  Extent *findExtent(int64_t index) const;

  const char *path = nullptr;
  int descriptor = -1;
  WeightsHeader header = {};
  uint64_t storedChecksum = 0;
  /// The file up to its first constant.
  Buffer table;
  uint64_t tableSize = 0;
  std::unique_ptr<Extent[]> extents;
  int64_t extentCount = 0;
};

} // namespace qrt::deploy

#endif // QRT_DEPLOY_WEIGHTSFILE_H
