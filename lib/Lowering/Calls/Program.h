//===- Program.h - What a lowered module says about itself ------*- C++ -*-===//

#ifndef QGRAPH_LIB_LOWERING_CALLS_PROGRAM_H
#define QGRAPH_LIB_LOWERING_CALLS_PROGRAM_H

#include "Formats/Tensors/Tensor.h"
#include "mlir/IR/Operation.h"
#include "qgraph/Target.h"

#include <vector>

namespace mlir::qgraph {

/// A program's functions are its name followed by each of these.
constexpr StringLiteral kProgramSuffixes[] = {"_prepare", "_run", "_destroy"};

/// The arguments of a run function, as in qrt_run_fn.
enum RunArgument : unsigned { kContext, kWeights, kInputs, kOutputs };

/// The runtime that runs on the host.
constexpr StringLiteral kHostRuntime = "cpu";

/// One lowered function: `name`_prepare, `name`_run and `name`_destroy.
struct Program {
  std::string name;
  std::string target;
  /// These two are not stored: lowerEntry asks the target.
  RuntimeKind runtime = RuntimeKind::None;
  std::string runtimeName;
  SmallVector<TensorSignature> inputs, outputs;
  /// For each input and each output, the `scale` and `zero_point` of its
  /// `qgraph.quantized`, or null.
  SmallVector<DictionaryAttr> inputQuantization, outputQuantization;
  /// Entry i is the input that result i overwrites, or -1 for none. Results
  /// past the end overwrite none.
  SmallVector<int64_t> mutableInputs;
  /// The weights table holds a pointer to each of these, then `layerCount`
  /// prepared layers. Weights thus never enter LLVM IR.
  SmallVector<ElementsAttr> constants;
  /// The constants from this index on are read only to prepare layers.
  int64_t firstPreparedConstant = 0;
  /// For each of those, the first and the last layer that is prepared from it.
  /// Either may be empty.
  SmallVector<int64_t> firstReaders, lastReaders;
  int64_t layerCount = 0;

  static constexpr int64_t kEveryRun = INT64_MAX;
  /// The first and the last layer that may need a constant, or kEveryRun.
  std::pair<int64_t, int64_t> getReaders(int64_t constant) const;
  bool runsOnGpu() const { return runtime == RuntimeKind::Gpu; }
};

void writePrograms(ModuleOp module, ArrayRef<Program> programs);
/// Reports a description that is malformed or for another ABI.
FailureOr<std::vector<Program>> readPrograms(ModuleOp module);

TensorSignature getSignature(StringRef name, RankedTensorType type);
/// `attribute` if it holds an f32 `scale` and a 32-bit `zero_point`, else null.
DictionaryAttr asQuantization(Attribute attribute);
/// The bytes that an element takes in memory.
int64_t getStorageBytes(Type elementType);
/// Those of a tensor or a buffer of static shape.
int64_t countBytes(Type shaped);

struct RunStep {
  /// The layer, and the runtime's call or what a generated kernel does.
  StringRef name, kind, shapes;
};

/// The op's location, with a step that `readStep` finds in it.
Location locateStep(Operation *op, StringRef kind);
/// The kind of a generated kernel's step, such as "loops(exp,reduce)".
std::string describeLoops(Operation *kernel);
std::optional<RunStep> readStep(Location loc);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_CALLS_PROGRAM_H
