//===- Sizes.h - Arithmetic on sizes ----------------------------*- C++ -*-===//

#ifndef QRT_COMMON_SIZES_H
#define QRT_COMMON_SIZES_H

#include <algorithm>
#include <cstdint>
#include <initializer_list>

namespace qrt {

/// No tensor or buffer reaches this size, which leaves room to scale and add
/// sizes without overflow.
constexpr int64_t kTooLarge = int64_t(1) << 48;

inline int64_t divideCeil(int64_t a, int64_t b) { return (a + b - 1) / b; }
inline int64_t roundUp(int64_t a, int64_t b) { return divideCeil(a, b) * b; }

/// The product of non-negative factors, at most kTooLarge.
inline int64_t saturatingProduct(std::initializer_list<int64_t> factors) {
  int64_t product = 1;
  for (int64_t factor : factors)
    if (__builtin_mul_overflow(product, factor, &product) ||
        product > kTooLarge)
      product = kTooLarge;
  return product;
}

/// Places arrays one after another in one allocation.
template <int64_t Alignment>
class MemoryPlan {
public:
  /// Returns the offset of an array whose size is the product of `factors`.
  int64_t add(std::initializer_list<int64_t> factors) {
    int64_t offset = total;
    total += roundUp(saturatingProduct(factors), Alignment);
    return offset;
  }
  int64_t bytes() const { return total; }

private:
  int64_t total = 0;
};

/// An array that a MemoryPlan placed at `offset`.
template <typename T = float>
T *arrayAt(char *memory, int64_t offset) {
  return reinterpret_cast<T *>(memory + offset);
}

struct Range {
  int64_t size() const { return end - begin; }
  bool operator==(Range other) const {
    return begin == other.begin && end == other.end;
  }

  /// Part number `index` of `parts`, whose sizes differ by at most one.
  Range part(int64_t index, int64_t parts) const {
    int64_t base = size() / parts, extra = size() % parts;
    int64_t first = begin + index * base + std::min(index, extra);
    return {first, first + base + (index < extra)};
  }

  int64_t begin;
  int64_t end;
};

} // namespace qrt

#endif // QRT_COMMON_SIZES_H
