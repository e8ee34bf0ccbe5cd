//===- Blocks.cpp - Cutting a model where little is alive -----------------===//

#include "Evaluate/Blocks.h"
#include "Analysis/Queries.h"

#include <numeric>

namespace mlir::qgraph {

/// A block runs once for each of its layers, and each block is compiled.
constexpr size_t kFewestLayers = 3, kMostLayers = 9;

namespace {
/// The ops of a function's body, by their positions in it.
class BlockCutter {
public:
  BlockCutter(func::FuncOp function, ArrayRef<TunableLayer> tunables)
      : body(function.front()) {
    for (auto [position, op] : llvm::enumerate(body))
      positions[&op] = position;
    for (auto [index, each] : llvm::enumerate(tunables)) {
      for (Value result : each.layer->getResults()) {
        layerPositions.emplace_back(getPosition(result.getDefiningOp()), index);
        layerResults.insert(result);
      }
      for (Operation *op : each.layer->ops)
        insideLayers.insert_range(op->getResults());
    }
    llvm::sort(layerPositions);
    layerPositions.erase(llvm::unique(layerPositions), layerPositions.end());
  }

  /// The position after each block.
  SmallVector<size_t> findEnds(const Work &work) const {
    std::vector<double> live = countLiveElements(work);
    SmallVector<size_t> ends;
    for (ArrayRef left = ArrayRef(layerPositions); left.size() > kMostLayers;) {
      size_t end = left[kFewestLayers - 1].first + 1;
      for (size_t other = end; other <= left[kMostLayers].first; ++other)
        if (live[other] <= live[end])
          end = other;
      ends.push_back(end);
      left = left.drop_while([&](auto each) { return each.first < end; });
    }
    ends.push_back(positions.size());
    return ends;
  }

  /// Backwards, since a block computes only what later ones read.
  std::vector<ModelBlock> cut(ArrayRef<size_t> ends, Value lasting) const {
    std::vector<ModelBlock> blocks(ends.size());
    std::vector<SetVector<Value>> outputs(ends.size());
    auto findBlock = [&](size_t position) -> size_t {
      return llvm::upper_bound(ends, position) - ends.begin();
    };
    auto findSource = [&](Value value) {
      return findBlock(getPosition(value.getDefiningOp()));
    };
    auto addOutput = [&](Value value) -> size_t {
      SetVector<Value> &own = outputs[findSource(value)];
      own.insert(value);
      return llvm::find(own, value) - own.begin();
    };
    for (auto [position, index] : layerPositions)
      blocks[findBlock(position)].tunables.insert(index);
    for (OpOperand &result : body.getTerminator()->getOpOperands())
      if (isa<OpResult>(result.get()))
        blocks[findSource(result.get())].results.emplace_back(
            result.getOperandNumber(), addOutput(result.get()));

    DenseSet<Value> readLater;
    auto carry = [&](Value value) {
      if (!readLater.insert(value).second)
        return false;
      blocks[findSource(value)].carried.push_back(addOutput(value));
      return true;
    };
    if (lasting)
      carry(lasting);
    for (size_t index : llvm::reverse(llvm::seq(blocks.size()))) {
      ModelBlock &block = blocks[index];
      block.step = Step::plan(outputs[index].getArrayRef(), [&](Value value) {
        return isa<BlockArgument>(value) ||
               (findSource(value) < index && crossesCuts(value));
      });
      block.step.outputs = outputs[index].takeVector();
      for (Value input : block.step.inputs)
        if (isa<OpResult>(input) && carry(input))
          block.spent.push_back(input);
    }
    return blocks;
  }

private:
  size_t getPosition(Operation *op) const {
    return positions.at(body.findAncestorOpInBlock(*op));
  }
  /// Other values are computed again by each block that reads them.
  bool crossesCuts(Value value) const {
    return layerResults.contains(value) ||
           (!insideLayers.contains(value) && isWorthKeeping(value));
  }

  /// For each position, the elements that a cut before it would carry.
  std::vector<double> countLiveElements(const Work &work) const {
    std::vector<double> live(positions.size() + 1);
    // The last position at which each op is needed, counting recomputation.
    std::vector<size_t> lastNeeds(positions.size());
    for (Operation &op : llvm::reverse(body.without_terminator())) {
      size_t position = positions.at(&op);
      lastNeeds[position] = position;
      for (Value result : op.getResults()) {
        size_t lastRead = position;
        for (OpOperand &use : result.getUses())
          if (readsElements(use))
            lastRead =
                std::max(lastRead, lastNeeds[getPosition(use.getOwner())]);
        if (!crossesCuts(result)) {
          lastNeeds[position] = std::max(lastNeeds[position], lastRead);
          continue;
        }
        live[position + 1] += work.countElements(result);
        live[lastRead + 1] -= work.countElements(result);
      }
    }
    std::partial_sum(live.begin(), live.end(), live.begin());
    return live;
  }

  Block &body;
  DenseMap<Operation *, size_t> positions;
  /// Rising pairs of a position and the index of the layer that has a result
  /// there.
  SmallVector<std::pair<size_t, size_t>> layerPositions;
  DenseSet<Value> layerResults, insideLayers;
};
} // namespace

std::vector<ModelBlock> cutIntoBlocks(func::FuncOp function,
                                      ArrayRef<TunableLayer> tunables,
                                      const Work &work, Value lasting) {
  BlockCutter cutter(function, tunables);
  return cutter.cut(cutter.findEnds(work), lasting);
}

} // namespace mlir::qgraph
