// RUN: quant-opt %s --quant-convert --verify-diagnostics | FileCheck %s --implicit-check-not=qgraph.annotate

#int8 = #qgraph.spec<storage = i8, min = -128, max = 127>
#channel = #qgraph.spec<storage = i8, min = -127, max = 127, symmetric = true, granularity = channel>
#token = #qgraph.spec<storage = i8, min = -127, max = 127, symmetric = true,
                      granularity = token, dynamic = true>

// The rows have scales 127 / 127 and 254 / 127.
// CHECK-LABEL: func @ties_go_to_even
// CHECK-DAG: %[[Q:.+]] = arith.constant dense<{{\[\[}}127, 0, 2, 2, -2], [-127, 0, 2, 4, 0]]> : tensor<2x5xi8>
// CHECK-DAG: %[[S:.+]] = arith.constant dense<[1.000000e+00, 2.000000e+00]>
// CHECK: qgraph.dequantize %[[Q]], %[[S]] axes [0]
func.func @ties_go_to_even() -> tensor<2x5xf32> {
  %w = arith.constant dense<[[127.0, 0.5, 1.5, 2.5, -2.5], [-254.0, 1.0, 3.0, 7.0, -1.0]]> : tensor<2x5xf32>
  %y = qgraph.annotate %w as "w" (#channel) axes [0] : tensor<2x5xf32>
  return %y : tensor<2x5xf32>
}

// The scale of the zero column is the floor, 2^-100.
// CHECK-LABEL: func @all_zero_channel
// CHECK-DAG: dense<{{\[\[}}0, 127], [0, -3]]> : tensor<2x2xi8>
// CHECK-DAG: dense<[7.888609{{[0-9]*[eE]}}-31, 1.000000e+00]>
func.func @all_zero_channel() -> tensor<2x2xf32> {
  %w = arith.constant dense<[[0.0, 127.0], [0.0, -3.0]]> : tensor<2x2xf32>
  %y = qgraph.annotate %w as "w" (#channel) axes [1] : tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

// The range grows to [0, 510], so that zero is exact.
// CHECK-LABEL: func @range_includes_zero
// CHECK-DAG: %[[S:.+]] = arith.constant dense<2.000000e+00>
// CHECK-DAG: %[[Z:.+]] = arith.constant dense<-128>
// CHECK: %[[Q:.+]] = qgraph.quantize %arg0, %[[S]], %[[Z]] to [-128, 127]
// CHECK: qgraph.dequantize %[[Q]], %[[S]], %[[Z]]
func.func @range_includes_zero(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = qgraph.annotate %x as "x" (#int8) range [500.0, 510.0] : tensor<2xf32>
  return %y : tensor<2xf32>
}

// The bias scales are 0.5 * [1, 2].
// CHECK-LABEL: func @derived_bias
// CHECK-DAG: %[[Q:.+]] = arith.constant dense<[6, -1000]> : tensor<2xi32>
// CHECK-DAG: %[[S:.+]] = arith.constant dense<[5.000000e-01, 1.000000e+00]>
// CHECK: qgraph.dequantize %[[Q]], %[[S]] axes [0]
func.func @derived_bias(%x: tensor<1xf32>) -> (tensor<1xf32>, tensor<2x1xf32>, tensor<2xf32>) {
  %w = arith.constant dense<[[127.0], [254.0]]> : tensor<2x1xf32>
  %bias = arith.constant dense<[3.25, -1000.0]> : tensor<2xf32>
  %qx = qgraph.annotate %x as "x" (#int8) range [0.0, 127.5] : tensor<1xf32>
  %qw = qgraph.annotate %w as "w" (#channel) axes [0] : tensor<2x1xf32>
  %qb = qgraph.annotate %bias as "bias" (#qgraph.derived<input = "x", weight = "w">) axes [0] : tensor<2xf32>
  return %qx, %qw, %qb : tensor<1xf32>, tensor<2x1xf32>, tensor<2xf32>
}

// A bias of 2^32 needs a weight scale of 4 to become 2^30. Only that channel
// is widened, and its weights are rounded with the new scale.
// CHECK-LABEL: func @bias_overflow
// CHECK-DAG: dense<[1073741824, 5]> : tensor<2xi32>
// CHECK-DAG: dense<{{\[\[}}32, 2], [127, 8]]> : tensor<2x2xi8>
// CHECK-DAG: dense<[4.000000e+00, 1.000000e+00]>
func.func @bias_overflow(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2x2xf32>, tensor<2xf32>) {
  %w = arith.constant dense<[[127.0, 8.0], [127.0, 8.0]]> : tensor<2x2xf32>
  %bias = arith.constant dense<[4294967296.0, 5.0]> : tensor<2xf32>
  %qx = qgraph.annotate %x as "x" (#int8) range [0.0, 255.0] : tensor<2xf32>
  %qw = qgraph.annotate %w as "w" (#channel) axes [0] : tensor<2x2xf32>
  // expected-warning @+1 {{widened 1 weight scale(s) so that site 'bias' fits int32}}
  %qb = qgraph.annotate %bias as "bias" (#qgraph.derived<input = "x", weight = "w">) axes [0] : tensor<2xf32>
  return %qx, %qw, %qb : tensor<2xf32>, tensor<2x2xf32>, tensor<2xf32>
}

// CHECK-LABEL: func @per_token
// CHECK: %[[S:.+]] = qgraph.dynamic_scale %arg0 by 1.270000e+02 axes [0]
// CHECK: %[[Q:.+]] = qgraph.quantize %arg0, %[[S]] to [-127, 127] axes [0]
// CHECK: qgraph.dequantize %[[Q]], %[[S]] axes [0]
func.func @per_token(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %y = qgraph.annotate %x as "x" (#token) axes [0] : tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}

// CHECK-LABEL: func @keep_float
// CHECK-NEXT: return %arg0
func.func @keep_float(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = qgraph.annotate %x as "x" (#qgraph.keep_float) : tensor<2xf32>
  return %y : tensor<2xf32>
}
