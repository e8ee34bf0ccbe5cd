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

/// Mixtral's files, and the usual names.
static constexpr std::pair<StringRef, StringRef> kExpertLayers[] = {
    {"w1", "gate_proj"}, {"w2", "down_proj"}, {"w3", "up_proj"}};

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

bool WeightMapper::isStored(StringRef name) {
  return checkpoint.lookup(name) || checkpoint.lookupPacked(name);
}

static std::string describe(Checkpoint &checkpoint, StringRef name) {
  const CheckpointTensor *dense = checkpoint.lookup(name);
  return (dense ? dense : checkpoint.lookupPacked(name))->describe();
}

llvm::Expected<std::string> WeightMapper::findName(StringRef name) {
  if (isStored(name))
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

WeightMapper::Pieces WeightMapper::findAll(ArrayRef<std::string> names,
                                           int64_t storedRows) {
  SmallVector<WeightSource::Piece, 1> pieces;
  for (StringRef name : names) {
    llvm::Expected<std::string> stored = findName(name);
    if (!stored)
      return stored.takeError();
    if (stored->empty()) {
      if (pieces.empty())
        break;
      return llvm::createStringError("tensor " + quote(name) +
                                     " is missing, which belongs with " +
                                     describe(checkpoint, pieces[0].name));
    }
    pieces.push_back({std::move(*stored), nullptr, storedRows});
  }
  return pieces;
}

WeightMapper::Pieces WeightMapper::findWhole(const TensorSignature &argument) {
  return findAll(argument.name);
}

/// The arguments for all parts tell where each starts.
WeightMapper::Pieces
WeightMapper::findInFused(const TensorSignature &argument) {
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
    if (begin < 0)
      continue;
    Pieces pieces = findAll(name.withLayer(fusion.fused), total);
    if (!pieces)
      return pieces;
    if (pieces->empty())
      continue;
    pieces->front().begin = begin;
    pieces->front().count = argumentRows.lookup(argument.name);
    return pieces;
  }
  return findAll({});
}

WeightMapper::Pieces WeightMapper::findParts(const TensorSignature &argument) {
  SplitName name(argument.name);
  for (const Fusion &fusion : kFusions) {
    if (fusion.fused != name.layer)
      continue;
    SmallVector<std::string> names;
    for (StringRef part : getParts(fusion))
      names.push_back(name.withLayer(part));
    Pieces pieces = findAll(names);
    if (!pieces || !pieces->empty())
      return pieces;
  }
  return findAll({});
}

/// "experts.layer" of [E, N, K] from "experts.0.layer.weight" and so on.
WeightMapper::Pieces
WeightMapper::findExperts(const TensorSignature &argument) {
  constexpr int64_t kMaxExperts = 1 << 16;
  SplitName name(argument.name);
  ArrayRef<int64_t> shape = argument.shape;
  if (!name.parent.ends_with("experts.") || name.parameter == ".bias" ||
      shape.size() != 3 || shape[0] <= 0 || shape[0] > kMaxExperts ||
      shape[1] < 0)
    return findAll({});
  SmallVector<SmallVector<StringRef>> choices = {{name.layer}};
  for (const Fusion &fusion : kFusions)
    if (fusion.fused == name.layer)
      choices.push_back(getParts(fusion));
  for (ArrayRef<StringRef> layers : choices) {
    SmallVector<std::string> names;
    for (int64_t expert = 0; expert < shape[0]; ++expert)
      for (StringRef layer : layers)
        names.push_back(
            (name.parent + Twine(expert) + "." + layer + ".weight").str());
    Pieces pieces = findAll(names, shape[1] / layers.size());
    if (!pieces || !pieces->empty())
      return pieces;
  }
  return findAll({});
}

llvm::Expected<std::optional<WeightSource>>
WeightMapper::find(const TensorSignature &argument) {
  WeightSource source;
  for (auto rule : {&WeightMapper::findWhole, &WeightMapper::findInFused,
                    &WeightMapper::findParts, &WeightMapper::findExperts}) {
    if (llvm::Error error = (this->*rule)(argument).moveInto(source.pieces))
      return error;
    if (source.pieces.empty())
      continue;
    if (rule == &WeightMapper::findExperts)
      source.numExperts = argument.shape[0];
    break;
  }
  if (source.pieces.empty())
    return std::nullopt;

  // An integer argument takes the codes of an int8 weight as they are.
  bool isFloat = ElementType::get(argument.dtype).isFloat();
  for (WeightSource::Piece &piece : source.pieces) {
    CheckpointTensor *dense = checkpoint.lookup(piece.name);
    CheckpointTensor *codes = checkpoint.lookupPacked(piece.name);
    bool isPacked = codes && (isFloat || !dense);
    piece.tensor = isPacked ? codes : dense;
    if (&piece != source.pieces.begin() && isPacked != source.isPacked)
      return llvm::createStringError(
          "only one of " + source.pieces[0].tensor->describe() + " and " +
          piece.tensor->describe() +
          " is packed, so each needs an argument of its own");
    source.isPacked = isPacked;
  }
  return source;
}

} // namespace mlir::qgraph
