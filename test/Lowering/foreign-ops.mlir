// Stock quant-opt has no reference lowerings, so the pass changes nothing, and
// stages 0 and 4 do not run. Package/toy-compiler.test gives this file to a
// compiler that lowers toy.leaky and toy.score, but not toy.dense.

// RUN: quant-opt %s --allow-unregistered-dialect --qlower-foreign-ops | FileCheck %s --check-prefixes=CHECK,STOCK

// STOCK-NOT: qgraph.version
// TOY: qgraph.version
// CHECK-LABEL: func.func @main
// CHECK: "toy.dense"
// STOCK-NEXT: "toy.leaky"
// STOCK-NEXT: "toy.score"
// TOY-NOT: "toy.
// TOY: arith.mulf
// TOY: arith.maximumf
// TOY: math.exp
// TOY-NOT: "toy.
func.func @main(%x: tensor<2x2xf32>, %w: tensor<2x2xf32>, %b: tensor<2xf32>) -> tensor<2x2xf32> {
  %0 = "toy.dense"(%x, %w, %b) : (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  %1 = "toy.leaky"(%0) : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %2 = "toy.score"(%1) : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %2 : tensor<2x2xf32>
}
