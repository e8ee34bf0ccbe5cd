//===- KeepOpenMp.cpp - Making dlclose safe -------------------------------===//
//
// OpenMP's idle threads outlive a model. If closing the model's library also
// unloaded libgomp, they would crash. Only deployed models link this file.
//
//===----------------------------------------------------------------------===//

#include <dlfcn.h>

extern "C" __attribute__((constructor)) void qrt_keep_openmp() {
  dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}
