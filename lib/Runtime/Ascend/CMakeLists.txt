# Needs no SDK: it loads CANN when a context is created.
qrt_add_runtime(qrt_ascend
  Cann.cpp
  Dense.cpp
  EntryPoints.cpp
  Epilogue.cpp
  Moe.cpp
  Packed.cpp
  Queue.cpp)
target_compile_options(qrt_ascend PRIVATE -O2 -fno-exceptions)
target_link_libraries(qrt_ascend PRIVATE qrt_common qrt_device ${CMAKE_DL_LIBS})
if(QRT_SANITIZE)
  target_compile_options(qrt_ascend PRIVATE ${sanitizers} -g1 -O0)
  target_link_options(qrt_ascend PUBLIC ${sanitizers})
endif()
qrt_add_loadable_runtime(qrt_ascend ascend)
qrt_install_runtime(qrt_ascend)
