//===- QuantizedForm.h - Telling which scheme made a layer ------*- C++ -*-===//

#ifndef QGRAPH_LIB_SCHEMES_QUANTIZEDFORM_H
#define QGRAPH_LIB_SCHEMES_QUANTIZEDFORM_H

#include "mlir/IR/BuiltinOps.h"
#include "qgraph/Scheme.h"

namespace mlir::qgraph {

/// What the types of a layer's ops say of its quantization. 0 bits is float.
struct QuantizedForm {
  /// That of a layer in Q/DQ form.
  static QuantizedForm read(const Layer &layer);
  /// The one that `quantType` would give it, if that has a scheme for its kind.
  static std::optional<QuantizedForm> get(StringRef quantType,
                                          const Layer &layer);

  bool operator==(const QuantizedForm &other) const;
  /// For widths that no scheme has, such as "W8" for a table of bytes.
  std::string describe() const;

  /// As stored, so that codes of 4 bits that take a byte each count as 8.
  unsigned inputBits = 0, weightBits = 0;
  /// Whether the input of a layer with a weight gets its scale at run time.
  bool isDynamic = false;
  bool isPacked = false;
};

/// Writes `quantType` on a layer whose Q/DQ form will look like that of a quant
/// type that was registered earlier. Any other layer needs no record.
void recordScheme(const Layer &layer, StringRef quantType);

/// The quant type that made a layer in Q/DQ form, or nothing if none fits.
StringRef findScheme(const Layer &layer);

/// Adds the records that a file of format 1 may lack. Only a weight's codes
/// then tell a scheme of fewer bits from the first one with the same types.
/// Whoever reads a stored model calls this once, before `findScheme`.
void migrateSchemeRecords(ModuleOp module);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SCHEMES_QUANTIZEDFORM_H
