qgraph_add_library(QGraphBindWeights USES_IR SOURCES
  BindWeights.cpp
  BindingGaps.cpp
  CompleteLayers.cpp
  PackedBinder.cpp
  LINK QGraphFormats QGraphPrepare QGraphSupport)
