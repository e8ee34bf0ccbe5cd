//===- ModelSource.h - An MLIR file that is safe to parse -------*- C++ -*-===//

#ifndef QGRAPH_LIB_SUPPORT_MODELSOURCE_H
#define QGRAPH_LIB_SUPPORT_MODELSOURCE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::qgraph {

/// The text or bytecode of a model. It must outlive the parsed module, whose
/// weights may point into it.
class ModelSource {
public:
  /// MLIR's parser recurses for each bracket, so deeper text is refused.
  static constexpr size_t kMaxNesting = 512;

  /// Reads a file, or stdin for `-`.
  static llvm::Expected<ModelSource> load(StringRef path);

  /// A borrowed view of the contents, without a byte-order mark.
  std::unique_ptr<llvm::MemoryBuffer> getBuffer() const;
  /// Null after a diagnostic.
  OwningOpRef<ModuleOp> parse(MLIRContext &context) const;

  /// Gives back the memory of a mapped file, which is read again where needed,
  /// and the free pages of the heap.
  void releasePages() const;

private:
  explicit ModelSource(std::unique_ptr<llvm::MemoryBuffer> storage)
      : storage(std::move(storage)) {}

  std::unique_ptr<llvm::MemoryBuffer> storage;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SUPPORT_MODELSOURCE_H
