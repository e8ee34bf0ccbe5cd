# What is installed besides the libraries and tools, which install themselves.

include(CMakePackageConfigHelpers)

install(DIRECTORY include/ ${PROJECT_BINARY_DIR}/include/ DESTINATION include
  FILES_MATCHING REGEX "\\.(h|inc|td)$" REGEX "/(CMakeFiles|reference)$" EXCLUDE)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/qgraph)
install(DIRECTORY docs DESTINATION share/doc/qgraph)
install(DIRECTORY tools/demo DESTINATION share/qgraph
  FILES_MATCHING REGEX "\\.(mlir|npz)$" PATTERN __pycache__ EXCLUDE)

# quant-export finds its package beside itself, so bin/ holds a link.
set(staged ${PROJECT_BINARY_DIR}/package)
file(MAKE_DIRECTORY ${staged})
file(CREATE_LINK ../share/qgraph/quant-export ${staged}/quant-export SYMBOLIC)
install(FILES ${staged}/quant-export DESTINATION bin)
install(PROGRAMS tools/quant-export DESTINATION share/qgraph)
install(DIRECTORY tools/python/qgraph_export DESTINATION share/qgraph/python
  PATTERN __pycache__ EXCLUDE)

# A runtime needs the OpenMP and C++ libraries of the compiler that built it,
# whichever compiler and language its user has.
set(runtime_libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM runtime_libraries ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
set(openmp_folders)
foreach(name IN LISTS OpenMP_CXX_LIB_NAMES)
  cmake_path(GET OpenMP_${name}_LIBRARY PARENT_PATH folder)
  list(APPEND openmp_folders ${folder})
endforeach()
list(REMOVE_DUPLICATES openmp_folders)

configure_file(cmake/QGraphConfig.cmake.in ${staged}/QGraphConfig.cmake @ONLY)
write_basic_package_version_file(${staged}/QGraphConfigVersion.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES ${staged}/QGraphConfig.cmake ${staged}/QGraphConfigVersion.cmake
  cmake/QGraphMLIR.cmake DESTINATION lib/cmake/QGraph)
foreach(set QGraphRuntimeTargets QGraphTargets)
  install(EXPORT ${set} NAMESPACE QGraph:: DESTINATION lib/cmake/QGraph)
endforeach()
