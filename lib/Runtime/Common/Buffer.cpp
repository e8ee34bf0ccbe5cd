//===- Buffer.cpp - Aligned memory that only grows ------------------------===//

#include "Common/Buffer.h"
#include "Common/Sizes.h"

#include <cinttypes>
#include <new>
#include <sys/mman.h>

using namespace qrt;

static constexpr int64_t kHugePage = 2 << 20;

static std::align_val_t alignmentFor(int64_t bytes) {
  return std::align_val_t(bytes < kHugePage ? kCacheLine : kHugePage);
}

qrt_status Buffer::reserve(qrt_context &context, int64_t bytes) {
  if (memory && bytes <= capacity)
    return QRT_OK;
  release();
  if (bytes < kTooLarge)
    memory = ::operator new(std::max<int64_t>(bytes, 1), alignmentFor(bytes),
                            std::nothrow);
  if (!memory)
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

void Buffer::release() {
  ::operator delete(memory, alignmentFor(capacity));
  memory = nullptr;
  capacity = 0;
}

Buffer *BufferMap::find(int64_t key) {
  std::unique_ptr<Entry> *link = &first;
  while (*link && (*link)->key != key)
    link = &(*link)->next;
  if (!*link)
    link->reset(new (std::nothrow) Entry{key, {}, nullptr});
  return *link ? &(*link)->buffer : nullptr;
}
