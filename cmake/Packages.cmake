# `cpack` writes a tarball, and a .deb where Debian's tools exist.

set(CPACK_PACKAGE_NAME qgraph)
set(CPACK_PACKAGE_VENDOR "QGraph developers")
set(CPACK_PACKAGE_CONTACT "QGraph developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "quantization compiler for models in MLIR")
set(CPACK_PACKAGE_DESCRIPTION
  "The tools, the mlir-opt plugin, and the libraries and headers of the\ncompiler and its runtime.")
set(CPACK_PACKAGE_FILE_NAME
  qgraph-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_GENERATOR TGZ)
find_program(QGRAPH_DPKG_SHLIBDEPS dpkg-shlibdeps)
if(QGRAPH_DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# dpkg-shlibdeps may find libLLVM through a link that the -dev package owns.
set(CPACK_DEBIAN_PACKAGE_DEPENDS libllvm22)
# Only quant-compile, quant-export and find_package(QGraph) need these.
string(JOIN ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS
  "python3 (>= 3.11)" python3-venv libmlir-22-dev mlir-22-tools llvm-22-dev
  libomp-22-dev libzstd-dev zlib1g-dev libzip-dev gcc libc6-dev)

include(CPack)
