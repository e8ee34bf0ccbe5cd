// usage: client MODEL PIPELINE
// Prepares a model, runs a pipeline on it and prints it, all through the C API.

#include "qgraph-c/QGraph.h"

#include <stdio.h>

static void print(MlirStringRef text, void *stream) {
  fwrite(text.data, 1, text.length, stream);
}

static void loadAlone(MlirDialectHandle handle) {
  MlirContext context = mlirContextCreate();
  MlirDialect dialect = mlirDialectHandleLoadDialect(handle, context);
  print(mlirDialectGetNamespace(dialect), stdout);
  puts(" is loaded");
  mlirContextDestroy(context);
}

static bool transform(MlirModule module, const char *pipeline) {
  MlirPassManager passes = mlirPassManagerCreate(mlirModuleGetContext(module));
  mlirPassManagerAddOwnedPass(passes, mlirCreateQGraphQuantPrepare());
  MlirOperation root = mlirModuleGetOperation(module);
  bool succeeded =
      mlirLogicalResultIsSuccess(mlirOpPassManagerAddPipeline(
          mlirPassManagerGetAsOpPassManager(passes),
          mlirStringRefCreateFromCString(pipeline), print, stderr)) &&
      mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(passes, root));
  if (succeeded)
    mlirOperationPrint(root, print, stdout);
  mlirPassManagerDestroy(passes);
  return succeeded;
}

int main(int argc, char **argv) {
  if (argc != 3)
    return 2;
  loadAlone(mlirGetDialectHandle__qgraph__());
  loadAlone(mlirGetDialectHandle__qkernel__());

  mlirRegisterQGraphQuantFuse();
  mlirRegisterQGraphPasses();
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  mlirRegisterQGraph(registry);
  MlirContext context = mlirContextCreateWithRegistry(registry, false);
  mlirDialectRegistryDestroy(registry);

  MlirModule module = mlirModuleCreateParseFromFile(
      context, mlirStringRefCreateFromCString(argv[1]));
  bool succeeded = false;
  if (!mlirModuleIsNull(module)) {
    succeeded = transform(module, argv[2]);
    mlirModuleDestroy(module);
  }
  mlirContextDestroy(context);
  return succeeded ? 0 : 1;
}
