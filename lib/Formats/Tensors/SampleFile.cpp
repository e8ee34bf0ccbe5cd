//===- SampleFile.cpp - The samples of one tensor file --------------------===//

#include "Formats/Tensors/SampleFile.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/WithColor.h"

namespace mlir::qgraph {

static constexpr int64_t kMaxSamples = 100'000'000;

static std::string getLabel(ArrayRef<TensorSignature> arguments, size_t index) {
  const std::string &name = arguments[index].name;
  return "argument " + (name.empty() ? std::to_string(index) : quote(name));
}

template <typename T>
static std::string listNames(ArrayRef<T> items, StringRef noun) {
  constexpr size_t kMaxShown = 12;
  std::string text =
      (Twine(items.size()) + " " + noun + (items.size() == 1 ? "" : "s")).str();
  if (llvm::all_of(items, [](const T &item) { return item.name.empty(); }))
    return text;
  auto names = llvm::map_range(items.take_front(kMaxShown),
                               [](const T &item) { return quote(item.name); });
  return text + " (" + llvm::join(names, ", ") +
         (items.size() > kMaxShown ? ", ...)" : ")");
}

/// The first entry that has the argument's name, or null.
static const ArrayEntry *findNamedEntry(ArrayRef<ArrayEntry> entries,
                                        const TensorSignature &argument) {
  for (const ArrayEntry &entry : entries)
    if (!entry.name.empty() && entry.name == argument.name)
      return &entry;
  return nullptr;
}

/// Picks an entry for each argument: by name, else by order.
static llvm::Expected<SmallVector<const ArrayEntry *>>
matchEntries(ArrayRef<ArrayEntry> entries,
             ArrayRef<TensorSignature> arguments) {
  SmallVector<const ArrayEntry *> matches;
  for (const TensorSignature &argument : arguments) {
    const ArrayEntry *match = findNamedEntry(entries, argument);
    matches.push_back(llvm::is_contained(matches, match) ? nullptr : match);
  }
  size_t numMissing = llvm::count(matches, nullptr);
  if (numMissing == 0 && !arguments.empty())
    return matches;

  auto makeError = [&] {
    return llvm::createStringError("the model takes " +
                                   listNames(arguments, "argument") +
                                   ", but got " + listNames(entries, "array"));
  };
  if (entries.size() != arguments.size())
    return makeError();
  const ArrayEntry *next = entries.begin();
  bool isGuess = false;
  for (auto [argument, match] : llvm::zip_equal(arguments, matches)) {
    if (match)
      continue;
    while (llvm::is_contained(matches, next))
      ++next;
    // Where some names agree, one that does not is likelier a different tensor.
    // NumPy calls unnamed arrays arr_0, arr_1, ...
    if (numMissing < arguments.size() && !argument.name.empty() &&
        !StringRef(next->name).starts_with("arr_"))
      return makeError();
    match = next;
    isGuess |= arguments.size() > 1 && !argument.name.empty() &&
               !next->name.empty() &&
               !StringRef(next->name).starts_with("arr_");
  }
  if (isGuess)
    llvm::WithColor::warning()
        << "no name agrees, so " << listNames(entries, "array")
        << " stand in order for " << listNames(arguments, "argument") << "\n";
  return matches;
}

bool mayBeLeftOut(const TensorSignature &argument) {
  return argument.isOverwritten &&
         llvm::none_of(argument.shape, [](int64_t size) { return size < 0; });
}

/// As `matchEntries`. Where that fails, the arguments that may be left out and
/// have no entry of their name get none.
static llvm::Expected<SmallVector<const ArrayEntry *>>
matchOrLeaveOut(ArrayRef<ArrayEntry> entries,
                ArrayRef<TensorSignature> arguments) {
  auto all = matchEntries(entries, arguments);
  if (all)
    return all;
  auto isWanted = [&](const TensorSignature &argument) {
    return !mayBeLeftOut(argument) || findNamedEntry(entries, argument);
  };
  auto wanted = llvm::expectedToOptional(
      matchEntries(entries, llvm::filter_to_vector<0>(arguments, isWanted)));
  if (!wanted || wanted->empty())
    return all;
  llvm::consumeError(all.takeError());
  auto *next = wanted->begin();
  SmallVector<const ArrayEntry *> matches;
  for (const TensorSignature &argument : arguments)
    matches.push_back(isWanted(argument) ? *next++ : nullptr);
  return matches;
}

llvm::Expected<int64_t> SampleFile::Binding::cut(bool splitDynamicBatch) {
  ArrayRef<int64_t> expected = argument.shape;
  ArrayRef<int64_t> actual = array.getLayout().shape;
  int64_t numRows = array.getNumRows();
  auto makeError = [&](const Twine &detail) {
    return llvm::createStringError(toString(makeShapeError(expected, actual)) +
                                   detail);
  };

  if (matchesShape(expected, actual) && !splitDynamicBatch) {
    rowsPerSample = numRows;
    return 1;
  }
  if (!isStacked() && (actual.empty() || expected[0] == 0))
    return makeError("");
  if (!matchesShape(expected.drop_front(!isStacked()), actual.drop_front()))
    return makeError("");
  rowsPerSample = isStacked() || expected[0] < 0 ? 1 : expected[0];
  if (numRows == 0)
    return makeError(", which holds no samples");
  if (numRows % rowsPerSample != 0)
    return makeError(", whose leading extent is not a multiple of " +
                     Twine(rowsPerSample));
  if (numRows / rowsPerSample > kMaxSamples)
    return makeError(", which is past the limit of " + Twine(kMaxSamples) +
                     " samples");
  return numRows / rowsPerSample;
}

bool SampleFile::hasCommonDynamicBatch() const {
  return bindings.size() == numArguments &&
         llvm::all_of(bindings, [&](const Binding &binding) {
           ArrayRef<int64_t> shape = binding.argument.shape;
           return !shape.empty() && shape[0] < 0 && !binding.isStacked() &&
                  binding.array.getNumRows() ==
                      bindings.front().array.getNumRows();
         });
}

llvm::Error SampleFile::cut(bool splitDynamicBatch) {
  splitDynamicBatch &= hasCommonDynamicBatch();
  for (Binding &binding : bindings) {
    llvm::Expected<int64_t> count = binding.cut(splitDynamicBatch);
    if (!count)
      return addContext(describe(0) + ": " + binding.label, count.takeError());

    const Binding &first = bindings.front();
    std::string shape = formatShape(binding.array.getLayout().shape);
    if (&binding != &first && *count != numSamples)
      return llvm::createStringError(
          "'" + path + "': the number of samples is " + Twine(numSamples) +
          " for " + first.label + " of shape " +
          formatShape(first.array.getLayout().shape) + ", but " +
          Twine(*count) + " for " + binding.label + " of shape " + shape);
    numSamples = *count;

    int64_t numStoredRows = binding.array.getNumStoredRows();
    if (numStoredRows < binding.array.getNumRows())
      return llvm::createStringError(
          describe(numStoredRows / binding.rowsPerSample) + ": " +
          binding.label +
          ": file is truncated: it ends inside an array of shape " + shape +
          " (the model takes " + formatShape(binding.argument.shape) + ")");
  }
  return llvm::Error::success();
}

/// Zeros must not silently replace a cache that has the wrong name.
llvm::Error
SampleFile::checkForMisnamed(ArrayRef<ArrayEntry> entries,
                             ArrayRef<TensorSignature> arguments,
                             ArrayRef<const ArrayEntry *> matches) const {
  if (bindings.size() == numArguments)
    return llvm::Error::success();
  for (const ArrayEntry &entry : entries) {
    auto array = llvm::is_contained(matches, &entry)
                     ? std::nullopt
                     : llvm::expectedToOptional(entry.open());
    if (!array)
      continue;
    Binding spare = {{}, 0, "", std::move(*array)};
    for (auto [index, argument, match] : llvm::enumerate(arguments, matches)) {
      spare.argument = argument;
      if (!match && llvm::expectedToOptional(spare.cut(false)) == numSamples)
        return llvm::createStringError(
            "'" + path + "': " + getLabel(arguments, index) +
            " has no array of its name, but array " + quote(entry.name) +
            " has its shape; rename that array, or remove it to get zeros");
    }
  }
  return llvm::Error::success();
}

/// Whether `array` is an empty cache of f32 rows, for a model that stores them
/// in another format.
static bool isEmptyFloatCache(StoredArray &array,
                              const TensorSignature &argument) {
  const ArrayLayout &stored = array.getLayout();
  if (!mayBeLeftOut(argument) || argument.dtype == QRT_F32 ||
      stored.type.getDtype() != QRT_F32 ||
      stored.shape.size() != argument.shape.size())
    return false;
  auto floats =
      llvm::expectedToOptional(array.readFloats(0, array.getNumRows()));
  return floats && llvm::all_of(*floats, [](float each) { return each == 0; });
}

llvm::Expected<SampleFile> SampleFile::open(StringRef path,
                                            ArrayRef<ArrayEntry> entries,
                                            ArrayRef<TensorSignature> arguments,
                                            bool splitDynamicBatch) {
  auto matches = matchOrLeaveOut(entries, arguments);
  if (!matches)
    return addContext("'" + path + "'", matches.takeError());

  SampleFile file;
  file.path = path;
  file.numArguments = arguments.size();
  for (auto [index, argument, entry] : llvm::enumerate(arguments, *matches)) {
    if (!entry)
      continue;
    std::string label = getLabel(arguments, index);
    if (!entry->name.empty() && entry->name != argument.name)
      label += " (array " + quote(entry->name) + ")";
    llvm::Expected<StoredArray> array = entry->open();
    if (!array)
      return addContext("'" + path + "': " + label, array.takeError());
    // One array must remain, to give the number of samples.
    bool isLastLeft = index + 1 == arguments.size() && file.bindings.empty();
    if (isLastLeft || !isEmptyFloatCache(*array, argument))
      file.bindings.push_back({argument, index, label, std::move(*array)});
  }
  if (llvm::Error error = file.cut(splitDynamicBatch))
    return error;
  if (llvm::Error error = file.checkForMisnamed(entries, arguments, *matches))
    return error;
  return file;
}

std::string SampleFile::describe(int64_t index) const {
  return "sample " + std::to_string(index) + " of '" + path + "'";
}

llvm::Expected<Sample> SampleFile::read(int64_t index) {
  Sample sample;
  sample.description = describe(index);
  sample.tensors.resize(numArguments);
  for (Binding &binding : bindings) {
    llvm::Expected<HostTensor> tensor =
        binding.array.readRows(index * binding.rowsPerSample,
                               binding.rowsPerSample, binding.argument.dtype);
    if (!tensor)
      return llvm::createStringError(
          sample.description + ": " + binding.label + ": " +
          toString(tensor.takeError()) + " (the array has shape " +
          formatShape(binding.array.getLayout().shape) +
          ", and the model takes " + formatShape(binding.argument.shape) + ")");
    if (binding.isStacked())
      tensor->shape.erase(tensor->shape.begin());
    sample.tensors[binding.position] = std::move(*tensor);
  }
  sample.isStacked = llvm::any_of(bindings, std::mem_fn(&Binding::isStacked));
  return sample;
}

} // namespace mlir::qgraph
