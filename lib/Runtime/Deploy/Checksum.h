//===- Checksum.h - The checksum of a weights file --------------*- C++ -*-===//

#ifndef QRT_DEPLOY_CHECKSUM_H
#define QRT_DEPLOY_CHECKSUM_H

// Inlined, so that a compiled model needs no further library.
#define XXH_INLINE_ALL
#define XXH_NO_XXH3
#include <xxhash.h>

namespace qrt::deploy {

/// XXH64 with the seed 0. A copy continues from the same bytes.
class Checksum {
public:
  Checksum() { XXH64_reset(&state, /*seed=*/0); }
  void add(const char *data, size_t size) { XXH64_update(&state, data, size); }
  uint64_t finish() const { return XXH64_digest(&state); }

private:
  XXH64_state_t state;
};

} // namespace qrt::deploy

#endif // QRT_DEPLOY_CHECKSUM_H
