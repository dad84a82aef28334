// The forms that a file of a dump can have, and how to tell which one it has.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "qref/options.h"
#include "tensor/shape.h"

namespace qref {

enum class FileForm { npy, tensor_proto, raw, hex, decimal };

/// As a map's "form" spells it.
std::string_view name_of(FileForm form);
FileForm form_named(std::string_view name);

/// The form that the file's extension stands for, if it stands for one.
std::optional<FileForm> form_by_extension(const std::string& file);

/// What is known of a file before it is read.
struct ExpectedFile {
  std::optional<FileForm> form;  ///< If a map says.
  ElementType type = ElementType::undefined;
  std::optional<Shape> shape;       ///< If all of it is known.
  std::optional<Shape> open_shape;  ///< Otherwise the declared one, if the file has the tensor's layout.
};

struct FileContents {
  Tensor elements;
  bool states_shape = false;  ///< If not, the elements are a vector.
};

/// The form is the map's, or else that of the file's signature or extension, or else the only one in which its content
/// can be read. Where two remain, the error says how to settle it.
FileContents decode_dump_file(std::string_view bytes, const std::string& path, const ExpectedFile& expected,
                              const Limits& limits);

std::string encode_dump_file(const Tensor& tensor, FileForm form);

}  // namespace qref
