//===- Profile.cpp - The time of each call of a run -----------------------===//

#include "Execution/Profile.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::qgraph {

/// `finished` is -1 before a step.
void Profile::readClock(Profile *profile, int64_t finished) {
  auto now = std::chrono::steady_clock::now();
  if (finished >= 0)
    profile->entries[finished].milliseconds +=
        std::chrono::duration<double, std::milli>(now - profile->start).count();
  profile->start = now;
}

std::pair<std::string, void *> Profile::instrument(ModuleOp module) {
  constexpr StringLiteral kSymbol = "qgraph_read_clock";
  auto b = ImplicitLocOpBuilder::atBlockEnd(
      UnknownLoc::get(module.getContext()), module.getBody());
  auto clock = func::FuncOp::create(
      b, kSymbol, b.getFunctionType({b.getI64Type(), b.getI64Type()}, {}));
  clock.setPrivate();
  auto addCall = [&](int64_t finished) {
    Value self =
        arith::ConstantIntOp::create(b, reinterpret_cast<intptr_t>(this), 64);
    func::CallOp::create(
        b, clock,
        ValueRange{self, arith::ConstantIntOp::create(b, finished, 64)});
  };
  module.walk([&](func::CallOp call) {
    std::optional<RunStep> step = readStep(call.getLoc());
    if (!step || call->getParentOfType<func::FuncOp>().isPrivate())
      return;
    b.setInsertionPoint(call);
    addCall(-1);
    b.setInsertionPointAfter(call);
    addCall(int64_t(entries.size()));
    entries.push_back({*step});
  });
  return {kSymbol.str(), reinterpret_cast<void *>(readClock)};
}

} // namespace mlir::qgraph
