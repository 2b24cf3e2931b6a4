#pragma once

#include <algorithm>
#include <cstdlib>
#include <new>
#include <span>
#include <utility>

namespace speechtok {

/// A growing array of numbers. std::vector holds two copies while it grows, which for an hour of audio is hundreds of
/// megabytes; realloc moves large blocks by remapping their pages.
template <typename Number>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::span<const Number> values) { append(values); }
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { std::free(data_); }

  /// Adds `count` uninitialised elements and returns them.
  std::span<Number> extend(size_t count) {
    if (size_ + count > capacity_) {
      const size_t capacity = std::max(size_ + count, capacity_ + capacity_ / 2);
      void* moved = std::realloc(data_, capacity * sizeof(Number));
      if (moved == nullptr) throw std::bad_alloc();
      data_ = static_cast<Number*>(moved);
      capacity_ = capacity;
    }
    size_ += count;
    return span().last(count);
  }

  void append(std::span<const Number> values) { std::ranges::copy(values, extend(values.size()).begin()); }

  /// Keeps the first `count` elements and gives the rest of the memory back.
  void truncate(size_t count) {
    size_ = std::min(size_, count);
    if (size_ == 0) return;
    if (void* moved = std::realloc(data_, size_ * sizeof(Number))) {
      data_ = static_cast<Number*>(moved);
      capacity_ = size_;
    }
  }

  size_t size() const { return size_; }
  std::span<Number> span() { return {data_, size_}; }
  std::span<const Number> span() const { return {data_, size_}; }

 private:
  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  Number* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace speechtok
