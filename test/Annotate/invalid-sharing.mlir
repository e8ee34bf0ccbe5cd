// RUN: quant-opt %s --quant-convert --split-input-file --verify-diagnostics

#int8 = #qgraph.spec<storage = i8, min = -128, max = 127>
#int16 = #qgraph.spec<storage = i16, min = -32768, max = 32767>
func.func @defined_twice(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  // expected-note @+1 {{first defined here}}
  %a = qgraph.annotate %x as "a" (#int8) : tensor<2xf32>
  // expected-error @+1 {{site 'a' is defined twice}}
  %b = qgraph.annotate %x as "a" (#int16) : tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}

// -----

func.func @cycle(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  // expected-error @+1 {{site 'a' is in a sharing group with no plain or fixed spec}}
  %a = qgraph.annotate %x as "a" (#qgraph.shared<"b">) : tensor<2xf32>
  %b = qgraph.annotate %x as "b" (#qgraph.shared<"a">) : tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}

// -----

func.func @unknown(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{site 'a' refers to unknown site 'b'}}
  %a = qgraph.annotate %x as "a" (#qgraph.shared<"b">) : tensor<2xf32>
  return %a : tensor<2xf32>
}

// -----

func.func @shares_with_float(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %a = qgraph.annotate %x as "a" (#qgraph.keep_float) : tensor<2xf32>
  // expected-error @+1 {{site 'b' refers to 'a', which is kept float}}
  %b = qgraph.annotate %x as "b" (#qgraph.shared<"a">) : tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}

// -----

#token = #qgraph.spec<storage = i8, min = -127, max = 127, symmetric = true,
                      granularity = token, dynamic = true>
func.func @shares_dynamic(%x: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xf32>) {
  // expected-error @+1 {{site 'a' is shared, so its spec must be static and per-tensor}}
  %a = qgraph.annotate %x as "a" (#token) axes [0] : tensor<2x2xf32>
  %b = qgraph.annotate %x as "b" (#qgraph.shared<"a">) : tensor<2x2xf32>
  return %a, %b : tensor<2x2xf32>, tensor<2x2xf32>
}

// -----

#channel = #qgraph.spec<storage = i8, min = -127, max = 127, symmetric = true, granularity = channel>
func.func @per_channel_activation(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  // expected-error @+1 {{site 'a' has a static per-channel spec, which only a constant can have}}
  %a = qgraph.annotate %x as "a" (#channel) axes [1] : tensor<2x2xf32>
  return %a : tensor<2x2xf32>
}

// -----

#int8 = #qgraph.spec<storage = i8, min = -128, max = 127>
func.func @derived_activation(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %a = qgraph.annotate %x as "a" (#int8) : tensor<2xf32>
  // expected-error @+1 {{site 'b' is derived, so it must be a constant}}
  %b = qgraph.annotate %x as "b" (#qgraph.derived<input = "a", weight = "a">) : tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}

// -----

#token = #qgraph.spec<storage = i8, min = -127, max = 127, symmetric = true,
                      granularity = token, dynamic = true>
func.func @derived_from_dynamic(%x: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>) {
  %bias = arith.constant dense<0.5> : tensor<2xf32>
  %a = qgraph.annotate %x as "a" (#token) axes [0] : tensor<2x2xf32>
  // expected-error @+1 {{site 'b' must derive from a static per-tensor input and a static weight}}
  %b = qgraph.annotate %bias as "b" (#qgraph.derived<input = "a", weight = "a">) : tensor<2xf32>
  return %a, %b : tensor<2x2xf32>, tensor<2xf32>
}

// -----

#int8 = #qgraph.spec<storage = i8, min = -128, max = 127>
func.func @derived_scale_count(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %bias = arith.constant dense<0.5> : tensor<2xf32>
  %a = qgraph.annotate %x as "a" (#int8) : tensor<2xf32>
  // expected-error @+1 {{site 'b' has 2 scales, but its weight has 1}}
  %b = qgraph.annotate %bias as "b" (#qgraph.derived<input = "a", weight = "a">) axes [0] : tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}

// -----

!t = tensor<1x2xf32>
#int8 = #qgraph.fixed<storage = i8, min = -128, max = 127, scale = 0.5 : f32, zero_point = 0>
func.func @derived_from_another_layer(%x: !t) -> !t {
  %weight = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %bias = arith.constant dense<[[1.0, 2.0]]> : !t
  %zero = arith.constant dense<0.0> : !t
  %w = qgraph.annotate %weight as "weight" (#int8) : tensor<2x2xf32>
  %x1 = qgraph.annotate %x as "first.input" (#int8) : !t
  // expected-note @+1 {{'first' reads that site}}
  %y = linalg.matmul {qgraph.layer = "first"} ins(%x1, %w : !t, tensor<2x2xf32>) outs(%zero : !t) -> !t
  %x2 = qgraph.annotate %y as "second.input" (#int8) : !t
  // expected-error @+1 {{site 'second.bias' derives from 'first.input', which is not the input of 'second'}}
  %b = qgraph.annotate %bias as "second.bias" (#qgraph.derived<input = "first.input", weight = "weight">) : !t
  %z = linalg.matmul {qgraph.layer = "second"} ins(%x2, %w : !t, tensor<2x2xf32>) outs(%b : !t) -> !t
  return %z : !t
}
