//===- ListSchemes.cpp - Printing the scheme registry ---------------------===//

#include "Support/PassDetail.h"
#include "qgraph/Scheme.h"
#include "llvm/Support/Format.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTLISTSCHEMES
#include "qgraph/Passes.h.inc"

namespace {
struct ListSchemesPass : impl::QuantListSchemesBase<ListSchemesPass> {
  void runOnOperation() override {
    const auto &schemes = getRegistry<SchemeRegistry>(&getContext());
    size_t width = 0;
    for (StringRef quantType : schemes.getQuantTypes())
      width = std::max(width, quantType.size());
    for (StringRef quantType : schemes.getQuantTypes())
      llvm::outs() << llvm::left_justify(quantType, width) << "  "
                   << llvm::join(schemes.getKinds(quantType), " ") << "\n";
    llvm::outs().flush();
    markAllAnalysesPreserved();
  }
};
} // namespace

} // namespace mlir::qgraph
