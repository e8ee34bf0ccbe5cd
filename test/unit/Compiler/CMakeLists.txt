qgraph_add_unit_test(qgraph-compiler-tests
  SOURCES ExtensionTest.cpp MatcherTest.cpp ProgramTest.cpp
  LINK QGraph)

# Apart from the rest, so that ThreadSanitizer needs few libraries.
qgraph_add_unit_test(qgraph-thread-tests
  SOURCES ThreadsTest.cpp
  LINK QGraphAnnotate)
