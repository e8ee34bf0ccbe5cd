// RUN: quant-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{expected distinct axes in [0, 2), but got [2]}}
  %0 = qgraph.annotate %x as "x" (#qgraph.spec<storage = i8, min = -128, max = 127>) axes [2] : tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{expected no axes with a per-tensor spec}}
  %0 = qgraph.annotate %x as "x" (#qgraph.spec<storage = i8, min = -128, max = 127>) axes [0] : tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{expected a finite range [low, high]}}
  %0 = qgraph.annotate %x as "x" (#qgraph.spec<storage = i8, min = -128, max = 127>) range [2.0, 1.0] : tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{expected a finite range [low, high]}}
  %0 = qgraph.annotate %x as "x" (#qgraph.spec<storage = i8, min = -128, max = 127>) range [1.0] : tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{expected a finite range [low, high]}}
  %0 = qgraph.annotate %x as "x" (#qgraph.spec<storage = i8, min = -128, max = 127>) range [0.0, 0x7F800000] : tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<2xi32>) {
  // expected-error @+1 {{must be ranked tensor of 32-bit float values}}
  %0 = qgraph.annotate %x as "x" (#qgraph.spec<storage = i8, min = -128, max = 127>) : tensor<2xi32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{expected the result to have the input's shape}}
  %0 = qgraph.quantize %x, %s to [-128, 127]
      : (tensor<2x3xf32>, tensor<f32>) -> tensor<3x2xi8>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>, %s: tensor<2x2xf32>) {
  // expected-error @+1 {{expected distinct axes in [0, 2), but got [0, 0]}}
  %0 = qgraph.quantize %x, %s to [-128, 127] axes [0, 0]
      : (tensor<2x3xf32>, tensor<2x2xf32>) -> tensor<2x3xi8>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>, %s: tensor<2xf32>) {
  // expected-error @+1 {{expected scale of type 'tensor<3xf32>', but got 'tensor<2xf32>'}}
  %0 = qgraph.quantize %x, %s to [-128, 127] axes [1]
      : (tensor<2x3xf32>, tensor<2xf32>) -> tensor<2x3xi8>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %s: tensor<f32>, %z: tensor<2xi32>) {
  // expected-error @+1 {{expected zero point of type 'tensor<i32>', but got 'tensor<2xi32>'}}
  %0 = qgraph.quantize %x, %s, %z to [-128, 127]
      : (tensor<2xf32>, tensor<f32>, tensor<2xi32>) -> tensor<2xi8>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{expected a non-empty range of 8-bit integers, but got [-128, 255]}}
  %0 = qgraph.quantize %x, %s to [-128, 255]
      : (tensor<2xf32>, tensor<f32>) -> tensor<2xi8>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{expected a zero point in [1, 127], but got 0}}
  %0 = qgraph.quantize %x, %s to [1, 127]
      : (tensor<2xf32>, tensor<f32>) -> tensor<2xi8>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  %s = arith.constant dense<0.0> : tensor<f32>
  // expected-error @+1 {{expected a normal, positive scale}}
  %0 = qgraph.quantize %x, %s to [-128, 127]
      : (tensor<2xf32>, tensor<f32>) -> tensor<2xi8>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %s: tensor<f32>) {
  %z = arith.constant dense<200> : tensor<i32>
  // expected-error @+1 {{expected a zero point in [-128, 127], but got 200}}
  %0 = qgraph.quantize %x, %s, %z to [-128, 127]
      : (tensor<2xf32>, tensor<f32>, tensor<i32>) -> tensor<2xi8>
  return
}

// -----

func.func @f(%x: tensor<2xi8>) {
  %s = arith.constant dense<0x7FC00000> : tensor<f32>
  // expected-error @+1 {{expected a normal, positive scale}}
  %0 = qgraph.dequantize %x, %s
      : (tensor<2xi8>, tensor<f32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xi8>, %s: tensor<f32>) {
  %z = arith.constant dense<-1> : tensor<i32>
  // expected-error @+1 {{expected a zero point in [0, 255], but got -1}}
  %0 = qgraph.dequantize %x, %s, %z {is_unsigned}
      : (tensor<2xi8>, tensor<f32>, tensor<i32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{expected a normal, positive divisor}}
  %0 = qgraph.dynamic_scale %x by 0.0
      : (tensor<2x3xf32>) -> tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{expected distinct axes in [0, 2), but got [-1]}}
  %0 = qgraph.dynamic_scale %x by 127.0 axes [-1]
      : (tensor<2x3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{expected result of type 'tensor<2xf32>', but got 'tensor<3xf32>'}}
  %0 = qgraph.dynamic_scale %x by 127.0 axes [0]
      : (tensor<2x3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%w: tensor<2x3xf16>) {
  // expected-error @+1 {{algorithm 'llm.int8' is unimplemented; expected 'weight_only_int8'}}
  %q, %s = qgraph.weight_quantize %w {algorithm = "llm.int8"} : (tensor<2x3xf16>) -> (tensor<2x3xi8>, tensor<3xf32>)
  return
}

// -----

func.func @f(%w: tensor<2x3xf16>) {
  // expected-error @+1 {{group size 64 is unimplemented}}
  %q, %s = qgraph.weight_quantize %w {group_size = 64} : (tensor<2x3xf16>) -> (tensor<2x3xi8>, tensor<3xf32>)
  return
}

// -----

func.func @f(%w: tensor<2x3xf16>) {
  // expected-error @+1 {{expected results of types 'tensor<2x3xi8>' and 'tensor<3xf32>'}}
  %q, %s = qgraph.weight_quantize %w : (tensor<2x3xf16>) -> (tensor<3x2xi8>, tensor<3xf32>)
  return
}
