//===- Caches.cpp - Key-value caches in fewer bits ------------------------===//
//
// A cache is an argument into which a run inserts whole rows, and of whose
// first rows it takes products:
//
//   updated = insert_slice(rows, cache)      returned in the argument's place
//   ...     = matmul(..., extract_slice(updated))
//
// Each row is encoded as it is written, with a scale of its own, so no samples
// are needed.
//
//===----------------------------------------------------------------------===//

#include "Convert/Caches.h"
#include "Analysis/Views.h"
#include "Dialect/Common.h"
#include "Dialect/QGraph/FormatVersion.h"
#include "Dialect/QGraph/WeightArguments.h"
#include "Layers/Flow.h"
#include "Support/PassDetail.h"
#include "qgraph/Kind.h"
#include "qgraph/Matching.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTKVCACHE
#include "qgraph/Passes.h.inc"

namespace {
struct Cache {
  int64_t getWidth() const { return getShape(argument).back(); }

  BlockArgument argument;
  unsigned result;
  tensor::InsertSliceOp update;
  SmallVector<tensor::ExtractSliceOp, 1> reads;
};
} // namespace

FailureOr<unsigned> parseCacheFormat(Location loc, StringRef name) {
  unsigned bits = llvm::StringSwitch<unsigned>(name)
                      .CasesLower({"", "f32"}, 32)
                      .CaseLower("f16", 16)
                      .CaseLower("int8", 8)
                      .CaseLower("int4", 4)
                      .Default(0);
  if (bits == 0)
    return emitError(loc)
           << "expected f32, f16, int8 or int4 for kv-cache, but got '"
           << escapeControls(name) << "'";
  return bits;
}

/// The cache that a function returns here, with rows of any type.
static std::optional<Cache> findCache(OpOperand &result) {
  auto function = result.getOwner()->getParentOfType<func::FuncOp>();
  auto alias = function.getResultAttrOfType<IntegerAttr>(
      result.getOperandNumber(), kAliasesAttr);
  auto update = result.get().getDefiningOp<tensor::InsertSliceOp>();
  if (!alias || !update)
    return std::nullopt;
  Cache cache = {function.getArgument(alias.getInt()),
                 result.getOperandNumber(),
                 update,
                 {}};
  ArrayRef<int64_t> shape = getShape(update);
  if (update.getDest() != cache.argument || !cache.argument.hasOneUse() ||
      shape.size() < 2 || shape.back() <= 0 ||
      update.getStaticSizes().back() != shape.back() ||
      update.getDroppedDims().test(shape.size() - 1))
    return std::nullopt;
  for (OpOperand &use : update->getUses()) {
    auto read = dyn_cast<tensor::ExtractSliceOp>(use.getOwner());
    if (read && takesFirstRows(read))
      cache.reads.push_back(read);
    else if (&use != &result)
      return std::nullopt;
  }
  return cache;
}

static SmallVector<Cache> findCaches(ModuleOp module) {
  SmallVector<Cache> caches;
  module.walk([&](func::ReturnOp terminator) {
    if (terminator.getParentOp().isPublic())
      for (OpOperand &result : terminator->getOpOperands())
        if (std::optional<Cache> cache = findCache(result))
          caches.push_back(*cache);
  });
  return caches;
}

/// The op whose result `factor` holds, perhaps rearranged or rounded.
static Operation *findSource(Value factor) {
  Operation *op = factor.getDefiningOp();
  if (OpOperand *viewed = getRearranged(op))
    return findSource(viewed->get());
  bool rounds = op && isa_and_present<QGraphDialect>(op->getDialect());
  return rounds ? findSource(op->getOperand(0)) : op;
}

/// Other state, such as the last inputs of a convolution, keeps its floats.
static SmallVector<Cache> findFloatKeysAndValues(ModuleOp module) {
  DenseSet<Operation *> multiplied;
  for (const Layer &layer : findLayers(module))
    if (isMatmul(layer))
      multiplied.insert(findSource(layer.operands[1].get()));
  return llvm::filter_to_vector(findCaches(module), [&](const Cache &cache) {
    return isF32Tensor(cache.argument) &&
           llvm::any_of(cache.reads, [&](Operation *read) {
             return multiplied.contains(read);
           });
  });
}

/// Whether all slices of the cache have its last three axes, with static heads.
static bool keepsHeads(Cache cache) {
  auto keepsAxes = [&](auto slice) {
    ArrayRef<int64_t> shape = getShape(cache.argument);
    int64_t heads = int64_t(shape.size()) - 3;
    return heads >= 0 && shape[heads] > 0 &&
           slice.getStaticSize(heads) == shape[heads] &&
           slice.getDroppedDims().find_last() < heads;
  };
  return keepsAxes(cache.update) && llvm::all_of(cache.reads, keepsAxes);
}

SmallVector<KeyCache> findKeyCaches(func::FuncOp function,
                                    ArrayRef<Layer> layers) {
  Producers producers = mapProducers(layers);
  DenseSet<Operation *> keys;
  for (const Layer &layer : layers)
    if (layer.getTraits().yieldsProbabilities &&
        !passesTanh(layer.operands.front().get()))
      if (const Layer *scores = findScoringMatmul(layer, producers))
        keys.insert(findSource(scores->operands[1].get()));
  SmallVector<KeyCache> found;
  for (Cache &cache : findCaches(function->getParentOfType<ModuleOp>()))
    if (function->isAncestor(cache.update) && isF32Tensor(cache.argument) &&
        keepsHeads(cache) && llvm::any_of(cache.reads, [&](Operation *read) {
          return keys.contains(read);
        }))
      found.push_back({cache.argument, cache.update.getSource()});
  return found;
}

SmallVector<unsigned> findCacheResults(func::FuncOp function) {
  SmallVector<unsigned> results;
  for (const Cache &cache :
       findFloatKeysAndValues(function->getParentOfType<ModuleOp>()))
    if (function->isAncestor(cache.update))
      results.push_back(cache.result);
  return results;
}

static LogicalResult verifyCaches(ModuleOp module, ArrayRef<Cache> caches,
                                  unsigned bits) {
  if (caches.empty())
    return emitError(module.getLoc())
           << "kv-cache needs a model with an f32 key-value cache, as "
              "'quant-export --kv-cache N' writes";
  for (const Cache &cache : caches)
    if (bits < 16 && cache.getWidth() % 2 != 0)
      return emitError(cache.argument.getLoc())
             << "kv-cache=int" << bits << " needs an even head size, but '"
             << getArgumentName(cache.argument) << "' has " << cache.getWidth();
  return success();
}

LogicalResult verifyCaches(ModuleOp module, unsigned bits) {
  return bits == 32
             ? success()
             : verifyCaches(module, findFloatKeysAndValues(module), bits);
}

/// Gives the cache and its slices rows like those of `rows`, and inserts these.
static void replaceRows(Cache &cache, Value rows) {
  RankedTensorType type = getTensorType(rows);
  auto retype = [&](Value tensor) {
    SmallVector<int64_t> shape(getShape(tensor));
    shape.back() = type.getShape().back();
    tensor.setType(type.clone(shape));
  };
  auto resize = [&](auto slice) {
    SmallVector<int64_t> sizes(slice.getStaticSizes());
    sizes.back() = type.getShape().back();
    slice.setStaticSizes(sizes);
    retype(slice.getResult());
  };
  cache.update.getSourceMutable().assign(rows);
  retype(cache.argument);
  resize(cache.update);
  llvm::for_each(cache.reads, resize);
  auto function = cache.update->getParentOfType<func::FuncOp>();
  function.setType(FunctionType::get(
      function.getContext(), function.front().getArgumentTypes(),
      function.front().getTerminator()->getOperandTypes()));
}

LogicalResult encodeCaches(ModuleOp module, unsigned bits) {
  if (bits == 32)
    return success();
  SmallVector<Cache> caches = findFloatKeysAndValues(module);
  if (failed(verifyCaches(module, caches, bits)))
    return failure();
  for (Cache &cache : caches) {
    ImplicitLocOpBuilder b(cache.update.getLoc(), cache.update);
    Value rows = cache.update.getSource();
    auto center = dyn_cast_or_null<DenseF32ArrayAttr>(
        cache.update->getParentOfType<func::FuncOp>().removeArgAttr(
            cache.argument.getArgNumber(), kCenterAttr));
    Value codes = EncodeRowsOp::create(
        b, getEncodedRowsType(getTensorType(rows), bits), rows, bits, center);
    for (tensor::ExtractSliceOp read : cache.reads) {
      b.setInsertionPointAfter(read);
      auto decode = DecodeRowsOp::create(b, read.getType(), read, bits, center);
      read.getResult().replaceAllUsesExcept(decode, decode);
    }
    replaceRows(cache, codes);
  }
  stampFormatVersion(module);
  return success();
}

void simulateEncodedCaches(ModuleOp module) {
  auto isOnlyDecoded = [](tensor::ExtractSliceOp read) {
    return llvm::all_of(read->getUsers(),
                        llvm::IsaPred<DecodeRowsOp, tensor::DimOp>);
  };
  for (Cache &cache : findCaches(module)) {
    auto encode = cache.update.getSource().getDefiningOp<EncodeRowsOp>();
    if (!encode || !llvm::all_of(cache.reads, isOnlyDecoded))
      continue;
    ImplicitLocOpBuilder b(encode.getLoc(), cache.update);
    replaceRows(cache,
                DecodeRowsOp::create(b, encode.getInput().getType(), encode,
                                     encode.getBits(), encode.getCenterAttr()));
    for (tensor::ExtractSliceOp read : cache.reads)
      for (Operation *user : llvm::to_vector(read->getUsers()))
        if (isa<DecodeRowsOp>(user)) {
          user->replaceAllUsesWith(read);
          user->erase();
        }
  }
}

namespace {
struct KvCachePass : impl::QuantKvCacheBase<KvCachePass> {
  using QuantKvCacheBase::QuantKvCacheBase;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<unsigned> bits = parseCacheFormat(module.getLoc(), format);
    if (failed(bits) || failed(encodeCaches(module, *bits)))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph
