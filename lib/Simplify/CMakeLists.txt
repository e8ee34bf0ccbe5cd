qgraph_add_library(QGraphSimplify USES_IR SOURCES
  NameValues.cpp
  ScratchConstants.cpp
  Simplify.cpp
  Sizes.cpp
  LINK QGraphLayers)
