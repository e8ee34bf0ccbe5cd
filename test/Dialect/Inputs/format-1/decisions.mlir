module attributes {qgraph.version = 1 : i64} {
  func.func @main(%arg0: tensor<1x2xf32>) -> tensor<1x2xf32> {
    %0 = qgraph.annotate %arg0 as "first.input"(#qgraph.spec<storage = i8, min = -128, max = 127>) {layer = "first"} : tensor<1x2xf32>
    %cst = arith.constant dense<[[1.000000e+00, 2.000000e+00], [3.000000e+00, 4.000000e+00]]> : tensor<2x2xf32>
    %1 = qgraph.annotate %cst as "block: wide.weight"(#qgraph.spec<storage = i8, min = -127, max = 127, symmetric = true, granularity = channel>) axes [1] {layer = "block: wide"} : tensor<2x2xf32>
    %2 = qgraph.annotate %cst as "first.weight"(#qgraph.spec<storage = i8, min = -127, max = 127, symmetric = true, granularity = channel>) axes [1] {layer = "first"} : tensor<2x2xf32>
    %cst_0 = arith.constant dense<0.000000e+00> : tensor<1x2xf32>
    %3 = linalg.matmul {qgraph.decision = "default: W8A8", qgraph.layer = "first"} ins(%0, %2 : tensor<1x2xf32>, tensor<2x2xf32>) outs(%cst_0 : tensor<1x2xf32>) -> tensor<1x2xf32>
    %4 = qgraph.annotate %3 as "block: wide.input"(#qgraph.spec<storage = i16, min = -32768, max = 32767>) {layer = "block: wide"} : tensor<1x2xf32>
    %5 = linalg.matmul {qgraph.decision = "rule 1 (name block: wide): A16W8", qgraph.layer = "block: wide"} ins(%4, %1 : tensor<1x2xf32>, tensor<2x2xf32>) outs(%cst_0 : tensor<1x2xf32>) -> tensor<1x2xf32>
    %6 = qgraph.annotate %5 as "kept.input"(#qgraph.keep_float) {layer = "kept"} : tensor<1x2xf32>
    %7 = linalg.matmul {qgraph.decision = "rule 2 (name kept): FLOAT", qgraph.layer = "kept"} ins(%6, %cst : tensor<1x2xf32>, tensor<2x2xf32>) outs(%cst_0 : tensor<1x2xf32>) -> tensor<1x2xf32>
    %8 = linalg.tanh {qgraph.decision = "default: W8A8", qgraph.layer = "last", qgraph.reason = "it reads the result of float code"} ins(%7 : tensor<1x2xf32>) outs(%cst_0 : tensor<1x2xf32>) -> tensor<1x2xf32>
    return %8 : tensor<1x2xf32>
  }
}

