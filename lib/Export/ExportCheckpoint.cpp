//===- ExportCheckpoint.cpp - Writing a Hugging Face folder ---------------===//

#include "Analysis/Constants.h"
#include "Dialect/Common.h"
#include "Export/Export.h"
#include "Formats/Checkpoints/Checkpoint.h"
#include "Formats/Checkpoints/PackedRows.h"
#include "Prepare/Prepare.h"
#include "Support/PassDetail.h"
#include "qgraph/Kind.h"

#include <map>

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTEXPORTCHECKPOINT
#include "qgraph/Passes.h.inc"

static constexpr StringLiteral kTiedKey = "tie_word_embeddings";

static InFlightDiagnostic emitCannotExport(const Layer &layer) {
  return emitError(layer.anchor->getLoc())
         << "cannot export layer '" << escapeControls(layer.name) << "': ";
}

/// "module" for "module.weight".
static std::string getModule(StringRef tensor) {
  return tensor.rsplit('.').first.str();
}

static llvm::Expected<PackedMatrix> readRows(const Origin &origin) {
  return readWeightRows(*origin.layer, origin.layerBegin, origin.count);
}

/// Reads the rows of all `origins` as one matrix.
static MatrixReader makeReader(ArrayRef<Origin> origins,
                               InputQuantization input = {}) {
  return [origins = origins.vec(), input]() -> llvm::Expected<PackedMatrix> {
    llvm::Expected<PackedMatrix> whole = readRows(origins.front());
    if (!whole)
      return whole;
    for (const Origin &origin : llvm::drop_begin(origins)) {
      llvm::Expected<PackedMatrix> more = readRows(origin);
      if (!more)
        return more;
      if (!canJoin(*whole, *more))
        return llvm::createStringError(
            "it shares tensor " + quote(origin.stored) + " with " +
            quote(origin.layer->name) + ", which has other groups");
      appendRows(*whole, std::move(*more));
    }
    whole->input = input;
    return whole;
  };
}

static bool haveEqualRows(const Origin &a, const Origin &b) {
  auto first = llvm::expectedToOptional(readRows(a));
  return first && first == llvm::expectedToOptional(readRows(b));
}

namespace {
/// Decides what takes the place of each tensor of the source.
class Exporter {
public:
  Exporter(Location loc, Checkpoint &source, ModelConfig &config,
           ArrayRef<const Layer *> layers)
      : loc(loc), source(source), config(config), layers(layers),
        finder(source, layers) {}

  FailureOr<CompressedWriter> run() {
    for (const Layer *layer : layers)
      if (llvm::Error error = addLayer(*layer))
        return emitCannotExport(*layer) << toString(std::move(error));
    for (const auto &[name, origins] : replaced)
      if (!origins.empty())
        if (llvm::Error error = addReplacement(name, origins))
          return emitCannotExport(*origins.front().layer)
                 << toString(std::move(error));
    if (llvm::Error error = addOtherTensors())
      return emitError(loc) << "cannot export " << toString(std::move(error));
    if (writer.getModules().empty())
      return emitError(loc)
             << "nothing to export: no linear layer is quantized, "
                "other than a tied head";
    // Loaders build a head even if neither the file nor the graph has one.
    writer.ignore("lm_head");
    writer.finish();
    config.set(QuantizationConfig::kKey, writer.getConfig());
    return std::move(writer);
  }

private:
  llvm::Error addLayer(const Layer &layer) {
    // A linear layer with the shape of an embedding may be a head that loaders
    // fill from that embedding.
    const auto *embedding = llvm::find_if(layers, [&](const Layer *other) {
      return computes(*other, Computation::Lookup) &&
             getWeightShape(*other) == getWeightShape(layer);
    });
    if (isLinear(layer) && embedding != layers.end()) {
      llvm::Expected<bool> isStored = finder.isStored(layer);
      if (!isStored)
        return isStored.takeError();
      if (config.getValues().getBoolean(kTiedKey).value_or(true) &&
          (StringRef(layer.name).contains("lm_head") ||
           (!*isStored && hasQuantizedWeight(layer))))
        return addTiedHead(layer, **embedding, *isStored);
    }
    if (!hasQuantizedWeight(layer)) {
      if (isLinear(layer))
        writer.ignore(layer.name);
      return llvm::Error::success();
    }
    OriginFinder::Origins origins = finder.find(layer);
    if (!origins)
      return origins.takeError();
    for (const Origin &origin : *origins)
      replaced[origin.stored].push_back(origin);
    return llvm::Error::success();
  }

  /// The head stays tied if its values are the embedding's. Else it gets its
  /// own. `isStored` says whether the source has a tensor for the head itself.
  llvm::Error addTiedHead(const Layer &head, const Layer &embedding,
                          bool isStored) {
    bool isQuantized = hasQuantizedWeight(head);
    writer.ignore(head.name);
    if (!isQuantized && !hasQuantizedWeight(embedding))
      return llvm::Error::success();
    OriginFinder::Origins origins =
        finder.findShared(head, isStored ? head : embedding);
    if (!origins)
      return origins.takeError();
    const Origin &origin = origins->front();
    Origin table = origin;
    table.layer = &embedding;
    bool staysTied = isQuantized && hasQuantizedWeight(embedding) &&
                     haveEqualRows(origin, table);
    if (!staysTied)
      config.set(kTiedKey, false);

    std::string name =
        isStored ? origin.stored : (dropOrdinal(head.name) + ".weight").str();
    if (isStored ? !isQuantized : staysTied)
      return llvm::Error::success();
    // An entry without rows only keeps the source's tensor out.
    if (!replaced.try_emplace(name).second)
      return llvm::Error::success();
    if (isQuantized || source.lookupPacked(origin.stored))
      return addDequantized(name, isQuantized ? origin : table);
    return writer.addCopy(name, *source.lookup(origin.stored));
  }

  /// Writes the quantized rows that replace the source's tensor `name`. Layers
  /// that read the same rows must agree on them, and together they must cover
  /// all rows.
  llvm::Error addReplacement(StringRef name, SmallVector<Origin, 1> origins) {
    const Layer &layer = *origins.front().layer;
    llvm::Expected<InputQuantization> input = getInputQuantization(layer);
    if (!input)
      return input.takeError();
    llvm::sort(origins, [](const Origin &a, const Origin &b) {
      return std::tie(a.storedBegin, a.layer) <
             std::tie(b.storedBegin, b.layer);
    });
    SmallVector<Origin> distinct;
    int64_t rows = 0;
    for (const Origin &origin : origins) {
      bool isRepeat = !distinct.empty() && origin.storedBegin < rows;
      if (!(llvm::expectedToOptional(getInputQuantization(*origin.layer)) ==
            *input) ||
          (isRepeat && !haveEqualRows(distinct.back(), origin)))
        return llvm::createStringError("it shares tensor " + quote(name) +
                                       " with " + quote(origin.layer->name) +
                                       ", which is quantized differently");
      if (!isRepeat) {
        distinct.push_back(origin);
        rows += origin.count;
      }
    }
    if (rows != origins.front().storedRows)
      return llvm::createStringError("it shares tensor " + quote(name) +
                                     " with a layer that stays float");
    if (computes(layer, Computation::Lookup))
      return addDequantized(name, distinct);

    // The model knows the module by the layer's name, which may have a prefix.
    std::vector<std::string> names = {getModule(name)};
    if (isLinear(layer) && layer.name != names.front() &&
        getWeightShape(layer)[0] == rows)
      names.push_back(layer.name);
    return writer.addQuantized(names, makeReader(distinct, *input));
  }

  /// In the type of the source's tensor, or of its scales if it is packed.
  llvm::Error addDequantized(StringRef name, ArrayRef<Origin> origins) {
    const Origin &first = origins.front();
    qrt_dtype dtype = QRT_F32;
    if (source.lookupPacked(first.stored)) {
      llvm::Expected<PackedMatrix> row =
          readWeightRows(*first.layer, first.layerBegin, 1);
      if (!row)
        return row.takeError();
      dtype = row->scaleType;
    } else {
      llvm::Expected<StoredArray> array =
          source.lookup(first.stored)->openWhole();
      if (!array)
        return array.takeError();
      if (ElementType stored = array->getLayout().type; stored.isFloat())
        dtype = stored.getDtype();
    }
    writer.addDequantized(name, dtype,
                          {first.storedRows, getWeightShape(*first.layer)[1]},
                          makeReader(origins));
    return llvm::Error::success();
  }

  /// A packed layer that the model does not use is converted too, since the
  /// source's config is gone.
  llvm::Error addOtherTensors() {
    for (const CheckpointTensor &tensor : source.getTensors()) {
      StringRef name = tensor.entry.name;
      std::string module = getModule(name), weight = module + ".weight";
      const CheckpointTensor *codes =
          name.ends_with(".bias") ? nullptr : source.lookupPacked(weight);
      if (!codes && !replaced.count(name.str())) {
        if (llvm::Error error = writer.addCopy(name, tensor))
          return error;
      } else if (codes == &tensor && !replaced.count(weight)) {
        auto read = [&source = source, weight] {
          return source.readPacked(weight, -1, -1);
        };
        if (llvm::Error error = writer.addQuantized(module, read))
          return addContext("layer " + quote(module), std::move(error));
      }
    }
    return llvm::Error::success();
  }

  Location loc;
  Checkpoint &source;
  ModelConfig &config;
  ArrayRef<const Layer *> layers;
  OriginFinder finder;
  CompressedWriter writer;
  /// For a weight of the source, the quantized rows that replace it.
  std::map<std::string, SmallVector<Origin, 1>> replaced;
};
} // namespace

/// The layers that have a matrix. Fails if another kind of weight is quantized.
static FailureOr<std::vector<const Layer *>>
selectLayers(ArrayRef<Layer> layers) {
  std::vector<const Layer *> selected;
  for (const Layer &layer : layers) {
    bool hasMatrix = (isProduct(layer) && !isConvolution(layer)) ||
                     computes(layer, Computation::Lookup);
    if (hasMatrix && layer.find(OperandRole::Weight))
      selected.push_back(&layer);
    else if (hasQuantizedWeight(layer))
      return emitCannotExport(layer)
             << "compressed-tensors has no quantized " << layer.kind;
  }
  return selected;
}

/// The format allows more than its loaders take.
static void warnOfLoaders(Location loc,
                          ArrayRef<CompressedWriter::Module> modules) {
  bool hasPermuted = false, hasExpert = false;
  for (const CompressedWriter::Module &module : modules) {
    StringRef name = module.names.front();
    if (module.hasGroupIndices && !std::exchange(hasPermuted, true))
      emitWarning(loc) << "layer " << quote(name)
                       << " has permuted groups (weight_g_idx), which "
                          "compressed-tensors 0.21 no longer loads";
    if (name.contains(".experts.") &&
        !(module.isPacked() && module.isSymmetric) &&
        !std::exchange(hasExpert, true))
      emitWarning(loc)
          << "Transformers 5.27 loads only experts that are "
             "packed and symmetric (symmetric-weights in a recipe), unlike "
          << quote(name);
  }
}

static LogicalResult exportCheckpoint(ModuleOp module, StringRef source,
                                      StringRef path) {
  Location loc = module.getLoc();
  llvm::Expected<ModelConfig> config = ModelConfig::read(source);
  if (!config)
    return emitError(loc) << "cannot read the source: "
                          << toString(config.takeError());
  llvm::Expected<Checkpoint> checkpoint = Checkpoint::open(source);
  if (!checkpoint)
    return emitError(loc) << "cannot read the source: "
                          << toString(checkpoint.takeError());
  // Its own scales would be copied beside ours, and quant_bias would be lost.
  if (checkpoint->getConfig().method == QuantizationConfig::kModelSlim)
    return emitError(loc) << "cannot export from the source '" << source
                          << "', which is a ModelSlim checkpoint";
  // Our config would not say what else the source's asks for.
  if (auto problem = findConfigProblem(*checkpoint, /*allowsUnknown=*/true))
    return emitError(loc) << "cannot export from the source: "
                          << problem->message;
  std::vector<Layer> layers = findLayers(module);
  FailureOr<std::vector<const Layer *>> selected = selectLayers(layers);
  if (failed(selected))
    return failure();
  FailureOr<CompressedWriter> writer =
      Exporter(loc, *checkpoint, *config, *selected).run();
  if (failed(writer))
    return failure();
  if (llvm::Error error = writeExportFolder(source, path, *config, *writer))
    return emitError(loc) << toString(std::move(error));
  warnOfLoaders(loc, writer->getModules());
  return success();
}

/// Needs no model, so that a wrong path fails before a long run.
static llvm::Error checkPaths(StringRef source, StringRef path) {
  if (source.empty() || path.empty())
    return llvm::createStringError(
        "--quant-export-checkpoint needs source=FOLDER, which the model came "
        "from, and path=FOLDER");
  if (llvm::Error error = ModelConfig::read(source).takeError())
    return addContext("cannot read the source", std::move(error));
  return checkExportFolder(source, path);
}

static LogicalResult checkStage(ModuleOp module) {
  Location loc = module.getLoc();
  if (containsOp(module, [](Operation *op) {
        return isa<AnnotateOp>(op) ||
               isa_and_nonnull<qkernel::QKernelDialect>(op->getDialect());
      }))
    return emitError(loc) << "--quant-export-checkpoint needs Q/DQ form: run "
                             "it after --quant-convert and before --quant-fuse";
  if (failed(verifyHasValues(module, "exporting")))
    return failure();
  if (module->hasAttr(kRescaledAttr))
    return emitError(loc)
           << "a checkpoint cannot hold channels that were rescaled between "
              "layers; quantize with algorithms=clip,gptq or algorithms=none";
  return success();
}

namespace {
struct ExportCheckpointPass
    : impl::QuantExportCheckpointBase<ExportCheckpointPass> {
  using QuantExportCheckpointBase::QuantExportCheckpointBase;

  void getDependentDialects(DialectRegistry &registry) const override {
    createQuantPrepare()->getDependentDialects(registry);
  }

  LogicalResult initialize(MLIRContext *context) override {
    if (llvm::Error error = checkPaths(source, path))
      return emitError(UnknownLoc::get(context)) << toString(std::move(error));
    return success();
  }

  void runOnOperation() override {
    markAllAnalysesPreserved();
    auto run = [&](OpPassManager &passes, Operation *op) {
      return runPipeline(passes, op);
    };
    // A model that was only bound to packed weights has no layers yet.
    if (failed(checkStage(getOperation())) ||
        failed(readPrepared(getOperation(), run, [&](ModuleOp prepared) {
          return exportCheckpoint(prepared, source, path);
        })))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph
