//===- Hazards.h - Unordered uses of shared memory --------------*- C++ -*-===//
//
// Only a barrier orders two threads. So a cp.async conflicts with any copy or
// load of its target by another thread in the phase between two barriers in
// which it is issued or awaited, whatever the order in which they happen to
// run. ASan covers the time between issue and wait.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_DOUBLES_HAZARDS_H
#define QRT_DOUBLES_HAZARDS_H

#include <cstddef>
#include <cstdint>
#include <vector>

namespace qrt::emulator {

constexpr size_t kCopyBytes = 16;

/// Offsets are in a block's shared memory, and threads are any identities. A
/// call returns the hazard that it finds, or null.
class Hazards {
public:
  explicit Hazards(size_t bytes) : targets(bytes / kCopyBytes + 1) {}

  void passBarrier() { ++phase; }

  const char *load(size_t offset, const void *thread) {
    Target &target = targets[offset / kCopyBytes];
    target.loads = {phase, isByOther(target.loads, thread) ? nullptr : thread};
    return isByOther(target.landing, thread)
               ? "no barrier orders this load after another thread's cp.async"
               : nullptr;
  }

  const char *issueCopy(size_t offset, const void *thread) const {
    const Target &target = targets[offset / kCopyBytes];
    return isByOther(target.loads, thread) || isByOther(target.landing, thread)
               ? "no barrier orders this cp.async after another thread's access"
               : nullptr;
  }

  void landCopy(size_t offset, const void *thread) {
    targets[offset / kCopyBytes].landing = {phase, thread};
  }

private:
  struct Access {
    int64_t phase = 0;
    /// Null for several threads.
    const void *thread = nullptr;
  };
  struct Target {
    Access loads, landing;
  };

  bool isByOther(Access access, const void *thread) const {
    return access.phase == phase && access.thread != thread;
  }

  std::vector<Target> targets;
  int64_t phase = 1;
};

} // namespace qrt::emulator

#endif // QRT_DOUBLES_HAZARDS_H
