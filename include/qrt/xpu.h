//===- xpu.h - The runtime for Baidu Kunlunxin XPUs ---------------*- C -*-===//
//
// A call has the arguments of its namesake in cpu.h, with these differences;
// docs/guide/xpu.md has the arithmetic and the limits.
//
// - Prepare calls read host memory, and return once it is uploaded. All other
//   tensors hold pointers to the context's device.
// - The other calls queue work on the context's stream and return.
// - A layer serves any context on the device that prepared it.
// - What the vendor's operators cannot compute is QRT_UNSUPPORTED.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_XPU_H
#define QRT_XPU_H

#include "qrt/qrt.h"

#ifdef __cplusplus
extern "C" {
#endif

//===----------------------------------------------------------------------===//
// Contexts
//===----------------------------------------------------------------------===//

/// The QRT_ABI_VERSION that the runtime was built with.
int32_t qrt_xpu_abi_version(void);

/// Null `options` mean device 0 and its default stream; `stream` is an
/// XPUStream. On failure `*context` still carries the message and must be
/// destroyed; it is null only when host memory ran out.
qrt_status qrt_xpu_context_create(const qrt_device_options *options,
                                  qrt_context **context);
/// Queued work that uses the context must have finished.
void qrt_xpu_context_destroy(qrt_context *context);
/// The message of the last failed call.
const char *qrt_xpu_context_error(const qrt_context *context);
/// The most workspace that any call has needed, even one that failed for lack
/// of it.
int64_t qrt_xpu_context_workspace_bytes(const qrt_context *context);
/// Waits for the stream.
qrt_status qrt_xpu_synchronize(qrt_context *context);

//===----------------------------------------------------------------------===//
// Layers with weights. An integer input, weight or output is i8, with the zero
// point 0.
//===----------------------------------------------------------------------===//

qrt_status qrt_xpu_linear_prepare(qrt_context *context,
                                  const qrt_linear_desc *desc,
                                  const qrt_tensor *weight,
                                  const qrt_tensor *weight_scales,
                                  const qrt_tensor *bias, qrt_layer **layer);
qrt_status qrt_xpu_linear(qrt_context *context, const qrt_layer *layer,
                          const qrt_tensor *input, const qrt_tensor *row_scales,
                          const qrt_tensor *residual, const qrt_tensor *output);

qrt_status qrt_xpu_conv2d_prepare(qrt_context *context,
                                  const qrt_conv2d_desc *desc,
                                  const qrt_tensor *weight,
                                  const qrt_tensor *weight_scales,
                                  const qrt_tensor *bias, qrt_layer **layer);
qrt_status qrt_xpu_conv2d(qrt_context *context, const qrt_layer *layer,
                          const qrt_tensor *input, const qrt_tensor *residual,
                          const qrt_tensor *output);

/// The matrix has one group a row, no zero points and no permutation.
qrt_status
qrt_xpu_packed_prepare(qrt_context *context, const qrt_packed_desc *desc,
                       const qrt_tensor *codes, const qrt_tensor *groups,
                       const qrt_tensor *scales, const qrt_tensor *zero_points,
                       const qrt_tensor *permutation, qrt_layer **layer);
/// The input is f32. It and the product are rounded to the 11 significant bits
/// of f16.
qrt_status
qrt_xpu_packed_linear(qrt_context *context, const qrt_layer *layer,
                      const qrt_linear_desc *desc, const qrt_tensor *input,
                      const qrt_tensor *row_scales, const qrt_tensor *bias,
                      const qrt_tensor *residual, const qrt_tensor *output);

/// Queued work that uses the layer must have finished.
void qrt_xpu_layer_destroy(qrt_layer *layer);

/// QRT_UNSUPPORTED if the runtime was built without XFT.
qrt_status qrt_xpu_weight_quantize(qrt_context *context,
                                   const qrt_weight_quantize_desc *desc,
                                   const qrt_tensor *weight,
                                   const qrt_tensor *codes,
                                   const qrt_tensor *scales);

//===----------------------------------------------------------------------===//
// Services for lowered models
//===----------------------------------------------------------------------===//

/// Device memory of the context, grown to at least `bytes`. Growing discards
/// its contents.
qrt_status qrt_xpu_arena(qrt_context *context, int64_t bytes, void **base);
/// These copy between tensors of one type and shape, after the queued work, and
/// are done when they return.
qrt_status qrt_xpu_upload(qrt_context *context, const qrt_tensor *host,
                          const qrt_tensor *device);
qrt_status qrt_xpu_download(qrt_context *context, const qrt_tensor *device,
                            const qrt_tensor *host);

/// Uploads a tensor once, such as the bias of a packed layer.
qrt_status qrt_xpu_constant_prepare(qrt_context *context,
                                    const qrt_tensor *host,
                                    qrt_constant **constant);
/// Its address on the device. Null gives null.
void *qrt_xpu_constant_data(const qrt_constant *constant);
/// Queued work that reads it must have finished.
void qrt_xpu_constant_destroy(qrt_constant *constant);

#ifdef __cplusplus
}
#endif

#endif // QRT_XPU_H
