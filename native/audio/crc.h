#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace speechtok::audio {

/// The kind of checksum that FLAC and Ogg use: high bit first, starting from zero, nothing inverted.
template <typename Word, Word kPolynomial>
class Crc {
 public:
  void add(std::string_view bytes) {
    static constexpr auto kTable = table();
    for (const char byte : bytes) {
      value_ = static_cast<Word>(value_ << 8) ^ kTable[(value_ >> (kBits - 8)) ^ static_cast<uint8_t>(byte)];
    }
  }

  Word value() const { return value_; }

 private:
  static constexpr int kBits = 8 * sizeof(Word);

  static constexpr std::array<Word, 256> table() {
    std::array<Word, 256> remainders = {};
    for (unsigned byte = 0; byte < remainders.size(); ++byte) {
      auto word = static_cast<Word>(byte << (kBits - 8));
      for (int bit = 0; bit < 8; ++bit) word = static_cast<Word>(word << 1) ^ (word >> (kBits - 1) ? kPolynomial : 0);
      remainders[byte] = word;
    }
    return remainders;
  }

  Word value_ = 0;
};

}  // namespace speechtok::audio
