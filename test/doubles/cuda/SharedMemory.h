//===- SharedMemory.h - A block's shared memory -----------------*- C++ -*-===//

#ifndef QRT_DOUBLES_SHAREDMEMORY_H
#define QRT_DOUBLES_SHAREDMEMORY_H

#include "Machine.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace qrt::emulator {

/// Lies between wide poisoned margins, and is aligned to 16 and no more.
class SharedMemory {
public:
  explicit SharedMemory(size_t bytes) : bytes(bytes) {
    static Arena arenas[kMostGrids * kLargestCluster];
    arena = std::find_if(std::begin(arenas), std::end(arenas),
                         [](const Arena &other) { return !other.isTaken; });
    arena->isTaken = true;
    if (!std::exchange(arena->isPoisoned, true))
      __asan_poison_memory_region(arena->bytes, sizeof(arena->bytes));
  }
  SharedMemory(const SharedMemory &) = delete;
  ~SharedMemory() {
    __asan_poison_memory_region(data(), bytes);
    arena->isTaken = false;
  }

  char *data() const { return at(kFirstAddress); }
  bool contains(const void *pointer, size_t size) const {
    return size <= bytes && offsetOf(pointer) <= bytes - size;
  }
  size_t offsetOf(const void *pointer) const {
    return uintptr_t(pointer) - uintptr_t(data());
  }

  // Addresses are those of PTX's shared state space.
  char *at(uint32_t address) const { return arena->bytes + kLargest + address; }
  uint32_t addressOf(const void *pointer) const {
    return kFirstAddress + offsetOf(pointer);
  }
  uint32_t endAddress() const { return kFirstAddress + bytes; }

  void scramble() {
    __asan_unpoison_memory_region(data(), bytes);
    std::memset(data(), kUnwrittenByte, bytes);
  }

private:
  static constexpr size_t kLargest = 256 << 10, kFirstAddress = 1024 + 16;
  struct Arena {
    alignas(32) char bytes[3 * kLargest];
    bool isTaken, isPoisoned;
  };
  Arena *arena;
  size_t bytes;
};

} // namespace qrt::emulator

#endif // QRT_DOUBLES_SHAREDMEMORY_H
