//===- Allocated.h - new and delete without a C++ library -------*- C++ -*-===//

#ifndef QRT_COMMON_ALLOCATED_H
#define QRT_COMMON_ALLOCATED_H

#include <cstdlib>

namespace qrt {

/// A base class that keeps compiled models from depending on libstdc++. `new`
/// gives null when memory runs out.
struct Allocated {
  static void *operator new(size_t size) noexcept { return std::malloc(size); }
  static void operator delete(void *memory) { std::free(memory); }
  static void *operator new[](size_t size) noexcept {
    return std::malloc(size);
  }
  static void operator delete[](void *memory) { std::free(memory); }
};

} // namespace qrt

#endif // QRT_COMMON_ALLOCATED_H
