// RUN: quant-opt %s --quant-fuse | FileCheck %s

// The output range holds negative numbers, so saturation is not a ReLU.
// CHECK-LABEL: func @relu_is_kept
// CHECK: %[[Y:.+]] = qkernel.linear {{.*}}clamp = array<f32: 0.000000e+00, 0x7F800000>, output_encoding = #qkernel.encoding<scale = 5.000000e-01 : f32>
// CHECK-NEXT: return %[[Y]]
func.func @relu_is_kept(%x: tensor<2x2xf32>) -> tensor<2x2xi8> {
  %w = arith.constant dense<0.5> : tensor<2x2xf32>
  %low = arith.constant dense<0.0> : tensor<2x2xf32>
  %s = arith.constant dense<0.5> : tensor<f32>
  %zero = arith.constant 0.0 : f32
  %p_empty = tensor.empty() : tensor<2x2xf32>
  %p_init = linalg.fill ins(%zero : f32) outs(%p_empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %p = linalg.matmul ins(%x, %w : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%p_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %r_init = tensor.empty() : tensor<2x2xf32>
  %r = linalg.max ins(%p, %low : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%r_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %y = qgraph.quantize %r, %s to [-128, 127] : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi8>
  return %y : tensor<2x2xi8>
}

// CHECK-LABEL: func @producer_has_other_users
// CHECK: %[[P:.+]] = qkernel.linear "{{.*}}" %arg0, %{{[a-z_0-9]+}} :
// CHECK: linalg.max ins(%[[P]],
// CHECK: linalg.add {{.*}}ins(%[[P]],
// CHECK: qgraph.quantize %[[P]],
func.func @producer_has_other_users(%x: tensor<2x2xf32>)
    -> (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xi8>) {
  %w = arith.constant dense<0.5> : tensor<2x2xf32>
  %low = arith.constant dense<0.0> : tensor<2x2xf32>
  %s = arith.constant dense<0.5> : tensor<f32>
  %zero = arith.constant 0.0 : f32
  %p_empty = tensor.empty() : tensor<2x2xf32>
  %p_init = linalg.fill ins(%zero : f32) outs(%p_empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %p = linalg.matmul ins(%x, %w : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%p_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %r_init = tensor.empty() : tensor<2x2xf32>
  %r = linalg.max ins(%p, %low : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%r_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %a_init = tensor.empty() : tensor<2x2xf32>
  %a = linalg.add ins(%p, %x : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%a_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %q = qgraph.quantize %p, %s to [-128, 127] : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi8>
  return %r, %a, %q : tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xi8>
}

// The epilogue adds before it clamps, so this add stays outside.
// CHECK-LABEL: func @add_after_clamp
// CHECK: qkernel.linear "{{.*}}" %arg0, %{{[a-z_0-9]+}} {clamp
// CHECK: linalg.add
func.func @add_after_clamp(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = arith.constant dense<0.5> : tensor<2x2xf32>
  %low = arith.constant dense<0.0> : tensor<2x2xf32>
  %zero = arith.constant 0.0 : f32
  %p_empty = tensor.empty() : tensor<2x2xf32>
  %p_init = linalg.fill ins(%zero : f32) outs(%p_empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %p = linalg.matmul ins(%x, %w : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%p_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %r_init = tensor.empty() : tensor<2x2xf32>
  %r = linalg.max ins(%p, %low : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%r_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %y_init = tensor.empty() : tensor<2x2xf32>
  %y = linalg.add ins(%r, %x : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%y_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

// CHECK-LABEL: func @other_rounding
// CHECK: output_encoding = {{.*}} rounding = away
// CHECK-NOT: qgraph.quantize
func.func @other_rounding(%x: tensor<2x2xf32>) -> tensor<2x2xi8> {
  %w = arith.constant dense<0.5> : tensor<2x2xf32>
  %s = arith.constant dense<0.5> : tensor<f32>
  %zero = arith.constant 0.0 : f32
  %p_empty = tensor.empty() : tensor<2x2xf32>
  %p_init = linalg.fill ins(%zero : f32) outs(%p_empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %p = linalg.matmul ins(%x, %w : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%p_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %y = qgraph.quantize %p, %s to [-128, 127] ties away : (tensor<2x2xf32>, tensor<f32>) -> tensor<2x2xi8>
  return %y : tensor<2x2xi8>
}

// CHECK-LABEL: func @residual_on_the_left
// CHECK: qkernel.linear {{.*}} residual %arg1
func.func @residual_on_the_left(%x: tensor<2x2xf32>, %r: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = arith.constant dense<0.5> : tensor<2x2xf32>
  %zero = arith.constant 0.0 : f32
  %p_empty = tensor.empty() : tensor<2x2xf32>
  %p_init = linalg.fill ins(%zero : f32) outs(%p_empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %p = linalg.matmul ins(%x, %w : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%p_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %y_init = tensor.empty() : tensor<2x2xf32>
  %y = linalg.add ins(%r, %p : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%y_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
