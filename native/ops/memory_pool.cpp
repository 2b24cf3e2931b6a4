#include "ops/memory_pool.h"

#include <c10/core/CPUAllocator.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <mutex>

namespace speechtok::ops {
namespace {

constexpr size_t kSmallestPooled = size_t{128} << 10;
constexpr size_t kMostIdleBytes = size_t{256} << 20;
constexpr size_t kPage = size_t{4} << 10;
constexpr size_t kHugePage = size_t{2} << 20;

/// Lies just before each block's data. Its size is also the alignment that libtorch expects.
struct alignas(64) Header {
  size_t pooled_bytes;  // 0 for a small block, which is malloc's.
};

/// Four sizes to an octave, so that batches of nearly the same length share their blocks.
size_t size_class(size_t bytes) {
  const size_t step = std::max(kPage, std::bit_floor(bytes) / 4);
  return (bytes + step - 1) / step * step;
}

/// Maps the header's page and `bytes` of data. The data starts on a huge page, which spares the matrix products
/// most of their TLB misses.
Header* map_block(size_t bytes) {
  const size_t mapped = kPage + bytes + kHugePage;
  void* area = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (area == MAP_FAILED) return nullptr;
  char* start = static_cast<char*>(area);
  const size_t lead = (kHugePage - (reinterpret_cast<uintptr_t>(start) + kPage) % kHugePage) % kHugePage;
  char* data = start + lead + kPage;
  if (lead > 0) munmap(start, lead);
  munmap(data + bytes, kHugePage - lead);
#ifdef MADV_HUGEPAGE
  madvise(data, bytes, MADV_HUGEPAGE);
#endif
  return new (data - sizeof(Header)) Header{bytes};
}

void unmap_block(Header* block) {
  munmap(reinterpret_cast<char*>(block + 1) - kPage, kPage + block->pooled_bytes);
}

class Pool final : public c10::Allocator {
 public:
  /// Never destroyed: libtorch frees tensors while the process exits.
  static Pool& instance() {
    static auto* pool = new Pool;
    return *pool;
  }

  c10::DataPtr allocate(size_t bytes) override {
    if (bytes == 0) return {nullptr, nullptr, &release, c10::kCPU};
    Header* block = bytes < kSmallestPooled ? small_block(bytes) : large_block(size_class(bytes));
    TORCH_CHECK_WITH(OutOfMemoryError, block != nullptr, "out of memory: the system refused ", bytes, " bytes");
    return {block + 1, block + 1, &release, c10::kCPU};
  }

  c10::DeleterFnPtr raw_deleter() const override { return &release; }

  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }

  void shrink_to(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    for (; idle_bytes_ > bytes; idle_.pop_back()) {
      idle_bytes_ -= idle_.back()->pooled_bytes;
      unmap_block(idle_.back());
    }
  }

 private:
  static Header* small_block(size_t bytes) {
    void* area = nullptr;
    return posix_memalign(&area, alignof(Header), sizeof(Header) + bytes) == 0 ? new (area) Header{0} : nullptr;
  }

  Header* large_block(size_t bytes) {
    {
      const std::scoped_lock lock(mutex_);
      // A block that is somewhat too large will do, since the system must clear every page of a new one.
      const auto waste = [bytes](const Header* block) {
        return block->pooled_bytes < bytes ? SIZE_MAX : block->pooled_bytes - bytes;
      };
      const auto found = std::ranges::min_element(idle_, {}, waste);
      if (found != idle_.end() && waste(*found) <= bytes) {
        Header* block = *found;
        idle_.erase(found);
        idle_bytes_ -= block->pooled_bytes;
        return block;
      }
    }
    return map_block(bytes);
  }

  void keep(Header* block) {
    {
      const std::scoped_lock lock(mutex_);
      idle_.push_front(block);
      idle_bytes_ += block->pooled_bytes;
    }
    shrink_to(kMostIdleBytes);
  }

  static void release(void* data) {
    if (data == nullptr) return;
    Header* block = static_cast<Header*>(data) - 1;
    if (block->pooled_bytes == 0) {
      std::free(block);
    } else {
      instance().keep(block);
    }
  }

  std::mutex mutex_;
  std::deque<Header*> idle_;  // The latest first: it is the likeliest to be in the cache still.
  size_t idle_bytes_ = 0;
};

}  // namespace

void install_memory_pool() {
  c10::SetCPUAllocator(&Pool::instance(), /*priority=*/1);
}

void drain_memory_pool() {
  Pool::instance().shrink_to(0);
}

}  // namespace speechtok::ops
