//===- Epilogue.cpp - From a product to a layer's output ------------------===//

#include "Ascend/Layer.h"
#include "Common/Encoding.h"

using namespace qrt;
using namespace qrt::ascend;

static void addResidual(Queue &queue, const View &y, const View &residual,
                        const qrt_encoding &encoding) {
  Queue::Scope scope(queue);
  View real = queue.dense(residual, Type::F32);
  if (encoding.dtype != QRT_F32) {
    if (encoding.zero_point != 0)
      queue.call(cann().adds, real, -encoding.zero_point, 1, real);
    queue.call(cann().muls, real, encoding.scale, real);
  }
  queue.add(y, real);
}

static void encode(Queue &queue, const View &y, const Encoder &encoder,
                   const View &output) {
  const Cann &api = cann();
  if (encoder.rounding & QRT_ROUND_DIVIDE) {
    // A division by a scalar may multiply by its reciprocal.
    View divisor = queue.temporary(Type::F32, {1});
    queue.call(api.fill, divisor, encoder.scale);
    queue.call(api.div, y, divisor, y);
  } else {
    queue.call(api.muls, y, encoder.inverseScale, y);
  }
  queue.call(api.clamp, y, encoder.low, encoder.high, y);
  queue.call(api.nanToNum, y, 0.f, encoder.high, encoder.low, y);
  if (encoder.rounding & QRT_ROUND_TIES_AWAY) {
    // roundf(y) = trunc(2y) - trunc(y)
    View whole = queue.temporaryLike(y, Type::F32);
    queue.call(api.trunc, y, whole);
    queue.call(api.muls, y, 2.f, y);
    queue.call(api.trunc, y, y);
    queue.add(y, whole, -1);
  } else {
    queue.call(api.round, y, y);
  }
  if (encoder.zeroPoint != 0)
    queue.call(api.adds, y, encoder.zeroPoint, 1, y);
  queue.copy(output, y);
}

View ascend::placeResults(Queue &queue, const Operands &operands) {
  const View &output = operands.output;
  return output.type == Type::F32 ? output
                                  : queue.temporaryLike(output, Type::F32);
}

void ascend::finish(Queue &queue, const LayerSpec &spec, const View &y,
                    const View &bias, const Operands &operands) {
  if (bias)
    queue.add(y, bias);
  if (operands.residual)
    addResidual(queue, y, operands.residual, spec.epilogue.residual);
  Epilogue epilogue = makeEpilogue(spec.epilogue, spec.rounding);
  if (epilogue.outputType != QRT_F32)
    encode(queue, y, epilogue.output, operands.output);
  else if (epilogue.clampMin > -INFINITY || epilogue.clampMax < INFINITY)
    queue.call(cann().clamp, y, epilogue.clampMin, epilogue.clampMax, y);
}

void ascend::finishSums(Queue &queue, const Layer &layer, const View &sums,
                        const Operands &operands) {
  View y = placeResults(queue, operands);
  queue.copy(y, sums);
  View multipliers = layer.perColumn(layer.multipliers, Type::F32);
  if (operands.rowScales) {
    Queue::Scope scope(queue);
    View products = queue.temporaryLike(y, Type::F32);
    queue.call(cann().mul, operands.rowScales, multipliers, products);
    queue.multiply(y, products);
  } else {
    queue.multiply(y, multipliers);
  }
  finish(queue, layer.spec, y, layer.perColumn(layer.bias, Type::F32),
         operands);
}
