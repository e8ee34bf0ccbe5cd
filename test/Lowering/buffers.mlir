// RUN: quant-opt %s --qlower-fuse-elementwise -o %t.1
// RUN: quant-opt %t.1 --qlower-entry-points -o %t.2
// RUN: quant-opt %t.2 --qlower-bufferize -o %t.3
// RUN: quant-opt %t.3 --qlower-host-loops -o %t.4
// RUN: quant-opt %t.4 --qlower-plan-buffers --qlower-host-calls -o %t.5
// RUN: FileCheck %s --check-prefix=FUSED < %t.1
// RUN: FileCheck %s --check-prefix=ENTRY < %t.2
// RUN: FileCheck %s --check-prefix=BUFFERS < %t.3
// RUN: FileCheck %s --check-prefix=LOOPS < %t.4
// RUN: FileCheck %s --check-prefix=CALLS --implicit-check-not=qcall < %t.5

// FUSED: math.exp
// FUSED-NEXT: math.absf

// ENTRY: qgraph.programs = [{{.*}}name = "main"{{.*}}target = "cpu"
// ENTRY: func @main_run(%{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr, %{{.*}}: !llvm.ptr) -> i32
// ENTRY: qcall.output 0, %{{.*}} : memref<8x64xf32>

// BUFFERS: %[[Y:.*]] = memref.alloc
// BUFFERS: linalg.generic {{.*}} outs(%[[Y]] : memref<8x64xf32>)
// BUFFERS: qcall.output 0, %[[Y]]

// LOOPS: qcall.launch @kernel_0({{.*}}) rows %c8{{.*}} {uses = [#qcall.buffer<read, f32>, #qcall.buffer<write, f32>]}
// LOOPS: func private @kernel_0

// CALLS-LABEL: func @main_prepare
// CALLS-LABEL: func @main_destroy
// CALLS-LABEL: func @main_run
// CALLS: call @qrt_cpu_check_input
// CALLS: call @qrt_cpu_arena
// CALLS: call @qrt_cpu_parallel_for
// CALLS: call @qrt_cpu_set_output
func.func @main(%x: tensor<8x64xf32>) -> tensor<8x64xf32> {
  %init = tensor.empty() : tensor<8x64xf32>
  %e = linalg.exp ins(%x : tensor<8x64xf32>) outs(%init : tensor<8x64xf32>) -> tensor<8x64xf32>
  %y = linalg.abs ins(%e : tensor<8x64xf32>) outs(%init : tensor<8x64xf32>) -> tensor<8x64xf32>
  return %y : tensor<8x64xf32>
}

// A pass that comes too early says so.
// RUN: not quant-opt %s --qlower-host-loops 2>&1 | FileCheck %s --check-prefix=TENSORS
// RUN: not quant-opt %t.5 --qlower-host-calls 2>&1 | FileCheck %s --check-prefix=TWICE
// TENSORS: error: 'linalg.exp' op must be bufferized first
// TWICE: error: 'main' has no run function that awaits its calls
