//===- MoeChecks.h - Arguments of the grouped matmul ------------*- C++ -*-===//

#ifndef QRT_COMMON_MOECHECKS_H
#define QRT_COMMON_MOECHECKS_H

#include "Common/LayerChecks.h"

namespace qrt {

/// The choice that gives a row of zeros.
constexpr int64_t kNoExpert = -1;

/// The arguments of a moe call. Only the row scales are optional.
struct MoeCall {
  // These are for a call that checkMoe has accepted.
  template <typename Layer>
  const Layer &expert(int64_t index) const {
    return *static_cast<const Layer *>(experts[index]);
  }
  int64_t rows() const { return countElements(*choices); }

  const qrt_layer *const *experts;
  int64_t count;
  const qrt_tensor *input, *rowScales, *choices, *output;
  /// What the descriptor makes of the packed experts, if there are any.
  LayerSpec packed = {};
};

/// Fills `call.packed`. Does not read the choices.
qrt_status checkMoe(const Checker &check, const qrt_linear_desc *desc,
                    MoeCall &call);

/// Checks `choices`, which are those of `call` in host memory, and sorts the
/// rows by them. Expert e gets the part of `order` from starts[e] up to
/// starts[e + 1]. `starts` has room for `call.count + 2` entries.
qrt_status sortRows(qrt_context &context, const MoeCall &call,
                    const int64_t *choices, int64_t *starts, int64_t *order);

} // namespace qrt

#endif // QRT_COMMON_MOECHECKS_H
