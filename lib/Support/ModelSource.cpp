//===- ModelSource.cpp - An MLIR file that is safe to parse ---------------===//

#include "Support/ModelSource.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Support/ToolUtilities.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/SourceMgr.h"

#include <sys/mman.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace mlir::qgraph {

/// The position of the quote that closes the string opened at `open`, or npos.
/// Nearly all of a model is hex strings, which this passes at memchr's speed.
static size_t findStringEnd(StringRef text, size_t open) {
  for (size_t quote = text.find('"', open + 1); quote != StringRef::npos;
       quote = text.find('"', quote + 1)) {
    size_t numBackslashes = quote - 1 - text.find_last_not_of('\\', quote);
    if (numBackslashes % 2 == 0)
      return quote;
  }
  return StringRef::npos;
}

/// The position of the first bracket past the nesting limit, or npos.
static size_t findExcessNesting(StringRef text) {
  SmallVector<char> open;
  // A search that fails leaves `i` at npos, which ends the scan.
  for (size_t i = 0; i < text.size(); i += i != StringRef::npos) {
    switch (text[i]) {
    case '"':
      i = findStringEnd(text, i);
      break;
    case '/':
      if (text.substr(i).starts_with(kDefaultSplitMarker))
        open.clear();
      if (text.substr(i).starts_with("//"))
        i = text.find_first_of("\r\n", i);
      break;
    case '-':
      i += text.substr(i).starts_with("->");
      break;
    case '(':
    case '[':
    case '{':
    case '<':
      open.push_back(text[i]);
      if (open.size() > ModelSource::kMaxNesting)
        return i;
      break;
    case '>':
      if (!open.empty() && open.back() == '<')
        open.pop_back();
      break;
    case '=':
      // `<=` compares, in an integer set.
      if (i > 0 && text[i - 1] == '<')
        open.pop_back();
      break;
    case ')':
    case ']':
    case '}':
      while (!open.empty() && open.pop_back_val() == '<')
        continue;
      break;
    default:
      break;
    }
  }
  return StringRef::npos;
}

static llvm::Error checkText(StringRef name, StringRef text) {
  StringRef start = text.take_front(256);
  bool looksWide =
      start.size() >= 4 && ((!start[0] && start[1] && !start[2] && start[3]) ||
                            (start[0] && !start[1] && start[2] && !start[3]));
  if (llvm::hasUTF16ByteOrderMark({text.data(), text.size()}) || looksWide)
    return llvm::createStringError("'" + name +
                                   "': file is UTF-16; save it as UTF-8");
  if (llvm::any_of(start, [](unsigned char c) { return c < '\t'; }))
    return llvm::createStringError(
        "'" + name +
        "': file is neither MLIR text nor MLIR bytecode; "
        "tools/quant-export converts other models");

  size_t position = findExcessNesting(text);
  if (position == StringRef::npos)
    return llvm::Error::success();
  StringRef before = text.take_front(position);
  size_t column = position - (before.rfind('\n') + 1) + 1;
  return llvm::createStringError(name + ":" + Twine(before.count('\n') + 1) +
                                 ":" + Twine(column) +
                                 ": brackets nest deeper than the limit of " +
                                 Twine(ModelSource::kMaxNesting));
}

llvm::Expected<ModelSource> ModelSource::load(StringRef path) {
  // Bytecode is used in place, so it must be as aligned as its weights.
  constexpr llvm::Align kAlignment = llvm::Align::Constant<4096>();
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(
      path, /*IsText=*/false,
      /*RequiresNullTerminator=*/true, kAlignment);
  if (!file)
    return llvm::createStringError("cannot read '" + path +
                                   "': " + file.getError().message());

  ModelSource source(std::move(*file));
  std::unique_ptr<llvm::MemoryBuffer> view = source.getBuffer();
  if (!isBytecode(*view)) {
    if (llvm::Error error =
            checkText(view->getBufferIdentifier(), view->getBuffer()))
      return error;
  } else if (!llvm::isAddrAligned(kAlignment, view->getBufferStart())) {
    // LLVM ignores the alignment when it reads a pipe.
    auto copy = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
        view->getBufferSize(), view->getBufferIdentifier(), kAlignment);
    if (!copy)
      return llvm::createStringError("cannot read '" + path +
                                     "': out of memory");
    llvm::copy(view->getBuffer(), copy->getBufferStart());
    source.storage = std::move(copy);
  }
  return source;
}

std::unique_ptr<llvm::MemoryBuffer> ModelSource::getBuffer() const {
  StringRef contents = storage->getBuffer();
  contents.consume_front("\xef\xbb\xbf");
  return llvm::MemoryBuffer::getMemBuffer(contents,
                                          storage->getBufferIdentifier());
}

OwningOpRef<ModuleOp> ModelSource::parse(MLIRContext &context) const {
  // With shared ownership, the reader of bytecode uses weights in place.
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(getBuffer(), SMLoc());
  return parseSourceFile<ModuleOp>(sources, ParserConfig(&context));
}

// LLVM's dontNeedIfMmap calls posix_madvise, which glibc ignores.
void ModelSource::releasePages() const {
  if (storage->getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap)
    madvise(const_cast<char *>(storage->getBufferStart()),
            storage->getBufferSize(), MADV_DONTNEED);
#ifdef __GLIBC__
  // A prepared layer is too large for the hole that its source leaves.
  malloc_trim(0);
#endif
}

} // namespace mlir::qgraph
