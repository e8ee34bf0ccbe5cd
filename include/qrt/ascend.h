//===- ascend.h - The runtime for Huawei Ascend -------------------*- C -*-===//
//
// A call has the arguments of its namesake in cpu.h, with these differences;
// docs/guide/ascend.md has the arithmetic and the limits.
//
// - Prepare calls read host memory, and return once it is uploaded. All other
//   tensors hold pointers to the context's device, unless a call says
//   otherwise.
// - The layers queue work on the context's stream and return.
// - A layer serves any context on the device that prepared it.
// - What CANN cannot compute gives QRT_UNSUPPORTED.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_ASCEND_H
#define QRT_ASCEND_H

#include "qrt/qrt.h"

#ifdef __cplusplus
extern "C" {
#endif

//===----------------------------------------------------------------------===//
// Contexts and memory
//===----------------------------------------------------------------------===//

/// The QRT_ABI_VERSION that the runtime was built with.
int32_t qrt_ascend_abi_version(void);

/// Loads CANN, from $ASCEND_HOME_PATH/lib64 if that is set. Null `options` mean
/// device 0 and its default stream; `stream` is an aclrtStream.
/// On failure `*context` still carries the message and must be destroyed; it is
/// null only when host memory ran out.
qrt_status qrt_ascend_context_create(const qrt_device_options *options,
                                     qrt_context **context);
/// Queued work that uses the context must have finished.
void qrt_ascend_context_destroy(qrt_context *context);
/// The message of the last failed call.
const char *qrt_ascend_context_error(const qrt_context *context);
/// The most workspace that any call has needed, even one that failed for lack
/// of it.
int64_t qrt_ascend_context_workspace_bytes(const qrt_context *context);
/// Waits for the stream.
qrt_status qrt_ascend_synchronize(qrt_context *context);

/// Device memory of the context, grown to at least `bytes`. Growing discards
/// its contents.
qrt_status qrt_ascend_arena(qrt_context *context, int64_t bytes, void **base);
/// These copy between tensors of one type and shape, after the queued work, and
/// return once the copy is done.
qrt_status qrt_ascend_upload(qrt_context *context, const qrt_tensor *host,
                             const qrt_tensor *device);
qrt_status qrt_ascend_download(qrt_context *context, const qrt_tensor *device,
                               const qrt_tensor *host);

/// Uploads a tensor once, such as the bias of a packed layer.
qrt_status qrt_ascend_constant_prepare(qrt_context *context,
                                       const qrt_tensor *host,
                                       qrt_constant **constant);
/// Its address on the device. Null gives null.
void *qrt_ascend_constant_data(const qrt_constant *constant);
/// Queued work that reads it must have finished.
void qrt_ascend_constant_destroy(qrt_constant *constant);

//===----------------------------------------------------------------------===//
// Layers
//===----------------------------------------------------------------------===//

/// The input is i8.
qrt_status qrt_ascend_linear_prepare(qrt_context *context,
                                     const qrt_linear_desc *desc,
                                     const qrt_tensor *weight,
                                     const qrt_tensor *weight_scales,
                                     const qrt_tensor *bias, qrt_layer **layer);
qrt_status qrt_ascend_linear(qrt_context *context, const qrt_layer *layer,
                             const qrt_tensor *input,
                             const qrt_tensor *row_scales,
                             const qrt_tensor *residual,
                             const qrt_tensor *output);

/// The input is i8, and there is one group.
qrt_status qrt_ascend_conv2d_prepare(qrt_context *context,
                                     const qrt_conv2d_desc *desc,
                                     const qrt_tensor *weight,
                                     const qrt_tensor *weight_scales,
                                     const qrt_tensor *bias, qrt_layer **layer);
qrt_status qrt_ascend_conv2d(qrt_context *context, const qrt_layer *layer,
                             const qrt_tensor *input,
                             const qrt_tensor *residual,
                             const qrt_tensor *output);

qrt_status
qrt_ascend_packed_prepare(qrt_context *context, const qrt_packed_desc *desc,
                          const qrt_tensor *codes, const qrt_tensor *groups,
                          const qrt_tensor *scales,
                          const qrt_tensor *zero_points,
                          const qrt_tensor *permutation, qrt_layer **layer);
/// The input is f32, and is rounded to the 11 significant bits of f16.
qrt_status
qrt_ascend_packed_linear(qrt_context *context, const qrt_layer *layer,
                         const qrt_linear_desc *desc, const qrt_tensor *input,
                         const qrt_tensor *row_scales, const qrt_tensor *bias,
                         const qrt_tensor *residual, const qrt_tensor *output);

/// `experts` is a host array. The call waits for the stream, since it reads the
/// choices to sort the rows.
qrt_status qrt_ascend_moe(qrt_context *context, const qrt_layer *const *experts,
                          int64_t count, const qrt_linear_desc *desc,
                          const qrt_tensor *input, const qrt_tensor *row_scales,
                          const qrt_tensor *choices, const qrt_tensor *output);

/// Queued work that uses the layer must have finished.
void qrt_ascend_layer_destroy(qrt_layer *layer);

#ifdef __cplusplus
}
#endif

#endif // QRT_ASCEND_H
