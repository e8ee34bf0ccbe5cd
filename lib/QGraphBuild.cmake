# Functions that declare QGraph's libraries and tools.

include(CheckLinkerFlag)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(QGRAPH_CCACHE ccache)
if(QGRAPH_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # ccache needs this sloppiness to cache users of a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      ${QGRAPH_CCACHE})
endif()

check_linker_flag(CXX -fuse-ld=lld QGRAPH_HAS_LLD)
if(QGRAPH_HAS_LLD)
  add_link_options(-fuse-ld=lld)
endif()

option(QGRAPH_SANITIZE_THREADS "Build the compiler under ThreadSanitizer" OFF)

function(qgraph_sanitize target sanitizers)
  target_compile_options(${target} PRIVATE
    -fsanitize=${sanitizers} -fno-sanitize=vptr,function
    -fno-sanitize-recover=all -gline-tables-only -O1)
  target_link_options(${target} PUBLIC -fsanitize=${sanitizers})
endfunction()

function(_qgraph_configure target)
  target_include_directories(${target}
    PUBLIC ${PROJECT_SOURCE_DIR}/include
    PRIVATE ${PROJECT_SOURCE_DIR}/lib)
  target_include_directories(${target} SYSTEM PUBLIC
    ${PROJECT_BINARY_DIR}/include ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
  target_link_libraries(${target} PUBLIC MLIR LLVM)
  # Scales are defined down to each rounding, so nothing may contract into FMA.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wno-unused-parameter -fno-exceptions -ffp-contract=off
    $<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>
    $<$<CONFIG:Release>:-O2>)
  if(QGRAPH_SANITIZE)
    qgraph_sanitize(${target} address,undefined)
  elseif(QGRAPH_SANITIZE_THREADS)
    qgraph_sanitize(${target} thread)
  endif()
endfunction()

# Parsing the linalg headers takes longer than compiling most of our files.
add_library(QGraphPrecompiled OBJECT ${CMAKE_CURRENT_LIST_DIR}/Precompiled.cpp)
_qgraph_configure(QGraphPrecompiled)
target_precompile_headers(QGraphPrecompiled PRIVATE
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/Linalg/IR/Linalg.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Tensor/IR/Tensor.h>
  <mlir/IR/Matchers.h>
  <mlir/Pass/PassManager.h>
  <mlir/Transforms/GreedyPatternRewriteDriver.h>
  <llvm/ADT/TypeSwitch.h>)

# qgraph_add_library(name [USES_IR] SOURCES files... LINK targets...)
# USES_IR marks a library that includes our dialects.
function(qgraph_add_library name)
  cmake_parse_arguments(ARG "USES_IR" "" "SOURCES;LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  _qgraph_configure(${name})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  if(ARG_USES_IR)
    add_dependencies(${name} QGraphGenerated)
    target_precompile_headers(${name} REUSE_FROM QGraphPrecompiled)
  endif()
endfunction()

# qgraph_add_tool(name SOURCES files... LINK targets...)
function(qgraph_add_tool name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  _qgraph_configure(${name})
  target_link_libraries(${name} PRIVATE ${ARG_LINK})
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()
