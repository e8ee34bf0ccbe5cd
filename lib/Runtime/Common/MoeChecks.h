//===- MoeChecks.h - Arguments of the grouped matmul ------------*- C++ -*-===//

#ifndef QRT_COMMON_MOECHECKS_H
#define QRT_COMMON_MOECHECKS_H

#include "Common/LayerChecks.h"

namespace qrt {

/// The choice that gives a row of zeros.
constexpr int64_t kNoExpert = -1;

/// The experts of a call.
struct ExpertList {
  /// Only for a list that checkMoe has accepted.
  template <typename Layer>
  const Layer &get(int64_t index) const {
    return *static_cast<const Layer *>(layers[index]);
  }

  const qrt_layer *const *layers;
  int64_t count;
};

/// Does not read the choices. `packed` gets what `desc` makes of the packed
/// experts, if there are any.
qrt_status checkMoe(const qrt_context &context, const Checker &check,
                    const ExpertList &experts, const qrt_linear_desc *desc,
                    const qrt_tensor *input, const qrt_tensor *rowScales,
                    const qrt_tensor *choices, const qrt_tensor *output,
                    LayerSpec &packed);

} // namespace qrt

#endif // QRT_COMMON_MOECHECKS_H
