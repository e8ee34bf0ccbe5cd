// RUN: split-file %s %t
// RUN: quant-opt %t/good.mlir --quant-lower=target=cuda | quant-opt | FileCheck %t/good.mlir --implicit-check-not=qrt_cpu
// RUN: not quant-opt %t/heap.mlir --quant-lower=target=cuda 2>&1 | FileCheck %t/heap.mlir
// RUN: quant-opt %t/scalar.mlir --quant-lower=target=cuda | FileCheck %t/scalar.mlir
// RUN: quant-opt %t/bodies.mlir --quant-lower=target=cuda | FileCheck %t/bodies.mlir
// RUN: quant-opt %t/bodies.mlir --quant-lower=target=cpu | not grep "memref.alloc("

//--- good.mlir
// CHECK-LABEL: func.func @main_prepare
// CHECK: call @qrt_cuda_program_prepare
// CHECK: call @qrt_cuda_linear_prepare
// CHECK-LABEL: func.func @main_run
// CHECK-NOT: qrt_cuda_copy
// CHECK: call @qrt_cuda_linear(
// CHECK-NOT: qrt_cuda_copy
// CHECK: call @qrt_cuda_launch
// CHECK-NOT: qrt_cuda_{{copy|launch}}(
// CHECK: call @qrt_cuda_set_output

// One warp takes a row of the softmax, through all of its steps.
// CHECK-LABEL: gpu.module @qgraph_kernels
// CHECK: gpu.func @kernel_0
// CHECK-COUNT-5: gpu.shuffle xor
// CHECK: gpu.barrier
// CHECK: math.exp
// CHECK-COUNT-5: gpu.shuffle xor
// CHECK: gpu.barrier
// CHECK: arith.divf
// CHECK-NOT: gpu.func
func.func @main(%x: tensor<?x8xf32>) -> tensor<?x100xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %w = arith.constant dense<0.5> : tensor<8x100xf32>
  %rows = tensor.dim %x, %c0 : tensor<?x8xf32>
  %empty = tensor.empty(%rows) : tensor<?x100xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x100xf32>) -> tensor<?x100xf32>
  %y = linalg.matmul ins(%x, %w : tensor<?x8xf32>, tensor<8x100xf32>) outs(%zeros : tensor<?x100xf32>) -> tensor<?x100xf32>
  %p = linalg.softmax dimension(1) ins(%y : tensor<?x100xf32>) outs(%empty : tensor<?x100xf32>) -> tensor<?x100xf32>
  return %p : tensor<?x100xf32>
}

//--- heap.mlir
// CHECK: heap.mlir:{{[0-9]+}}:{{[0-9]+}}: error: cannot run this op on a GPU: {{.*}}data decides that result's size
func.func @main(%size: tensor<index>) -> tensor<?xf32> {
  %one = arith.constant 1.0 : f32
  %n = tensor.extract %size[] : tensor<index>
  %ones = tensor.splat %one[%n] : tensor<?xf32>
  return %ones : tensor<?xf32>
}

//--- scalar.mlir
// The host never touches device memory: it copies to read, and launches to write.
// CHECK-LABEL: func.func @main_run
// CHECK-NOT: memref.{{load|store}}
// CHECK: call @qrt_cuda_copy
// CHECK-NOT: memref.{{load|store}}
// CHECK: call @qrt_cuda_launch
// CHECK-NOT: memref.{{load|store}}
// CHECK: gpu.module
func.func @main(%x: tensor<4xf32>) -> tensor<2xf32> {
  %c3 = arith.constant 3 : index
  %last = tensor.extract %x[%c3] : tensor<4xf32>
  %square = arith.mulf %last, %last : f32
  %pair = tensor.from_elements %last, %square : tensor<2xf32>
  return %pair : tensor<2xf32>
}

//--- bodies.mlir
// A gather skips an empty table, and a temporary is on the stack.
// CHECK-LABEL: gpu.func @kernel_0
// CHECK: memref.alloca
// CHECK: scf.for
// CHECK-NOT: memref.alloc
// CHECK: scf.if {{.*}} -> (f32)
// CHECK-NEXT: memref.load {{.*}} : memref<?xf32>
#map = affine_map<(i) -> (i)>
func.func @main(%table: tensor<?xf32>, %ids: tensor<4xi64>) -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %y = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]}
      ins(%ids : tensor<4xi64>) outs(%empty : tensor<4xf32>) {
  ^bb0(%id: i64, %unused: f32):
    %reflected = math.absi %id : i64
    %bits = math.ctpop %reflected : i64
    %i = arith.index_cast %bits : i64 to index
    %x = tensor.extract %table[%i] : tensor<?xf32>
    %root = math.rsqrt %x : f32
    %pair = tensor.from_elements %x, %root : tensor<2xf32>
    %chosen = tensor.extract %pair[%i] : tensor<2xf32>
    linalg.yield %chosen : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}
