qgraph_add_unit_test(formats-tests
  SOURCES ElementTypeTest.cpp SamplesTest.cpp
  LINK QGraphFormats
)
