qgraph_add_library(QGraphNumerics USES_IR SOURCES
  Grid.cpp
  LINK QGraphDialects)
