//===- cpu.h - The CPU runtime ------------------------------------*- C -*-===//
//
// Optional tensors are null pointers. Outputs are allocated by the caller, must
// have the exact result shape and must not overlap an input. Any dimension may
// be 0. A call allocates nothing unless its shapes are the largest so far.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_H
#define QRT_CPU_H

#include "qrt/qrt.h"

#ifdef __cplusplus
extern "C" {
#endif

//===----------------------------------------------------------------------===//
// Contexts
//===----------------------------------------------------------------------===//

/// The QRT_ABI_VERSION that the runtime was built with.
int32_t qrt_cpu_abi_version(void);

/// `options` may be null. The environment variable QRT_ISA forces an
/// instruction set: avx512vnni, avxvnni, avx2, neoni8mm, neondot or portable.
/// On failure `*context` still carries the message and must be destroyed; it is
/// null only when memory ran out.
qrt_status qrt_cpu_context_create(const qrt_context_options *options,
                                  qrt_context **context);
void qrt_cpu_context_destroy(qrt_context *context);
/// The message of the last failed call.
const char *qrt_cpu_context_error(const qrt_context *context);
const char *qrt_cpu_context_isa(const qrt_context *context);
int32_t qrt_cpu_context_threads(const qrt_context *context);
void *qrt_cpu_context_user_data(const qrt_context *context);
/// Makes each prepare call in this context return hook(data) once it has made
/// its layer. A host can then free that layer's sources in the middle of a
/// model's qrt_prepare_fn. A null hook ends that.
void qrt_cpu_context_set_prepare_hook(qrt_context *context,
                                      qrt_status (*hook)(void *), void *data);
/// Non-zero lets the 3x3 float convolutions that are prepared from now on use
/// Winograd's method. It is faster, and off by 1e-5 of their largest result.
void qrt_cpu_context_allow_float_winograd(qrt_context *context, int32_t allows);
/// A model that was lowered for Ascend or XPU runs in a CPU context, and finds
/// that runtime's context here. The caller still owns it.
void qrt_cpu_context_set_accelerator(qrt_context *context,
                                     qrt_context *accelerator);
qrt_context *qrt_cpu_context_accelerator(const qrt_context *context);

//===----------------------------------------------------------------------===//
// Layers with weights. Prepare copies all that it needs.
//
// Float:   weight f32, no scales, bias f32.
// Integer: weight i8, or i16 in [-255, 255], with zero point 0; scales f32 [N];
//          bias i32 [N] in units of input scale * weight scale, or f32 [N].
//===----------------------------------------------------------------------===//

enum {
  /// A flag for the `rounding` of a linear layer, convolution or matmul with an
  /// f32 output and a finite clamp_min: NaN becomes clamp_min, as under fmaxf.
  QRT_CPU_NAN_TO_MIN = 256,
};

/// weight is [N, K].
qrt_status qrt_cpu_linear_prepare(qrt_context *context,
                                  const qrt_linear_desc *desc,
                                  const qrt_tensor *weight,
                                  const qrt_tensor *weight_scales,
                                  const qrt_tensor *bias, qrt_layer **layer);
/// input [..., K], row_scales [...], residual and output [..., N].
qrt_status qrt_cpu_linear(qrt_context *context, const qrt_layer *layer,
                          const qrt_tensor *input, const qrt_tensor *row_scales,
                          const qrt_tensor *residual, const qrt_tensor *output);

/// weight is [N, KH, KW, C / groups].
qrt_status qrt_cpu_conv2d_prepare(qrt_context *context,
                                  const qrt_conv2d_desc *desc,
                                  const qrt_tensor *weight,
                                  const qrt_tensor *weight_scales,
                                  const qrt_tensor *bias, qrt_layer **layer);
/// input [B, H, W, C], residual and output [B, OH, OW, N]. Padding is real 0.
qrt_status qrt_cpu_conv2d(qrt_context *context, const qrt_layer *layer,
                          const qrt_tensor *input, const qrt_tensor *residual,
                          const qrt_tensor *output);

void qrt_cpu_layer_destroy(qrt_layer *layer);

//===----------------------------------------------------------------------===//
// Packed matrices: weights [N, K] of 1 to 8 bits, in G groups along K.
//
//   W[n, permutation[p]] = float(code[n, p] - zero_point[n, g]) * scale[n, g]
//
// where g is the group of stored position p.
//===----------------------------------------------------------------------===//

/// codes        u8 or i8 [N, row bytes]: each group's unsigned codes as a
///              stream of bits, lowest first, padded to a whole byte.
/// groups       i32 [G, 2]: each group's bits and size. The sizes add up to K.
/// scales       f32, f16 or bf16 [N, G], finite.
/// zero_points  optional u8 or i8 [N, G], read as unsigned; else 2^(bits - 1).
/// permutation  optional i32 [K].
qrt_status
qrt_cpu_packed_prepare(qrt_context *context, const qrt_packed_desc *desc,
                       const qrt_tensor *codes, const qrt_tensor *groups,
                       const qrt_tensor *scales, const qrt_tensor *zero_points,
                       const qrt_tensor *permutation, qrt_layer **layer);
/// input [..., K] is f32, or i8 with zero point 0 and row_scales [...].
/// bias is optional f32 [N]; residual and output are [..., N].
qrt_status
qrt_cpu_packed_linear(qrt_context *context, const qrt_layer *layer,
                      const qrt_linear_desc *desc, const qrt_tensor *input,
                      const qrt_tensor *row_scales, const qrt_tensor *bias,
                      const qrt_tensor *residual, const qrt_tensor *output);
/// Rows of W: indices i64 [...], output f32 [..., K]. An index outside [0, N)
/// gives QRT_MODEL_ERROR.
qrt_status qrt_cpu_packed_rows(qrt_context *context, const qrt_layer *layer,
                               const qrt_tensor *indices,
                               const qrt_tensor *output);
/// All of W: output f32 [N, K].
qrt_status qrt_cpu_reconstruct(qrt_context *context, const qrt_layer *layer,
                               const qrt_tensor *output);

//===----------------------------------------------------------------------===//
// Mixtures of experts
//===----------------------------------------------------------------------===//

/// Row r of the output is row r of the input through experts[choices[r]].
///
/// experts  `count` layers, at least one, that agree in N, K and input type,
///          with f32 output and no residual. Those of qrt_cpu_packed_prepare
///          run with `desc`; those of qrt_cpu_linear_prepare ignore it, and it
///          may then be null.
/// input    [..., K], with row_scales [...] if the experts take them.
/// choices  i64 [...]. -1 gives a row of zeros, and any other value outside
///          [0, count) gives QRT_MODEL_ERROR.
/// output   f32 [..., N].
qrt_status qrt_cpu_moe(qrt_context *context, const qrt_layer *const *experts,
                       int64_t count, const qrt_linear_desc *desc,
                       const qrt_tensor *input, const qrt_tensor *row_scales,
                       const qrt_tensor *choices, const qrt_tensor *output);

//===----------------------------------------------------------------------===//
// Layers without weights
//===----------------------------------------------------------------------===//

/// lhs [B, M, K], rhs [B, K, N] or as desc->rhs_layout says, residual and
/// output [B, M, N].
qrt_status qrt_cpu_matmul(qrt_context *context, const qrt_matmul_desc *desc,
                          const qrt_tensor *lhs, const qrt_tensor *rhs,
                          const qrt_tensor *residual, const qrt_tensor *output);

/// output = softmax(scale * queries * keys^T + bias) * values, which never
/// stores all scores.
///
/// queries  f32 [B, M, D].
/// keys     f32 or f16 [G, N, D], or coded rows. G divides B, and B / G
///          successive matrices of queries share one of keys.
/// values   likewise [G, N, E].
/// bias, second_bias
///          optional f32 [count, M or 1, L], which add up. Only the first L
///          keys are read. Without a bias, L is N.
/// bounds   optional i64 [count, M, 2]: the first and the last key that each
///          query sees. The others get the bias desc->hidden.
/// output   [B, M, E].
///
/// The queries may also be i8 or u8, with a bounded D. Keys and values are then
/// plain i8, and desc->scale includes the scales of queries and keys. Each row
/// of the softmax is rounded to u8, so that its largest entry becomes 255.
qrt_status qrt_cpu_attention(qrt_context *context,
                             const qrt_attention_desc *desc,
                             const qrt_tensor *queries, const qrt_tensor *keys,
                             const qrt_tensor *values, const qrt_tensor *bias,
                             const qrt_tensor *second_bias,
                             const qrt_tensor *bounds,
                             const qrt_tensor *output);
/// input f32 [..., D] to coded rows, i8 [..., D * bits / 8 + 4].
qrt_status qrt_cpu_encode_rows(qrt_context *context,
                               const qrt_coded_rows_desc *desc,
                               const qrt_tensor *input,
                               const qrt_tensor *output);

/// Channels last. Padding never wins. The output has the input's encoding.
qrt_status qrt_cpu_max_pool2d(qrt_context *context, const qrt_pool2d_desc *desc,
                              const qrt_tensor *input,
                              const qrt_tensor *output);
/// Channels last. Padding is real 0.
qrt_status qrt_cpu_avg_pool2d(qrt_context *context, const qrt_pool2d_desc *desc,
                              const qrt_tensor *input,
                              const qrt_tensor *output);

qrt_status qrt_cpu_quantize(qrt_context *context, const qrt_convert_desc *desc,
                            const qrt_tensor *input, const qrt_tensor *output);
qrt_status qrt_cpu_dequantize(qrt_context *context,
                              const qrt_convert_desc *desc,
                              const qrt_tensor *input,
                              const qrt_tensor *output);
/// input f32 [..., K] to symmetric i8 in [-127, 127], with row_scales [...].
qrt_status qrt_cpu_quantize_rows(qrt_context *context, const qrt_tensor *input,
                                 const qrt_tensor *output,
                                 const qrt_tensor *row_scales);
/// weight f16, bf16 or f32 [K, N] to codes i8 [K, N] and scales f32 [N], so
/// that weight is about codes * scales / 127.
qrt_status qrt_cpu_weight_quantize(qrt_context *context,
                                   const qrt_weight_quantize_desc *desc,
                                   const qrt_tensor *weight,
                                   const qrt_tensor *codes,
                                   const qrt_tensor *scales);
/// input [B, M, N] to output [B, N, M], of one type with up to 32 bits.
qrt_status qrt_cpu_transpose(qrt_context *context, const qrt_tensor *input,
                             const qrt_tensor *output);
/// output[i] = table[(uint8_t)input[i]]. input and output have one shape and
/// table is [256]. Each of the three is i8 or u8.
qrt_status qrt_cpu_lookup(qrt_context *context, const qrt_tensor *input,
                          const qrt_tensor *table, const qrt_tensor *output);

//===----------------------------------------------------------------------===//
// Services for lowered models
//===----------------------------------------------------------------------===//

/// Splits [0, count) over the context's threads. `item_cost` estimates the
/// scalar operations in one item; small jobs stay on the calling thread. A
/// task's message becomes QRT_MODEL_ERROR.
qrt_status qrt_cpu_parallel_for(qrt_context *context, qrt_task task,
                                void *arguments, int64_t count,
                                int64_t item_cost);
/// Returns calls(data), on the calling thread. Meanwhile the context's other
/// threads stay in one parallel region, where short jobs reach them sooner. Any
/// other use of OpenMP in `calls` is thus nested, and by default has one
/// thread.
qrt_status qrt_cpu_keep_threads(qrt_context *context,
                                qrt_status (*calls)(void *data), void *data);
/// The context's arena, 64-byte aligned and never null, grown to at least
/// `bytes`. Growing discards its contents.
qrt_status qrt_cpu_arena(qrt_context *context, int64_t bytes, void **base);
/// Checks input number `index` against `expected`, where a negative extent
/// accepts any size and `data` is ignored. QRT_U8 and QRT_I8 differ.
qrt_status qrt_cpu_check_input(qrt_context *context, const qrt_tensor *inputs,
                               int64_t index, const qrt_tensor *expected);
/// Hands `result` to outputs[index] as qrt_run_fn describes. Copies nothing if
/// the two already share their data.
qrt_status qrt_cpu_set_output(qrt_context *context, qrt_tensor *outputs,
                              int64_t index, const qrt_tensor *result);
/// The same, for a result that is about to be freed: an output without data is
/// pointed at a copy that the context keeps.
qrt_status qrt_cpu_copy_output(qrt_context *context, qrt_tensor *outputs,
                               int64_t index, const qrt_tensor *result);
/// Records `message` and returns QRT_MODEL_ERROR.
qrt_status qrt_cpu_fail(qrt_context *context, const char *message);
/// Helps to explain a QRT_MODEL_ERROR of any runtime. Appends to `message`, a
/// string in `capacity` bytes, the types of those `inputs` whose `names` it
/// mentions, or else of the first few whose `declared` shape is dynamic.
void qrt_cpu_describe_inputs(char *message, int64_t capacity,
                             const qrt_tensor *inputs,
                             const qrt_tensor *declared,
                             const char *const *names, int64_t count);

#ifdef __cplusplus
}
#endif

#endif // QRT_CPU_H
