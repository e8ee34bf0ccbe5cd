qgraph_add_library(QGraphAnalysis USES_IR SOURCES
  Builders.cpp
  Constants.cpp
  Elementwise.cpp
  Evaluator.cpp
  Gathers.cpp
  Layout.cpp
  Packed.cpp
  Queries.cpp
  ScalarOps.cpp
  ScalarProgram.cpp
  SubIndices.cpp
  Views.cpp
  LINK QGraphNumerics)
