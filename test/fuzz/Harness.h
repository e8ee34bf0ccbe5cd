//===- Harness.h - What the fuzzers share -----------------------*- C++ -*-===//

#ifndef QGRAPH_TEST_FUZZ_HARNESS_H
#define QGRAPH_TEST_FUZZ_HARNESS_H

#include "llvm/ADT/StringExtras.h"

#include <cstdio>
#include <cstdlib>
#include <string>
#include <unistd.h>

/// libFuzzer's own mutation, for custom mutators to build on.
extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);

namespace mlir::qgraph {

/// Tells libFuzzer to keep an input out of the corpus.
constexpr int kIgnoreInput = -1;

/// An assertion that holds in every build type.
inline void check(bool holds, const char *claim) {
  if (holds)
    return;
  std::fprintf(stderr, "check failed: %s\n", claim);
  std::abort();
}

/// The path of a file that holds `bytes` until the next call. The file has no
/// name, so a crash leaves nothing behind.
inline std::string writeInput(llvm::StringRef bytes) {
  static std::FILE *file = std::tmpfile();
  auto size = static_cast<ssize_t>(bytes.size());
  check(file && pwrite(fileno(file), bytes.data(), size, 0) == size &&
            ftruncate(fileno(file), size) == 0,
        "the input can be written");
  return "/dev/fd/" + std::to_string(fileno(file));
}

} // namespace mlir::qgraph

#endif // QGRAPH_TEST_FUZZ_HARNESS_H
