//===- Buffer.cpp - Aligned memory that only grows ------------------------===//

#include "Common/Buffer.h"
#include "Common/Sizes.h"

#include <cinttypes>
#include <cstdlib>
#include <cstring>
#include <sys/mman.h>

using namespace qrt;

static constexpr int64_t kHugePage = 2 << 20, kLargestStep = 64 << 20;

qrt_status Buffer::reserve(qrt_context &context, int64_t bytes) {
  if (memory && bytes <= capacity)
    return QRT_OK;
  // Shapes that grow by a token at a time then allocate only a few times.
  bytes = std::max(bytes, capacity + std::min(capacity, kLargestStep));
  release();
  if (bytes >= kTooLarge ||
      posix_memalign(&memory, bytes < kHugePage ? kCacheLine : kHugePage,
                     std::max<int64_t>(bytes, 1)) != 0)
    return context.fail(QRT_OUT_OF_MEMORY, "cannot allocate %" PRId64 " bytes",
                        bytes);
  capacity = bytes;
#ifdef MADV_HUGEPAGE
  // Streaming large weights through small pages misses the TLB. Only a hint.
  if (bytes >= kHugePage)
    madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  return QRT_OK;
}

qrt_status Buffer::reserveZeros(qrt_context &context, int64_t bytes) {
  QRT_TRY(reserve(context, bytes));
  std::memset(memory, 0, bytes);
  return QRT_OK;
}

void Buffer::release() {
  std::free(memory);
  memory = nullptr;
  capacity = 0;
}

bool Buffer::contains(const void *address) const {
  return uintptr_t(address) - uintptr_t(memory) < uintptr_t(capacity);
}

bool BufferMap::contains(const void *address) const {
  for (const Entry *entry = first.get(); entry; entry = entry->next.get())
    if (entry->buffer.contains(address))
      return true;
  return false;
}

Buffer *BufferMap::find(int64_t key) {
  std::unique_ptr<Entry> *link = &first;
  while (*link && (*link)->key != key)
    link = &(*link)->next;
  if (!*link)
    link->reset(new Entry{{}, key, {}, nullptr});
  return *link ? &(*link)->buffer : nullptr;
}
