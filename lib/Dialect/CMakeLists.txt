qgraph_add_library(QGraphDialects USES_IR SOURCES
  QGraph/Decision.cpp
  QGraph/FormatVersion.cpp
  QGraph/QGraphAttrs.cpp
  QGraph/QGraphDialect.cpp
  QGraph/QGraphOps.cpp
  QGraph/WeightArguments.cpp
  QKernel/QKernelDialect.cpp
  QKernel/QKernelOps.cpp)
# TableGen gives the static functions of both dialects the same names.
set_property(SOURCE QKernel/QKernelDialect.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
