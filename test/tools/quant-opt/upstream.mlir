// quant-opt is all of mlir-opt.

// RUN: quant-opt --show-dialects | FileCheck %s --check-prefix=DIALECTS
// DIALECTS: Available Dialects: {{.*}}linalg,{{.*}}qgraph,{{.*}}spirv,{{.*}}tosa,

// RUN: quant-opt --list-passes | FileCheck %s --check-prefix=PASSES
// PASSES: --canonicalize
// PASSES: --quant-annotate

// RUN: quant-opt %s --split-input-file --verify-diagnostics --canonicalize | FileCheck %s
// RUN: quant-opt %s --mlir-very-unsafe-disable-verifier-on-parsing --verify-each=false --emit-bytecode | not quant-opt 2>&1 | FileCheck %s --check-prefix=BYTECODE
// BYTECODE: error: 'func.return' op has 0 operands

// CHECK-LABEL: func @folds
// CHECK: arith.constant 2 : i32
func.func @folds() -> i32 {
  %one = arith.constant 1 : i32
  %two = arith.addi %one, %one : i32
  return %two : i32
}

// -----

func.func @invalid() -> i32 {
  // expected-error @below {{has 0 operands}}
  return
}
