#include "tensor/elements.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <new>
#include <numeric>

#include "tensor/error.h"
#include "tensor/float_format.h"
#include "tensor/huge_pages.h"

#ifndef __has_feature
#define __has_feature(name) 0  // NOLINT(bugprone-reserved-identifier): GCC lacks it before version 14.
#endif

namespace qref {
namespace {

using enum ElementType;

constexpr std::align_val_t kAlignment{64};

// Calls work(Word{}) with the unsigned integer of the type's size in memory.
template <class Work>
void with_word(ElementType type, Work&& work) {
  switch (element_size(type)) {
    case 1: return work(std::uint8_t{});
    case 2: return work(std::uint16_t{});
    case 4: return work(std::uint32_t{});
    case 8: return work(std::uint64_t{});
    default: invalid("a required operand is absent");
  }
}

// The low bits of `bits` as a value of an integer type or bool, sign-extended to 64 bits if the type is signed.
class Extender {
 public:
  explicit Extender(ElementType type)
      : spare_(64 - bit_width(type)), is_signed_(is_signed_integer(type)), is_bool_(type == boolean) {}

  std::uint64_t operator()(std::uint64_t bits) const {
    if (is_bool_) return bits != 0 ? 1 : 0;
    return is_signed_ ? static_cast<std::int64_t>(bits << spare_) >> spare_ : (bits << spare_) >> spare_;
  }

 private:
  int spare_;
  bool is_signed_;
  bool is_bool_;
};

std::uint64_t integer_bits(std::int64_t value) { return value; }
std::uint64_t integer_bits(std::uint64_t value) { return value; }
std::uint64_t integer_bits(double value) {
  if (value >= 0x1p64) return std::numeric_limits<std::uint64_t>::max();
  if (value >= 0) return static_cast<std::uint64_t>(value);
  return std::isnan(value) ? 0 : static_cast<std::int64_t>(std::max(value, -0x1p63));
}

// The bits that an element takes in a file.
int packed_bits(ElementType type) { return type == boolean ? 8 : bit_width(type); }

Tensor sized_for(ElementType type, Shape shape, std::size_t count) {
  require(std::cmp_equal(count, element_count(shape)), "there are {} values, expected {} for shape {}", count,
          element_count(shape), shape);
  return allocate(type, std::move(shape));
}

// glibc cuts an aligned block out of a larger one, so the hole that it leaves is too small for the next of its size,
// and memory would grow with each sample of a data set. AddressSanitizer must see the exact ends, and has its own heap.
std::shared_ptr<void> aligned_block(std::size_t bytes) {
#if __has_feature(address_sanitizer) || defined(__SANITIZE_ADDRESS__)
  return {::operator new(bytes, kAlignment), [](void* block) { ::operator delete(block, kAlignment); }};
#else
  constexpr auto kBoundary = static_cast<std::size_t>(kAlignment);
  // Lowerings make many scalars, so one of those shares an allocation with its count of owners.
  using Scalar = std::array<std::byte, kBoundary + sizeof(std::int64_t)>;
  std::size_t room = bytes + kBoundary;
  const std::shared_ptr<void> block =
      room <= sizeof(Scalar)
          ? std::make_shared<Scalar>()
          : std::shared_ptr<void>(::operator new(room), [](void* whole) { ::operator delete(whole); });
  void* start = block.get();
  return {block, std::align(kBoundary, bytes, start, room)};
#endif
}

}  // namespace

Tensor allocate(ElementType type, Shape shape) {
  const Dim bytes = checked_multiply(element_count(shape), static_cast<Dim>(element_size(type)));
  if (!std::in_range<std::ptrdiff_t>(bytes)) throw std::bad_alloc();
  std::shared_ptr<void> memory = aligned_block(bytes);
  prefer_huge_pages(memory.get(), bytes);
  return {type, std::move(shape), std::move(memory)};
}

Tensor reshaped(const Tensor& tensor, Shape shape) {
  require(element_count(shape) == tensor.size(), "shape {} has {} elements, expected the {} of shape {}", shape,
          element_count(shape), tensor.size(), tensor.shape());
  return {tensor.type(), std::move(shape), tensor.storage()};
}

Tensor cloned(const Tensor& tensor) {
  if (!tensor) return {};
  Tensor copy = allocate(tensor.type(), tensor.shape());
  std::copy_n(tensor.data<std::byte>(), tensor.byte_size(), writable(copy));
  return copy;
}

bool identical(const Tensor& a, const Tensor& b) {
  return a.type() == b.type() && a.shape() == b.shape() &&
         (a.byte_size() == 0 || std::memcmp(a.data(), b.data(), a.byte_size()) == 0);
}

template <class T>
std::vector<T> widen(const Tensor& tensor) {
  const ElementType type = tensor.type();
  const Dim size = tensor.size();
  if constexpr (std::is_floating_point_v<T>) {
    if (type == float32) return {tensor.data<float>(), tensor.data<float>() + size};
    if (type == float64) return {tensor.data<double>(), tensor.data<double>() + size};
  } else {
    require(!is_float(type), "an operand has type {}, expected an integer", type);
  }
  std::vector<T> values(size);
  with_word(type, [&]<class Word>(Word) {
    const Word* words = tensor.data<Word>();
    if (is_float(type)) {
      for (Dim i = 0; i < size; ++i) values[i] = static_cast<T>(decode_float(type, words[i]));
    } else if (is_signed_integer(type)) {
      for (Dim i = 0; i < size; ++i) values[i] = static_cast<T>(static_cast<std::make_signed_t<Word>>(words[i]));
    } else {
      for (Dim i = 0; i < size; ++i) values[i] = static_cast<T>(words[i]);
    }
  });
  return values;
}

template <class T>
std::vector<T> widen(const Tensor& tensor, const Shape& shape) {
  const Dim size = element_count(shape);
  if (!tensor || size == 0) return std::vector<T>(size);
  if (tensor.size() == 1) return std::vector<T>(size, widen<T>(tensor)[0]);
  if (tensor.size() == size) return widen<T>(tensor);
  const Tensor stretched = allocate(tensor.type(), shape);
  copy_strided(tensor, 0, broadcast_strides(tensor.shape(), stretched.rank()), stretched);
  return widen<T>(stretched);
}

template <class T>
void narrow(const std::vector<T>& values, const Tensor& out) {
  const ElementType type = out.type();
  const Dim size = out.size();
  if (type == float32) {
    auto* floats = writable<float>(out);
    for (Dim i = 0; i < size; ++i) {
      floats[i] = std::isnan(values[i]) ? std::numeric_limits<float>::quiet_NaN() : static_cast<float>(values[i]);
    }
  } else if (type == float64) {
    auto* doubles = writable<double>(out);
    for (Dim i = 0; i < size; ++i) {
      doubles[i] = std::isnan(values[i]) ? std::numeric_limits<double>::quiet_NaN() : static_cast<double>(values[i]);
    }
  } else {
    with_word(type, [&]<class Word>(Word) {
      Word* words = writable<Word>(out);
      if (is_float(type)) {
        for (Dim i = 0; i < size; ++i) words[i] = static_cast<Word>(encode_float(type, static_cast<double>(values[i])));
      } else {
        const Extender extend(type);
        for (Dim i = 0; i < size; ++i) words[i] = static_cast<Word>(extend(integer_bits(values[i])));
      }
    });
  }
}

template std::vector<double> widen(const Tensor&);
template std::vector<std::int64_t> widen(const Tensor&);
template std::vector<std::uint64_t> widen(const Tensor&);
template std::vector<double> widen(const Tensor&, const Shape&);
template std::vector<std::int64_t> widen(const Tensor&, const Shape&);
template std::vector<std::uint64_t> widen(const Tensor&, const Shape&);
template void narrow(const std::vector<double>&, const Tensor&);
template void narrow(const std::vector<std::int64_t>&, const Tensor&);
template void narrow(const std::vector<std::uint64_t>&, const Tensor&);

Tensor tensor_of_integers(ElementType type, Shape shape, const std::vector<std::int64_t>& values) {
  Tensor tensor = sized_for(type, std::move(shape), values.size());
  narrow(values, tensor);
  return tensor;
}

Tensor tensor_of_floats(ElementType type, Shape shape, const std::vector<double>& values) {
  Tensor tensor = sized_for(type, std::move(shape), values.size());
  narrow(values, tensor);
  return tensor;
}

Dim packed_size(ElementType type, const Shape& shape) {
  return checked_add(checked_multiply(element_count(shape), packed_bits(type)), 7) / 8;
}

static_assert(std::endian::native == std::endian::little, "tensors in memory are read as they are in files");

Tensor unpack(ElementType type, Shape shape, std::string_view bytes) {
  const Dim needed = packed_size(type, shape);
  require(std::ssize(bytes) >= needed, "the data has {} bytes, expected {} for {} {}", bytes.size(), needed, type,
          shape);
  Tensor tensor = allocate(type, std::move(shape));
  const int bits = bit_width(type);
  if (std::cmp_equal(bits, 8 * element_size(type))) {
    std::copy_n(bytes.data(), needed, writable<char>(tensor));
    return tensor;
  }
  with_word(type, [&]<class Word>(Word) {
    const Extender extend(type);
    const int stride = packed_bits(type);
    for (Dim i = 0; i < tensor.size(); ++i) {
      std::uint64_t field = 0;
      const Dim offset = i * stride % 8;
      std::memcpy(&field, bytes.data() + i * stride / 8, (offset + stride + 7) / 8);
      writable<Word>(tensor)[i] = static_cast<Word>(extend(field >> offset));
    }
  });
  return tensor;
}

std::string pack(const Tensor& tensor) {
  std::string bytes(packed_size(tensor.type(), tensor.shape()), '\0');
  const int bits = packed_bits(tensor.type());
  const std::size_t size = element_size(tensor.type());
  for (Dim i = 0; i < tensor.size(); ++i) {
    const char* element = tensor.data<char>() + i * size;
    if (bits >= 8) {
      std::memcpy(&bytes[i * bits / 8], element, bits / 8);
    } else {
      const Dim first = i * bits / 8;
      const int field = (*element & ((1 << bits) - 1)) << (i * bits % 8);
      bytes[first] = static_cast<char>(bytes[first] | field);
      if (field > 0xff) bytes[first + 1] = static_cast<char>(field >> 8);  // A 6-bit element can straddle two bytes.
    }
  }
  return bytes;
}

void copy_strided(const Tensor& x, Dim offset, const Dims& strides, const Tensor& out) {
  if (out.size() == 0) return;
  const Dim row_length = out.rank() == 0 ? 1 : out.shape().back();
  const Dim step = out.rank() == 0 ? 0 : strides.back();
  with_word(x.type(), [&]<class Word>(Word) {
    Word* to = writable<Word>(out);
    Dims row(std::max<Dim>(out.rank() - 1, 0));
    do {
      const Word* from = x.data<Word>() + std::inner_product(row.begin(), row.end(), strides.begin(), offset);
      for (Dim i = 0; i < row_length; ++i) *to++ = from[i * step];
    } while (advance(row, out.shape()));
  });
}

}  // namespace qref
