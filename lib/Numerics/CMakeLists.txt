qgraph_add_library(QGraphNumerics USES_IR SOURCES
  Clipping.cpp
  NumberFormat.cpp
  Range.cpp
  LINK QGraphDialects)
