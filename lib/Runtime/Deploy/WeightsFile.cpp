//===- WeightsFile.cpp - A verified weights file --------------------------===//

#include "Deploy/WeightsFile.h"
#include "Common/Sizes.h"
#include "Deploy/Description.h"

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace qrt;
using namespace qrt::deploy;

/// This much is still in the cache when the checksum reads it.
static constexpr uint64_t kPieceBytes = 128 << 10;
static constexpr const char *kMalformed = "its table of constants is malformed";
static constexpr const char *kChanged = "it changed while it was being read";

void WeightsFile::close() {
  if (descriptor >= 0)
    ::close(descriptor);
  descriptor = -1;
}

qrt_status WeightsFile::reject(qrt_context &context, const char *format,
                               ...) const {
  char problem[256];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(problem, sizeof(problem), format, arguments);
  va_end(arguments);
  return context.fail(kBadWeights, "cannot load '%.700s': %s", path, problem);
}

qrt_status WeightsFile::read(qrt_context &context, uint64_t offset,
                             uint64_t size, void *target, Checksum *sum) const {
  for (uint64_t done = 0; done < size; done += kPieceBytes) {
    char *piece = static_cast<char *>(target) + done;
    uint64_t length = std::min(kPieceBytes, size - done);
    for (uint64_t filled = 0; filled < length;) {
      ssize_t count = pread(descriptor, piece + filled, length - filled,
                            off_t(offset + done + filled));
      if (count > 0)
        filled += count;
      else if (count == 0 || errno != EINTR)
        return reject(context, "%s", count ? std::strerror(errno) : kChanged);
    }
    if (sum)
      sum->add(piece, length);
  }
  return QRT_OK;
}

qrt_status WeightsFile::checkHeader(qrt_context &context) {
  struct stat status;
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
    return reject(context, "it is not a regular file");
  uint64_t size = status.st_size;
  if (size < sizeof(header))
    return reject(context, "it is truncated");
  QRT_TRY(read(context, 0, sizeof(header), &header));
  if (header.magic != kWeightsMagic)
    return reject(context, "it is not a QGraph weights file");
  if (header.version != kWeightsVersion)
    return reject(context,
                  "it has %s format, version %" PRIu32
                  ", but this library reads version %" PRIu32,
                  header.version > kWeightsVersion ? "a newer" : "an unknown",
                  header.version, kWeightsVersion);
  if (header.fileSize != size)
    return reject(context,
                  "it is %s: it has %" PRIu64 " bytes instead of %" PRIu64,
                  size < header.fileSize ? "truncated" : "damaged", size,
                  header.fileSize);
  return QRT_OK;
}

WeightsFile::Extent *WeightsFile::findExtent(int64_t index) const {
  auto [offset, size] = entry(index);
  Extent *end = extents.get() + extentCount;
  Extent *found = std::lower_bound(
      extents.get(), end, offset,
      [](const Extent &extent, uint64_t at) { return extent.offset < at; });
  return size != 0 && found != end && found->offset == offset ? found : nullptr;
}

/// Each constant follows the one before it, or repeats an earlier one.
qrt_status WeightsFile::findExtents(qrt_context &context) {
  uint64_t body = header.fileSize - sizeof(storedChecksum);
  tableSize = roundUp(sizeof(header) + count() * sizeof(WeightsEntry),
                      kWeightsAlignment);
  if (body % kWeightsAlignment != 0 || tableSize > body)
    return reject(context, "%s", kMalformed);
  QRT_TRY(table.reserve(context, tableSize));
  QRT_TRY(read(context, 0, tableSize, table.data()));
  extents.reset(new Extent[count()]);
  if (!extents)
    return context.fail(QRT_OUT_OF_MEMORY, "cannot allocate the constants");

  uint64_t end = tableSize;
  for (int64_t index = 0; index < count(); ++index) {
    auto [offset, size] = entry(index);
    if (size != 0 && offset == end && size <= body - end) {
      Extent &extent = extents[extentCount++];
      extent.offset = offset;
      end += extent.size = roundUp(size, kWeightsAlignment);
    }
    const Extent *extent = findExtent(index);
    if (size > (extent ? extent->size : 0))
      return reject(context, "%s", kMalformed);
  }
  return end == body ? QRT_OK : reject(context, "%s", kMalformed);
}

qrt_status WeightsFile::verify(qrt_context &context) {
  Buffer piece;
  QRT_TRY(piece.reserve(context, kPieceBytes));
  Checksum sum;
  sum.add(table.data(), tableSize);
  for (int64_t index = 0; index < extentCount; ++index) {
    Extent &extent = extents[index];
    extent.before = sum;
    for (uint64_t done = 0; done < extent.size; done += kPieceBytes)
      QRT_TRY(read(context, extent.offset + done,
                   std::min(kPieceBytes, extent.size - done), piece.data(),
                   &sum));
    extent.after = sum.finish();
  }
  QRT_TRY(read(context, header.fileSize - sizeof(storedChecksum),
               sizeof(storedChecksum), &storedChecksum));
  if (sum.finish() != storedChecksum)
    return reject(context, "it is damaged: its checksum does not match");
  return QRT_OK;
}

qrt_status WeightsFile::open(qrt_context &context, const char *name) {
  path = name;
  // Opening a pipe would otherwise wait for a writer.
  descriptor = ::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0)
    return reject(context, "%s", std::strerror(errno));
  QRT_TRY(checkHeader(context));
  QRT_TRY(findExtents(context));
  return verify(context);
}

qrt_status WeightsFile::hold(qrt_context &context, int64_t index,
                             const void *&data) {
  Extent *extent = findExtent(index);
  if (extent && extent->holders == 0) {
    QRT_TRY(extent->bytes.reserve(context, extent->size));
    Checksum sum = extent->before;
    QRT_TRY(read(context, extent->offset, extent->size, extent->bytes.data(),
                 &sum));
    if (sum.finish() != extent->after)
      return reject(context, "%s", kChanged);
  }
  if (extent)
    ++extent->holders;
  // Any aligned address will do for an empty constant.
  data = (extent ? extent->bytes : table).data();
  return QRT_OK;
}

void WeightsFile::release(int64_t index) {
  Extent *extent = findExtent(index);
  if (!extent || --extent->holders != 0)
    return;
  // malloc would keep the pages, as a hole between the prepared layers.
  int64_t page = sysconf(_SC_PAGESIZE);
  char *data = extent->bytes.data();
  int64_t skipped = roundUp(intptr_t(data), page) - intptr_t(data);
  if (int64_t pages = (int64_t(extent->size) - skipped) / page; pages > 0)
    madvise(data + skipped, pages * page, MADV_DONTNEED);
  extent->bytes.release();
}
