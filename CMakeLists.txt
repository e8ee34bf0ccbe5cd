cmake_minimum_required(VERSION 3.22)
project(QGraph VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
endif()

option(QGRAPH_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(QGRAPH_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(QGRAPH_SANITIZE "Build the compiler under ASan and UBSan" OFF)

# A host builds only what it links.
if(NOT PROJECT_IS_TOP_LEVEL AND NOT QGRAPH_INSTALL AND NOT QGRAPH_BUILD_TESTS)
  set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)
endif()

find_package(MLIR REQUIRED CONFIG PATHS /usr/lib/llvm-22)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "QGraph needs MLIR 22, but found ${LLVM_PACKAGE_VERSION}")
endif()
find_package(ZLIB REQUIRED)

include(lib/QGraphBuild.cmake)
add_subdirectory(include/qgraph)
add_subdirectory(lib)
add_subdirectory(tools/quant-compile)
add_subdirectory(tools/quant-opt)
add_subdirectory(tools/quant-run)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/tools/quant-export
     ${PROJECT_BINARY_DIR}/bin/quant-export SYMBOLIC)

if(QGRAPH_INSTALL)
  include(cmake/Install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/Packages.cmake)
  endif()
endif()

if(QGRAPH_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
