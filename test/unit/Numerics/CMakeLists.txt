qgraph_add_unit_test(qgraph-numerics-tests
  SOURCES NumberFormatTest.cpp
  LINK QGraphCalibrate)
target_include_directories(qgraph-numerics-tests PRIVATE ${PROJECT_SOURCE_DIR}/lib)
