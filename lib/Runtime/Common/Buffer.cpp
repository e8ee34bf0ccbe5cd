//===- Buffer.cpp - Aligned memory that only grows ------------------------===//

#include "Common/Buffer.h"
#include "Common/Sizes.h"

#include <cinttypes>
#include <new>

using namespace qrt;

static constexpr std::align_val_t kAlignment{kCacheLine};

qrt_status Buffer::reserve(qrt_context &context, int64_t bytes) {
  if (memory && bytes <= capacity)
    return QRT_OK;
  release();
  if (bytes < kTooLarge)
    memory =
        ::operator new(std::max<int64_t>(bytes, 1), kAlignment, std::nothrow);
  if (!memory)
    return context.fail(QRT_OUT_OF_MEMORY, "cannot allocate %" PRId64 " bytes",
                        bytes);
  capacity = bytes;
  return QRT_OK;
}

void Buffer::release() {
  ::operator delete(memory, kAlignment);
  memory = nullptr;
  capacity = 0;
}
