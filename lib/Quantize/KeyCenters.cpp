//===- KeyCenters.cpp - The mean key of each head -------------------------===//
//
// Much of a key is the same for every token, and would take up its few codes.
// That part hardly depends on the text, so random tokens show it.
//
//===----------------------------------------------------------------------===//

#include "Quantize/KeyCenters.h"
#include "Analysis/Layout.h"
#include "Calibrate/ObservedRun.h"
#include "Convert/Caches.h"
#include "Dialect/Common.h"
#include "Evaluate/Masks.h"
#include "Support/HeldWarnings.h"
#include "qgraph/Kind.h"

#include <random>

namespace mlir::qgraph {

/// Rotary positions turn a key, so its mean depends on how many there are.
constexpr int64_t kMadeUpTokens = 2048;

/// The rows of the largest embedding table in `function`, or 0.
static int64_t countVocabulary(func::FuncOp function, ArrayRef<Layer> layers) {
  int64_t rows = 0;
  for (const Layer &layer : layers)
    if (computes(layer, Computation::Lookup) &&
        function->isAncestor(layer.anchor))
      rows = std::max(rows, getCanonicalShape(layer.operands.front()).front());
  return rows;
}

/// Masks hide nothing, other integers are random tokens, and floats are 0.
static llvm::Expected<SmallVector<HostTensor>>
makeUpInputs(func::FuncOp function, ArrayRef<Layer> layers, int64_t tokens) {
  SmallVector<Mask, 1> masks = findMasks(function, layers);
  int64_t vocabulary = countVocabulary(function, layers);
  std::mt19937_64 random;
  SmallVector<HostTensor> inputs;
  for (BlockArgument argument : function.getArguments()) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (!type || vocabulary == 0)
      return llvm::createStringError("the function takes no tokens");
    SmallVector<int64_t> shape(type.getShape());
    llvm::replace(shape, ShapedType::kDynamic, tokens);
    qrt_dtype dtype = getRuntimeType(type.getElementType());
    HostTensor &input = inputs.emplace_back();
    if (!type.getElementType().isIntOrIndex()) {
      if (llvm::Error error = createZeros(dtype, shape).moveInto(input))
        return error;
      continue;
    }
    const Mask *mask = llvm::find_if(masks, [&](const Mask &each) {
      return each.argument == argument.getArgNumber();
    });
    // The low bytes of a number come first.
    int64_t bytes = getElementSize(dtype);
    std::vector<char> data(getNumElements(shape) * bytes);
    for (size_t first = 0; first < data.size(); first += bytes) {
      uint64_t number = mask == masks.end() ? random() % vocabulary
                                            : uint64_t(mask->hiding == 0);
      std::memcpy(&data[first], &number, bytes);
    }
    input = copyTensor({dtype, shape, data.data(), nullptr});
  }
  return inputs;
}

/// `keys` is [tokens, heads, width]. Empty unless all means are finite.
static std::vector<float> findMeans(const WatchedTensor &keys) {
  std::vector<float> means(keys.shape[1] * keys.shape[2]);
  for (auto [index, number] : llvm::enumerate(keys.values))
    means[index % means.size()] += number / float(keys.shape[0]);
  if (!llvm::all_of(means, [](float mean) { return std::isfinite(mean); }))
    means.clear();
  return means;
}

static void measure(func::FuncOp function, ArrayRef<KeyCache> caches,
                    ArrayRef<Layer> layers, int threads) {
  int64_t tokens = kMadeUpTokens;
  for (const KeyCache &cache : caches)
    if (int64_t capacity = getShape(cache.argument).end()[-2]; capacity >= 0)
      tokens = std::min(tokens, capacity);
  auto inputs =
      llvm::expectedToOptional(makeUpInputs(function, layers, tokens));
  if (!inputs)
    return;

  IRMapping mapping;
  OwningOpRef<ModuleOp> copy(
      cast<ModuleOp>(function->getParentOp()->clone(mapping)));
  WatchedProgram program;
  std::vector<std::vector<float>> means(caches.size());
  for (auto [cache, own] : llvm::zip_equal(caches, means)) {
    Value rows = mapping.lookup(cache.newRows);
    int64_t heads = getTensorType(rows).getRank() - 3;
    Layout layout = {
        llvm::to_vector<2>(llvm::seq(heads)), {heads}, {heads + 2}};
    layout.front().push_back(heads + 1);
    OpBuilder builder(function.getContext());
    builder.setInsertionPointAfterValue(rows);
    program.watch(
        builder, rows,
        [result = &own](const WatchedTensor &keys) {
          *result = findMeans(keys);
        },
        layout);
  }
  HeldErrors harmless(function.getContext());
  if (failed(program.compile(std::move(copy), function.getName(), threads,
                             WatchedProgram::Purpose::FewRuns)) ||
      !llvm::expectedToOptional(program.run(*inputs)))
    return;
  for (auto [cache, own] : llvm::zip_equal(caches, means))
    if (!own.empty())
      function.setArgAttr(cache.argument.getArgNumber(), kCenterAttr,
                          DenseF32ArrayAttr::get(function.getContext(), own));
}

void measureKeyCenters(ModuleOp module, int threads) {
  std::vector<Layer> layers = findLayers(module);
  for (auto function : module.getOps<func::FuncOp>())
    if (SmallVector<KeyCache> caches = findKeyCaches(function, layers);
        !caches.empty())
      measure(function, caches, layers, threads);
}

} // namespace mlir::qgraph
