//===- Sampling.cpp - Which samples a pass runs on ------------------------===//

#include "Calibrate/Sampling.h"
#include "Dialect/Common.h"
#include "Dialect/QGraph/WeightArguments.h"
#include "Execution/Entry.h"
#include "Formats/InputFiles.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

/// Whether a dynamic leading axis can count samples. It cannot if it is the
/// only dynamic axis and the model reduces along it, as along a sequence.
static bool hasDynamicBatch(ModuleOp module, ArrayRef<TensorSignature> inputs) {
  for (const TensorSignature &input : inputs)
    if (!input.shape.empty() &&
        llvm::is_contained(ArrayRef(input.shape).drop_front(), -1))
      return true;
  return !containsOp(module, [](Operation *op) {
    auto loops = dyn_cast<linalg::LinalgOp>(op);
    if (!loops)
      return false;
    for (auto [extent, iterator] : llvm::zip_equal(
             loops.getStaticLoopRanges(), loops.getIteratorTypesArray()))
      if (ShapedType::isDynamic(extent) &&
          iterator == utils::IteratorType::reduction)
        return true;
    return false;
  });
}

FailureOr<func::FuncOp> findSampledFunction(ModuleOp module, StringRef entry) {
  auto functions =
      llvm::filter_to_vector(module.getOps<func::FuncOp>(),
                             [](func::FuncOp each) { return each.isPublic(); });
  if (entry.empty() && functions.size() > 1) {
    llvm::erase_if(functions, [](func::FuncOp each) {
      return llvm::none_of(findLayers(each), isProduct);
    });
    if (functions.size() == 1)
      return functions.front();
  }
  return findEntry(module, entry);
}

FailureOr<std::vector<std::string>> findSampledEntries(ModuleOp module,
                                                       StringRef path,
                                                       StringRef entry,
                                                       bool usesStatistics) {
  std::vector<std::string> entries;
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic() && getSamplesOf(function.getName(), path) != path)
      entries.push_back(function.getName().str());
  if (!entry.empty() || entries.empty())
    entries = {entry.str()};
  if (entries.size() > 1 && usesStatistics)
    return emitError(module.getLoc())
           << "'" << path
           << "' has samples for several functions, so statistics need "
              "--quant-calibrate, once for each entry=";
  return entries;
}

FailureOr<ChosenSamples> ChosenSamples::open(func::FuncOp function,
                                             const Sampling &sampling) {
  auto module = function->getParentOfType<ModuleOp>();
  Location loc = sampling.loc.value_or(module.getLoc());
  if (sampling.holdOut == 1)
    return emitError(loc)
           << "hold-out=1 would leave no sample; expected 0, or at least 2";
  SmallVector<TensorSignature> inputs;
  for (BlockArgument argument : function.getArguments()) {
    auto name = function.getArgAttrOfType<StringAttr>(argument.getArgNumber(),
                                                      kNameAttr);
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (!type || getRuntimeType(type.getElementType()) == QRT_NONE)
      return emitError(argument.getLoc())
             << "no sample fits an argument of type " << argument.getType();
    inputs.push_back(getSignature(name ? name.getValue() : "", type));
    inputs.back().isOverwritten =
        isOverwritten(function, argument.getArgNumber());
  }
  auto reader =
      SampleReader::open(getSamplesOf(function.getName(), sampling.path),
                         inputs, hasDynamicBatch(module, inputs));
  if (!reader)
    return emitError(loc) << llvm::toString(reader.takeError());
  ChosenSamples samples(loc, std::move(*reader));
  for (size_t index : llvm::seq(samples.reader->size()))
    if ((sampling.holdOut && (index + 1) % sampling.holdOut == 0) ==
        sampling.takesHeldOut)
      samples.indices.push_back(index);
  if (sampling.enough == 0 || samples.size() <= sampling.enough)
    return samples;

  constexpr int64_t kEnoughValues = 1 << 21, kValuesPerToken = 256;
  llvm::Expected<Sample> first = samples.reader->read(samples.indices.front());
  if (!first)
    return emitError(loc) << llvm::toString(first.takeError());
  int64_t values = 1;
  for (const HostTensor &tensor : first->tensors)
    values +=
        getNumElements(tensor.shape) *
        (llvm::is_contained({QRT_I32, QRT_I64}, tensor.dtype) ? kValuesPerToken
                                                              : 1);
  samples.thin(std::max<size_t>(sampling.enough, kEnoughValues / values));
  return samples;
}

void ChosenSamples::thin(size_t count) {
  if (count >= size())
    return;
  for (size_t index : llvm::seq(count))
    indices[index] = indices[index * size() / count];
  indices.resize(count);
}

LogicalResult
ChosenSamples::forEach(function_ref<llvm::Error(const Sample &)> visit,
                       function_ref<bool()> isDone) {
  for (size_t index : indices) {
    if (isDone && isDone())
      break;
    llvm::Expected<Sample> sample = reader->read(index);
    if (!sample)
      return emitError(loc) << llvm::toString(sample.takeError());
    if (llvm::Error error = visit(*sample))
      return emitError(loc)
             << sample->description << ": " << llvm::toString(std::move(error));
  }
  return success();
}

} // namespace mlir::qgraph
