add_library(QGraphPlugin MODULE Plugin.cpp)
_qgraph_configure(QGraphPlugin)
target_link_libraries(QGraphPlugin PRIVATE QGraph)
set_target_properties(QGraphPlugin PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
qgraph_export(QGraphPlugin QGraphTargets)
