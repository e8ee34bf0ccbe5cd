//===- ZipReader.cpp - Reading ZIP archives with libzip -------------------===//

#include "Formats/Tensors/TensorFile.h"

#include <zip.h>

namespace mlir::qgraph {

static constexpr uint64_t kChunkBytes = 64 << 10;
/// Opening an archive reads its directory, after a search of the file's end.
static constexpr uint64_t kMaxOpeningBytes = (64 << 20) + 2 * kChunkBytes;
/// No deflate stream expands by more.
static constexpr uint64_t kMaxExpansion = 1032;

static llvm::Error makeCorruptError(const Twine &detail) {
  return llvm::createStringError("archive is corrupt: " + detail);
}

namespace {
/// An open archive, which libzip reads through a ByteSource.
struct Archive {
  explicit Archive(std::shared_ptr<ByteSource> file) : file(std::move(file)) {}
  Archive(const Archive &) = delete;
  Archive &operator=(const Archive &) = delete;
  ~Archive() { zip_discard(handle); }

  llvm::Error open() {
    auto callback = [](void *self, void *data, zip_uint64_t length,
                       zip_source_cmd_t command) -> zip_int64_t {
      return static_cast<Archive *>(self)->serve(data, length, command);
    };
    zip_error_t error = {};
    zip_source_t *source = zip_source_function_create(callback, this, &error);
    handle = zip_open_from_source(source, ZIP_RDONLY, &error);
    allowance = UINT64_MAX;
    if (handle)
      return llvm::Error::success();
    zip_source_free(source);
    if (!readProblem.empty())
      return llvm::createStringError(readProblem);
    if (zip_error_code_zip(&error) == ZIP_ER_NOZIP)
      return llvm::createStringError(
          "file is truncated: the archive's directory is missing");
    return makeCorruptError("bad directory");
  }

  /// Carries out a command of zip_source_function(3).
  int64_t serve(void *data, uint64_t length, zip_source_cmd_t command) {
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
      return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_STAT:
      static_cast<zip_stat_t *>(data)->size = file->size();
      static_cast<zip_stat_t *>(data)->valid |= ZIP_STAT_SIZE;
      return sizeof(zip_stat_t);
    case ZIP_SOURCE_READ:
      return read(static_cast<char *>(data), length);
    case ZIP_SOURCE_SEEK: {
      int64_t target = zip_source_seek_compute_offset(
          position, file->size(), data, length, &sourceError);
      if (target < 0)
        return -1;
      position = target;
      return 0;
    }
    case ZIP_SOURCE_TELL:
      return int64_t(position);
    case ZIP_SOURCE_ERROR:
      return zip_error_to_data(&sourceError, data, length);
    default:
      // The file needs no opening, closing or freeing.
      return 0;
    }
  }

  int64_t read(char *data, uint64_t length) {
    length = std::min(length, file->size() - position);
    if (llvm::Error error =
            length > allowance
                ? llvm::createStringError(
                      "archive's directory is past the limit of 64 MiB")
                : file->read(position, {data, length})) {
      readProblem = toString(std::move(error));
      zip_error_set(&sourceError, ZIP_ER_READ, EIO);
      return -1;
    }
    allowance -= length;
    position += length;
    return int64_t(length);
  }

  zip_t *handle = nullptr;
  std::shared_ptr<ByteSource> file;
  uint64_t position = 0;
  /// How much more may be read; that limits the size of the directory.
  uint64_t allowance = kMaxOpeningBytes;
  /// Why `read` failed, which libzip's error codes cannot say.
  std::string readProblem;
  zip_error_t sourceError = {};
};

class MemberSource : public ByteSource {
public:
  MemberSource(std::shared_ptr<Archive> archive, const zip_stat_t &entry)
      : ByteSource(entry.size), archive(std::move(archive)), entry(entry) {}

private:
  llvm::Error readChecked(uint64_t offset,
                          MutableArrayRef<char> buffer) override {
    if (!stream || offset < position) {
      stream.reset(zip_fopen_index(archive->handle, entry.index, /*flags=*/0));
      position = 0;
      if (!stream)
        return fail();
    }
    // Skipped bytes are read too, since the CRC covers them.
    SmallVector<char, 0> skipped;
    while (position < offset) {
      skipped.resize_for_overwrite(std::min(kChunkBytes, offset - position));
      if (llvm::Error error = readNext(skipped))
        return error;
    }
    return readNext(buffer);
  }

  llvm::Error readNext(MutableArrayRef<char> buffer) {
    // A chunk is still in the cache when libzip adds it to the CRC.
    for (size_t done = 0; done < buffer.size(); done += kChunkBytes) {
      MutableArrayRef<char> chunk =
          buffer.drop_front(done).take_front(kChunkBytes);
      if (zip_fread(stream.get(), chunk.data(), chunk.size()) !=
          int64_t(chunk.size()))
        return fail();
    }
    position += buffer.size();
    // libzip compares the CRC only once it is asked for more than there is.
    char excess;
    if (position == size() && zip_fread(stream.get(), &excess, 1) != 0)
      return fail();
    return llvm::Error::success();
  }

  llvm::Error fail() {
    bool hasBadCrc =
        stream &&
        zip_error_code_zip(zip_file_get_error(stream.get())) == ZIP_ER_CRC;
    bool isInflating = stream && entry.comp_method == ZIP_CM_DEFLATE;
    stream.reset();
    if (!archive->readProblem.empty())
      return llvm::createStringError(std::exchange(archive->readProblem, ""));
    return makeCorruptError((hasBadCrc     ? "CRC mismatch in "
                             : isInflating ? "cannot inflate "
                                           : "cannot read ") +
                            quote(entry.name));
  }

  std::shared_ptr<Archive> archive;
  zip_stat_t entry;
  /// Null until the first read, and after a failure.
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> stream{nullptr,
                                                            zip_fclose};
  uint64_t position = 0;
};
} // namespace

static llvm::Expected<std::shared_ptr<ByteSource>>
openMember(const std::shared_ptr<Archive> &archive, const zip_stat_t &entry) {
  if (entry.encryption_method != ZIP_EM_NONE)
    return llvm::createStringError("encrypted archives are not supported");
  if (entry.comp_method != ZIP_CM_STORE && entry.comp_method != ZIP_CM_DEFLATE)
    return llvm::createStringError(
        "expected a stored or deflated member, but got compression method " +
        Twine(entry.comp_method));
  // Readers allocate by these sizes, so the file must be able to hold them.
  if (entry.comp_size > archive->file->size() ||
      (entry.comp_method == ZIP_CM_STORE
           ? entry.size != entry.comp_size
           : entry.size / kMaxExpansion > entry.comp_size))
    return makeCorruptError("bad size of " + quote(entry.name));
  return std::make_shared<MemberSource>(archive, entry);
}

llvm::Expected<std::vector<ZipMember>>
listZipMembers(std::shared_ptr<ByteSource> file) {
  auto archive = std::make_shared<Archive>(std::move(file));
  if (llvm::Error error = archive->open())
    return error;
  std::vector<ZipMember> members(zip_get_num_entries(archive->handle, 0));
  for (auto [index, member] : llvm::enumerate(members)) {
    zip_stat_t entry;
    if (zip_stat_index(archive->handle, index, ZIP_FL_ENC_RAW, &entry) != 0)
      return makeCorruptError("bad directory");
    member = {entry.name,
              [archive, entry] { return openMember(archive, entry); }};
  }
  return members;
}

} // namespace mlir::qgraph
