//===- NpzFuzzer.cpp - Fuzzing the .npz reader ----------------------------===//
//
// A mutated member rarely survives inflation and its CRC. So an input that is a
// .npy file goes into sound archives, which must read as the file itself does.
//
//===----------------------------------------------------------------------===//

#include "Formats/Tensors/TensorFile.h"
#include "Tensors.h"
#include "llvm/Support/EndianStream.h"

#include <zlib.h>

using namespace mlir;
using namespace mlir::qgraph;

static constexpr uint16_t kStored = 0, kDeflated = 8;

static std::string deflateBytes(StringRef bytes) {
  uLongf size = compressBound(bytes.size());
  std::string stream(size, '\0');
  check(compress2(reinterpret_cast<Bytef *>(stream.data()), &size,
                  bytes.bytes_begin(), bytes.size(), Z_BEST_SPEED) == Z_OK,
        "zlib compresses");
  // An archive has neither zlib's header nor its checksum.
  return stream.substr(2, size - 6);
}

static std::string makeArchive(StringRef member, uint16_t method) {
  constexpr StringLiteral kName = "x.npy";
  std::string data = method == kDeflated ? deflateBytes(member) : member.str();
  std::string archive;
  llvm::raw_string_ostream os(archive);
  llvm::support::endian::Writer writer(os, llvm::endianness::little);
  // Fields that the reader skips are 0.
  (os << kZipLocalHeader).write_zeros(26) << data;
  size_t directory = archive.size();
  (os << "PK\1\2").write_zeros(6);
  writer.write<uint16_t>(method);
  os.write_zeros(4);
  writer.write<uint32_t>(crc32_z(0, member.bytes_begin(), member.size()));
  writer.write<uint32_t>(data.size());
  writer.write<uint32_t>(member.size());
  writer.write<uint16_t>(kName.size());
  os.write_zeros(16) << kName;
  size_t end = archive.size();
  (os << kZipEnd).write_zeros(4);
  writer.write<uint16_t>({1, 1}); // Members on this disk, and in all.
  writer.write<uint32_t>(end - directory);
  writer.write<uint32_t>(directory);
  os.write_zeros(2);
  return archive;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  return mutateNpy(data, size, maxSize, seed);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  StringRef file = llvm::toStringRef(ArrayRef(data, size));
  std::string values = readTensors(file);
  if (!file.starts_with(kNpyMagic))
    return file.starts_with("PK") ? 0 : kIgnoreInput;
  for (uint16_t method : {kStored, kDeflated})
    check(readTensors(makeArchive(file, method)) == values,
          "a member reads as the file does");
  return 0;
}
