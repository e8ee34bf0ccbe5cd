//===- WeightsFormat.h - The layout of a weights file -----------*- C++ -*-===//
//
// A file is a WeightsHeader, a WeightsEntry for each constant, the constants,
// and the 8-byte Checksum of all that. Zeros pad the table and each constant to
// kWeightsAlignment. Constants lie in the table's order, and equal ones once.
// Numbers are little-endian.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_DEPLOY_WEIGHTSFORMAT_H
#define QRT_DEPLOY_WEIGHTSFORMAT_H

#include <array>
#include <cstddef>
#include <cstdint>

namespace qrt::deploy {

constexpr std::array<char, 8> kWeightsMagic = {'Q', 'G', 'R', 'A',
                                               'P', 'H', 'W', '\n'};
constexpr uint32_t kWeightsVersion = 1;
constexpr size_t kWeightsAlignment = 64;

/// Every version starts with the magic and the version.
struct WeightsHeader {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t count;
  uint64_t fileSize;
};

struct WeightsEntry {
  uint64_t offset;
  uint64_t size;
};

} // namespace qrt::deploy

#endif // QRT_DEPLOY_WEIGHTSFORMAT_H
