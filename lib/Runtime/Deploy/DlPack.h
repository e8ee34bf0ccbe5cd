//===- DlPack.h - Between DLPack's tensors and ours -------------*- C++ -*-===//

#ifndef QRT_DEPLOY_DLPACK_H
#define QRT_DEPLOY_DLPACK_H

#include "qrt/dltensor.h"
#include "qrt/qrt.h"

namespace qrt {
class Checker;
} // namespace qrt

namespace qrt::deploy {

/// Points into `tensor` for its shape, and has no strides.
qrt_dltensor toDlPack(qrt_tensor &tensor);

/// Accepts a dense tensor that has the type `expected`.
qrt_status fromDlPack(const Checker &check, const char *name,
                      const qrt_dltensor &given, const qrt_dltensor &expected,
                      qrt_tensor &tensor);

} // namespace qrt::deploy

#endif // QRT_DEPLOY_DLPACK_H
