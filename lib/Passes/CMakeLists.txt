# Every pass that runs no model. It must not link the JIT or a runtime.
qgraph_add_library(QGraphPasses USES_IR SOURCES
  Annotate.cpp
  Explain.cpp
  ListLayers.cpp
  ListSchemes.cpp
  Registration.cpp
  LINK QGraphBindWeights QGraphExport QGraphTargets)
