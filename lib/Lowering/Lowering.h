//===- Lowering.h - From kernel form to runtime calls -----------*- C++ -*-===//
//
// The steps of stage 5, in the order in which they run. Only the prefix of the
// calls depends on the runtime.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_LOWERING_LOWERING_H
#define QGRAPH_LIB_LOWERING_LOWERING_H

#include "Lowering/Calls/Program.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "qgraph/Target.h"

namespace mlir::qgraph {

struct Accelerator;
class GpuKernels;
class RuntimeBuilder;

/// The target that calls qrt_`device`_*, but for the layers that `accelerator`
/// runs.
std::unique_ptr<Target>
createRuntimeTarget(StringRef device, const Accelerator *accelerator = nullptr);

std::unique_ptr<Target> createLinalgTarget();

/// The arguments of a run function, as in qrt_run_fn.
enum RunArgument : unsigned { kContext, kWeights, kInputs, kOutputs };

/// Sizes saturate here, far beyond any memory, so that they never wrap around.
constexpr int64_t kMaxBufferBytes = int64_t{1} << 46;

/// The host function that qkernel.observe calls:
/// qrt_status(qrt_context *, int64_t site, const qrt_tensor *).
constexpr StringLiteral kObserveSymbol = "qgraph_observe";

/// The calls that hand a result to the caller, in place or as a copy.
constexpr StringLiteral kSetOutput = "set_output", kCopyOutput = "copy_output";

/// Both call qrt_*_moe, on experts that are prepared in different ways.
constexpr StringLiteral kMoe = "moe", kPackedMoe = "packed_moe";

/// The place of the bias among the tensors of packed_linear.
constexpr size_t kPackedBias = 2;

/// Rewrites qgraph ops as linalg, so that they fuse with their neighbours. The
/// runtime has kernels for those that have no such neighbour.
void expandQuantization(Operation *root, bool keepRuntimeConversions);

/// Lets each f32 matmul on the first rows of a tensor read that tensor itself.
void readCachesInPlace(func::FuncOp function);

/// Has the checks of sizes and indices name the inputs that they are about.
void nameInputsInChecks(func::FuncOp function);

/// Asserts that no NaN from an input reaches an op that would hide it.
void guardAgainstNan(func::FuncOp function, const Accelerator *accelerator);

/// Changes no result, but for the last bits of a softmax or a GELU.
void tuneForCpu(func::FuncOp function);

/// Reduces the tensor ops between layers to few linalg ops.
void fuseElementwise(func::FuncOp function);

/// Replaces qkernel and qgraph ops with qkernel.invoke on buffers.
void invokeRuntime(func::FuncOp function, const Accelerator *accelerator);
/// The dense buffer type that the ABI passes for `tensor`.
MemRefType getBufferType(Value tensor);
/// The buffer of `tensor`, for reading.
Value getBuffer(OpBuilder &builder, Value tensor);

/// Reports arguments and results that the ABI cannot pass.
LogicalResult verifyEntryPoint(func::FuncOp function);
/// Gives `function` the name and signature of a run function, and moves its
/// constants to the weights table.
Program createEntryPoint(func::FuncOp function, RuntimeBuilder &runtime);

/// Leaves only buffers.
LogicalResult bufferize(func::FuncOp function);

/// Asserts that indices, slices, reshapes and divisors are valid.
void checkAccesses(func::FuncOp function);

/// Replaces linalg ops with launches of loop kernels.
void outlineKernels(func::FuncOp function, RuntimeBuilder &runtime);

/// Places buffers in the arenas of the context and its accelerator. Returns
/// whether any remain on the heap, because they are made in a loop or sized by
/// data.
FailureOr<bool> planBuffers(func::FuncOp function, RuntimeBuilder &runtime);

/// Asserts that each heap buffer has a sane size, and was allocated.
void checkHeapAllocations(func::FuncOp function);

/// Emits the calls, and the prepare and destroy functions. `gpu` may be null.
void emitCalls(func::FuncOp function, Program &program, RuntimeBuilder &runtime,
               GpuKernels *gpu);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_LOWERING_H
