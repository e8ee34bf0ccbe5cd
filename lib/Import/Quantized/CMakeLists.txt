qgraph_add_library(QGraphImport USES_IR SOURCES
  Conversions.cpp
  Factors.cpp
  Formulas.cpp
  IntegerProducts.cpp
  QuantDialect.cpp
  RaiseQuantization.cpp
  Steps.cpp
  WidenHalf.cpp
  LINK QGraphSimplify)
