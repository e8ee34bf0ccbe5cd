//===- WeightsFile.cpp - A mapped and verified weights file ---------------===//

#include "Deploy/WeightsFile.h"
#include "Deploy/Description.h"

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstring>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace qrt::deploy;

WeightsFile::~WeightsFile() {
  if (bytes)
    munmap(bytes, size);
}

void WeightsFile::releasePages() const { madvise(bytes, size, MADV_DONTNEED); }

uint64_t WeightsFile::checksum() const {
  return reinterpret_cast<const uint64_t *>(bytes + size)[-1];
}

const char *WeightsFile::map(const char *path) {
  // Opening a pipe would otherwise wait for a writer.
  int descriptor = ::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0)
    return std::strerror(errno);
  const char *problem = nullptr;
  struct stat status;
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
    problem = "it is not a regular file";
  } else if (size = status.st_size; size < sizeof(WeightsHeader)) {
    problem = "it is truncated";
  } else if (void *memory =
                 mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
             memory == MAP_FAILED) {
    problem = std::strerror(errno);
  } else {
    bytes = static_cast<char *>(memory);
  }
  close(descriptor);
  return problem;
}

const char *WeightsFile::checkContents() const {
  constexpr const char *kMalformed = "its table of constants is malformed";
  size_t body = size - sizeof(uint64_t);
  if (body % kWeightsAlignment != 0)
    return kMalformed;

  // Piece by piece, so that the file is never resident as a whole.
  constexpr size_t kPiece = 2 << 20;
  Checksum sum;
  for (size_t offset = 0; offset < body; offset += kPiece) {
    size_t length = std::min(kPiece, body - offset);
    sum.add(bytes + offset, length);
    madvise(bytes + offset, length, MADV_DONTNEED);
  }
  if (sum.finish() != checksum())
    return "it is damaged: its checksum does not match";

  if (sizeof(WeightsHeader) + count() * sizeof(WeightsEntry) > body)
    return kMalformed;
  for (int64_t index = 0; index < count(); ++index) {
    auto [offset, length] = entry(index);
    if (offset % kWeightsAlignment != 0 || offset > body ||
        length > body - offset)
      return kMalformed;
  }
  return nullptr;
}

qrt_status WeightsFile::open(qrt_context &context, const char *path) {
  auto reject = [&](const char *problem) {
    return context.fail(kBadWeights, "cannot load '%.700s': %s", path, problem);
  };
  if (const char *problem = map(path))
    return reject(problem);
  if (header().magic != kWeightsMagic)
    return reject("it is not a QGraph weights file");
  if (header().version != kWeightsVersion) {
    context.fail(kBadWeights,
                 "it has %s format, version %" PRIu32
                 ", but this library reads version %" PRIu32,
                 header().version > kWeightsVersion ? "a newer" : "an unknown",
                 header().version, kWeightsVersion);
    return reject(context.error);
  }
  if (header().fileSize != size) {
    context.fail(kBadWeights, "it is %s: it has %zu bytes instead of %" PRIu64,
                 size < header().fileSize ? "truncated" : "damaged", size,
                 header().fileSize);
    return reject(context.error);
  }
  const char *problem = checkContents();
  return problem ? reject(problem) : QRT_OK;
}
