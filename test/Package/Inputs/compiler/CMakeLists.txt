# A compiler that gets QGraph from a git URL, a source folder or an installation.
cmake_minimum_required(VERSION 3.22)
project(Host LANGUAGES CXX)

enable_testing()
add_custom_target(reference-docs)

if(HOST_QGRAPH_URL)
  include(FetchContent)
  FetchContent_Declare(QGraph GIT_REPOSITORY ${HOST_QGRAPH_URL} GIT_TAG ${HOST_QGRAPH_TAG})
  FetchContent_MakeAvailable(QGraph)
elseif(HOST_QGRAPH_SOURCE)
  add_subdirectory(${HOST_QGRAPH_SOURCE} qgraph)
else()
  find_package(QGraph 0.1 REQUIRED)
endif()

set(names QGraph Passes CAPI Runtime quant-opt quant-run)
if(MLIR_LINK_MLIR_DYLIB OR NOT DEFINED MLIR_LINK_MLIR_DYLIB)
  list(APPEND names Plugin)
endif()
foreach(name IN LISTS names)
  if(NOT TARGET QGraph::${name})
    message(FATAL_ERROR "QGraph::${name} is missing")
  endif()
endforeach()

add_executable(small-host Host.cpp)
target_compile_options(small-host PRIVATE -fno-rtti -fno-exceptions)
target_link_libraries(small-host PRIVATE QGraph::Passes)

add_executable(full-host Host.cpp)
target_compile_definitions(full-host PRIVATE HOST_HAS_JIT)
target_link_libraries(full-host PRIVATE QGraph::QGraph)
