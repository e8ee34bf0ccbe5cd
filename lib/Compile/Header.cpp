//===- Header.cpp - The C header of a compiled model ----------------------===//

#include "Compile/Header.h"
#include "Compile/Embedded.h"
#include "Compile/Names.h"
#include "Execution/Entry.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::qgraph {

/// An enumeration of the tensors, each with its name and type in a comment.
static std::string listTensors(StringRef prefix, StringRef role,
                               ArrayRef<TensorSignature> tensors,
                               ArrayRef<int64_t> overwritten = {}) {
  std::vector<std::string> names = getDistinctNames(tensors, role);
  std::string text;
  llvm::raw_string_ostream os(text);
  os << "enum {\n";
  for (auto [index, name, enumerator, tensor] :
       llvm::enumerate(names, getEnumerators(names), tensors)) {
    // With the name escaped and the type last, the comment ends with its line.
    os << "  /// \"";
    llvm::printEscapedString(name, os);
    os << "\": " << formatType(tensor.dtype, tensor.shape)
       << (llvm::is_contained(overwritten, index) ? ", updated in place" : "")
       << "\n  " << prefix << "_" << role.upper() << "_" << enumerator << " = "
       << index << ",\n";
  }
  os << "  " << prefix << "_NUM_" << role.upper() << "S = " << tensors.size()
     << "\n};";
  return text;
}

std::string writeHeader(StringRef name, const Program &program) {
  std::string prefix = name.upper();
  llvm::StringMap<std::string> fields = {
      {"name", name.str()},
      {"NAME", prefix},
      {"dltensor", getDlTensorHeader().split('\n').second.trim().str()},
      {"inputs",
       listTensors(prefix, "input", program.inputs, program.mutableInputs)},
      {"outputs", listTensors(prefix, "output", program.outputs)}};
  SmallVector<StringRef> parts;
  getHeaderTemplate().split(parts, '@');
  std::string header;
  for (auto [index, part] : llvm::enumerate(parts))
    header += index % 2 ? fields.at(part) : part.str();
  return header;
}

} // namespace mlir::qgraph
