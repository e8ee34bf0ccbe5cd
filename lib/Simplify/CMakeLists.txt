qgraph_add_library(QGraphSimplify USES_IR SOURCES
  ScratchConstants.cpp
  Simplify.cpp
  Sizes.cpp
  LINK QGraphLayers)
