qgraph_add_library(QGraphAnalysis USES_IR SOURCES
  Constants.cpp
  Digits.cpp
  Elementwise.cpp
  Evaluator.cpp
  Gathers.cpp
  Layout.cpp
  Packed.cpp
  Queries.cpp
  ScalarOps.cpp
  ScalarProgram.cpp
  Views.cpp
  LINK QGraphNumerics)
