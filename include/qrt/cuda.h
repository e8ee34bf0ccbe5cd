//===- cuda.h - The CUDA runtime ----------------------------------*- C -*-===//
//
// A call has the arguments and the arithmetic of its namesake in cpu.h, with
// these differences; docs/guide/cuda.md has the details.
//
// - Prepare calls read host memory, and return once it is uploaded. All other
//   tensors hold pointers to the context's device.
// - The other calls queue work on the context's stream and return. They neither
//   allocate nor wait unless the workspace grows, so a CUDA graph can capture
//   them.
// - A layer serves any context on the device that prepared it.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CUDA_H
#define QRT_CUDA_H

#include "qrt/qrt.h"

#ifdef __cplusplus
extern "C" {
#endif

//===----------------------------------------------------------------------===//
// Contexts
//===----------------------------------------------------------------------===//

/// The QRT_ABI_VERSION that the runtime was built with.
int32_t qrt_cuda_abi_version(void);

/// Null `options` mean device 0 and its default stream; `stream` is a
/// cudaStream_t. On failure `*context` still carries the message and must be
/// destroyed; it is null only when host memory ran out.
qrt_status qrt_cuda_context_create(const qrt_device_options *options,
                                   qrt_context **context);
/// Queued work and graphs that use the context must have finished.
void qrt_cuda_context_destroy(qrt_context *context);
/// The message of the last failed call.
const char *qrt_cuda_context_error(const qrt_context *context);
void *qrt_cuda_context_user_data(const qrt_context *context);
void qrt_cuda_context_set_prepare_hook(qrt_context *context,
                                       qrt_status (*hook)(void *), void *data);
/// The most workspace that any call has needed, even one that failed for lack
/// of it.
int64_t qrt_cuda_context_workspace_bytes(const qrt_context *context);
/// Waits for the stream. Gives QRT_MODEL_ERROR if, since the last time, a
/// kernel met an index or a choice out of range, or failed a model's check.
qrt_status qrt_cuda_synchronize(qrt_context *context);

//===----------------------------------------------------------------------===//
// Layers with weights
//===----------------------------------------------------------------------===//

qrt_status qrt_cuda_linear_prepare(qrt_context *context,
                                   const qrt_linear_desc *desc,
                                   const qrt_tensor *weight,
                                   const qrt_tensor *weight_scales,
                                   const qrt_tensor *bias, qrt_layer **layer);
qrt_status qrt_cuda_linear(qrt_context *context, const qrt_layer *layer,
                           const qrt_tensor *input,
                           const qrt_tensor *row_scales,
                           const qrt_tensor *residual,
                           const qrt_tensor *output);

qrt_status qrt_cuda_conv2d_prepare(qrt_context *context,
                                   const qrt_conv2d_desc *desc,
                                   const qrt_tensor *weight,
                                   const qrt_tensor *weight_scales,
                                   const qrt_tensor *bias, qrt_layer **layer);
qrt_status qrt_cuda_conv2d(qrt_context *context, const qrt_layer *layer,
                           const qrt_tensor *input, const qrt_tensor *residual,
                           const qrt_tensor *output);

/// Queued work and graphs that use the layer must have finished.
void qrt_cuda_layer_destroy(qrt_layer *layer);

//===----------------------------------------------------------------------===//
// Packed matrices
//===----------------------------------------------------------------------===//

qrt_status
qrt_cuda_packed_prepare(qrt_context *context, const qrt_packed_desc *desc,
                        const qrt_tensor *codes, const qrt_tensor *groups,
                        const qrt_tensor *scales, const qrt_tensor *zero_points,
                        const qrt_tensor *permutation, qrt_layer **layer);
/// Input, residual and output may also be f16 or bf16. A float input is
/// rounded to the 11 significant bits of f16.
qrt_status
qrt_cuda_packed_linear(qrt_context *context, const qrt_layer *layer,
                       const qrt_linear_desc *desc, const qrt_tensor *input,
                       const qrt_tensor *row_scales, const qrt_tensor *bias,
                       const qrt_tensor *residual, const qrt_tensor *output);
/// An index out of range gives a row of zeros; see qrt_cuda_synchronize.
qrt_status qrt_cuda_packed_rows(qrt_context *context, const qrt_layer *layer,
                                const qrt_tensor *indices,
                                const qrt_tensor *output);
qrt_status qrt_cuda_reconstruct(qrt_context *context, const qrt_layer *layer,
                                const qrt_tensor *output);

//===----------------------------------------------------------------------===//
// Mixtures of experts
//===----------------------------------------------------------------------===//

/// `experts` is a host array. The choices stay on the device, so a graph
/// follows new ones. One out of range gives a row of zeros; see
/// qrt_cuda_synchronize. Packed experts also take an f16 or bf16 input.
qrt_status qrt_cuda_moe(qrt_context *context, const qrt_layer *const *experts,
                        int64_t count, const qrt_linear_desc *desc,
                        const qrt_tensor *input, const qrt_tensor *row_scales,
                        const qrt_tensor *choices, const qrt_tensor *output);

//===----------------------------------------------------------------------===//
// Layers without weights
//===----------------------------------------------------------------------===//

qrt_status qrt_cuda_matmul(qrt_context *context, const qrt_matmul_desc *desc,
                           const qrt_tensor *lhs, const qrt_tensor *rhs,
                           const qrt_tensor *residual,
                           const qrt_tensor *output);

qrt_status qrt_cuda_max_pool2d(qrt_context *context,
                               const qrt_pool2d_desc *desc,
                               const qrt_tensor *input,
                               const qrt_tensor *output);
qrt_status qrt_cuda_avg_pool2d(qrt_context *context,
                               const qrt_pool2d_desc *desc,
                               const qrt_tensor *input,
                               const qrt_tensor *output);

qrt_status qrt_cuda_quantize(qrt_context *context, const qrt_convert_desc *desc,
                             const qrt_tensor *input, const qrt_tensor *output);
qrt_status qrt_cuda_dequantize(qrt_context *context,
                               const qrt_convert_desc *desc,
                               const qrt_tensor *input,
                               const qrt_tensor *output);
qrt_status qrt_cuda_quantize_rows(qrt_context *context, const qrt_tensor *input,
                                  const qrt_tensor *output,
                                  const qrt_tensor *row_scales);
qrt_status qrt_cuda_weight_quantize(qrt_context *context,
                                    const qrt_weight_quantize_desc *desc,
                                    const qrt_tensor *weight,
                                    const qrt_tensor *codes,
                                    const qrt_tensor *scales);
qrt_status qrt_cuda_lookup(qrt_context *context, const qrt_tensor *input,
                           const qrt_tensor *table, const qrt_tensor *output);

//===----------------------------------------------------------------------===//
// Services for lowered models
//===----------------------------------------------------------------------===//

/// A model's generated kernels and constants, on one device.
typedef struct qrt_cuda_program qrt_cuda_program;

/// `ptx` defines kernel_0, kernel_1 and so on. It and `messages` must outlive
/// the program.
qrt_status qrt_cuda_program_prepare(qrt_context *context, const char *ptx,
                                    int64_t kernels, const char *messages,
                                    qrt_cuda_program **program);
/// Points `*data`, which is host memory, at a copy that the program keeps.
qrt_status qrt_cuda_program_upload(qrt_context *context,
                                   qrt_cuda_program *program, void **data,
                                   int64_t bytes);
void qrt_cuda_program_destroy(qrt_cuda_program *program);
/// Gives each of `rows` rows 1 thread or a block of 32 `lanes`, as far as a
/// grid reaches. The kernel's parameters are a place for the address of a
/// message, which qrt_cuda_synchronize reports; `messages`; `rows`; and the low
/// bytes of each of `count` arguments.
qrt_status qrt_cuda_launch(qrt_context *context,
                           const qrt_cuda_program *program, int64_t kernel,
                           int64_t rows, int64_t lanes,
                           const int64_t *arguments, int64_t count);
/// Copies between any of host and device memory, and waits.
qrt_status qrt_cuda_copy(qrt_context *context, void *target, const void *source,
                         int64_t bytes);
qrt_status qrt_cuda_arena(qrt_context *context, int64_t bytes, void **base);
qrt_status qrt_cuda_check_input(qrt_context *context, const qrt_tensor *inputs,
                                int64_t index, const qrt_tensor *expected);
qrt_status qrt_cuda_set_output(qrt_context *context, qrt_tensor *outputs,
                               int64_t index, const qrt_tensor *result);
qrt_status qrt_cuda_fail(qrt_context *context, const char *message);

#ifdef __cplusplus
}
#endif

#endif // QRT_CUDA_H
