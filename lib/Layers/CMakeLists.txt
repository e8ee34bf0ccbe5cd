qgraph_add_library(QGraphLayers USES_IR SOURCES
  Annotators.cpp
  Arithmetic.cpp
  Attention.cpp
  Contraction.cpp
  Convolution.cpp
  Embedding.cpp
  Experts.cpp
  Flow.cpp
  Functions.cpp
  Layer.cpp
  Movement.cpp
  PlainProducts.cpp
  Pooling.cpp
  Products.cpp
  Registries.cpp
  Resampling.cpp
  Softmax.cpp
  Validity.cpp
  Windows.cpp
  LINK QGraphAnalysis)
