qgraph_add_unit_test(qgraph-compiler-tests
  SOURCES AlgorithmTest.cpp ExtensionTest.cpp KindTest.cpp MatcherTest.cpp ProgramTest.cpp
          SchemeTest.cpp ViewsTest.cpp
  LINK QGraph)
target_include_directories(qgraph-compiler-tests PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_compile_definitions(qgraph-compiler-tests PRIVATE
  QGRAPH_DEMO="${PROJECT_SOURCE_DIR}/tools/demo")

# Apart from the rest, so that ThreadSanitizer needs few libraries.
qgraph_add_unit_test(qgraph-thread-tests
  SOURCES ThreadsTest.cpp
  LINK QGraphAnnotate)
