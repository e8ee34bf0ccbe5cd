qgraph_add_library(QGraphDialects USES_IR SOURCES
  QCall/QCallDialect.cpp
  QGraph/Decision.cpp
  QGraph/FormatVersion.cpp
  QGraph/QGraphAttrs.cpp
  QGraph/QGraphDialect.cpp
  QGraph/QGraphOps.cpp
  QGraph/WeightArguments.cpp
  QKernel/QKernelDialect.cpp
  QKernel/QKernelOps.cpp)
# TableGen gives the static functions of the dialects the same names.
set_property(SOURCE QCall/QCallDialect.cpp QKernel/QKernelDialect.cpp
             PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
