// RUN: quant-opt %s --qlower-read-caches | FileCheck %s

// CHECK: "qkernel.prefix_matmul"(%arg0, %arg1, %arg2)
// CHECK-NOT: qkernel.matmul
func.func @main(%p: tensor<2x1x?xf32>, %cache: tensor<2x64x8xf32>, %n: index) -> tensor<2x1x8xf32> {
  %used = tensor.extract_slice %cache[0, 0, 0] [2, %n, 8] [1, 1, 1] : tensor<2x64x8xf32> to tensor<2x?x8xf32>
  %y = qkernel.matmul "values" %p, %used : (tensor<2x1x?xf32>, tensor<2x?x8xf32>) -> tensor<2x1x8xf32>
  return %y : tensor<2x1x8xf32>
}

// A residual, such as T5's position bias, stays in the call's descriptor.
// RUN: quant-opt %s --qlower-read-caches --qlower-invoke | FileCheck %s --check-prefix=RESIDUAL
// RESIDUAL-LABEL: @biased
// RESIDUAL: qcall.invoke "matmul"{{.*}}residual = {{[^=]*}}dtype = 1
func.func @biased(%p: tensor<2x1x?xf32>, %cache: tensor<2x64x8xf32>, %n: index, %bias: tensor<2x1x8xf32>)
    -> tensor<2x1x8xf32> {
  %used = tensor.extract_slice %cache[0, 0, 0] [2, %n, 8] [1, 1, 1] : tensor<2x64x8xf32> to tensor<2x?x8xf32>
  %y = qkernel.matmul "values" %p, %used residual %bias
      : (tensor<2x1x?xf32>, tensor<2x?x8xf32>, tensor<2x1x8xf32>) -> tensor<2x1x8xf32>
  return %y : tensor<2x1x8xf32>
}
