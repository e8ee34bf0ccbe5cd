// RUN: quant-opt %s --quant-convert --split-input-file --verify-diagnostics

#int8 = #qgraph.spec<storage = i8, min = -128, max = 127>
func.func @uncalibrated(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{site 'x' has a static spec but no range; calibrate it}}
  %y = qgraph.annotate %x as "x" (#int8) : tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

#int8 = #qgraph.spec<storage = i8, min = -128, max = 127>
func.func @too_wide(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{too wide for an f32 scale}}
  %y = qgraph.annotate %x as "x" (#int8) range [-3.0e38, 3.0e38] : tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

#int8 = #qgraph.spec<storage = i8, min = -128, max = 127>
func.func @nan_weight() -> tensor<2xf32> {
  %w = arith.constant dense<[1.0, 0x7FC00000]> : tensor<2xf32>
  // expected-error @+1 {{the constant at site 'w' holds NaN or an infinity}}
  %y = qgraph.annotate %w as "w" (#int8) : tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

#int8 = #qgraph.spec<storage = i8, min = -128, max = 127>
func.func @elided() -> tensor<2xf32> {
  // expected-error @+1 {{are elided, but converting needs them}}
  %w = arith.constant dense_resource<__elided__> : tensor<2xf32>
  %y = qgraph.annotate %w as "w" (#int8) : tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

#int8 = #qgraph.spec<storage = i8, min = -128, max = 127>
func.func @bias_never_fits(%x: tensor<1xf32>) -> (tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) {
  %one = arith.constant dense<1.0> : tensor<1xf32>
  %bias = arith.constant dense<1.0e30> : tensor<1xf32>
  %qx = qgraph.annotate %x as "x" (#int8) range [0.0, 0.0] : tensor<1xf32>
  %qw = qgraph.annotate %one as "w" (#int8) : tensor<1xf32>
  // expected-error @+1 {{no f32 scale lets site 'bias' fit int32}}
  %qb = qgraph.annotate %bias as "bias" (#qgraph.derived<input = "x", weight = "w">) : tensor<1xf32>
  return %qx, %qw, %qb : tensor<1xf32>, tensor<1xf32>, tensor<1xf32>
}
