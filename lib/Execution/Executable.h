//===- Executable.h - A model compiled by the JIT ---------------*- C++ -*-===//

#ifndef QGRAPH_LIB_EXECUTION_EXECUTABLE_H
#define QGRAPH_LIB_EXECUTION_EXECUTABLE_H

#include "Lowering/Calls/Program.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"

#include <map>
#include <vector>

namespace mlir::qgraph {

class Device;
class Jit;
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

  StringRef getEntry() const { return program.name; }
  ArrayRef<TensorSignature> getInputs() const { return program.inputs; }
  ArrayRef<TensorSignature> getOutputs() const { return program.outputs; }
  /// The total size of the model's constants.
  int64_t getWeightBytes() const { return weightBytes; }
  std::string describeDevice() const;

  /// The results are borrowed, and valid until the next run.
  llvm::Expected<SmallVector<HostTensor>> run(ArrayRef<HostTensor> inputs);

private:
  Executable() = default;
  LogicalResult bindConstants(Location loc);
  LogicalResult start(Location loc);
  std::string explainFailure(ArrayRef<qrt_tensor> inputs) const;

  Program program;
  std::unique_ptr<Jit> jit;
  std::unique_ptr<Device> device;
  qrt_run_fn runModel = nullptr;
  qrt_destroy_fn destroy = nullptr;
  std::vector<void *> weights;
  int64_t weightBytes = 0;
  /// Constants that could not be used in place.
  std::vector<std::vector<char>> constantCopies;
  /// By input number.
  std::map<size_t, HostTensor> writtenZeros;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EXECUTION_EXECUTABLE_H
