// The product of gemm.h in oneDNN. FORM is `matmul`, or `convolution` for one
// of 1x1 over an image of M pixels. oneDNN reports a failure as an exception,
// which ends the program with its message.

#include "gemm.h"

#include <dnnl.hpp>
#include <omp.h>

using Desc = dnnl::memory::desc;
using Type = dnnl::memory::data_type;
using Tag = dnnl::memory::format_tag;

struct Product {
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  dnnl::primitive primitive;
  std::unordered_map<int, dnnl::memory> arguments;
};

/// The same buffers, as one form sees them.
struct Layouts {
  Desc input, weight, bias, output;
  int channelMask;
};

static Layouts matmulLayouts(const Gemm &gemm) {
  return {Desc({gemm.m, gemm.k}, Type::u8, Tag::ab),
          Desc({gemm.k, gemm.n}, Type::s8, Tag::ba),
          Desc({1, gemm.n}, Type::f32, Tag::ab),
          Desc({gemm.m, gemm.n}, Type::u8, Tag::ab), 1 << 1};
}

static Layouts convolutionLayouts(const Gemm &gemm) {
  return {Desc({1, gemm.k, 1, gemm.m}, Type::u8, Tag::nhwc),
          Desc({gemm.n, gemm.k, 1, 1}, Type::s8, Tag::oihw),
          Desc({gemm.n}, Type::f32, Tag::a),
          Desc({1, gemm.n, 1, gemm.m}, Type::u8, Tag::nhwc), 1 << 0};
}

/// Lets oneDNN choose its kernel, and with it the layout of the packed weight.
static dnnl::primitive_desc choose(const dnnl::engine &engine,
                                   const Layouts &layouts, bool isMatmul) {
  dnnl::primitive_attr attributes;
  attributes.set_scales_mask(DNNL_ARG_WEIGHTS, layouts.channelMask);
  for (int role : {DNNL_ARG_SRC, DNNL_ARG_DST}) {
    attributes.set_scales_mask(role, 0);
    attributes.set_zero_points_mask(role, 0);
  }
  Desc weight(layouts.weight.get_dims(), Type::s8, Tag::any);
  if (isMatmul)
    return dnnl::matmul::primitive_desc(engine, layouts.input, weight,
                                        layouts.bias, layouts.output,
                                        attributes);
  dnnl::memory::dims strides = {1, 1}, padding = {0, 0};
  return dnnl::convolution_forward::primitive_desc(
      engine, dnnl::prop_kind::forward_inference,
      dnnl::algorithm::convolution_direct, layouts.input, weight, layouts.bias,
      layouts.output, strides, padding, padding, attributes);
}

static void *prepare(Gemm *gemm) {
  omp_set_num_threads(gemm->threads);
  auto *product = new Product;
  const dnnl::engine &engine = product->engine;
  bool isMatmul = strcmp(gemm->form, "matmul") == 0;
  Layouts layouts = isMatmul ? matmulLayouts(*gemm) : convolutionLayouts(*gemm);
  dnnl::primitive_desc desc = choose(engine, layouts, isMatmul);
  product->primitive = dnnl::primitive(desc);

  dnnl::memory plain(layouts.weight, engine, gemm->weight);
  dnnl::memory packed(desc.weights_desc(), engine);
  dnnl::reorder(plain, packed).execute(product->stream, plain, packed);
  product->stream.wait();

  Desc scale({1}, Type::f32, Tag::a), scales({gemm->n}, Type::f32, Tag::a);
  Desc zeroPoint({1}, Type::s32, Tag::a);
  int scaleOf = DNNL_ARG_ATTR_SCALES, zeroPointOf = DNNL_ARG_ATTR_ZERO_POINTS;
  product->arguments = {
      {DNNL_ARG_WEIGHTS, packed},
      {DNNL_ARG_BIAS, {layouts.bias, engine, gemm->bias}},
      {DNNL_ARG_SRC, {layouts.input, engine, gemm->input}},
      {DNNL_ARG_DST, {layouts.output, engine, gemm->output}},
      {scaleOf | DNNL_ARG_WEIGHTS, {scales, engine, gemm->weight_scales}},
      {scaleOf | DNNL_ARG_SRC, {scale, engine, &gemm->input_scale}},
      {scaleOf | DNNL_ARG_DST, {scale, engine, &gemm->output_scale}},
      {zeroPointOf | DNNL_ARG_SRC,
       {zeroPoint, engine, &gemm->input_zero_point}},
      {zeroPointOf | DNNL_ARG_DST,
       {zeroPoint, engine, &gemm->output_zero_point}}};
  return product;
}

static void multiply(void *prepared) {
  auto *product = static_cast<Product *>(prepared);
  product->primitive.execute(product->stream, product->arguments);
  product->stream.wait();
}
