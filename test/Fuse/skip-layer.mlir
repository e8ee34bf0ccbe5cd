// Each layer's fusion is an action, which a debug counter can skip.

// RUN: quant-opt %S/dynamic.mlir --quantize=scheme=W8A8_DYNAMIC --quant-fuse --mlir-disable-threading \
// RUN:   --mlir-debug-counter=qgraph-fuse-layer-skip=1,qgraph-fuse-layer-count=1 \
// RUN:   | FileCheck %s --implicit-check-not=qkernel.linear --implicit-check-not=qkernel.matmul

// CHECK: qkernel.linear "k"
