// RUN: quant-opt %s --quant-to-upstream --split-input-file --verify-diagnostics | FileCheck %s --implicit-check-not=qgraph

// expected-warning @below {{the names of arguments and results are dropped (2 places)}}
// expected-warning @below {{results no longer overwrite their arguments in place (1 place)}}
func.func @attributes(%x: tensor<2xf32> {qgraph.name = "x", host.kept})
    -> (tensor<2xf32> {qgraph.name = "y", qgraph.aliases = 0}) {
  return %x : tensor<2xf32>
}
// CHECK: func @attributes(%arg0: tensor<2xf32> {host.kept}) -> tensor<2xf32> {

// -----

func.func @rounding(%x: tensor<2xf32>) -> (tensor<2xi8>, tensor<2xi8>) {
  %s = arith.constant dense<0.1> : tensor<f32>
  // expected-warning @below {{multiplication by the scale's reciprocal, so a code near a tie may move by one step (2 places)}}
  %a = qgraph.quantize %x, %s to [-128, 127] : (tensor<2xf32>, tensor<f32>) -> tensor<2xi8>
  // expected-warning @below {{ties round away from zero, or by a shift (1 place)}}
  %b = qgraph.quantize %x, %s to [-128, 127] ties away : (tensor<2xf32>, tensor<f32>) -> tensor<2xi8>
  return %a, %b : tensor<2xi8>, tensor<2xi8>
}

// -----

func.func @empty(%q: tensor<0x2xi8>) -> tensor<0x2xf32> {
  %s = arith.constant dense<> : tensor<0xf32>
  // expected-warning @below {{plain arithmetic}}
  %y = qgraph.dequantize %q, %s axes [0] : (tensor<0x2xi8>, tensor<0xf32>) -> tensor<0x2xf32>
  return %y : tensor<0x2xf32>
}

// -----

func.func @annotated(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @below {{cannot export an annotation; run --quant-convert first}}
  %y = qgraph.annotate %x as "x" (#qgraph.keep_float) : tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

func.func @elided(%q: tensor<2xi8>) -> tensor<2xf32> {
  // expected-error @below {{elided}}
  %s = arith.constant dense_resource<__elided__> : tensor<2xf32>
  %y = qgraph.dequantize %q, %s axes [0] : (tensor<2xi8>, tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

// expected-error @below {{it has no scale yet}}
func.func @unconverted(%x: tensor<2xf32> {qgraph.quantized}) {
  return
}

// -----

// expected-error @below {{it must be on a ranked tensor of i8 or i16}}
func.func @float_border(%x: tensor<2xf32> {qgraph.quantized = {scale = 1.0, zero_point = 0}}) {
  return
}

// -----

// expected-error @below {{it needs a valid scale and zero_point}}
func.func @bad_zero_point(%x: tensor<2xi8>) -> (tensor<2xi8> {qgraph.quantized = {scale = 1.0, zero_point = 128}}) {
  return %x : tensor<2xi8>
}

// -----

// expected-error @below {{its function must have one block and no callers}}
func.func private @declared(tensor<2xi8> {qgraph.quantized = {scale = 1.0, zero_point = 0}})
