// RUN: quant-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<f32>, %w: tensor<3x4xf32>) {
  // expected-error @+1 {{expected an input of rank 1 or more}}
  %0 = qkernel.linear "fc" %x, %w
      : (tensor<f32>, tensor<3x4xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x4xf32>, %w: tensor<?x4xf32>) {
  // expected-error @+1 {{expected a weight of static shape}}
  %0 = qkernel.linear "fc" %x, %w
      : (tensor<2x4xf32>, tensor<?x4xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x4xf32>, %w: tensor<3x4xi8>) {
  // expected-error @+1 {{expected input and weight to be both f32 or both integers}}
  %0 = qkernel.linear "fc" %x, %w
      : (tensor<2x4xf32>, tensor<3x4xi8>) -> tensor<2x3xf32>
  return
}

// -----

#int8 = #qkernel.encoding<scale = 0.5 : f32>
func.func @f(%x: tensor<2x4xi8>, %w: tensor<3x4xi8>) {
  // expected-error @+1 {{expected scales exactly when the weight holds integers}}
  %0 = qkernel.linear "fc" %x, %w {input_encoding = #int8}
      : (tensor<2x4xi8>, tensor<3x4xi8>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x4xf32>, %w: tensor<3x4xf32>, %b: tensor<3xi32>) {
  // expected-error @+1 {{expected an i32 bias only with an input_encoding}}
  %0 = qkernel.linear "fc" %x, %w bias %b
      : (tensor<2x4xf32>, tensor<3x4xf32>, tensor<3xi32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x4xi8>, %w: tensor<3x4xi8>, %s: tensor<3xf32>) {
  // expected-error @+1 {{expected input_encoding exactly when the input holds integers}}
  %0 = qkernel.linear "fc" %x, %w scales %s
      : (tensor<2x4xi8>, tensor<3x4xi8>, tensor<3xf32>) -> tensor<2x3xf32>
  return
}

// -----

#int8 = #qkernel.encoding<scale = 0.5 : f32>
func.func @f(%x: tensor<2x4xi8>, %w: tensor<3x4xi8>, %s: tensor<3xf32>, %r: tensor<2xf32>) {
  // expected-error @+1 {{expected row_scales or input_encoding, but not both}}
  %0 = qkernel.linear "fc" %x, %w scales %s row_scales %r {input_encoding = #int8}
      : (tensor<2x4xi8>, tensor<3x4xi8>, tensor<3xf32>, tensor<2xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x4xi8>, %w: tensor<3x4xi8>, %s: tensor<3xf32>, %r: tensor<4xf32>) {
  // expected-error @+1 {{expected row_scales of type 'tensor<2xf32>'}}
  %0 = qkernel.linear "fc" %x, %w scales %s row_scales %r
      : (tensor<2x4xi8>, tensor<3x4xi8>, tensor<3xf32>, tensor<4xf32>) -> tensor<2x3xf32>
  return
}

// -----

#int8 = #qkernel.encoding<scale = 0.5 : f32>
func.func @f(%x: tensor<2x4xi8>, %w: tensor<3x4xi8>, %s: tensor<4xf32>) {
  // expected-error @+1 {{expected scales of type 'tensor<3xf32>'}}
  %0 = qkernel.linear "fc" %x, %w scales %s {input_encoding = #int8}
      : (tensor<2x4xi8>, tensor<3x4xi8>, tensor<4xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x4xf32>, %w: tensor<3x4xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{expected bias of type 'tensor<3xf32>'}}
  %0 = qkernel.linear "fc" %x, %w bias %b
      : (tensor<2x4xf32>, tensor<3x4xf32>, tensor<4xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x5xf32>, %w: tensor<3x4xf32>) {
  // expected-error @+1 {{expected input of type 'tensor<2x4xf32>'}}
  %0 = qkernel.linear "fc" %x, %w
      : (tensor<2x5xf32>, tensor<3x4xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x4xf32>, %w: tensor<3x4xf32>) {
  // expected-error @+1 {{expected result of type 'tensor<2x3xf32>'}}
  %0 = qkernel.linear "fc" %x, %w
      : (tensor<2x4xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @f(%x: tensor<2x4xf32>, %w: tensor<3x4xf32>, %r: tensor<3xf32>) {
  // expected-error @+1 {{expected residual of type 'tensor<2x3xf32>'}}
  %0 = qkernel.linear "fc" %x, %w residual %r
      : (tensor<2x4xf32>, tensor<3x4xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x4xf32>, %w: tensor<3x4xf32>, %r: tensor<2x3xi8>) {
  // expected-error @+1 {{expected residual_encoding exactly when the residual holds integers}}
  %0 = qkernel.linear "fc" %x, %w residual %r
      : (tensor<2x4xf32>, tensor<3x4xf32>, tensor<2x3xi8>) -> tensor<2x3xf32>
  return
}

// -----

#int8 = #qkernel.encoding<scale = 0.5 : f32>
func.func @f(%x: tensor<2x4xf32>, %w: tensor<3x4xf32>) {
  // expected-error @+1 {{expected output_encoding exactly when the output holds integers}}
  %0 = qkernel.linear "fc" %x, %w {output_encoding = #int8}
      : (tensor<2x4xf32>, tensor<3x4xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x4xf32>, %w: tensor<3x4xf32>) {
  // expected-error @+1 {{expected clamp to be [low, high]}}
  %0 = qkernel.linear "fc" %x, %w {clamp = array<f32: 6.0, 0.0>}
      : (tensor<2x4xf32>, tensor<3x4xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x4x2xf32>, %w: tensor<3x1x1x1xf32>) {
  // expected-error @+1 {{expected groups to divide the 3 output channels, but got 2}}
  %0 = qkernel.conv2d "conv" %x, %w {
      strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 2}
      : (tensor<1x4x4x2xf32>, tensor<3x1x1x1xf32>) -> tensor<1x4x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x4x2xf32>, %w: tensor<3x0x1x2xf32>) {
  // expected-error @+1 {{expected a non-empty kernel}}
  %0 = qkernel.conv2d "conv" %x, %w {
      strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 1}
      : (tensor<1x4x4x2xf32>, tensor<3x0x1x2xf32>) -> tensor<1x4x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x4x2xf32>, %w: tensor<3x1x1x2xf32>) {
  // expected-error @+1 {{expected input of type 'tensor<1x4x4x6xf32>'}}
  %0 = qkernel.conv2d "conv" %x, %w {
      strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 3}
      : (tensor<1x4x4x2xf32>, tensor<3x1x1x2xf32>) -> tensor<1x4x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x4x2xf32>, %w: tensor<3x1x1x2xf32>) {
  // expected-error @+1 {{expected positive strides and dilations}}
  %0 = qkernel.conv2d "conv" %x, %w {
      strides = array<i64: 0, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 1}
      : (tensor<1x4x4x2xf32>, tensor<3x1x1x2xf32>) -> tensor<1x4x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x4x2xf32>, %w: tensor<3x1x1x2xf32>) {
  // expected-error @+1 {{non-negative kernel and padding}}
  %0 = qkernel.conv2d "conv" %x, %w {
      strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: -1, 0, 0, 0>, groups = 1}
      : (tensor<1x4x4x2xf32>, tensor<3x1x1x2xf32>) -> tensor<1x3x4x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x4x2xf32>, %w: tensor<3x5x5x2xf32>) {
  // expected-error @+1 {{expected the window to fit the padded input}}
  %0 = qkernel.conv2d "conv" %x, %w {
      strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, groups = 1}
      : (tensor<1x4x4x2xf32>, tensor<3x5x5x2xf32>) -> tensor<1x0x0x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x4x2xf32>, %w: tensor<3x1x1x2xf32>) {
  // expected-error @+1 {{expected result of type 'tensor<1x3x2x3xf32>'}}
  %0 = qkernel.conv2d "conv" %x, %w {
      strides = array<i64: 2, 2>, dilations = array<i64: 1, 1>,
      padding = array<i64: 1, 0, 0, 0>, groups = 1}
      : (tensor<1x4x4x2xf32>, tensor<3x1x1x2xf32>) -> tensor<1x2x2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x2x4xf32>, %y: tensor<1x4x3xi8>) {
  // expected-error @+1 {{expected lhs and rhs to be both f32 or both integers}}
  %0 = qkernel.matmul "mm" %x, %y
      : (tensor<1x2x4xf32>, tensor<1x4x3xi8>) -> tensor<1x2x3xf32>
  return
}

// -----

#int8 = #qkernel.encoding<scale = 0.5 : f32>
func.func @f(%x: tensor<1x2x4xi8>, %y: tensor<1x4x3xi8>) {
  // expected-error @+1 {{expected the rhs to have the 16 bits of its encoding}}
  %0 = qkernel.matmul "mm" %x, %y {
      lhs_encoding = #int8, rhs_encoding = #qkernel.encoding<scale = 0.5 : f32, bits = 16>}
      : (tensor<1x2x4xi8>, tensor<1x4x3xi8>) -> tensor<1x2x3xf32>
  return
}

// -----

#int8 = #qkernel.encoding<scale = 0.5 : f32>
func.func @f(%x: tensor<1x2x4xi8>, %y: tensor<1x4x3xi8>) {
  // expected-error @+1 {{expected lhs_encoding exactly when the lhs holds integers}}
  %0 = qkernel.matmul "mm" %x, %y {rhs_encoding = #int8}
      : (tensor<1x2x4xi8>, tensor<1x4x3xi8>) -> tensor<1x2x3xf32>
  return
}

// -----

#int8 = #qkernel.encoding<scale = 0.5 : f32>
func.func @f(%x: tensor<1x2x4xi8>, %y: tensor<1x4x3xi8>) {
  // expected-error @+1 {{expected rhs_encoding exactly when the rhs holds integers}}
  %0 = qkernel.matmul "mm" %x, %y {lhs_encoding = #int8}
      : (tensor<1x2x4xi8>, tensor<1x4x3xi8>) -> tensor<1x2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x2x4xf32>, %y: tensor<1x5x3xf32>) {
  // expected-error @+1 {{expected rhs of type 'tensor<1x4x3xf32>'}}
  %0 = qkernel.matmul "mm" %x, %y
      : (tensor<1x2x4xf32>, tensor<1x5x3xf32>) -> tensor<1x2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x4x2xf32>) {
  // expected-error @+1 {{expected result of type 'tensor<1x3x3x2xf32>'}}
  %0 = qkernel.max_pool2d "pool" %x {
      strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, kernel = array<i64: 2, 2>}
      : (tensor<1x4x4x2xf32>) -> tensor<1x2x2x2xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x4x2xi8>) {
  // expected-error @+1 {{expected input_encoding exactly when the input holds integers}}
  %0 = qkernel.max_pool2d "pool" %x {
      strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, kernel = array<i64: 2, 2>}
      : (tensor<1x4x4x2xi8>) -> tensor<1x3x3x2xi8>
  return
}

// -----

func.func @f(%x: tensor<1x4x4x2xf32>) {
  // expected-error @+1 {{expected a normal, positive divisor}}
  %0 = qkernel.avg_pool2d "pool" %x {
      strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      padding = array<i64: 0, 0, 0, 0>, kernel = array<i64: 2, 2>, divisor = 0.0 : f32}
      : (tensor<1x4x4x2xf32>) -> tensor<1x3x3x2xf32>
  return
}

// -----

func.func @f(%x: tensor<f32>) {
  // expected-error @+1 {{expected an input of rank 1 or more}}
  %0:2 = qkernel.quantize_rows %x
      : (tensor<f32>) -> (tensor<i8>, tensor<f32>)
  return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{expected result of type 'tensor<2x4xi8>'}}
  %0:2 = qkernel.quantize_rows %x
      : (tensor<2x4xf32>) -> (tensor<4x2xi8>, tensor<2xf32>)
  return
}

// -----

func.func @f(%x: tensor<2x4xf32>) {
  // expected-error @+1 {{expected scales of type 'tensor<2xf32>'}}
  %0:2 = qkernel.quantize_rows %x
      : (tensor<2x4xf32>) -> (tensor<2x4xi8>, tensor<4xf32>)
  return
}
