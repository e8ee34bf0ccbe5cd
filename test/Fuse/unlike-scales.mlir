// An op that only moves elements may lie between two different scales. Its
// codes are then converted, and never passed on as they are.

// RUN: %python -c "import numpy as np; np.save('%t.4.npy', np.int8([10, 20, -20, 40]))"
// RUN: quant-run %s --entry=slice --input=%t.4.npy | FileCheck %s --check-prefix=SLICE
// RUN: %python -c "import numpy as np; np.save('%t.2.npy', np.int8([10, -100]))"
// RUN: quant-run %s --entry=concat --input=%t.2.npy | FileCheck %s --check-prefix=CONCAT

// SLICE: [15, -5]
func.func @slice(%q: tensor<4xi8>) -> tensor<2xi8> {
  %one = arith.constant dense<1.0> : tensor<f32>
  %two = arith.constant dense<2.0> : tensor<f32>
  %five = arith.constant dense<5> : tensor<i32>
  %x = qgraph.dequantize %q, %one : (tensor<4xi8>, tensor<f32>) -> tensor<4xf32>
  %part = tensor.extract_slice %x[1] [2] [1] : tensor<4xf32> to tensor<2xf32>
  %y = qgraph.quantize %part, %two, %five to [-128, 127]
      : (tensor<2xf32>, tensor<f32>, tensor<i32>) -> tensor<2xi8>
  return %y : tensor<2xi8>
}

// CONCAT: [10, -100, 20, -128]
func.func @concat(%q: tensor<2xi8>) -> tensor<4xi8> {
  %one = arith.constant dense<1.0> : tensor<f32>
  %two = arith.constant dense<2.0> : tensor<f32>
  %a = qgraph.dequantize %q, %one : (tensor<2xi8>, tensor<f32>) -> tensor<2xf32>
  %b = qgraph.dequantize %q, %two : (tensor<2xi8>, tensor<f32>) -> tensor<2xf32>
  %both = tensor.concat dim(0) %a, %b : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  %y = qgraph.quantize %both, %one to [-128, 127] : (tensor<4xf32>, tensor<f32>) -> tensor<4xi8>
  return %y : tensor<4xi8>
}
