//===- HopperIntrinsics.h - Hopper/Intrinsics.h for the host ----*- C++ -*-===//
//
// That header says what each of these names means.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_DOUBLES_HOPPERINTRINSICS_H
#define QRT_DOUBLES_HOPPERINTRINSICS_H

#include "CUDA/Hopper/TensorMap.h"

#include <cstdint>

namespace qrt::emulator {

void setRegisterCount(int count);
void startTileCopy(void *tile, const cuda::TensorMap &map, int byte, int row,
                   int matrix, uint32_t barrier, bool isToPair);
/// On f16 with a `fragment`, and else on bytes from `a`.
void startProduct(void *sums, int columns, const uint32_t *fragment, uint32_t a,
                  uint32_t b);
void awaitProductGroups(int pending);

} // namespace qrt::emulator

namespace qrt::cuda {

uint32_t sharedAddress(const void *pointer);

template <int Registers>
void shrinkRegistersTo() {
  static_assert(Registers >= 24 && Registers <= 256 && Registers % 8 == 0);
  emulator::setRegisterCount(Registers);
}
template <int Registers>
void growRegistersTo() {
  shrinkRegistersTo<Registers>();
}

bool syncThreads(int barrier, int threads, bool vote = false);
void syncCluster();

bool electLane();
inline void prefetchMap(const TensorMap &) {}
inline uint32_t operandAt(const void *pointer) {
  return (sharedAddress(pointer) & 0x3ffff) >> 4;
}

inline int32_t countArrival(int32_t *counter) { return (*counter)++; }
inline int32_t readArrivals(const int32_t *counter) { return *counter; }

void initBarrier(uint32_t barrier, int arrivals);
void arriveInBlock(uint32_t barrier, int rank);
void arriveExpecting(uint32_t barrier, int bytes);
inline void arrive(uint32_t barrier) { arriveExpecting(barrier, 0); }
void expectCopies(uint32_t barrier);
void awaitPhase(uint32_t barrier, int parity);

void copyBytes(void *target, const void *source, int bytes, uint32_t barrier);
inline void copyTile(void *tile, const TensorMap &map, int byte, int row,
                     int matrix, uint32_t barrier) {
  emulator::startTileCopy(tile, map, byte, row, matrix, barrier, false);
}
inline void copyTileToPair(void *tile, const TensorMap &map, int byte, int row,
                           int matrix, uint32_t barrier) {
  emulator::startTileCopy(tile, map, byte, row, matrix, barrier, true);
}
void showStoresToProducts();

template <typename T, int Count>
void pinRegisters(T (&)[Count]) {}

void beginProducts();
void commitProducts();
template <int Pending>
void awaitProducts() {
  emulator::awaitProductGroups(Pending);
}

template <int Count>
void startHalfProduct(float (&sums)[Count], const uint32_t (&a)[4],
                      uint32_t b) {
  static_assert(Count % 4 == 0 && Count <= 128);
  emulator::startProduct(sums, 2 * Count, a, 0, b);
}
template <int Count>
void startByteProduct(uint32_t (&sums)[Count], uint32_t a, uint32_t b) {
  static_assert(Count % 8 == 0 && Count <= 128);
  emulator::startProduct(sums, 2 * Count, nullptr, a, b);
}

} // namespace qrt::cuda

#endif // QRT_DOUBLES_HOPPERINTRINSICS_H
