//===- WeightsFile.h - A mapped and verified weights file -------*- C++ -*-===//

#ifndef QRT_DEPLOY_WEIGHTSFILE_H
#define QRT_DEPLOY_WEIGHTSFILE_H

#include "Common/Context.h"
#include "Deploy/WeightsFormat.h"

namespace qrt::deploy {

class WeightsFile {
public:
  WeightsFile() = default;
  WeightsFile(const WeightsFile &) = delete;
  WeightsFile &operator=(const WeightsFile &) = delete;
  ~WeightsFile();

  /// Call it once. The rest is valid only if it succeeds.
  qrt_status open(qrt_context &context, const char *path);

  uint64_t checksum() const;
  int64_t count() const { return header().count; }
  const char *constant(int64_t index) const {
    return bytes + entry(index).offset;
  }
  /// Gives the pages back to the system. Reading maps them again.
  void releasePages() const;

private:
  /// These return what is wrong, or null.
  const char *map(const char *path);
  const char *checkContents() const;

  const WeightsHeader &header() const {
    return *reinterpret_cast<const WeightsHeader *>(bytes);
  }
  const WeightsEntry &entry(int64_t index) const {
    return reinterpret_cast<const WeightsEntry *>(&header() + 1)[index];
  }

  char *bytes = nullptr;
  size_t size = 0;
};

} // namespace qrt::deploy

#endif // QRT_DEPLOY_WEIGHTSFILE_H
