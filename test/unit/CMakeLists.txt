include(GoogleTest)

# qgraph_add_unit_test(name SOURCES files... LINK targets...)
function(qgraph_add_unit_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  qgraph_add_tool(${name} SOURCES ${ARG_SOURCES}
                  LINK ${ARG_LINK} GTest::gtest_main)
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  gtest_discover_tests(${name} NO_PRETTY_VALUES
                       DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

add_subdirectory(Runtime)
add_subdirectory(Numerics)
add_subdirectory(Formats)
add_subdirectory(Compiler)
