// An activation gets its kind from what it computes.
// RUN: quant-opt %s --quant-list-layers -o /dev/null | FileCheck %s --implicit-check-not=tensor

!t = tensor<4xf32>

// CHECK: sigmoid_0 sigmoid {{.*}}
func.func @sigmoid_by_tanh(%x: !t) -> !t {
  %half = arith.constant dense<0.5> : !t
  %0 = arith.mulf %x, %half : !t
  %1 = math.tanh %0 : !t
  %2 = arith.mulf %1, %half : !t
  %3 = arith.addf %2, %half : !t
  return %3 : !t
}

// CHECK: silu_0 silu {{.*}}
func.func @silu(%x: !t) -> !t {
  %0 = tosa.sigmoid %x : (!t) -> !t
  %1 = arith.mulf %0, %x : !t
  return %1 : !t
}

// The sigmoid has another reader, so it cannot be part of a SiLU.
// CHECK: sigmoid_1 sigmoid {{.*}}
// CHECK: mul_0 mul {{.*}}
func.func @gate_escapes(%x: !t) -> (!t, !t) {
  %0 = tosa.sigmoid %x : (!t) -> !t
  %1 = arith.mulf %0, %x : !t
  return %1, %0 : !t, !t
}

// CHECK: hardswish_0 hardswish {{.*}}
func.func @hardswish(%x: !t) -> !t {
  %three = arith.constant dense<3.0> : !t
  %six = arith.constant dense<6.0> : !t
  %0 = arith.addf %x, %three : !t
  %1 = tosa.clamp %0 {min_val = 0.0 : f32, max_val = 6.0 : f32} : (!t) -> !t
  %2 = arith.divf %1, %six : !t
  %3 = arith.mulf %2, %x : !t
  return %3 : !t
}

// The scaling after it is no part of the GELU, and no layer.
// CHECK: gelu_0 gelu {{.*}}
func.func @gelu(%x: !t) -> !t {
  %half = arith.constant dense<0.5> : !t
  %one = arith.constant dense<1.0> : !t
  %root = math.sqrt %half : !t
  %0 = arith.mulf %x, %half : !t
  %1 = arith.mulf %x, %root : !t
  %2 = math.erf %1 : !t
  %3 = arith.addf %2, %one : !t
  %4 = arith.mulf %0, %3 : !t
  %5 = arith.mulf %4, %half : !t
  return %5 : !t
}

// CHECK: unary_0 unary {{.*}}
func.func @softplus(%x: !t) -> !t {
  %0 = math.exp %x : !t
  %1 = math.log1p %0 : !t
  return %1 : !t
}

!m = tensor<4x4xf32>

// CHECK: softmax_0 softmax {{.*}}
func.func @softmax(%x: !m) -> !m {
  %shift = arith.constant dense<0> : tensor<1xi8>
  %max = tosa.reduce_max %x {axis = 1 : i32} : (!m) -> tensor<4x1xf32>
  %0 = tosa.sub %x, %max : (!m, tensor<4x1xf32>) -> !m
  %1 = tosa.exp %0 : (!m) -> !m
  %sum = tosa.reduce_sum %1 {axis = 1 : i32} : (!m) -> tensor<4x1xf32>
  %inverse = tosa.reciprocal %sum : (tensor<4x1xf32>) -> tensor<4x1xf32>
  %2 = tosa.mul %1, %inverse, %shift : (!m, tensor<4x1xf32>, tensor<1xi8>) -> !m
  return %2 : !m
}

// Each column is divided by the sum of a row, so results may exceed 1.
// CHECK: unary_1 unary {{.*}}
// CHECK: transpose_0 transpose {{.*}}
func.func @sum_of_the_wrong_axis(%x: !m) -> !m {
  %zero = arith.constant dense<0.0> : tensor<4xf32>
  %0 = math.exp %x : !m
  %sum = linalg.reduce { arith.addf } ins(%0 : !m) outs(%zero : tensor<4xf32>) dimensions = [1]
  %init = tensor.empty() : !m
  %1 = linalg.broadcast ins(%sum : tensor<4xf32>) outs(%init : !m) dimensions = [0]
  %2 = arith.divf %0, %1 : !m
  return %2 : !m
}
