//===- EntryPoints.inc - The calls that every runtime has -------*- C++ -*-===//
//
// These check their arguments alike everywhere, and leave the work to the
// runtime. Its EntryPoints.cpp includes this file after it has declared:
//
//   QRT_CALL(name)  The call's symbol, such as qrt_cpu_##name.
//   Context         With kRuntime, Options, create and reserveArena.
//   LinearLayer     With prepare(context, DenseSource) and runLinear.
//   ConvLayer       With prepare(context, DenseSource) and runConv2d.
//   PackedLayer     With prepare(context, PackedSource) and runPacked.
//
// The three layers derive from PreparedLayer, and may be one class. Their run
// methods take the context and a checked LayerCall.
//
//===----------------------------------------------------------------------===//

#include "Common/CallChecks.h"
#include "Common/PackedChecks.h"

using Kind = qrt::LayerSpec::Kind;

int32_t QRT_CALL(abi_version)() { return QRT_ABI_VERSION; }

qrt_status QRT_CALL(context_create)(const Context::Options *options,
                                    qrt_context **result) {
  if (!result)
    return QRT_INVALID_ARGUMENT;
  auto *context = new Context;
  *result = context;
  return context ? context->create(options) : QRT_OUT_OF_MEMORY;
}

void QRT_CALL(context_destroy)(qrt_context *context) {
  delete castHandle<Context>(context);
}

const char *QRT_CALL(context_error)(const qrt_context *context) {
  return context ? context->error : "no context: out of memory";
}

qrt_status QRT_CALL(arena)(qrt_context *handle, int64_t bytes, void **base) {
  auto body = [&](Context &context, const Checker &check) {
    QRT_TRY(check.present("a place for the address", base));
    QRT_TRY(checkNotNegative(check, "size", bytes));
    return context.reserveArena(bytes, *base);
  };
  return runCall<Context>(handle, "arena", body);
}

/// Makes a layer from `source`, once that and `desc` have passed their checks.
template <typename Prepared, typename Desc, typename Source>
static qrt_status prepareLayer(qrt_context *handle, const char *name,
                               const Desc *desc, const Source &source,
                               qrt_layer **result) {
  if (result)
    *result = nullptr;
  auto body = [&](Context &context, const Checker &check) -> qrt_status {
    QRT_TRY(check.present("a place for the layer", result));
    QRT_TRY(context.beginPreparing());
    std::unique_ptr<Prepared> layer(new Prepared);
    if (!layer)
      return context.refuse(QRT_OUT_OF_MEMORY, "cannot allocate a layer");
    layer->runtime = context.runtime;
    layer->device = context.device;
    QRT_TRY(checkPrepare(check, desc, source, layer->spec));
    QRT_TRY(layer->prepare(context, source));
    *result = layer.release();
    return context.onLayerPrepared ? context.onLayerPrepared(context.hookData)
                                   : QRT_OK;
  };
  return runCall<Context>(handle, name, body);
}

qrt_status
QRT_CALL(linear_prepare)(qrt_context *handle, const qrt_linear_desc *desc,
                         const qrt_tensor *weight, const qrt_tensor *scales,
                         const qrt_tensor *bias, qrt_layer **result) {
  DenseSource source = {weight, scales, bias};
  return prepareLayer<LinearLayer>(handle, "linear", desc, source, result);
}

qrt_status
QRT_CALL(conv2d_prepare)(qrt_context *handle, const qrt_conv2d_desc *desc,
                         const qrt_tensor *weight, const qrt_tensor *scales,
                         const qrt_tensor *bias, qrt_layer **result) {
  DenseSource source = {weight, scales, bias};
  return prepareLayer<ConvLayer>(handle, "conv2d", desc, source, result);
}

qrt_status
QRT_CALL(packed_prepare)(qrt_context *handle, const qrt_packed_desc *desc,
                         const qrt_tensor *codes, const qrt_tensor *groups,
                         const qrt_tensor *scales, const qrt_tensor *zeroPoints,
                         const qrt_tensor *permutation, qrt_layer **result) {
  PackedSource source = {codes, groups, scales, zeroPoints, permutation};
  return prepareLayer<PackedLayer>(handle, "packed_prepare", desc, source,
                                   result);
}

void QRT_CALL(layer_destroy)(qrt_layer *handle) {
  auto *layer = castHandle<PreparedLayer>(handle, Context::kRuntime);
  if (!layer)
    return;
  // A virtual destructor would need the C++ library.
  switch (layer->spec.kind) {
  case Kind::Linear:
    return delete static_cast<LinearLayer *>(layer);
  case Kind::Conv2d:
    return delete static_cast<ConvLayer *>(layer);
  case Kind::Packed:
    return delete static_cast<PackedLayer *>(layer);
  }
}

qrt_status QRT_CALL(linear)(qrt_context *handle, const qrt_layer *prepared,
                            const qrt_tensor *input,
                            const qrt_tensor *rowScales,
                            const qrt_tensor *residual,
                            const qrt_tensor *output) {
  auto body = [&](Context &context, const Checker &check, const auto &layer) {
    LayerCall call = {input, rowScales, nullptr, residual, output, layer.spec};
    QRT_TRY(checkLinear(check, call));
    return layer.runLinear(context, call);
  };
  return runLayerCall<Context, LinearLayer>(handle, "linear", prepared,
                                            Kind::Linear, body);
}

qrt_status QRT_CALL(conv2d)(qrt_context *handle, const qrt_layer *prepared,
                            const qrt_tensor *input, const qrt_tensor *residual,
                            const qrt_tensor *output) {
  auto body = [&](Context &context, const Checker &check, const auto &layer) {
    LayerCall call = {input, nullptr, nullptr, residual, output, layer.spec};
    QRT_TRY(checkConv2d(check, call));
    return layer.runConv2d(context, call);
  };
  return runLayerCall<Context, ConvLayer>(handle, "conv2d", prepared,
                                          Kind::Conv2d, body);
}

qrt_status
QRT_CALL(packed_linear)(qrt_context *handle, const qrt_layer *prepared,
                        const qrt_linear_desc *desc, const qrt_tensor *input,
                        const qrt_tensor *rowScales, const qrt_tensor *bias,
                        const qrt_tensor *residual, const qrt_tensor *output) {
  auto body = [&](Context &context, const Checker &check, const auto &layer) {
    LayerCall call = {input, rowScales, bias, residual, output, layer.spec};
    QRT_TRY(checkPackedLinear(
        Context::kTakesHalves ? check.withHalves() : check, desc, call));
    return layer.runPacked(context, call);
  };
  return runLayerCall<Context, PackedLayer>(handle, "packed_linear", prepared,
                                            Kind::Packed, body);
}
