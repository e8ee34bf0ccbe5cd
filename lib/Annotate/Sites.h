//===- Sites.h - Resolving shared and derived specs -------------*- C++ -*-===//

#ifndef QGRAPH_LIB_ANNOTATE_SITES_H
#define QGRAPH_LIB_ANNOTATE_SITES_H

#include "mlir/IR/BuiltinOps.h"
#include "qgraph/Dialect/QGraph.h"

namespace mlir::qgraph {

/// Annotations that take one scale and zero point.
struct SharingGroup {
  /// A plain or fixed spec.
  Attribute spec;
  SmallVector<AnnotateOp, 1> members;
  /// The members that need no range, since another holds their values reshaped.
  llvm::SmallDenseSet<Operation *, 2> implied;
};

struct DerivedSite {
  AnnotateOp op;
  /// Indices of groups.
  size_t input, weight;
};

struct Sites {
  std::vector<SharingGroup> groups;
  std::vector<DerivedSite> derived;

  /// The group of each annotation that has one.
  DenseMap<Operation *, const SharingGroup *> mapMembers() const {
    DenseMap<Operation *, const SharingGroup *> groupOf;
    for (const SharingGroup &group : groups)
      for (AnnotateOp op : group.members)
        groupOf[op] = &group;
    return groupOf;
  }
};

/// Starts an error with `prefix` and the name of the site.
InFlightDiagnostic emitSiteError(AnnotateOp op, StringRef prefix = "");

/// Groups the annotations of `module`, whatever their order, and reports those
/// that contradict each other.
FailureOr<Sites> resolveSites(ModuleOp module);

/// Reports a bias whose scale is derived from other sites than its own layer's
/// input and weight. A kernel could not add such a bias to its sums.
LogicalResult verifyDerivedSites(ModuleOp module, const Sites &sites);

/// Whether `spec` makes a packed matrix.
bool hasGroups(Attribute spec);
/// Whether the reader's kernel does the rounding, if anything does.
bool isLeftToKernel(Attribute spec);

/// Whether `op`, a member of `group`, takes its range from calibration.
bool needsCalibration(AnnotateOp op, const SharingGroup &group);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANNOTATE_SITES_H
