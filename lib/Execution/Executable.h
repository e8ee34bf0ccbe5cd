//===- Executable.h - A model compiled by the JIT ---------------*- C++ -*-===//

#ifndef QGRAPH_LIB_EXECUTION_EXECUTABLE_H
#define QGRAPH_LIB_EXECUTION_EXECUTABLE_H

#include "Formats/Tensors/Tensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"

#include <vector>

namespace mlir::qgraph {

class ModelSource;
class Profile;

struct ExecutableOptions {
  std::string target = "cpu";
  /// As the option of --quant-lower.
  std::string fallback;
  /// The function to run; empty picks the only public one, else `main`.
  std::string entry;
  /// 0 takes every available CPU.
  int threads = 0;
  /// The number of the GPU or accelerator.
  int device = 0;
  /// Frees each resource once the runtime has prepared a layer from it. No
  /// other module may use them.
  bool releaseSources = false;
  /// The file that the module was parsed from. If it is given, the memory that
  /// reading a layer's weights took goes back to the system before the next
  /// layer. That uses the action handler of the module's context.
  const ModelSource *source = nullptr;
  /// Lets float convolutions be faster, and off by 1e-5 of their largest value.
  bool mayTransformFloats = false;
  /// For a few runs, which take less time than compiling does.
  bool runsBriefly = false;
  /// Host functions that the module calls, by name.
  std::vector<std::pair<std::string, void *>> symbols;
  /// What those functions get from qrt_cpu_context_user_data.
  void *userData = nullptr;
  /// Gets the time of each step of a run.
  Profile *profile = nullptr;
  /// Sees the module after stage 0, when the entry is its only public function.
  std::function<void(ModuleOp)> afterPrepare;
};

/// One function of a module, ready to run: compiled, with its weights prepared.
class Executable {
public:
  /// Takes a module at any stage. Failures are reported as MLIR diagnostics.
  static FailureOr<std::unique_ptr<Executable>>
  compile(OwningOpRef<ModuleOp> module, const ExecutableOptions &options);
  ~Executable();

  StringRef getEntry() const;
  ArrayRef<TensorSignature> getInputs() const;
  ArrayRef<TensorSignature> getOutputs() const;
  /// The total size of the model's constants.
  int64_t getWeightBytes() const;
  std::string describeDevice() const;

  /// The results are borrowed, and valid until the next run.
  llvm::Expected<SmallVector<HostTensor>> run(ArrayRef<HostTensor> inputs);

private:
  struct State;
  explicit Executable(std::unique_ptr<State> state);
  std::unique_ptr<State> state;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EXECUTION_EXECUTABLE_H
