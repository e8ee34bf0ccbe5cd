//===- Work.cpp - What a layer and a probe cost ---------------------------===//

#include "Driver/Search/Work.h"
#include "Dialect/Common.h"
#include "Layers/Kinds.h"
#include "Layers/Layout.h"

namespace mlir::qgraph {

FailureOr<Work> Work::estimate(func::FuncOp function,
                               const Sampling &sampling) {
  FailureOr<ChosenSamples> chosen = ChosenSamples::open(function, sampling);
  if (failed(chosen))
    return failure();
  Work work;
  work.samples = chosen->size();
  work.dynamicSize = 1;
  chosen->thin(1);
  auto measure = [&](const Sample &sample) {
    for (auto [argument, tensor] :
         llvm::zip_equal(function.getArguments(), sample.tensors))
      for (auto [declared, size] :
           llvm::zip_equal(getShape(argument), tensor.shape))
        if (ShapedType::isDynamic(declared))
          work.dynamicSize = std::max(work.dynamicSize, size);
    return llvm::Error::success();
  };
  if (failed(chosen->forEach(measure)))
    return failure();
  return work;
}

double Work::countElements(ArrayRef<int64_t> shape) const {
  double count = 1;
  for (int64_t size : shape)
    count *= double(ShapedType::isDynamic(size) ? dynamicSize : size);
  return count;
}

double Work::countWeights(const Layer &layer) const {
  const LayerOperand *weight = layer.find(OperandRole::Weight);
  return weight ? countElements(getCanonicalShape(getShape(weight->get()),
                                                  weight->layout))
                : 0;
}

double Work::countOperations(const Layer &layer) const {
  // An element of a loop between layers takes about as long as this many.
  constexpr double kPerElement = 16;
  double results = countElements(getShape(layer.result));
  if (!isProduct(layer))
    return kPerElement * results;
  const LayerOperand &second = layer.operands[1];
  SmallVector<int64_t> shape =
      getCanonicalShape(getShape(second.get()), second.layout);
  return results * countElements(layer.kind == "matmul"
                                     ? ArrayRef(shape[1])
                                     : ArrayRef(shape).drop_front());
}

size_t Work::countProbeSamples(ArrayRef<Layer> layers, size_t probes) const {
  constexpr double kFewSeconds = 2e11, kEnough = 32;
  double operations = 1;
  for (const Layer &layer : layers)
    operations += countOperations(layer);
  double runs = std::max(double(samples), kFewSeconds / operations);
  return size_t(std::clamp(runs / double(probes), 1.0, kEnough));
}

} // namespace mlir::qgraph
