// Stands in the encoder's place in an engine whose inputs are features already.

#include "families/family.h"

namespace speechtok {
namespace {

class Identity final : public Encoder {
 public:
  explicit Identity(int64_t width) : width_(width) {}

  EncoderTraits traits() const override {
    return {.sample_rate = 1, .hop = width_, .min_samples = width_, .width = width_};
  }

  Packed encode(const Packed& chunks, std::span<Cursor> /*cursors*/) const override {
    return chunks.in_rows_of(width_);
  }

 private:
  int64_t width_;
};

std::unique_ptr<Encoder> load_identity(const ModelSpec& spec, const Target& /*target*/) {
  return std::make_unique<Identity>(spec.settings.integer("width"));
}

}  // namespace

extern const Family kIdentity{.name = "identity", .encoder = load_identity};

}  // namespace speechtok
