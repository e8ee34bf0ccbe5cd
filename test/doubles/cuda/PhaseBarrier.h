//===- PhaseBarrier.h - An mbarrier -----------------------------*- C++ -*-===//
//
// The copies that a barrier counts stay in flight, with poisoned targets, until
// a thread waits at it and no thread can go on.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_DOUBLES_PHASEBARRIER_H
#define QRT_DOUBLES_PHASEBARRIER_H

#include <cstdint>
#include <vector>

namespace qrt::emulator {

struct Block;

class PhaseBarrier {
public:
  PhaseBarrier(Block &block, int arrivals)
      : block(block), arrivals(arrivals), missingArrivals(arrivals) {}

  /// Dies unless `block` has a barrier at this shared address.
  static PhaseBarrier &find(Block &block, uint32_t address);

  void arrive(int announcedBytes);
  void await(int parity);

  /// A bulk copy, whose bytes count once they land.
  void addBulkCopy(char *target, int bytes);
  /// A cp.async, which keeps the phase open.
  void addCopy(char *target);
  bool hasCopies() const { return !bulkCopies.empty() || !copies.empty(); }

private:
  struct BulkCopy {
    char *target;
    int bytes;
  };

  void scheduleLanding();
  void land();
  void endPhaseIfComplete();

  Block &block;
  int arrivals, missingArrivals;
  /// Negative if bytes land before they are announced.
  int64_t missingBytes = 0;
  /// `seenPhase` is the latest in which a wait has succeeded.
  int64_t phase = 0, seenPhase = 0;
  bool isAwaited = false, isLanding = false;
  std::vector<BulkCopy> bulkCopies;
  std::vector<char *> copies;
};

} // namespace qrt::emulator

#endif // QRT_DOUBLES_PHASEBARRIER_H
