qgraph_add_library(QGraphFuse USES_IR SOURCES
  Fuse.cpp
  FuseEpilogues.cpp
  PropagateLayout.cpp
  Requantize.cpp
  LINK QGraphAnnotate QGraphSimplify)
