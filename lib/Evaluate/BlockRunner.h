//===- BlockRunner.h - A block with a choice of precisions ------*- C++ -*-===//
//
// One compilation serves every probe of a block: each layer is a chain of
// scf.if over its levels, chosen by an extra argument. Only a layer's own
// operands are rounded, and no algorithm but rescaling and clipping applies.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_EVALUATE_BLOCKRUNNER_H
#define QGRAPH_LIB_EVALUATE_BLOCKRUNNER_H

#include "Calibrate/ObservedRun.h"
#include "Evaluate/Blocks.h"
#include "Simplify/ScratchConstants.h"

namespace mlir::qgraph {

class BlockRunner {
public:
  /// A level for one of the block's layers, counted within the block.
  struct Setting {
    size_t place;
    int32_t level;
  };

  /// Frees the weights of the levels.
  ~BlockRunner();

  LogicalResult compile(func::FuncOp function, const ModelBlock &block,
                        ArrayRef<TunableLayer> tunables, int threads);
  /// Every other layer is float. The results are valid until the next run.
  llvm::Expected<SmallVector<HostTensor>> run(ArrayRef<HostTensor> inputs,
                                              std::optional<Setting> setting);

private:
  std::optional<WatchedProgram> program;
  std::vector<int32_t> floatLevels;
  ScratchConstants scratch;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_BLOCKRUNNER_H
