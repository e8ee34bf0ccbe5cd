//===- FailedRun.h - The inputs that a model's check refused ----*- C++ -*-===//

#ifndef QRT_COMMON_FAILEDRUN_H
#define QRT_COMMON_FAILEDRUN_H

#include "Common/Context.h"
#include "Common/Tensor.h"

#include <algorithm>
#include <cstdio>

namespace qrt {

/// An input as the model declares it.
struct DeclaredInput {
  bool isDynamic() const {
    return std::any_of(shape, shape + rank, [](int64_t n) { return n < 0; });
  }
  /// As `'name'` or `name.shape`.
  bool isNamedIn(const char *message) const {
    size_t length = std::strlen(name);
    for (const char *at = length ? std::strstr(message, name) : nullptr; at;
         at = std::strstr(at + 1, name)) {
      char before = at == message ? ' ' : at[-1];
      if (before == '\'' ? at[length] == '\''
                         : std::strchr(" (-*", before) &&
                               std::strncmp(at + length, ".shape", 6) == 0)
        return true;
    }
    return false;
  }

  const char *name;
  const int64_t *shape;
  size_t rank;
};

/// Adds to `message` the types of the inputs that it names, or else of the
/// first few dynamic ones. `declared(i)` is a DeclaredInput.
template <typename Declared>
void describeFailedInputs(char *message, size_t capacity,
                          const qrt_tensor *inputs, size_t count,
                          Declared declared) {
  constexpr int kMostInputs = 4;
  char list[sizeof(qrt_context::error)] = "";
  auto append = [](char *text, size_t size, const char *format, auto... words) {
    size_t used = std::strlen(text);
    std::snprintf(text + used, size - used, format, words...);
  };
  int shown = 0;
  for (bool byName : {true, false}) {
    for (size_t i = 0; i < count && shown < kMostInputs; ++i) {
      DeclaredInput input = declared(i);
      if (byName ? input.isNamedIn(message) : input.isDynamic())
        append(list, sizeof(list), "%s'%s' is %s", shown++ ? ", " : "",
               input.name, TypeText(inputs[i]).text);
    }
    if (shown)
      return append(message, capacity, " (%s)", list);
  }
}

} // namespace qrt

#endif // QRT_COMMON_FAILEDRUN_H
