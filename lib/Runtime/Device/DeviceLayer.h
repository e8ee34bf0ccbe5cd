//===- DeviceLayer.h - A layer with weights on an accelerator ---*- C++ -*-===//

#ifndef QRT_DEVICE_DEVICELAYER_H
#define QRT_DEVICE_DEVICELAYER_H

#include "Common/Buffer.h"
#include "Common/LayerChecks.h"
#include "Device/DeviceContext.h"

namespace qrt {

/// Each accelerator's runtime derives its layers from this.
struct DeviceLayer : qrt_layer {
  qrt_status checkDevice(const DeviceContext &context,
                         const Checker &check) const {
    if (device == context.device)
      return QRT_OK;
    return check.reject("expected a layer on device %d, but got one on %d",
                        context.device, device);
  }

  LayerSpec spec;
  int32_t device = 0;
};

/// Checks that `handle` is of this kind, and of the context's runtime and
/// device.
template <typename Layer>
qrt_status castLayer(const DeviceContext &context, const Checker &check,
                     const qrt_layer *handle, LayerSpec::Kind kind,
                     const Layer *&layer) {
  layer = castHandle<const Layer>(handle, context.maker);
  if (!layer || layer->spec.kind != kind)
    return check.reject("expected a layer from %s_%s_prepare",
                        context.maker.name,
                        kind == LayerSpec::Kind::Linear   ? "linear"
                        : kind == LayerSpec::Kind::Conv2d ? "conv2d"
                                                          : "packed");
  return layer->checkDevice(context, check);
}

/// The frame of every prepare call: makes a layer and gives
/// fill(context, checker, layer).
template <typename Context, typename Layer, typename Fill>
qrt_status prepareOnDevice(qrt_context *handle, const char *name,
                           qrt_layer **result, Fill fill) {
  if (result)
    *result = nullptr;
  auto body = [&](Context &context, const Checker &check) -> qrt_status {
    QRT_TRY(check.present("a place for the layer", result));
    QRT_TRY(context.checkNotCapturing());
    std::unique_ptr<Layer> layer(new Layer);
    if (!layer)
      return context.refuse(QRT_OUT_OF_MEMORY, "cannot allocate a layer");
    layer->maker = context.maker;
    layer->device = context.device;
    QRT_TRY(fill(context, check, *layer));
    *result = layer.release();
    return context.announceLayer();
  };
  return runOnDevice<Context>(handle, name, body);
}

/// Uploads `count` values, which start as zeros and which `fill` writes.
template <typename T, typename Fill>
qrt_status uploadFilled(DeviceContext &context, DeviceBuffer &buffer,
                        int64_t count, Fill fill) {
  Buffer host;
  QRT_TRY(host.reserve(context, count * sizeof(T)));
  std::fill_n(host.data<T>(), count, T(0));
  fill(host.data<T>());
  return buffer.upload(context, host.data(), count * sizeof(T));
}

} // namespace qrt

#endif // QRT_DEVICE_DEVICELAYER_H
