version: 1
symmetric-weights: true
