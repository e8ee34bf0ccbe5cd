// RUN: quant-opt %s --quant-prepare --quant-annotate -o %t.1
// RUN: FileCheck %s --check-prefix=ANNOTATED --input-file=%t.1
// RUN: quant-opt %s --quantize=scheme=W8A8_DYNAMIC -o %t.3
// RUN: FileCheck %s --input-file=%t.3
// RUN: quant-opt %t.3 --quant-fuse | FileCheck %s --check-prefix=FUSED

// The names need no locations, so text and bytecode print as they did.
// RUN: quant-opt %t.1 | diff %t.1 -
// RUN: quant-opt %t.3 --emit-bytecode | quant-opt | diff %t.3 -

// Output that holds locations has the model's own.
// RUN: quant-opt %s --quant-prepare --emit-bytecode | quant-opt --mlir-print-debuginfo \
// RUN:   | FileCheck %s --check-prefix=LOCATIONS --implicit-check-not=fc_1
// RUN: quant-opt %t.3 --mlir-use-nameloc-as-prefix=false | FileCheck %s --check-prefix=NUMBERED

// A model that no stage has seen prints as under mlir-opt.
// RUN: quant-opt %s | FileCheck %s --check-prefix=NUMBERED

// ANNOTATED: %fc_1_input = qgraph.annotate %arg0 as "fc.1.input"
// ANNOTATED-NEXT: %fc_1_weight = arith.constant
// ANNOTATED-NEXT: %fc_1_weight_annotate = qgraph.annotate %fc_1_weight as "fc.1.weight"

// CHECK: %fc_1_input_codes = qgraph.quantize %arg0
// CHECK: %fc_1_input = qgraph.dequantize %fc_1_input_codes
// CHECK-NEXT: %fc_1_weight_codes = arith.constant
// CHECK-NEXT: %fc_1_weight_scale = arith.constant
// CHECK-NEXT: %fc_1_weight = qgraph.dequantize %fc_1_weight_codes, %fc_1_weight_scale
// CHECK: %fc_1 = linalg.matmul {qgraph.layer = "fc.1"} ins(%fc_1_input, %fc_1_weight :
// CHECK: %unary_0 = linalg.generic
// CHECK: %0 = math.exp %in

// Any text gives a short identifier, and different texts give different ones.
// CHECK: %fc_1_2 = linalg.matmul {qgraph.layer = "fc/1"}
// CHECK: %_0 = linalg.matmul {qgraph.layer = "0"}
// CHECK: %_{{[0-9a-f]{4} }}= linalg.matmul {qgraph.layer = "\E5\B1\A4"}
// CHECK: %{{[a-z_]{1,42}_dense_[0-9a-f]{4} }}= linalg.matmul {qgraph.layer = "a_very{{.*}}"}

// FUSED: %fc_1_weight = arith.constant
// FUSED: %fc_1 = qkernel.linear "fc.1" %{{.*}}, %fc_1_weight scales %fc_1_scales

// LOCATIONS: loc("fc.1")
// NUMBERED: %cst = arith.constant

!t = tensor<2x2xf32>
func.func @main(%x: !t) -> !t {
  %w0 = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !t
  %w1 = arith.constant dense<[[4.0, 1.0], [2.0, 7.0]]> : !t
  %zeros = arith.constant dense<0.0> : !t
  %0 = linalg.matmul ins(%x, %w0 : !t, !t) outs(%zeros : !t) -> !t loc("fc.1")
  %1 = math.exp %0 : !t
  %2 = linalg.matmul ins(%1, %w1 : !t, !t) outs(%zeros : !t) -> !t loc("fc/1")
  %3 = linalg.matmul ins(%2, %w1 : !t, !t) outs(%zeros : !t) -> !t loc("0")
  %4 = linalg.matmul ins(%3, %w1 : !t, !t) outs(%zeros : !t) -> !t loc("\E5\B1\A4")
  %5 = linalg.matmul ins(%4, %w1 : !t, !t) outs(%zeros : !t) -> !t
      loc("a_very.long.path.through.many.modules.of.a.large.model.that.ends.in.dense")
  return %5 : !t
}
