qgraph_add_library(QGraphLayers USES_IR SOURCES
  Contraction.cpp
  Convolution.cpp
  Experts.cpp
  Flow.cpp
  Functions.cpp
  Layer.cpp
  Matching.cpp
  Movement.cpp
  PlainProducts.cpp
  Pooling.cpp
  Resampling.cpp
  Softmax.cpp
  Validity.cpp
  LINK QGraphAnalysis)
