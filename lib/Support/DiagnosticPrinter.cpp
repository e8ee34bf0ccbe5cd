//===- DiagnosticPrinter.cpp - Diagnostics of readable size ---------------===//

#include "Support/DiagnosticPrinter.h"
#include "Dialect/SourceDialects.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Regex.h"

namespace mlir::qgraph {

static constexpr size_t kMaxSourceColumns = 240;
static constexpr size_t kMaxMessageColumns = 2000;
static constexpr size_t kMaxMessageLines = 200;

static std::string clipMessage(StringRef message) {
  SmallVector<std::string> lines;
  for (StringRef line : llvm::split(message, '\n')) {
    if (lines.size() == kMaxMessageLines) {
      lines.push_back("...");
      break;
    }
    lines.push_back(line.take_front(kMaxMessageColumns).str() +
                    (line.size() > kMaxMessageColumns ? "..." : ""));
  }
  return llvm::join(lines, "\n");
}

/// Shows the part of the source line around the column, and a caret under it.
static void printExcerpt(StringRef line, size_t column) {
  column = std::min(column, line.size());
  size_t begin = column - std::min(column, kMaxSourceColumns / 2);
  StringRef prefix = begin > 0 ? "..." : "";
  llvm::errs() << prefix << line.substr(begin, kMaxSourceColumns)
               << (line.size() > begin + kMaxSourceColumns ? "...\n" : "\n");
  llvm::errs().indent(prefix.size() + column - begin) << "^\n";
}

static void printClipped(const llvm::SMDiagnostic &original, void *) {
  StringRef line = original.getLineContents();
  std::string message = clipMessage(original.getMessage());
  const llvm::SourceMgr *sources = original.getSourceMgr();
  auto printAt = [&](const Twine &place) {
    llvm::SMDiagnostic(place.str(), original.getKind(), message)
        .print(nullptr, llvm::errs());
  };
  if (!sources) {
    printAt(original.getFilename());
  } else if (!original.getLoc().isValid()) {
    // An op whose location is only a name still belongs to the model's file.
    printAt(sources->getMemoryBuffer(sources->getMainFileID())
                ->getBufferIdentifier());
  } else if (line.size() > kMaxSourceColumns) {
    printAt(original.getFilename() + ":" + Twine(original.getLineNo()) + ":" +
            Twine(original.getColumnNo() + 1));
    printExcerpt(line, original.getColumnNo());
  } else {
    llvm::SMDiagnostic(*sources, original.getLoc(), original.getFilename(),
                       original.getLineNo(), original.getColumnNo(),
                       original.getKind(), message, line, {})
        .print(nullptr, llvm::errs());
  }
}

static bool isSpecialFile(StringRef path) {
  llvm::sys::fs::file_status status;
  return !llvm::sys::fs::status(path, status) && is_other(status);
}

/// MLIR suggests flags for a dialect that it lacks, which do not help with one
/// of a front end. `source` is the model's file.
static StringRef adviseOnParseError(const Diagnostic &diagnostic,
                                    const llvm::SourceMgr &source) {
  std::string message = diagnostic.str();
  if (diagnostic.getSeverity() != DiagnosticSeverity::Error ||
      !llvm::Regex("unregistered dialect|[Dd]ialect .* (not found|is unknown)")
           .match(message))
    return {};
  // Of an op in generic form, only the source gives the dialect.
  if (auto place = dyn_cast<FileLineColLoc>(diagnostic.getLocation())) {
    const auto &file = source.getBufferInfo(source.getMainFileID());
    if (const char *line = file.getPointerForLineNumber(place.getLine()))
      message += StringRef(line, file.Buffer->getBufferEnd() - line)
                     .take_front(kMaxSourceColumns)
                     .split('\n')
                     .first;
  }
  for (auto [name, advice] : kSourceDialects)
    if (llvm::Regex(("[`'\"!#]" + name + "[.'<]").str()).match(message))
      return advice;
  return {};
}

/// The handler opens each file that a location names, to quote it. A pipe would
/// block and a device may have no end, so these read as empty.
void DiagnosticPrinter::hideSpecialFiles(Location loc) {
  loc->walk([&](Location part) {
    auto place = dyn_cast<FileLineColRange>(part);
    if (place && seenFiles.insert(place.getFilename()).second &&
        isSpecialFile(place.getFilename()))
      sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(
                                     "", place.getFilename().getValue()),
                                 SMLoc());
    return WalkResult::advance();
  });
}

DiagnosticPrinter::DiagnosticPrinter(const ModelSource &source) {
  sources.AddNewSourceBuffer(source.getBuffer(), SMLoc());
  sources.setDiagHandler(printClipped);
}

void DiagnosticPrinter::attach(MLIRContext &context,
                               std::function<bool(Diagnostic &)> filter) {
  // The op can be a whole model, so it is printed only on request.
  llvm::cl::Option *printOp =
      llvm::cl::getRegisteredOptions().lookup("mlir-print-op-on-diagnostic");
  if (!printOp || printOp->getNumOccurrences() == 0)
    context.printOpOnDiagnostic(false);

  context.getDiagEngine().registerHandler(
      [this, filter = std::move(filter)](Diagnostic &diagnostic) {
        if (filter && !filter(diagnostic))
          return failure();
        hideSpecialFiles(diagnostic.getLocation());
        for (Diagnostic &note : diagnostic.getNotes())
          hideSpecialFiles(note.getLocation());
        if (StringRef advice = adviseOnParseError(diagnostic, sources);
            !advice.empty())
          handler.emitDiagnostic(diagnostic.getLocation(), advice,
                                 DiagnosticSeverity::Error);
        else
          handler.emitDiagnostic(diagnostic);
        return success();
      });
}

} // namespace mlir::qgraph
