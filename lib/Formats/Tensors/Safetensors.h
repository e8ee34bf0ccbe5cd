//===- Safetensors.h - The safetensors format -------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_TENSORS_SAFETENSORS_H
#define QGRAPH_LIB_FORMATS_TENSORS_SAFETENSORS_H

#include "Formats/Tensors/StoredArray.h"
#include "llvm/ADT/StringMap.h"

#include <vector>

namespace mlir::qgraph {

/// In name order, with numbers compared by value: the usual writers sort by
/// type, so the order in the file is not the user's.
llvm::Expected<std::vector<ArrayEntry>>
listSafetensors(const std::shared_ptr<ByteSource> &source,
                llvm::StringMap<std::string> *metadata);

llvm::Error writeSafetensors(raw_ostream &os, ArrayRef<ArrayContents> arrays,
                             const llvm::StringMap<std::string> &metadata = {});

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_TENSORS_SAFETENSORS_H
