//===- Caller.h - Checks of any runtime, without GoogleTest -----*- C++ -*-===//

#ifndef QRT_TEST_CONFORMANCE_CALLER_H
#define QRT_TEST_CONFORMANCE_CALLER_H

#include "PackedReference.h"
#include "Target.h"

#include <stdexcept>
#include <string>

namespace qrt::test {

/// Ends the current case unless `condition` holds.
void require(bool condition, const std::string &what);
/// With a tolerance of 0 the bits must match, but for the payload of NaN.
void requireClose(const Tensor &actual, const Tensor &expected,
                  double tolerance = 0);

/// A tensor as a runtime sees it. With f16 or bf16, `bits` holds u16.
struct Typed {
  Typed(const Tensor &bits) : Typed(bits, bits.dtype) {}
  Typed(const Tensor &bits, qrt_dtype dtype) : bits(bits), dtype(dtype) {}
  const Tensor &bits;
  qrt_dtype dtype;
};

/// Values in (-1, 1), as the bits of f16 or bf16.
Tensor randomHalves(Random &random, qrt_dtype dtype, const Shape &shape);
/// The f32 values of f16 or bf16 bits; any other tensor as it is.
Tensor widen(Typed tensor);

bool isHalf(qrt_dtype dtype);
/// The type of the Tensor that holds elements of `dtype`.
qrt_dtype storageOf(qrt_dtype dtype);
/// The bytes of one element.
size_t bytesOf(qrt_dtype dtype);

/// What Caller::ok throws.
struct FailedCall : std::runtime_error {
  FailedCall(qrt_status status, const char *message)
      : std::runtime_error(message), status(status) {}
  qrt_status status;
};

/// A context of one runtime, with the layers of a case.
class Caller : public LayerCalls {
public:
  explicit Caller(const LayerCalls &calls) : LayerCalls(calls) {}

  /// Requires QRT_OK.
  void ok(qrt_status status) const;
  /// Requires `expected`, and a message that contains `text`.
  void fails(qrt_status status, qrt_status expected, const char *text) const;

  /// Keeps a prepared layer until the end.
  const qrt_layer *keep(qrt_layer *layer);
  const qrt_layer *prepare(const PackedMatrix &matrix);

  qrt_context *context = nullptr;

protected:
  /// Takes over `context`, whose creation gave `status`.
  void own(qrt_status status);

private:
  ContextPtr owner = {nullptr, nullptr};
  std::vector<LayerPtr> layers;
};

struct Check {
  const char *name;
  int seeds;
  void (*run)(Random &);
  /// Too large for a sanitizer.
  bool isLarge = false;
};

/// Runs the checks and prints their outcomes. An argument is the name of the
/// only one to run, or --quick for a sixth of the seeds and no large case.
bool runChecks(const std::vector<Check> &checks,
               const std::vector<std::string> &arguments);

/// The exit status of a program that finds no device.
constexpr int kSkipped = 77;

} // namespace qrt::test

#endif // QRT_TEST_CONFORMANCE_CALLER_H
