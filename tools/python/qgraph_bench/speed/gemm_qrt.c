// The product of gemm.h in QGraph's runtime.

#include "gemm.h"
#include "qrt/cpu.h"

typedef struct {
  qrt_context *context;
  qrt_layer *layer;
  qrt_tensor input, output;
} Linear;

static void check(Linear *linear, qrt_status status) {
  if (status != QRT_OK)
    fail(qrt_cpu_context_error(linear->context));
}

static void *prepare(Gemm *gemm) {
  Linear *linear = allocate(sizeof(Linear));
  qrt_context_options options = {sizeof(options), gemm->threads};
  check(linear, qrt_cpu_context_create(&options, &linear->context));
  qrt_linear_desc desc = {
      .size = sizeof(desc),
      .input = {QRT_U8, gemm->input_scale, gemm->input_zero_point, 0, 255},
      .epilogue = {.clamp_min = -INFINITY,
                   .clamp_max = INFINITY,
                   .output = {QRT_U8, gemm->output_scale,
                              gemm->output_zero_point, 0, 255}}};
  qrt_tensor weight = {gemm->weight, QRT_I8, 2, {gemm->n, gemm->k}};
  qrt_tensor scales = {gemm->weight_scales, QRT_F32, 1, {gemm->n}};
  qrt_tensor bias = {gemm->bias, QRT_F32, 1, {gemm->n}};
  check(linear, qrt_cpu_linear_prepare(linear->context, &desc, &weight, &scales,
                                       &bias, &linear->layer));
  linear->input = (qrt_tensor){gemm->input, QRT_U8, 2, {gemm->m, gemm->k}};
  linear->output = (qrt_tensor){gemm->output, QRT_U8, 2, {gemm->m, gemm->n}};
  return linear;
}

static void multiply(void *prepared) {
  Linear *linear = prepared;
  check(linear, qrt_cpu_linear(linear->context, linear->layer, &linear->input,
                               NULL, NULL, &linear->output));
}
