//===- Plugin.cpp - QGraph as a plugin for mlir-opt -----------------------===//

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "qgraph/Registration.h"

using namespace mlir;

extern "C" DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "QGraph", QGRAPH_VERSION_STRING,
          [](DialectRegistry *registry) { qgraph::registerQGraph(*registry); }};
}

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "QGraph", QGRAPH_VERSION_STRING,
          qgraph::registerQGraphPasses};
}
