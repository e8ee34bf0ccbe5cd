qgraph_add_library(QGraphConvert USES_IR SOURCES
  Borders.cpp
  Caches.cpp
  Convert.cpp
  GroupedWeight.cpp
  PackWeights.cpp
  Packing.cpp
  Scales.cpp
  LINK QGraphAnnotate QGraphSimplify)
