// RUN: quant-opt %s --quantize=scheme=W8A8_DYNAMIC --quant-fuse | FileCheck %s --implicit-check-not=qkernel.

// Both layers read one quantized copy. The product of two activations stays float.
// CHECK: %[[Q:.+]], %[[S:.+]] = qkernel.quantize_rows %arg0
// CHECK: qkernel.linear "q" %[[Q]], {{.*}} row_scales %[[S]] {{.*}}tensor<4x4xi8>
// CHECK: qkernel.linear "k" %[[Q]], {{.*}} row_scales %[[S]] {{.*}}tensor<4x4xi8>
// CHECK: qkernel.matmul "scores" {{.*}}(tensor<1x4x4xf32>, tensor<1x4x4xf32>)
func.func @main(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %wq = arith.constant dense<0.5> : tensor<4x4xf32>
  %wk = arith.constant dense<0.25> : tensor<4x4xf32>
  %zero = arith.constant 0.0 : f32
  %q_empty = tensor.empty() : tensor<4x4xf32>
  %q_init = linalg.fill ins(%zero : f32) outs(%q_empty : tensor<4x4xf32>) -> tensor<4x4xf32>
  %q = linalg.matmul ins(%x, %wq : tensor<4x4xf32>, tensor<4x4xf32>)
      outs(%q_init : tensor<4x4xf32>) -> tensor<4x4xf32> loc("q")
  %k_empty = tensor.empty() : tensor<4x4xf32>
  %k_init = linalg.fill ins(%zero : f32) outs(%k_empty : tensor<4x4xf32>) -> tensor<4x4xf32>
  %k = linalg.matmul ins(%x, %wk : tensor<4x4xf32>, tensor<4x4xf32>)
      outs(%k_init : tensor<4x4xf32>) -> tensor<4x4xf32> loc("k")
  %y_empty = tensor.empty() : tensor<4x4xf32>
  %y_init = linalg.fill ins(%zero : f32) outs(%y_empty : tensor<4x4xf32>) -> tensor<4x4xf32>
  %y = linalg.matmul ins(%q, %k : tensor<4x4xf32>, tensor<4x4xf32>)
      outs(%y_init : tensor<4x4xf32>) -> tensor<4x4xf32> loc("scores")
  return %y : tensor<4x4xf32>
}
