//===- UnusedTensors.cpp - Tensors that no argument takes -----------------===//

#include "Formats/Checkpoints/Checkpoint.h"

#include "llvm/Support/Regex.h"

namespace mlir::qgraph {

namespace {
/// A name that tells what a tensor does, in whichever layer it is.
struct KnownName {
  StringRef pattern, effect;
  /// Whether a packed layer may own such a tensor.
  bool fitsPackedLayer = false;
  /// Whether a model that nobody has quantized may own one.
  bool fitsFloatModel = false;
};
} // namespace

static constexpr KnownName kKnownNames[] = {
    {"(^|[._])(e?lora|ia3|adapters?)([._]|$)", "is part of an adapter"},
    {"rotation|hadamard|quarot|spinquant|(^|[._])(rot|had_k)(\\.|$)",
     "rotates activations"},
    {"smooth|(pre_quant|mul)_scale$", "smooths activations"},
    {"\\.module\\.(weight|bias)$", "smooths activations",
     /*fitsPackedLayer=*/false, /*fitsFloatModel=*/true},
    {"kv_cache_|(^|\\.)(fa_[qkv]\\.|(k|v|kv)_(scale|zero_point)$)",
     "rounds the operands of attention"},
    {"(^|[._])weight_(scales?|scale_inv|zero_point|offset)$|deq_scale$",
     "is a scale or an offset beside weights that are not packed",
     /*fitsPackedLayer=*/true},
    {"(^|\\.)(scales|(act|activation|input|output)_scales?)$",
     "scales activations", /*fitsPackedLayer=*/true}};

/// Tensors of a layer that repeat what its others say, or serve training.
static constexpr StringRef kRedundant[] = {"num_batches_tracked", "q_perm",
                                           "q_group_map", "weight_shape"};

/// Empty if the tensor cannot be read as floats.
static std::vector<float> readFirstRows(const CheckpointTensor &tensor,
                                        int64_t count) {
  auto array = llvm::expectedToOptional(tensor.openWhole());
  if (!array)
    return {};
  return llvm::expectedToOptional(
             array->readFloats(0, std::min(count, array->getNumRows())))
      .value_or(std::vector<float>());
}

bool holdsOnlyZeros(const CheckpointTensor &tensor) {
  std::vector<float> values = readFirstRows(tensor, INT64_MAX);
  return !values.empty() && llvm::count(values, 0.0F) == int64_t(values.size());
}

/// Whether two matrices of one width differ by more than rounding explains.
static bool areUnrelated(const CheckpointTensor &a, const CheckpointTensor &b) {
  constexpr int64_t kRows = 256;
  constexpr double kMaxRoundingEnergy = 0.25;
  std::vector<float> lhs = readFirstRows(a, kRows),
                     rhs = readFirstRows(b, kRows);
  if (lhs.size() != rhs.size())
    return false;
  double signal = 0, error = 0;
  for (auto [x, y] : llvm::zip_equal(lhs, rhs)) {
    signal += double(x) * x;
    error += double(x - y) * (x - y);
  }
  return error > kMaxRoundingEnergy * signal;
}

static bool isTokenTable(StringRef name) {
  return name.consume_back(".weight") &&
         llvm::is_contained({"embed_tokens", "word_embeddings",
                             "tok_embeddings", "embed_in", "wte", "shared"},
                            splitTensorName(name).second);
}

namespace {
class UnusedChecker {
public:
  UnusedChecker(const Checkpoint &checkpoint, ArrayRef<BoundWeight> bound)
      : checkpoint(checkpoint),
        isQuantized(!checkpoint.getConfig().method.empty() ||
                    !checkpoint.getPackedNames().empty()) {
    for (const BoundWeight &weight : bound) {
      StringRef layer = weight.name;
      for (StringRef key :
           {weight.name, layer.consume_back(".weight") ? layer : weight.name})
        if (const BoundWeight *&owner = owners[key]; !owner || weight.needsBias)
          owner = &weight;
      if (weight.isMultiplied && isTokenTable(weight.name))
        tiedTable = checkpoint.lookup(weight.name);
    }
    for (const KnownName &known : kKnownNames)
      patterns.emplace_back(known.pattern, llvm::Regex::IgnoreCase);
  }

  /// Why the graph needs the tensor; empty if it does not.
  std::string explainNeed(const CheckpointTensor &tensor) const {
    StringRef name = tensor.entry.name;
    StringRef last = splitTensorName(name).second;
    if (tensor.isUsed || llvm::is_contained(kRedundant, last))
      return "";
    if (StringRef effect = findEffect(name); !effect.empty())
      return effect.str();
    if (tiedTable && name.ends_with("lm_head.weight") &&
        areUnrelated(*tiedTable, tensor))
      return "is a head of its own, where the graph has " +
             quote(tiedTable->entry.name);
    const BoundWeight *owner = findOwner(name);
    if (!owner)
      return "";
    if (name != (splitTensorName(owner->name).first + "bias").str())
      return "belongs with " + quote(owner->name);
    // AutoGPTQ gives each layer a bias.
    return owner->needsBias && !holdsOnlyZeros(tensor)
               ? "is a bias beside " + quote(owner->name)
               : "";
  }

private:
  StringRef findEffect(StringRef name) const {
    bool isInPackedLayer =
        checkpoint.isPacked((splitTensorName(name).first + "weight").str());
    for (auto [known, pattern] : llvm::zip_equal(kKnownNames, patterns))
      if (!(known.fitsPackedLayer && isInPackedLayer) &&
          !(known.fitsFloatModel && !isQuantized) && pattern.match(name))
        return known.effect;
    return "";
  }

  /// The bound layer that the tensor is in, or the weight that it is a scale
  /// of.
  const BoundWeight *findOwner(StringRef name) const {
    for (StringRef suffix : {"_scale", "_scales", "_scale_inv", "_zero_point"})
      if (StringRef weight = name; weight.consume_back(suffix))
        if (const BoundWeight *owner = owners.lookup(weight))
          return owner;
    while (name.contains('.'))
      if (const BoundWeight *owner =
              owners.lookup(name = name.rsplit('.').first))
        return owner;
    return nullptr;
  }

  const Checkpoint &checkpoint;
  /// By their names, and by those of their layers.
  llvm::StringMap<const BoundWeight *> owners;
  /// The table of tokens, if the graph also takes it for its head.
  const CheckpointTensor *tiedTable = nullptr;
  std::vector<llvm::Regex> patterns;
  bool isQuantized;
};
} // namespace

llvm::Error checkUnusedTensors(const Checkpoint &checkpoint,
                               ArrayRef<BoundWeight> bound) {
  UnusedChecker checker(checkpoint, bound);
  std::string first;
  StringRef name;
  size_t count = 0;
  for (const CheckpointTensor &tensor : checkpoint.getTensors())
    if (std::string reason = checker.explainNeed(tensor);
        !reason.empty() && count++ == 0) {
      first = tensor.describe() + " " + reason;
      name = tensor.entry.name;
    }
  if (count == 0)
    return llvm::Error::success();
  return llvm::createStringError(
      first + ", but no argument takes it" +
      (count > 1 ? " (nor " + std::to_string(count - 1) + " more)" : "") +
      "; if the graph needs no change for that, pass ignore-tensors=" +
      makePrintable(name) + ", where * stands for any text");
}

} // namespace mlir::qgraph
