// RUN: quant-opt %s --quant-list-layers -o /dev/null | FileCheck %s

// Default printing drops locations, but names survive it at each stage.
// RUN: %python -c "import numpy as np; np.save('%t.npy', np.eye(2, dtype='f'))"
// RUN: quant-opt %s --quant-prepare -o %t.0
// RUN: quant-opt %t.0 --quant-annotate -o %t.1
// RUN: quant-opt %t.1 --quant-calibrate=calibration=%t.npy -o %t.2
// RUN: quant-opt %t.2 --quant-convert -o %t.3
// RUN: quant-opt %t.3 --quant-fuse -o %t.4
// RUN: quant-opt %t.0 --quant-list-layers -o /dev/null | FileCheck %s
// RUN: quant-opt %t.1 --quant-list-layers -o /dev/null | FileCheck %s
// RUN: quant-opt %t.2 --quant-list-layers -o /dev/null | FileCheck %s
// RUN: quant-opt %t.3 --quant-list-layers -o /dev/null | FileCheck %s
// RUN: quant-opt %t.4 --quant-list-layers -o /dev/null | FileCheck %s

// They also survive upstream passes that drop discardable attributes.
// RUN: quant-opt %t.3 --linalg-generalize-named-ops --canonicalize --cse \
// RUN:   --quant-list-layers -o /dev/null | FileCheck %s

// Listing changes nothing.
// RUN: quant-opt %s --quant-list-layers -o %t.listed
// RUN: quant-opt %s -o %t.printed
// RUN: diff %t.listed %t.printed

// CHECK:      {{^}}encoder.fc linear
// CHECK-NEXT: {{^}}encoder.fc_1 linear
// CHECK-NEXT: {{^}}linear_2 linear
// CHECK-NEXT: {{^}}two\0Alines linear
func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = arith.constant dense<0.5> : tensor<2x2xf32>
  %zero = arith.constant 0.0 : f32
  %a_empty = tensor.empty() : tensor<2x2xf32>
  %a_init = linalg.fill ins(%zero : f32) outs(%a_empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %a = linalg.matmul ins(%x, %w : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%a_init : tensor<2x2xf32>) -> tensor<2x2xf32> loc("encoder.fc")
  %b_empty = tensor.empty() : tensor<2x2xf32>
  %b_init = linalg.fill ins(%zero : f32) outs(%b_empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %b = linalg.matmul ins(%a, %w : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%b_init : tensor<2x2xf32>) -> tensor<2x2xf32> loc("encoder.fc")
  %c_empty = tensor.empty() : tensor<2x2xf32>
  %c_init = linalg.fill ins(%zero : f32) outs(%c_empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %c = linalg.matmul ins(%b, %w : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%c_init : tensor<2x2xf32>) -> tensor<2x2xf32>
  %d_empty = tensor.empty() : tensor<2x2xf32>
  %d_init = linalg.fill ins(%zero : f32) outs(%d_empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %d = linalg.matmul ins(%c, %w : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%d_init : tensor<2x2xf32>) -> tensor<2x2xf32> loc("two\nlines")
  return %d : tensor<2x2xf32>
}
