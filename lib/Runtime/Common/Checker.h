//===- Checker.h - Validation of a call's arguments -------------*- C++ -*-===//

#ifndef QRT_COMMON_CHECKER_H
#define QRT_COMMON_CHECKER_H

#include "Common/Context.h"
#include "Common/Tensor.h"

#include <cstddef>
#include <cstring>

namespace qrt {

/// Stands for any extent in an expected shape.
constexpr int64_t kAnyExtent = -1;

/// A name such as "input 2".
struct NumberedName {
  NumberedName(const char *noun, int64_t index);
  char text[32];
};

/// Each check returns QRT_OK, or leaves "<call>: <rule>" in the context.
class Checker {
public:
  Checker(qrt_context &context, const char *call) : context(context) {
    context.call = call;
  }

  /// A checker for which f16 and bf16 are encodings too.
  Checker withHalves() const {
    Checker copy = *this;
    copy.acceptsHalves = true;
    return copy;
  }

  /// Fails with QRT_INVALID_ARGUMENT.
  __attribute__((format(printf, 2, 3))) qrt_status reject(const char *format,
                                                          ...) const;

  qrt_status present(const char *name, const void *pointer) const;
  qrt_status absent(const char *name, const void *pointer) const;

  /// A struct that starts with its size. Fields of a later ABI must be zero.
  template <typename Desc>
  qrt_status descriptor(const Desc *desc) const {
    QRT_TRY(present("a descriptor", desc));
    return descriptorSize(desc, desc->size, sizeof(Desc));
  }

  /// Copies a descriptor. Older callers lack the words from `rounding` on, or
  /// the last of them. If `desc` has an epilogue, `epilogue` points at it.
  template <typename Desc>
  qrt_status read(const Desc *given, Desc &desc,
                  const qrt_epilogue *epilogue = nullptr) const {
    QRT_TRY(present("a descriptor", given));
    size_t known = sizeof(Desc);
    while (known > given->size && known > offsetof(Desc, rounding))
      known -= sizeof(int32_t);
    QRT_TRY(descriptorSize(given, given->size, known));
    desc = {};
    std::memcpy(&desc, given, known);
    return rounding(desc.rounding, epilogue);
  }

  /// A known type, a possible shape, and aligned data unless it is empty.
  qrt_status wellFormed(const char *name, const qrt_tensor *tensor) const;
  /// Well formed and of the type and shape of `expected`.
  qrt_status tensor(const char *name, const qrt_tensor *tensor,
                    const qrt_tensor &expected) const;
  qrt_status tensor(const char *name, const qrt_tensor *given, qrt_dtype dtype,
                    std::initializer_list<int64_t> shape) const {
    return tensor(name, given, tensorType(dtype, shape));
  }
  /// Well formed, of type `dtype` and at least of rank `minRank`.
  qrt_status holds(const char *name, const qrt_tensor *tensor, qrt_dtype dtype,
                   int minRank) const;
  /// Well formed, and of type f32, f16 or bf16.
  qrt_status floats(const char *name, const qrt_tensor *tensor) const;

  /// QRT_F32, or a valid integer encoding.
  qrt_status encoding(const char *name, const qrt_encoding &encoding) const;
  /// A valid 8-bit or 16-bit encoding.
  qrt_status integerEncoding(const char *name,
                             const qrt_encoding &encoding) const;
  qrt_status epilogue(const qrt_epilogue &epilogue) const;
  /// The tensors that `epilogue` reads and writes, both shaped like `shape`.
  qrt_status results(const qrt_epilogue &epilogue, const qrt_tensor *residual,
                     const qrt_tensor *output, const qrt_tensor &shape) const;

  qrt_context &context;

private:
  qrt_status descriptorSize(const void *desc, size_t size, size_t known) const;
  qrt_status rounding(int32_t flags, const qrt_epilogue *epilogue) const;

  bool acceptsHalves = false;
};

/// Runs the call `name` on a context of this runtime, by returning
/// body(context, checker).
template <typename Context, typename Body>
qrt_status runCall(qrt_context *handle, const char *name, Body body) {
  QRT_TRY(checkContext(handle, Context::kRuntime));
  auto &context = *static_cast<Context *>(handle);
  Checker check(context, name);
  return context.run([&]() -> qrt_status { return body(context, check); });
}

} // namespace qrt

#endif // QRT_COMMON_CHECKER_H
