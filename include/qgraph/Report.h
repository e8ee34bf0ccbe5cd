//===- Report.h - Where a quantized model lost accuracy ---------*- C++ -*-===//

#ifndef QGRAPH_REPORT_H
#define QGRAPH_REPORT_H

#include "mlir/IR/BuiltinOps.h"

#include <memory>

namespace mlir::qgraph {

struct ReportData;

struct ReportOptions {
  /// A .npy, .npz or .safetensors file, or a folder of them.
  std::string samples;
  /// The function to run; empty picks the only public one, else `main`.
  std::string entry = {};
  /// 0 takes every available CPU.
  int threads = 0;
  /// What the report and its errors call the two modules.
  std::string modelName = "model", referenceName = "reference";
  /// The target that the model is quantized for, if any. The suggested rules
  /// then name only schemes that its constraints allow.
  std::string target = {};
};

/// The error of each output and each layer of a model, as `quant-run --report`
/// gives it. This needs the JIT, and so the library QGraph::QGraph.
class Report {
public:
  /// Runs copies of both modules on the CPU. They must be in one context, whose
  /// dialects and registries then apply, and neither may be fused or lowered.
  /// Problems are reported as diagnostics.
  static FailureOr<Report> compare(ModuleOp model, ModuleOp reference,
                                   const ReportOptions &options);

  /// One page, which needs no network.
  void writeHtml(raw_ostream &os) const;
  void writeJson(raw_ostream &os) const;

private:
  explicit Report(std::shared_ptr<const ReportData> data)
      : data(std::move(data)) {}

  std::shared_ptr<const ReportData> data;
};

} // namespace mlir::qgraph

#endif // QGRAPH_REPORT_H
