# MLIR's C API comes as a file: its target would add a second, static MLIR.
get_target_property(mlir_capi MLIRCAPIIR LOCATION)
qgraph_add_library(QGraphCAPI USES_IR SOURCES
  QGraph.cpp
  LINK $<BUILD_INTERFACE:${mlir_capi}> $<INSTALL_INTERFACE:$<TARGET_FILE:MLIRCAPIIR>> QGraph)
