// RUN: quant-opt %s --quant-to-upstream --verify-diagnostics -o %t
// RUN: mlir-opt %t | FileCheck %s --implicit-check-not=qgraph
// RUN: %python %integration/Export/round_trip.py %s %t

// CHECK-LABEL: func @narrow
// CHECK-NEXT:  %[[Q:.+]] = quant.qcast %arg0 : {{.*}} to tensor<?x3x!quant.uniform<i8<-7:7>:f32, 5.000000e-01:-1>>
// CHECK-NEXT:  quant.dcast %[[Q]]
// CHECK-NEXT:  return
func.func @narrow(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<-1> : tensor<i32>
  %q = qgraph.quantize %x, %s, %z to [-7, 7] : (tensor<?x3xf32>, tensor<f32>, tensor<i32>) -> tensor<?x3xi8>
  // expected-warning @below {{erase a quant.dcast of a quant.qcast, which leaves that edge float (4 places)}}
  %y = qgraph.dequantize %q, %s, %z : (tensor<?x3xi8>, tensor<f32>, tensor<i32>) -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}

// CHECK-LABEL: func @unsigned_axis
// CHECK-NEXT:  quant.qcast {{.*}}<u8:f32:1, {5.000000e-01:100,2.500000e-01:200,0.10000000149011612}>>
// CHECK-NEXT:  quant.dcast
func.func @unsigned_axis(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %s = arith.constant dense<[0.5, 0.25, 0.1]> : tensor<3xf32>
  %z = arith.constant dense<[100, 200, 0]> : tensor<3xi32>
  %q = qgraph.quantize %x, %s, %z to [0, 255] axes [1] {divide} : (tensor<?x3xf32>, tensor<3xf32>, tensor<3xi32>) -> tensor<?x3xi8>
  %y = qgraph.dequantize %q, %s, %z axes [1] {is_unsigned} : (tensor<?x3xi8>, tensor<3xf32>, tensor<3xi32>) -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}

// CHECK-LABEL: func @either_sign
// CHECK-NEXT:  quant.qcast {{.*}}<u8<0:127>:f32, 2.500000e-01>>
// CHECK-NEXT:  quant.dcast
func.func @either_sign(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %s = arith.constant dense<0.25> : tensor<f32>
  %q = qgraph.quantize %x, %s to [0, 127] : (tensor<?x3xf32>, tensor<f32>) -> tensor<?x3xi8>
  %y = qgraph.dequantize %q, %s {is_unsigned} : (tensor<?x3xi8>, tensor<f32>) -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}

// CHECK-LABEL: func @sixteen_bits
// CHECK-NEXT:  quant.qcast {{.*}}<u16:f32, 0.0010000000474974513:40000>>
// CHECK-NEXT:  quant.dcast
func.func @sixteen_bits(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %s = arith.constant dense<0.001> : tensor<f32>
  %z = arith.constant dense<40000> : tensor<i32>
  %q = qgraph.quantize %x, %s, %z to [0, 65535] {divide} : (tensor<?x3xf32>, tensor<f32>, tensor<i32>) -> tensor<?x3xi16>
  %y = qgraph.dequantize %q, %s, %z {is_unsigned} : (tensor<?x3xi16>, tensor<f32>, tensor<i32>) -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}

// CHECK-LABEL: func @other_scale
// CHECK-NEXT:  quant.qcast {{.*}}<i8:f32, 5.000000e-01>>
// CHECK-NEXT:  quant.scast {{.*}} to tensor<?x3xi8>
// CHECK-NEXT:  quant.scast {{.*}}<i8:f32, 3.000000e+00>>
// CHECK-NEXT:  quant.dcast
func.func @other_scale(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %t = arith.constant dense<3.0> : tensor<f32>
  %q = qgraph.quantize %x, %s to [-128, 127] : (tensor<?x3xf32>, tensor<f32>) -> tensor<?x3xi8>
  %y = qgraph.dequantize %q, %t : (tensor<?x3xi8>, tensor<f32>) -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}

// CHECK-LABEL: func @bias
// CHECK-NEXT:  %[[CODES:.+]] = arith.constant dense<[2000000001, -5]> : tensor<2xi32>
// CHECK-NEXT:  quant.scast %[[CODES]] {{.*}}<i32:f32:0, {5.000000e-01,2.000000e+00}>>
// CHECK-NEXT:  quant.dcast
func.func @bias(%x: tensor<?x3xf32>) -> tensor<2xf32> {
  %q = arith.constant dense<[2000000001, -5]> : tensor<2xi32>
  %s = arith.constant dense<[0.5, 2.0]> : tensor<2xf32>
  %y = qgraph.dequantize %q, %s axes [0] : (tensor<2xi32>, tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// CHECK-LABEL: func @per_token
// CHECK-NOT:   quant.
// CHECK:       math.roundeven
// CHECK-NOT:   quant.
func.func @per_token(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %s = qgraph.dynamic_scale %x by 127.0 axes [0] : (tensor<?x3xf32>) -> tensor<?xf32>
  // expected-warning @below {{become plain arithmetic (3 places)}}
  %q = qgraph.quantize %x, %s to [-127, 127] axes [0] : (tensor<?x3xf32>, tensor<?xf32>) -> tensor<?x3xi8>
  %y = qgraph.dequantize %q, %s axes [0] : (tensor<?x3xi8>, tensor<?xf32>) -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}

// CHECK-LABEL: func @two_axes
// CHECK-NOT:   quant.
func.func @two_axes(%x: tensor<?x3xf32>) -> tensor<2x2xf32> {
  %q = arith.constant dense<[[1, 2], [3, -4]]> : tensor<2x2xi8>
  %s = arith.constant dense<[[0.5, 2.0], [3.0, 0.1]]> : tensor<2x2xf32>
  %y = qgraph.dequantize %q, %s axes [1, 0] : (tensor<2x2xi8>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
