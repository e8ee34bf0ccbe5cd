set(generated)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/Dialect ${CMAKE_CURRENT_BINARY_DIR}/reference)
file(GLOB_RECURSE definitions CONFIGURE_DEPENDS *.td)
configure_file(Version.h.in Version.h @ONLY)

macro(qgraph_tablegen input output)
  add_custom_command(OUTPUT ${output}
    COMMAND mlir-tblgen ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/${input}
            -I${PROJECT_SOURCE_DIR}/include "-I$<JOIN:${MLIR_INCLUDE_DIRS},;-I>"
            --write-if-changed -o ${CMAKE_CURRENT_BINARY_DIR}/${output}
    DEPENDS ${definitions} COMMAND_EXPAND_LISTS VERBATIM)
  list(APPEND generated ${output})
endmacro()

foreach(dialect QCall QGraph QKernel)
  string(TOLOWER ${dialect} name)
  set(stem Dialect/${dialect})
  qgraph_tablegen(${stem}Ops.td ${stem}Dialect.h.inc -gen-dialect-decls -dialect=${name})
  qgraph_tablegen(${stem}Ops.td ${stem}Dialect.cpp.inc -gen-dialect-defs -dialect=${name})
  qgraph_tablegen(${stem}Ops.td ${stem}Attrs.h.inc -gen-attrdef-decls -attrdefs-dialect=${name})
  qgraph_tablegen(${stem}Ops.td ${stem}Attrs.cpp.inc -gen-attrdef-defs -attrdefs-dialect=${name})
  qgraph_tablegen(${stem}Ops.td ${stem}Ops.h.inc -gen-op-decls)
  qgraph_tablegen(${stem}Ops.td ${stem}Ops.cpp.inc -gen-op-defs)
  qgraph_tablegen(${stem}Ops.td reference/${name}.md -gen-dialect-doc -dialect=${name})
endforeach()
foreach(file QCallOps QGraphBase)
  string(REGEX REPLACE "Ops|Base" "Enums" stem Dialect/${file})
  qgraph_tablegen(Dialect/${file}.td ${stem}.h.inc -gen-enum-decls)
  qgraph_tablegen(Dialect/${file}.td ${stem}.cpp.inc -gen-enum-defs)
endforeach()
foreach(file QCallOps QKernelBase)
  string(REGEX REPLACE "Ops|Base" "Interfaces" stem Dialect/${file})
  qgraph_tablegen(Dialect/${file}.td ${stem}.h.inc -gen-op-interface-decls)
  qgraph_tablegen(Dialect/${file}.td ${stem}.cpp.inc -gen-op-interface-defs)
endforeach()
qgraph_tablegen(LoweringPasses.td LoweringPasses.h.inc -gen-pass-decls -name QGraphLowering)
qgraph_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name QGraphStage)
qgraph_tablegen(Passes.td Passes.capi.h.inc -gen-pass-capi-header -prefix QGraph)
qgraph_tablegen(Passes.td Passes.capi.cpp.inc -gen-pass-capi-impl -prefix QGraph)
qgraph_tablegen(Passes.td reference/passes.md -gen-pass-doc)
add_custom_target(QGraphGenerated DEPENDS ${generated})

# Refreshes docs/reference; a test fails when those pages are stale.
if(PROJECT_IS_TOP_LEVEL)
  add_custom_target(reference-docs
    COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_BINARY_DIR}/reference
            ${PROJECT_SOURCE_DIR}/docs/reference)
  add_dependencies(reference-docs QGraphGenerated)
endif()
