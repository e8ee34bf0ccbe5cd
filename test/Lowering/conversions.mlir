// Conversions with one scale run in the runtime, and those with a scale for
// each column run as generated code. Both follow the same rules.

// RUN: %python -c "import numpy as np; np.save('%t.npy', np.float32([[np.inf, -np.inf, 1e20, -1e20, 0, 0.95, 0.5, 1.5]]))"
// RUN: quant-run %s --entry=saturate --input=%t.npy | FileCheck %s --check-prefix=SATURATE
// RUN: quant-run %s --entry=unsigned | FileCheck %s --check-prefix=UNSIGNED
// RUN: quant-opt %s --quant-fuse | FileCheck %s --check-prefix=FUSED
// RUN: quant-run %s --entry=round_once | FileCheck %s --check-prefix=ONCE
// RUN: env QRT_ISA=portable quant-run %s --entry=round_once | FileCheck %s --check-prefix=ONCE

// Infinities and numbers beyond int32 saturate, 0 / 0 becomes the zero point, and
// fractions round to the nearest even number before the zero point is added.
// SATURATE-COUNT-2: [127, -128, 127, -128, 3, 4, 3, 5]
func.func @saturate(%input: tensor<1x8xf32>) -> (tensor<1x8xi8>, tensor<1x8xi8>) {
  %divisors = arith.constant dense<[[1.0, 1.0, 1.0, 1.0, 0.0, 1.0, 1.0, 1.0]]> : tensor<1x8xf32>
  %x = arith.divf %input, %divisors : tensor<1x8xf32>
  %s = arith.constant dense<1.0> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i32>
  %a = qgraph.quantize %x, %s, %z to [-128, 127]
      : (tensor<1x8xf32>, tensor<f32>, tensor<i32>) -> tensor<1x8xi8>
  %scales = arith.constant dense<[2.0, 2.0, 2.0, 2.0, 2.0, 1.0, 1.0, 1.0]> : tensor<8xf32>
  %zero_points = arith.constant dense<3> : tensor<8xi32>
  %b = qgraph.quantize %x, %scales, %zero_points to [-128, 127] axes [1]
      : (tensor<1x8xf32>, tensor<8xf32>, tensor<8xi32>) -> tensor<1x8xi8>
  return %a, %b : tensor<1x8xi8>, tensor<1x8xi8>
}

// Unsigned codes and zero points of 128 and more are not read as negative, by a
// conversion or on either side of a product:
// -200 * 55 - 73 * 0 - 72 * -1 + 55 * -200 = -21928.
// UNSIGNED: [-200, -73, -72, 55]
// UNSIGNED: [-200, -73, -72, 110]
// UNSIGNED: [-21928]
// FUSED-LABEL: func @unsigned
// FUSED: qkernel.linear {{.*}} : (tensor<1x4xi8>,
func.func @unsigned() -> (tensor<1x4xf32>, tensor<1x4xf32>, tensor<1x1xf32>) {
  %q = arith.constant dense<[[0, 127, 128, 255]]> : tensor<1x4xi8>
  %s = arith.constant dense<1.0> : tensor<f32>
  %z = arith.constant dense<200> : tensor<i32>
  %a = qgraph.dequantize %q, %s, %z {is_unsigned}
      : (tensor<1x4xi8>, tensor<f32>, tensor<i32>) -> tensor<1x4xf32>
  %scales = arith.constant dense<[1.0, 1.0, 1.0, 2.0]> : tensor<4xf32>
  %zero_points = arith.constant dense<200> : tensor<4xi32>
  %b = qgraph.dequantize %q, %scales, %zero_points axes [1] {is_unsigned}
      : (tensor<1x4xi8>, tensor<4xf32>, tensor<4xi32>) -> tensor<1x4xf32>
  %codes = arith.constant dense<[[255], [200], [199], [0]]> : tensor<4x1xi8>
  %w = qgraph.dequantize %codes, %s, %z {is_unsigned}
      : (tensor<4x1xi8>, tensor<f32>, tensor<i32>) -> tensor<4x1xf32>
  %zero = arith.constant dense<0.0> : tensor<1x1xf32>
  %y = linalg.matmul ins(%a, %w : tensor<1x4xf32>, tensor<4x1xf32>)
      outs(%zero : tensor<1x1xf32>) -> tensor<1x1xf32>
  return %a, %b, %y : tensor<1x4xf32>, tensor<1x4xf32>, tensor<1x1xf32>
}

// A kernel rounds its sums once, by the rule of the quantize op. These are 3/8,
// 4/8, 11/8, 12/8, 20/8 and -4/8; rounding to halves first would change some.
// ONCE: [0, 0, 1, 2, 2, 0]
// ONCE: [0, 1, 1, 2, 3, -1]
// FUSED-LABEL: func @round_once
// FUSED-COUNT-2: qkernel.linear {{.*}} : (tensor<1x1xi8>, {{.*}} -> tensor<1x6xi8>
func.func @round_once() -> (tensor<1x6xi8>, tensor<1x6xi8>) {
  %codes = arith.constant dense<[[3, 4, 11, 12, 20, -4]]> : tensor<1x6xi8>
  %one = arith.constant dense<1.0> : tensor<f32>
  %w = qgraph.dequantize %codes, %one : (tensor<1x6xi8>, tensor<f32>) -> tensor<1x6xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x6xf32>

  %q1 = arith.constant dense<1> : tensor<1x1xi8>
  %x1 = qgraph.dequantize %q1, %one : (tensor<1x1xi8>, tensor<f32>) -> tensor<1x1xf32>
  %y1 = linalg.matmul ins(%x1, %w : tensor<1x1xf32>, tensor<1x6xf32>)
      outs(%zeros : tensor<1x6xf32>) -> tensor<1x6xf32>
  %s1 = arith.constant dense<8.0> : tensor<f32>
  %even = qgraph.quantize %y1, %s1 to [-128, 127] : (tensor<1x6xf32>, tensor<f32>) -> tensor<1x6xi8>

  %q2 = arith.constant dense<2> : tensor<1x1xi8>
  %x2 = qgraph.dequantize %q2, %one : (tensor<1x1xi8>, tensor<f32>) -> tensor<1x1xf32>
  %y2 = linalg.matmul ins(%x2, %w : tensor<1x1xf32>, tensor<1x6xf32>)
      outs(%zeros : tensor<1x6xf32>) -> tensor<1x6xf32>
  %s2 = arith.constant dense<16.0> : tensor<f32>
  %away = qgraph.quantize %y2, %s2 to [-128, 127] ties away
      : (tensor<1x6xf32>, tensor<f32>) -> tensor<1x6xi8>
  return %even, %away : tensor<1x6xi8>, tensor<1x6xi8>
}
