// k-means: each frame gets its nearest centre. With several codebooks it is the residual quantizer of EnCodec.

#include "families/family.h"
#include "layers/residual_vq.h"

namespace speechtok {
namespace {

std::unique_ptr<Quantizer> load_kmeans(const ModelSpec& spec, const Target& target, int64_t /*input_width*/) {
  return std::make_unique<CodebookQuantizer>(Weights(spec, target));
}

}  // namespace

extern const Family kKMeans{.name = "kmeans", .quantizer = load_kmeans};

}  // namespace speechtok
