// RUN: %python %integration/Execution/math_functions.py %s %t | FileCheck %s
// CHECK: all agree

func.func @exp(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = linalg.exp ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @erf(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = linalg.erf ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @maximum(%x: tensor<6x37xf32>) -> tensor<6xf32> {
  %lowest = arith.constant dense<0xFF800000> : tensor<6xf32>
  %y = linalg.reduce { arith.maximumf } ins(%x : tensor<6x37xf32>) outs(%lowest : tensor<6xf32>) dimensions = [1]
  return %y : tensor<6xf32>
}

// Every row has a negative value, whose root is a NaN with the sign bit set.
func.func @nan(%x: tensor<6x37xf32>) -> (tensor<6xf32>, tensor<6xf32>, tensor<6xf32>) {
  %roots = linalg.sqrt ins(%x : tensor<6x37xf32>) outs(%x : tensor<6x37xf32>) -> tensor<6x37xf32>
  %lowest = arith.constant dense<0xFF800000> : tensor<6xf32>
  %nan = linalg.reduce { arith.maximumf } ins(%roots : tensor<6x37xf32>) outs(%lowest : tensor<6xf32>) dimensions = [1]
  %exp = linalg.exp ins(%nan : tensor<6xf32>) outs(%lowest : tensor<6xf32>) -> tensor<6xf32>
  %erf = linalg.erf ins(%nan : tensor<6xf32>) outs(%lowest : tensor<6xf32>) -> tensor<6xf32>
  return %nan, %exp, %erf : tensor<6xf32>, tensor<6xf32>, tensor<6xf32>
}
