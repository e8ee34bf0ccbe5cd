//===- Sampling.h - Which samples a pass runs on ----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_SAMPLING_H
#define QGRAPH_LIB_CALIBRATE_SAMPLING_H

#include "Formats/Tensors/Samples.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::qgraph {

struct Sampling {
  std::string path, entry;
  int threads = 0;
  /// Each sample whose number, counted from 1, is a multiple of this is held
  /// out.
  unsigned holdOut = 0;
  /// Takes the samples that are held out, instead of the others.
  bool takesHeldOut = false;
  /// If not 0, only this many samples are taken, evenly spaced. Of small
  /// samples more are taken, until they hold 2^21 values. A token id counts as
  /// 256 values, since it stands for a row of an embedding.
  size_t enough = 0;
  /// Where a bad sample is reported, if not at the module.
  std::optional<Location> loc = std::nullopt;
  /// If set, it is called with each sample and the model's results for it.
  std::function<void(const Sample &, ArrayRef<HostTensor>)> onResults = nullptr;

  Sampling limitTo(size_t count) const {
    Sampling limited = *this;
    limited.enough = count;
    return limited;
  }
};

/// The function that the samples are for: `entry`, else the only public one
/// with layers, else `main`.
FailureOr<func::FuncOp> findSampledFunction(ModuleOp module, StringRef entry);

/// The public functions that have a folder of their own among the samples at
/// `path`. Just `entry` if that is not empty, or if none has. Statistics files
/// are of one function, so with `usesStatistics` several are an error.
FailureOr<std::vector<std::string>> findSampledEntries(ModuleOp module,
                                                       StringRef path,
                                                       StringRef entry,
                                                       bool usesStatistics);

class ChosenSamples {
public:
  /// Reports samples that do not fit the function.
  static FailureOr<ChosenSamples> open(func::FuncOp function,
                                       const Sampling &sampling);

  size_t size() const { return indices.size(); }
  /// With those that are held out or thinned away.
  size_t countOffered() const { return reader->size(); }
  /// Keeps at most `count`, evenly spaced.
  void thin(size_t count);
  /// Reports a sample that cannot be read, or for which `visit` fails.
  LogicalResult forEach(function_ref<llvm::Error(const Sample &)> visit,
                        function_ref<bool()> isDone = nullptr);

private:
  ChosenSamples(Location loc, std::unique_ptr<SampleReader> reader)
      : loc(loc), reader(std::move(reader)) {}

  Location loc;
  std::unique_ptr<SampleReader> reader;
  std::vector<size_t> indices;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CALIBRATE_SAMPLING_H
