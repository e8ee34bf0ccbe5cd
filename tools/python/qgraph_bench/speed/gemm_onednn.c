// The product of gemm.h in oneDNN. FORM is `matmul`, or `convolution` for one
// of 1x1 over an image of M pixels.

#include "gemm.h"

#include <dnnl.h>
#include <dnnl_debug.h>
#include <omp.h>

enum { MOST_ARGUMENTS = 10 };

typedef struct {
  dnnl_engine_t engine;
  dnnl_stream_t stream;
  dnnl_primitive_t primitive;
  dnnl_exec_arg_t arguments[MOST_ARGUMENTS];
  int count;
} Product;

/// The same buffers, as one form sees them.
typedef struct {
  dnnl_memory_desc_t input, weight, any_weight, bias, output;
  int channel_mask;
} Layouts;

static void check(dnnl_status_t status) {
  if (status != dnnl_success)
    fail(dnnl_status2str(status));
}

static dnnl_memory_desc_t describe(int rank, const dnnl_dims_t shape,
                                   dnnl_data_type_t type,
                                   dnnl_format_tag_t format) {
  dnnl_memory_desc_t desc;
  check(dnnl_memory_desc_create_with_tag(&desc, rank, shape, type, format));
  return desc;
}

static dnnl_memory_desc_t describe_list(int64_t count, dnnl_data_type_t type) {
  return describe(1, (dnnl_dims_t){count}, type, dnnl_a);
}

static Layouts matmul_layouts(const Gemm *gemm) {
  dnnl_dims_t weight = {gemm->k, gemm->n};
  return (Layouts){
      describe(2, (dnnl_dims_t){gemm->m, gemm->k}, dnnl_u8, dnnl_ab),
      describe(2, weight, dnnl_s8, dnnl_ba),
      describe(2, weight, dnnl_s8, dnnl_format_tag_any),
      describe(2, (dnnl_dims_t){1, gemm->n}, dnnl_f32, dnnl_ab),
      describe(2, (dnnl_dims_t){gemm->m, gemm->n}, dnnl_u8, dnnl_ab),
      1 << 1};
}

static Layouts convolution_layouts(const Gemm *gemm) {
  dnnl_dims_t weight = {gemm->n, gemm->k, 1, 1};
  return (Layouts){
      describe(4, (dnnl_dims_t){1, gemm->k, 1, gemm->m}, dnnl_u8, dnnl_nhwc),
      describe(4, weight, dnnl_s8, dnnl_oihw),
      describe(4, weight, dnnl_s8, dnnl_format_tag_any),
      describe_list(gemm->n, dnnl_f32),
      describe(4, (dnnl_dims_t){1, gemm->n, 1, gemm->m}, dnnl_u8, dnnl_nhwc),
      1 << 0};
}

static dnnl_primitive_desc_t choose(dnnl_engine_t engine,
                                    const Layouts *layouts, int is_matmul) {
  dnnl_primitive_attr_t attributes;
  check(dnnl_primitive_attr_create(&attributes));
  check(dnnl_primitive_attr_set_scales_mask(attributes, DNNL_ARG_WEIGHTS,
                                            layouts->channel_mask));
  const int activations[] = {DNNL_ARG_SRC, DNNL_ARG_DST};
  for (int index = 0; index < 2; ++index) {
    int role = activations[index];
    check(dnnl_primitive_attr_set_scales_mask(attributes, role, 0));
    check(dnnl_primitive_attr_set_zero_points_mask(attributes, role, 0));
  }
  dnnl_primitive_desc_t desc;
  dnnl_dims_t ones = {1, 1}, zeros = {0, 0};
  check(is_matmul ? dnnl_matmul_primitive_desc_create(
                        &desc, engine, layouts->input, layouts->any_weight,
                        layouts->bias, layouts->output, attributes)
                  : dnnl_convolution_forward_primitive_desc_create(
                        &desc, engine, dnnl_forward_inference,
                        dnnl_convolution_direct, layouts->input,
                        layouts->any_weight, layouts->bias, layouts->output,
                        ones, zeros, zeros, zeros, attributes));
  return desc;
}

static dnnl_memory_t wrap(Product *product, const_dnnl_memory_desc_t desc,
                          void *data) {
  dnnl_memory_t memory;
  check(dnnl_memory_create(&memory, desc, product->engine, data));
  return memory;
}

static dnnl_memory_t bind(Product *product, int role,
                          const_dnnl_memory_desc_t desc, void *data) {
  dnnl_memory_t memory = wrap(product, desc, data);
  product->arguments[product->count++] = (dnnl_exec_arg_t){role, memory};
  return memory;
}

static void bind_encoding(Product *product, int role, float *scale,
                          int32_t *zero_point) {
  bind(product, DNNL_ARG_ATTR_SCALES | role, describe_list(1, dnnl_f32), scale);
  bind(product, DNNL_ARG_ATTR_ZERO_POINTS | role, describe_list(1, dnnl_s32),
       zero_point);
}

static void bind_packed_weight(Product *product, dnnl_memory_desc_t plain,
                               const_dnnl_memory_desc_t packed, void *data) {
  dnnl_exec_arg_t arguments[] = {
      {DNNL_ARG_FROM, wrap(product, plain, data)},
      {DNNL_ARG_TO,
       bind(product, DNNL_ARG_WEIGHTS, packed, DNNL_MEMORY_ALLOCATE)}};
  dnnl_primitive_desc_t desc;
  dnnl_primitive_t reorder;
  check(dnnl_reorder_primitive_desc_create(&desc, plain, product->engine,
                                           packed, product->engine, NULL));
  check(dnnl_primitive_create(&reorder, desc));
  check(dnnl_primitive_execute(reorder, product->stream, 2, arguments));
  check(dnnl_stream_wait(product->stream));
}

static void *prepare(Gemm *gemm) {
  omp_set_num_threads(gemm->threads);
  Product *product = allocate(sizeof(Product));
  check(dnnl_engine_create(&product->engine, dnnl_cpu, 0));
  check(dnnl_stream_create(&product->stream, product->engine,
                           dnnl_stream_default_flags));
  int is_matmul = strcmp(gemm->form, "matmul") == 0;
  Layouts layouts =
      is_matmul ? matmul_layouts(gemm) : convolution_layouts(gemm);
  dnnl_primitive_desc_t desc = choose(product->engine, &layouts, is_matmul);
  check(dnnl_primitive_create(&product->primitive, desc));

  bind_packed_weight(
      product, layouts.weight,
      dnnl_primitive_desc_query_md(desc, dnnl_query_weights_md, 0),
      gemm->weight);
  bind(product, DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS,
       describe_list(gemm->n, dnnl_f32), gemm->weight_scales);
  bind(product, DNNL_ARG_BIAS, layouts.bias, gemm->bias);
  bind(product, DNNL_ARG_SRC, layouts.input, gemm->input);
  bind(product, DNNL_ARG_DST, layouts.output, gemm->output);
  bind_encoding(product, DNNL_ARG_SRC, &gemm->input_scale,
                &gemm->input_zero_point);
  bind_encoding(product, DNNL_ARG_DST, &gemm->output_scale,
                &gemm->output_zero_point);
  return product;
}

static void multiply(void *prepared) {
  Product *product = prepared;
  check(dnnl_primitive_execute(product->primitive, product->stream,
                               product->count, product->arguments));
  check(dnnl_stream_wait(product->stream));
}
