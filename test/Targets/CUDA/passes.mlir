// RUN: quant-opt %s --qlower-entry-points=target=cuda --qlower-bufferize --qlower-gpu-memory -o %t.1
// RUN: quant-opt %t.1 --qlower-gpu-loops -o %t.2
// RUN: FileCheck %s --check-prefix=MEMORY --implicit-check-not=memref.store < %t.1
// RUN: FileCheck %s --check-prefix=LOOPS < %t.2
// RUN: quant-opt %t.2 --qlower-plan-buffers --qlower-cuda-calls | FileCheck %s --check-prefix=CALLS

// MEMORY: %[[ELEMENT:.*]] = memref.subview %{{.*}}[1] [1] [1]
// MEMORY: linalg.fill {{.*}} outs(%[[ELEMENT]]

// LOOPS: qcall.launch @kernel_0
// LOOPS: func private @kernel_0
// LOOPS: gpu.thread_id

// CALLS: call @qrt_cuda_program_prepare
// CALLS: call @qrt_cuda_program_destroy
// CALLS: call @qrt_cuda_launch
// CALLS: gpu.func @kernel_0
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %c1 = arith.constant 1 : index
  %two = arith.constant 2.0 : f32
  %y = tensor.insert %two into %x[%c1] : tensor<4xf32>
  return %y : tensor<4xf32>
}
