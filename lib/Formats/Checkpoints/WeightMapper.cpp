//===- WeightMapper.cpp - Finding an argument in a checkpoint -------------===//

#include "Formats/Checkpoints/WeightMapper.h"

#include "llvm/ADT/StringExtras.h"

namespace mlir::qgraph {

namespace {
/// A layer that holds the rows of others, one after the other. Those that
/// interleave heads, such as query_key_value, cannot be told by shape.
struct Fusion {
  StringRef fused;
  /// With spaces between them.
  StringRef parts;
};

/// "a.b." + "layer" + ".weight"
struct SplitName {
  explicit SplitName(StringRef name) {
    StringRef module = name;
    if (!module.consume_back(".weight"))
      module.consume_back(".bias");
    layer = module.substr(module.rfind('.') + 1);
    parent = module.drop_back(layer.size());
    parameter = name.substr(module.size());
  }
  std::string withLayer(StringRef other) const {
    return (parent + other + parameter).str();
  }

  StringRef parent, layer, parameter;
};
} // namespace

static constexpr Fusion kFusions[] = {{"qkv_proj", "q_proj k_proj v_proj"},
                                      {"W_pack", "q_proj k_proj v_proj"},
                                      {"Wqkv", "q_proj k_proj v_proj"},
                                      {"qkv", "q_proj k_proj v_proj"},
                                      {"qkv", "query key value"},
                                      {"gate_up_proj", "gate_proj up_proj"}};

static constexpr StringRef kWrappers[] = {"model", "transformer", "module",
                                          "base_model", "_orig_mod"};

/// The ends of names in older files, and what they have become.
static constexpr std::pair<StringRef, StringRef> kRenamedEnds[] = {
    {".weight_g", ".parametrizations.weight.original0"},
    {".weight_v", ".parametrizations.weight.original1"},
    {"LayerNorm.gamma", "LayerNorm.weight"},
    {"LayerNorm.beta", "LayerNorm.bias"}};

static SmallVector<StringRef> getParts(const Fusion &fusion) {
  return llvm::to_vector(llvm::split(fusion.parts, ' '));
}

/// Without the prefixes of wrappers, and with the usual names.
static std::string getUsualForm(StringRef name) {
  while (name.contains('.') &&
         llvm::is_contained(kWrappers, name.split('.').first))
    name = name.split('.').second;
  auto components = llvm::to_vector(llvm::split(name, '.'));
  bool isExpert = false;
  for (StringRef &component : components) {
    isExpert |= component == "experts";
    if (component == "block_sparse_moe")
      component = "mlp";
    for (auto [other, usual] : kExpertLayers)
      if (isExpert && component == other)
        component = usual;
  }
  std::string form = llvm::join(components, ".");
  for (auto [old, usual] : kRenamedEnds)
    if (StringRef stem = form; stem.consume_back(old))
      return (stem + usual).str();
  return form;
}

/// What prefixes leave of a name. A prefix holds no index of a layer, and
/// leaves more than a bare "weight".
static SmallVector<StringRef> getSuffixes(StringRef name) {
  constexpr size_t kMaxDepth = 4;
  SmallVector<StringRef> suffixes;
  while (suffixes.size() < kMaxDepth) {
    auto [first, rest] = name.split('.');
    if (llvm::all_of(first, llvm::isDigit) || !rest.contains('.') ||
        llvm::isDigit(rest.front()))
      break;
    suffixes.push_back(name = rest);
  }
  return suffixes;
}

WeightMapper::WeightMapper(Checkpoint &checkpoint,
                           ArrayRef<TensorSignature> arguments)
    : checkpoint(checkpoint) {
  for (const TensorSignature &argument : arguments)
    argumentRows[argument.name] =
        argument.shape.empty() ? -1 : argument.shape[0];
  SmallVector<StringRef> names;
  for (const CheckpointTensor &tensor : checkpoint.getTensors())
    names.push_back(tensor.entry.name);
  for (StringRef name : checkpoint.getPackedNames())
    if (!checkpoint.lookup(name))
      names.push_back(name);
  llvm::sort(names);
  for (StringRef name : names) {
    if (argumentRows.contains(name))
      continue;
    std::string form = getUsualForm(name);
    byForm[form].push_back(name);
    for (StringRef suffix : getSuffixes(form))
      bySuffix[suffix].push_back(name);
  }
}

static std::string describe(Checkpoint &checkpoint, StringRef name) {
  const CheckpointTensor *dense = checkpoint.lookup(name);
  return (dense ? dense : checkpoint.lookupPacked(name))->describe();
}

llvm::Expected<std::string> WeightMapper::findName(StringRef name) {
  if (checkpoint.lookup(name) || checkpoint.isPacked(name))
    return name.str();
  std::string form = getUsualForm(name);
  SmallVector<StringRef, 1> found = byForm.lookup(form);
  if (found.empty()) {
    found = bySuffix.lookup(form);
    for (StringRef suffix : getSuffixes(form))
      llvm::append_range(found, byForm.lookup(suffix));
  }
  if (found.empty())
    return "";
  if (found.size() > 1)
    return llvm::createStringError(quote(name) + " is ambiguous: it may be " +
                                   describe(checkpoint, found[0]) + " or " +
                                   describe(checkpoint, found[1]));
  const std::string &claim = claims.try_emplace(found[0], form).first->second;
  if (claim != form)
    return llvm::createStringError(describe(checkpoint, found[0]) +
                                   " is ambiguous: it may be " + quote(claim) +
                                   " or " + quote(form));
  return found[0].str();
}

/// The ways in which a checkpoint might hold an argument, the likeliest first.
/// Their pieces have the names to look for, and no tensors yet.
using Candidates = std::vector<WeightSource>;

/// The argument as some rows of a fused layer. The arguments for all parts of
/// that layer tell where each starts.
static void addFusedLayers(const TensorSignature &argument,
                           const llvm::StringMap<int64_t> &argumentRows,
                           Candidates &candidates) {
  SplitName name(argument.name);
  for (const Fusion &fusion : kFusions) {
    int64_t begin = -1, total = 0;
    for (StringRef part : getParts(fusion)) {
      auto rows = argumentRows.find(name.withLayer(part));
      if (rows == argumentRows.end() || rows->second < 0 ||
          rows->second > INT32_MAX) {
        begin = -1;
        break;
      }
      if (part == name.layer)
        begin = total;
      total += rows->second;
    }
    if (begin >= 0)
      candidates.emplace_back().pieces.push_back(
          {name.withLayer(fusion.fused), nullptr, total, begin,
           argumentRows.lookup(argument.name)});
  }
}

/// A fused argument from the layers that it joins.
static void addSeparateLayers(const TensorSignature &argument,
                              Candidates &candidates) {
  SplitName name(argument.name);
  for (const Fusion &fusion : kFusions) {
    if (fusion.fused != name.layer)
      continue;
    WeightSource &source = candidates.emplace_back();
    for (StringRef part : getParts(fusion))
      source.pieces.push_back({name.withLayer(part)});
  }
}

/// "experts.layer" of [E, N, K] from "experts.0.layer.weight" and so on.
static void addExperts(const TensorSignature &argument,
                       Candidates &candidates) {
  constexpr int64_t kMaxExperts = 1 << 16;
  SplitName name(argument.name);
  ArrayRef<int64_t> shape = argument.shape;
  if (!name.parent.ends_with("experts.") || name.parameter == ".bias" ||
      shape.size() != 3 || shape[0] <= 0 || shape[0] > kMaxExperts ||
      shape[1] < 0)
    return;
  SmallVector<SmallVector<StringRef>> choices = {{name.layer}};
  for (const Fusion &fusion : kFusions)
    if (fusion.fused == name.layer)
      choices.push_back(getParts(fusion));
  for (ArrayRef<StringRef> layers : choices) {
    WeightSource &source = candidates.emplace_back();
    source.numExperts = shape[0];
    for (int64_t expert = 0; expert < shape[0]; ++expert)
      for (StringRef layer : layers)
        source.pieces.push_back(
            {(name.parent + Twine(expert) + "." + layer + ".weight").str(),
             nullptr, shape[1] / int64_t(layers.size())});
  }
}

llvm::Expected<bool> WeightMapper::resolve(WeightSource &source, bool isFloat) {
  const WeightSource::Piece &first = source.pieces.front();
  for (WeightSource::Piece &piece : source.pieces) {
    llvm::Expected<std::string> stored = findName(piece.name);
    if (!stored)
      return stored.takeError();
    if (stored->empty() && &piece == &first)
      return false;
    if (stored->empty())
      return llvm::createStringError("tensor " + quote(piece.name) +
                                     " is missing, which belongs with " +
                                     describe(checkpoint, first.name));
    piece.name = std::move(*stored);
    CheckpointTensor *dense = checkpoint.lookup(piece.name);
    CheckpointTensor *codes = checkpoint.lookupPacked(piece.name);
    // An integer argument takes the codes of an int8 weight as they are.
    bool isPacked = codes && (isFloat || !dense);
    piece.tensor = isPacked ? codes : dense;
    if (&piece != &first && isPacked != source.isPacked)
      return llvm::createStringError(
          "only one of " + first.tensor->describe() + " and " +
          piece.tensor->describe() +
          " is packed, so each needs an argument of its own");
    source.isPacked = isPacked;
  }
  return true;
}

llvm::Expected<std::optional<WeightSource>>
WeightMapper::find(const TensorSignature &argument) {
  Candidates candidates(1);
  candidates.front().pieces.push_back({argument.name});
  addFusedLayers(argument, argumentRows, candidates);
  addSeparateLayers(argument, candidates);
  addExperts(argument, candidates);
  for (WeightSource &source : candidates) {
    llvm::Expected<bool> isStored =
        resolve(source, ElementType::get(argument.dtype).isFloat());
    if (!isStored)
      return isStored.takeError();
    if (*isStored)
      return std::move(source);
  }
  return std::nullopt;
}

} // namespace mlir::qgraph
