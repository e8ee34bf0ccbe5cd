//===- LoweringPasses.td - The passes of stage 5 -----------*- tablegen -*-===//

#ifndef QGRAPH_LOWERINGPASSES_TD
#define QGRAPH_LOWERINGPASSES_TD

include "mlir/Pass/PassBase.td"

class Step<string name, string text, list<string> extraDialects = []>
    : Pass<"qlower-" # name, "::mlir::ModuleOp"> {
  let summary = text;
  let dependentDialects = !listconcat(extraDialects, [
    "affine::AffineDialect", "arith::ArithDialect", "cf::ControlFlowDialect",
    "bufferization::BufferizationDialect", "func::FuncDialect", "LLVM::LLVMDialect",
    "linalg::LinalgDialect", "math::MathDialect", "memref::MemRefDialect",
    "qcall::QCallDialect", "qgraph::QGraphDialect", "qkernel::QKernelDialect",
    "scf::SCFDialect", "tensor::TensorDialect", "ub::UBDialect", "vector::VectorDialect"]);
}

// Works on each public function in turn.
class EntryStep<string name, string text> : Step<name, text> {
  let baseClass = "::mlir::qgraph::EntryPass";
}

defvar targetOption =
    Option<"target", "target", "std::string", [{"cpu"}], "The name of the target">;

//===----------------------------------------------------------------------===//
// Shared by the targets, in the order in which they run: lib/Lowering
//===----------------------------------------------------------------------===//

def LowerForeignOps : Step<"foreign-ops", "Apply the registered reference lowerings">;
def VerifyLowerable : Step<"verify", "Report what no runtime can run">;
def ExpandFixedPoint : Step<"expand-fixed-point", "Expand the kernels that requantize by a shift">;
def FuseAttention : EntryStep<"attention", "Join float products and their softmax into one kernel"> {
  let statistics = [Statistic<"fused", "fused", "Kernels of attention">];
}
def ReadCaches : EntryStep<"read-caches", "Have products read a key-value cache in place">;
def NameInputs : EntryStep<"name-inputs", "Have checks name the inputs that they are about">;
def GuardNan : EntryStep<"guard-nan", "Assert that no op hides an input's NaN">;
def ExpandConversions : EntryStep<"expand-conversions", "Expand the conversions beside linalg ops"> {
  let options = [Option<"keepsRows", "keep-rows", "bool", "false", "Leave encode_rows to the runtime">];
}
def FuseElementwise : EntryStep<"fuse-elementwise", "Merge the tensor ops between layers">;
def InvokeRuntime : EntryStep<"invoke", "Replace kernel ops with calls and transfers">;
def BuildEntryPoints : Step<"entry-points", "Give each public function the signature of a run"> {
  let options = [targetOption];
}
def Bufferize : EntryStep<"bufferize", "Replace tensors with buffers">;
def CheckAccesses : EntryStep<"check-accesses", "Assert that indices, slices and divisors are valid">;
def OutlineHostLoops : Step<"host-loops", "Group linalg ops into kernels for the CPU's threads">;
def FormSlices : EntryStep<"slices", "Run calls a few parts at a time, where the cache gains"> {
  let statistics = [Statistic<"loops", "loops", "Loops over slices">];
}
def PlanBuffers : EntryStep<"plan-buffers", "Place buffers in arenas"> {
  let statistics = [Statistic<"placed", "buffers", "Buffers in an arena">,
                    Statistic<"slotCount", "slots", "Slots that they share">];
}
def ManageHeap : Step<"heap", "Check and free the buffers that stay on the heap">;
def EmitHostCalls : Step<"host-calls", "Emit prepare, run and destroy for the CPU's runtime"> {
  let options = [Option<"accelerator", "accelerator", "std::string", [{""}],
                        "The name of the runtime that takes the calls on the device">];
}

//===----------------------------------------------------------------------===//
// Those of the targets: lib/Targets
//===----------------------------------------------------------------------===//

def CheckTarget : Step<"check-target", "Report each op that a target cannot run"> {
  let options = [targetOption, Option<"fallback", "fallback", "std::string", [{""}],
                                      "The target for what an accelerator rejects">];
}
def TuneForCpu : EntryStep<"tune-for-cpu", "Rewrite ops to the forms that the CPU runs fastest">;
def InvokeTransposes : EntryStep<"transposes", "Leave copies that move the innermost axis to the CPU's runtime">;
def ExpandToLinalg : Step<"to-linalg", "Expand every kernel op and conversion">;
def PlaceOnAccelerator : Step<"place", "Mark the kernel ops that an accelerator runs"> {
  let options = [targetOption];
}
def EraseUnreadDownloads : EntryStep<"erase-downloads", "Erase the downloads that the host never reads">;
def GuardGpuMemory : EntryStep<"gpu-memory", "Move stores to the GPU, and guard its gathers">;
def OutlineGpuLoops : Step<"gpu-loops", "Group linalg ops into kernels for a GPU", ["gpu::GPUDialect"]>;
def EmitCudaCalls : Step<"cuda-calls", "Emit prepare, run and destroy for the CUDA runtime", ["gpu::GPUDialect"]>;

#endif // QGRAPH_LOWERINGPASSES_TD
