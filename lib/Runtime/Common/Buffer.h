//===- Buffer.h - Aligned memory that only grows ----------------*- C++ -*-===//

#ifndef QRT_COMMON_BUFFER_H
#define QRT_COMMON_BUFFER_H

#include "Common/Context.h"

#include <memory>

namespace qrt {

constexpr int64_t kCacheLine = 64;

class Buffer {
public:
  Buffer() = default;
  Buffer(const Buffer &) = delete;
  Buffer &operator=(const Buffer &) = delete;
  ~Buffer() { release(); }

  /// Makes room for `bytes`, aligned to a cache line. Growing discards the
  /// contents.
  qrt_status reserve(qrt_context &context, int64_t bytes);
  /// The same, and sets those bytes to 0.
  qrt_status reserveZeros(qrt_context &context, int64_t bytes);

  /// Null until the first reserve.
  template <typename T = char>
  T *data() const {
    return static_cast<T *>(memory);
  }
  bool contains(const void *address) const;
  void release();

private:
  void *memory = nullptr;
  int64_t capacity = 0;
};

/// Buffers by key, each made on first use.
class BufferMap {
public:
  /// Null if memory ran out.
  Buffer *find(int64_t key);
  bool contains(const void *address) const;

private:
  struct Entry : Allocated {
    int64_t key = 0;
    Buffer buffer;
    std::unique_ptr<Entry> next;
  };
  std::unique_ptr<Entry> first;
};

} // namespace qrt

#endif // QRT_COMMON_BUFFER_H
