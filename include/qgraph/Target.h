//===- Target.h - What a back end accepts and emits -------------*- C++ -*-===//

#ifndef QGRAPH_TARGET_H
#define QGRAPH_TARGET_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Pass/PassManager.h"
#include "qgraph/Dialect/QGraph.h"
#include "llvm/Support/Error.h"

#include <map>

namespace mlir::qgraph {

/// What a target asks of specs. A quantizer with that target annotates to fit.
struct TargetConstraints {
  /// Activations and weights have their zero point in the middle.
  bool symmetric = false;
  bool perTensorWeights = false;
  bool powerOfTwoScales = false;
  /// Both inputs of an add are rounded, with one scale.
  bool equalAddScales = false;
  /// How results are requantized.
  Rounding rounding = Rounding::Even;
  /// `symmetric` does not apply to packed weights.
  bool sparesPackedWeights = false;
  /// It has the kernels of every built-in scheme, so a layer may get another
  /// scheme than the user named.
  bool runsEveryScheme = false;
  /// Without that, these are the quant types that a layer may get in place of
  /// the one that the user named. Leave out "FLOAT" if it runs no float layer.
  std::vector<std::string> otherSchemes = {"FLOAT"};

  /// Those of the CPU, which also hold where no target is named.
  static TargetConstraints getNone() {
    TargetConstraints none;
    none.runsEveryScheme = true;
    return none;
  }
};

/// Which of QGraph's runtimes a target's lowered code calls.
enum class RuntimeKind {
  /// None. The result is for another compiler.
  None,
  /// That of the CPU.
  Host,
  /// That of a GPU, which runs the whole model and holds all of its tensors.
  Gpu,
  /// That of a device beside the CPU, which runs only some of the layers.
  Accelerator
};

/// A back end. It says what it can run, and turns kernel form into its own.
class Target {
public:
  /// Runs a nested pipeline, as Pass::runPipeline does.
  using PipelineRunner =
      function_ref<LogicalResult(OpPassManager &, Operation *)>;

  virtual ~Target();

  // What it can run

  virtual TargetConstraints getConstraints() const { return {}; }
  /// Why the target cannot run a qkernel op, or nothing if it can.
  virtual std::optional<std::string> whyRejected(Operation *kernel) const = 0;
  /// The same for every other op that computes, such as a conversion or the
  /// float arithmetic between kernels. A linalg op stands for its body.
  virtual std::optional<std::string> whyOpRejected(Operation *op) const {
    return std::nullopt;
  }
  /// Reports each layer of an annotated module that the target could not run as
  /// annotated. By default, converts and fuses a copy, which needs no ranges.
  virtual LogicalResult validate(ModuleOp annotated) const;

  // How it lowers

  /// Adds the passes that lower a module in kernel form, none of whose ops was
  /// rejected.
  virtual void buildPipeline(OpPassManager &passes) const {}
  /// Runs those passes. A target may lower in this function instead.
  virtual LogicalResult lower(ModuleOp module,
                              PipelineRunner runPipeline) const;
  /// Adds the dialects that lowering creates: by default, those of its passes.
  virtual void getDependentDialects(DialectRegistry &registry) const;

  // Where the result runs

  virtual RuntimeKind getRuntimeKind() const { return RuntimeKind::None; }
  /// The NAME of the library libqrt_NAME and of its functions qrt_NAME_*. A
  /// target for a GPU or an accelerator must give one.
  virtual StringRef getRuntimeName() const { return ""; }
  /// Whether an accelerator takes `op` from the host.
  virtual bool runsOnAccelerator(Operation *op) const { return false; }
  /// The widths of packed codes that an accelerator reads, in rising order.
  /// Others are widened.
  virtual ArrayRef<int32_t> getCodeWidths() const { return {}; }
};

/// Targets by name, in any letter case.
class TargetRegistry {
public:
  /// Holds the built-in targets.
  TargetRegistry();

  /// Fails if the name is taken, or the target is null or lacks the name of its
  /// device's runtime.
  llvm::Error add(StringRef name, std::unique_ptr<Target> target);
  /// Null if there is none.
  const Target *lookup(StringRef name) const;
  SmallVector<StringRef> getNames() const;
  /// RuntimeKind::None if there is no such target.
  RuntimeKind getRuntimeKind(StringRef name) const;

private:
  std::map<std::string, std::unique_ptr<Target>> targets;
};

/// Rewrites of other dialects' ops into upstream ones. Calibration and the
/// built-in targets apply them to the ops that no kernel has replaced.
class ReferenceRegistry {
public:
  using Populate = std::function<void(RewritePatternSet &)>;

  void add(Populate populate) { populators.push_back(std::move(populate)); }
  ArrayRef<Populate> getAll() const { return populators; }

private:
  std::vector<Populate> populators;
};

} // namespace mlir::qgraph

MLIR_DECLARE_EXPLICIT_TYPE_ID(mlir::qgraph::TargetRegistry)
MLIR_DECLARE_EXPLICIT_TYPE_ID(mlir::qgraph::ReferenceRegistry)

#endif // QGRAPH_TARGET_H
