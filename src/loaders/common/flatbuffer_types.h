// The C++ types of a FlatBuffers schema's integers.
#pragma once

#include <flatbuffers/idl.h>

#include <cstdint>

#include "tensor/error.h"

namespace qref {

/// Calls work(T{}) with the C++ type of an integer, a bool, an enum or a union's type.
template <class Work>
auto with_integer_type(flatbuffers::BaseType type, Work&& work) {
  switch (type) {
    case flatbuffers::BASE_TYPE_CHAR: return work(std::int8_t{});
    case flatbuffers::BASE_TYPE_SHORT: return work(std::int16_t{});
    case flatbuffers::BASE_TYPE_USHORT: return work(std::uint16_t{});
    case flatbuffers::BASE_TYPE_INT: return work(std::int32_t{});
    case flatbuffers::BASE_TYPE_UINT: return work(std::uint32_t{});
    case flatbuffers::BASE_TYPE_LONG: return work(std::int64_t{});
    case flatbuffers::BASE_TYPE_ULONG: return work(std::uint64_t{});
    case flatbuffers::BASE_TYPE_UCHAR:
    case flatbuffers::BASE_TYPE_BOOL:
    case flatbuffers::BASE_TYPE_UTYPE: return work(std::uint8_t{});
    default: internal_error("FlatBuffers' base type {} was read as an integer", static_cast<int>(type));
  }
}

}  // namespace qref
