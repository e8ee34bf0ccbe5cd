# Defines QGraph::MLIR, the libraries of MLIR and LLVM that QGraph links. The
# build and the installed package both include this file.
#
# A program must hold one copy of MLIR, so the host chooses: with MLIR's own
# variable MLIR_LINK_MLIR_DYLIB, which MLIR's package does not set. Without it,
# the shared library is taken if there is one.

if(DEFINED MLIR_LINK_MLIR_DYLIB)
  set(QGRAPH_SHARED_MLIR ${MLIR_LINK_MLIR_DYLIB})
elseif(TARGET MLIR)
  set(QGRAPH_SHARED_MLIR ON)
else()
  set(QGRAPH_SHARED_MLIR OFF)
endif()

if(TARGET QGraph::MLIR)
  return()
endif()
add_library(QGraph::MLIR INTERFACE IMPORTED)
target_include_directories(QGraph::MLIR INTERFACE ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})

if(QGRAPH_SHARED_MLIR)
  target_link_libraries(QGraph::MLIR INTERFACE MLIR LLVM)
  return()
endif()

# These depend on all the other archives. A linker takes only what is used.
target_link_libraries(QGraph::MLIR INTERFACE
  MLIROptLib MLIRRegisterAllDialects MLIRRegisterAllExtensions MLIRRegisterAllPasses
  MLIRToLLVMIRTranslationRegistration)
# MLIR's archives were built for one form of LLVM, and QGraph takes the same.
if(LLVM_LINK_LLVM_DYLIB)
  target_link_libraries(QGraph::MLIR INTERFACE LLVM)
else()
  llvm_map_components_to_libnames(_qgraph_llvm_libraries
    AsmParser ObjCopy OrcJIT Passes ${LLVM_TARGETS_TO_BUILD})
  target_link_libraries(QGraph::MLIR INTERFACE ${_qgraph_llvm_libraries})
endif()
