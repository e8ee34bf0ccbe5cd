qgraph_add_unit_test(qgraph-compiler-tests
  SOURCES ExtensionTest.cpp ProgramTest.cpp
  LINK QGraph)
