// RUN: quant-opt %s --qlower-expand-fixed-point | FileCheck %s --check-prefix=SHIFT
// RUN: quant-opt %s --qlower-expand-conversions | FileCheck %s --check-prefix=CONVERT

#even = #qkernel.encoding<scale = 0.5 : f32>
#shift = #qkernel.encoding<scale = 0.5 : f32, rounding = shift>

// SHIFT-LABEL: func @products
// SHIFT: qkernel.matmul "even"
// SHIFT-NOT: qkernel.matmul
// SHIFT: linalg.batch_matmul
// SHIFT: arith.shrsi
func.func @products(%x: tensor<1x2x2xi8>) -> tensor<1x2x2xi8> {
  %a = qkernel.matmul "even" %x, %x {lhs_encoding = #even, rhs_encoding = #even, output_encoding = #even}
      : (tensor<1x2x2xi8>, tensor<1x2x2xi8>) -> tensor<1x2x2xi8>
  %b = qkernel.matmul "shift" %a, %x {lhs_encoding = #even, rhs_encoding = #even, output_encoding = #shift}
      : (tensor<1x2x2xi8>, tensor<1x2x2xi8>) -> tensor<1x2x2xi8>
  return %b : tensor<1x2x2xi8>
}

// Only the conversion that can fuse with a linalg op is expanded.
// CONVERT-LABEL: func @conversions
// CONVERT: qgraph.quantize %arg0
// CONVERT: linalg.exp
// CONVERT-NOT: qgraph.quantize
// CONVERT: math.roundeven
func.func @conversions(%x: tensor<4xf32>) -> (tensor<4xi8>, tensor<4xi8>) {
  %scale = arith.constant dense<0.5> : tensor<f32>
  %a = "qgraph.quantize"(%x, %scale) <{min = -128 : si64, max = 127 : si64}> : (tensor<4xf32>, tensor<f32>) -> tensor<4xi8>
  %e = linalg.exp ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  %b = "qgraph.quantize"(%e, %scale) <{min = -128 : si64, max = 127 : si64}> : (tensor<4xf32>, tensor<f32>) -> tensor<4xi8>
  return %a, %b : tensor<4xi8>, tensor<4xi8>
}
