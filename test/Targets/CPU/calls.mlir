// RUN: quant-opt %s --quantize=scheme=W8A8_DYNAMIC --quant-lower=target=cpu -o %t.mlir
// RUN: FileCheck %s < %t.mlir --implicit-check-not='memref.alloc{{[^a]}}' --implicit-check-not=malloc \
// RUN:   --implicit-check-not=qkernel. --implicit-check-not=linalg.

// The result holds upstream dialects only.
// RUN: mlir-opt %t.mlir -o /dev/null

// RUN: not quant-opt %t.mlir --quant-lower 2>&1 | FileCheck %s --check-prefix=AGAIN
// AGAIN: error: the module is already lowered

// RUN: not quant-opt %s --quant-lower=target=abacus 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: calls.mlir:{{.*}} error: unknown target 'abacus'; the known targets are {{.*}}cpu

// CHECK-LABEL: func.func @main_prepare(
// CHECK: call @qrt_cpu_linear_prepare(
// CHECK-LABEL: func.func @main_destroy(
// CHECK: call @qrt_cpu_layer_destroy(
// CHECK-LABEL: func.func @main_run(
// CHECK: call @qrt_cpu_check_input(
// CHECK: call @qrt_cpu_arena(
// CHECK: call @qrt_cpu_quantize_rows(
// CHECK: call @qrt_cpu_linear(
// CHECK: call @qrt_cpu_parallel_for(
// CHECK: call @qrt_cpu_matmul(
// CHECK: call @qrt_cpu_set_output(
func.func @main(%x: tensor<?x4xf32>, %k: tensor<4x3xf32>) -> tensor<?x3xf32> {
  %w = arith.constant dense<0.5> : tensor<4x4xf32>
  %c0 = arith.constant 0 : index
  %batch = tensor.dim %x, %c0 : tensor<?x4xf32>
  %zero = arith.constant 0.0 : f32
  %p_empty = tensor.empty(%batch) : tensor<?x4xf32>
  %p_init = linalg.fill ins(%zero : f32) outs(%p_empty : tensor<?x4xf32>) -> tensor<?x4xf32>
  %p = linalg.matmul ins(%x, %w : tensor<?x4xf32>, tensor<4x4xf32>)
      outs(%p_init : tensor<?x4xf32>) -> tensor<?x4xf32>
  %t_init = tensor.empty(%batch) : tensor<?x4xf32>
  %t = linalg.tanh ins(%p : tensor<?x4xf32>)
      outs(%t_init : tensor<?x4xf32>) -> tensor<?x4xf32>
  %y_empty = tensor.empty(%batch) : tensor<?x3xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<?x3xf32>) -> tensor<?x3xf32>
  %y = linalg.matmul ins(%t, %k : tensor<?x4xf32>, tensor<4x3xf32>)
      outs(%y_init : tensor<?x3xf32>) -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}
