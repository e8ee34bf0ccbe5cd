// RUN: quant-opt %s --qlower-name-inputs | FileCheck %s --check-prefix=NAME
// RUN: quant-opt %s --qlower-guard-nan | FileCheck %s --check-prefix=NAN
// RUN: quant-opt %s --qlower-check-accesses | FileCheck %s --check-prefix=ACCESS

// NAME: cf.assert {{.*}} "too long; it needs ids.shape[0] <= 8"
func.func @length(%ids: tensor<?xi64> {qgraph.name = "ids"}) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %n = tensor.dim %ids, %c0 : tensor<?xi64>
  %fits = arith.cmpi sle, %n, %c8 : index
  cf.assert %fits, "too long"
  return
}

// Only the input that reaches integers is checked.
// NAN-NOT: input 0 holds NaN
// NAN: cf.assert {{.*}} "input 1 holds NaN"
func.func @rounds(%kept: tensor<4xf32>, %x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xi8>) {
  %scale = arith.constant dense<0.5> : tensor<f32>
  %q = "qgraph.quantize"(%x, %scale) <{min = -128 : si64, max = 127 : si64}> : (tensor<4xf32>, tensor<f32>) -> tensor<4xi8>
  return %kept, %q : tensor<4xf32>, tensor<4xi8>
}

// ACCESS-LABEL: func @gather
// ACCESS: cf.assert %[[FITS:.*]], "an index is out of range"
// ACCESS: %[[SAFE:.*]] = arith.select %[[FITS]], %arg1, %c0
// ACCESS: memref.load %arg0[%[[SAFE]]]
func.func @gather(%table: memref<4xf32>, %i: index) -> f32 {
  %x = memref.load %table[%i] : memref<4xf32>
  return %x : f32
}
