# As ggml's pure Q4_0: no zero points, and a head like any other layer.
version: 1
symmetric-weights: true
rules:
  - {kind: "{linear,embedding}", force: false}
