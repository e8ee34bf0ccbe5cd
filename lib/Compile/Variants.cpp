//===- Variants.cpp - A model's code, once for each CPU -------------------===//

#include "Compile/Cpu.h"
#include "Support/Tool.h"
#include "mlir/IR/Threading.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Module.h"

namespace mlir::qgraph {

namespace {
struct Job {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module;
  std::optional<llvm::Expected<Objects>> objects;
};
} // namespace

std::string getVariantSymbol(size_t function, size_t variant,
                             StringRef suffix) {
  return ("qgraph.function" + Twine(function) + ".cpu" + Twine(variant) +
          suffix)
      .str();
}

/// Gives each definition a name that no other variant has, and none that came
/// from the model. Only the entry's functions stay external.
static llvm::Error renameSymbols(llvm::Module &module, StringRef entry,
                                 StringRef prefix) {
  SmallVector<llvm::Function *> functions;
  for (StringRef suffix : kProgramSuffixes) {
    functions.push_back(module.getFunction((entry + suffix).str()));
    if (!functions.back() || functions.back()->isDeclaration())
      return llvm::createStringError("the lowered model lacks the function '" +
                                     entry + suffix + "'");
  }
  for (auto [index, global] : llvm::enumerate(module.global_values())) {
    if (global.isDeclaration())
      continue;
    global.setName(prefix + "." + Twine(index));
    global.setLinkage(llvm::GlobalValue::InternalLinkage);
  }
  for (auto [function, suffix] : llvm::zip_equal(functions, kProgramSuffixes)) {
    function->setName(prefix + suffix);
    function->setLinkage(llvm::GlobalValue::ExternalLinkage);
  }
  return llvm::Error::success();
}

llvm::Expected<Objects> compileVariants(ModuleOp module, StringRef entry,
                                        size_t function, ArrayRef<Cpu> cpus) {
  if (failed(lowerToLlvmDialect(module)))
    return makeReportedError();
  std::vector<Job> jobs(cpus.size());
  for (auto [variant, job] : llvm::enumerate(jobs)) {
    job.module = translateModuleToLLVMIR(module, job.context);
    if (!job.module)
      return makeReportedError();
    if (llvm::Error error = renameSymbols(
            *job.module, entry, getVariantSymbol(function, variant, "")))
      return error;
  }
  parallelFor(module.getContext(), 0, jobs.size(), [&](size_t variant) {
    jobs[variant].objects =
        compileToObjects(*jobs[variant].module, *cpus[variant].machine);
  });

  Objects objects;
  llvm::Error error = llvm::Error::success();
  for (Job &job : jobs) {
    if (*job.objects)
      llvm::move(**job.objects, std::back_inserter(objects));
    else
      error = llvm::joinErrors(std::move(error), job.objects->takeError());
  }
  if (error)
    return error;
  return objects;
}

} // namespace mlir::qgraph
