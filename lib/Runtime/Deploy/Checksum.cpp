//===- Checksum.cpp - The checksum of a weights file ----------------------===//

#include "Deploy/WeightsFormat.h"

#include <cstring>

using namespace qrt::deploy;

static constexpr uint64_t kPrime1 = 0x9E3779B185EBCA87,
                          kPrime2 = 0xC2B2AE3D27D4EB4F,
                          kPrime3 = 0x165667B19E3779F9,
                          kPrime4 = 0x85EBCA77C2B2AE63;

static uint64_t rotate(uint64_t x, int bits) {
  return x << bits | x >> (64 - bits);
}

static uint64_t mix(uint64_t lane, uint64_t word) {
  return rotate(lane + word * kPrime2, 31) * kPrime1;
}

Checksum::Checksum() : lanes{kPrime1 + kPrime2, kPrime2, 0, -kPrime1} {}

void Checksum::add(const char *data, size_t size) {
  std::array<uint64_t, 4> state = lanes;
  for (const char *end = data + size; data < end;) {
    for (uint64_t &lane : state) {
      uint64_t word;
      std::memcpy(&word, data, sizeof(word));
      lane = mix(lane, word);
      data += sizeof(word);
    }
  }
  lanes = state;
  length += size;
}

uint64_t Checksum::finish() const {
  uint64_t hash = rotate(lanes[0], 1) + rotate(lanes[1], 7) +
                  rotate(lanes[2], 12) + rotate(lanes[3], 18);
  for (uint64_t lane : lanes)
    hash = (hash ^ mix(0, lane)) * kPrime1 + kPrime4;
  hash += length;
  hash = (hash ^ hash >> 33) * kPrime2;
  hash = (hash ^ hash >> 29) * kPrime3;
  return hash ^ hash >> 32;
}
