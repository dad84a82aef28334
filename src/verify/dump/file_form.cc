#include "verify/dump/file_form.h"

#include <algorithm>
#include <filesystem>

#include "api/recognize.h"
#include "api/tensor_files.h"
#include "io/decimal.h"
#include "io/hex.h"
#include "io/npy.h"
#include "io/text_tensor.h"
#include "qref/files.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref {
namespace {

struct FormRow {
  FileForm form;
  std::string_view name;
  std::string_view extensions;
};

constexpr FormRow kForms[] = {
    {FileForm::npy, "npy", ".npy"},
    {FileForm::tensor_proto, "tensor-proto", ".pb"},
    {FileForm::raw, "raw", ".bin .raw"},
    {FileForm::hex, "hex", ".hex .mem"},
    {FileForm::decimal, "decimal", ".csv .tsv .dec"},
};

std::string extension_of(const std::string& file) {
  return lower_case(std::filesystem::path(file).extension().string());
}

// Whether the bytes are lines of ASCII, or nothing but the characters of `count` numbers.
bool reads_as_numbers(std::string_view bytes, Dim count) {
  if (bytes.empty() || !is_text(bytes)) return false;
  if (bytes.ends_with('\n')) return std::ranges::all_of(bytes, [](unsigned char c) { return c < 0x7f; });
  return bytes.find_first_not_of("0123456789abcdefABCDEFx+-.,;[] \t\r\n") == std::string_view::npos &&
         (count == 1 || bytes.find_first_of(",; \t\n") != std::string_view::npos);
}

class DumpFile {
 public:
  DumpFile(std::string_view bytes, const std::string& path, const ExpectedFile& expected, const Limits& limits)
      : path_(path), expected_(expected), limits_(limits), bytes_(bytes) {}

  FileContents read() const {
    if (expected_.form) return read_as(*expected_.form);
    if (is_npy(bytes_) || expected_.type == ElementType::undefined) return read_as(FileForm::npy);
    const std::optional<FileForm> named = form_by_extension(path_);
    if (named == FileForm::raw && has_raw_size()) return read_as(FileForm::raw);
    if (is_text(bytes_) && has_hex_signature(bytes_, expected_.type)) return read_as(FileForm::hex);
    if (extension_of(path_) != ".hex" && named != FileForm::decimal && looks_like_bits(bytes_, expected_.type))
      usage_error("its words look like bits, as $writememb writes them: use $writememh, and name the file .hex");
    // People give the extension .bin to files of every form.
    if (named && named != FileForm::raw) return read_as(*named);
    if (extension_of(path_) == ".txt" && is_text(bytes_)) return read_text(Base::unknown);
    return expected_.shape && has_raw_size() ? read_raw_unless_in_doubt() : read_what_is_not_raw();
  }

 private:
  Dim element_bytes() const { return static_cast<Dim>(element_size(expected_.type)); }
  bool fits(const Result<Tensor>& read) const { return read.ok() && read->size() == element_count(*expected_.shape); }

  bool has_raw_size() const {
    return expected_.shape ? std::ssize(bytes_) == element_count(*expected_.shape) * element_bytes()
                           : std::ssize(bytes_) % element_bytes() == 0;
  }

  std::string raw_size_fault() const {
    if (!expected_.shape) return text("{} bytes, expected a multiple of {}", bytes_.size(), element_bytes());
    const Dim count = element_count(*expected_.shape);
    return text("{} bytes, expected {} for {} elements of {}", bytes_.size(), count * element_bytes(), count,
                expected_.type);
  }

  void refuse_mishap() const {
    const std::string mishap = known_mishap(bytes_);
    const bool rightly_empty = bytes_.empty() && expected_.shape && element_count(*expected_.shape) == 0;
    if (!mishap.empty() && !rightly_empty) usage_error("{}", mishap);
  }

  FileContents read_as(FileForm form) const {
    if (form == FileForm::npy || form == FileForm::tensor_proto)
      return {unwrap(decode_tensor(bytes_, path_, limits_)), true};
    if (expected_.type == ElementType::undefined) usage_error("its type is not known: give it in a map");
    if (form != FileForm::raw) return read_text(form == FileForm::hex ? Base::hex : Base::decimal);
    if (!has_raw_size()) usage_error("as raw data it has {}", raw_size_fault());
    const Shape flat{std::ssize(bytes_) / element_bytes()};
    const Tensor stored = unwrap(Tensor::copy(expected_.type, flat, bytes_.data(), bytes_.size()));
    return {unpack(expected_.type, flat, pack(stored))};  // Whatever the spare bits of a narrow type hold.
  }

  FileContents read_text(Base base) const {
    refuse_mishap();
    if (!is_text(bytes_))
      usage_error("it is not text: if it holds raw data, name it .bin or give its \"form\" in a map");
    const std::optional<Shape>& shape = expected_.shape ? expected_.shape : expected_.open_shape;
    return {decode_text(bytes_, expected_.type, base, shape), has_hex_signature(bytes_, expected_.type)};
  }

  // Any bytes of the right size are raw data, so they are taken for that only if they are nothing else.
  FileContents read_raw_unless_in_doubt() const {
    const auto refuse = [](std::string_view other, std::string_view extension) {
      usage_error("it could be raw data or {}: name the file .bin or {}, or give its \"form\" in a map", other,
                  extension);
    };
    if (reads_as_numbers(bytes_, element_count(*expected_.shape))) refuse("text", ".txt");
    if (fits(decode_tensor(bytes_, path_, limits_))) refuse("a TensorProto", ".pb");
    return read_as(FileForm::raw);
  }

  FileContents read_what_is_not_raw() const {
    refuse_mishap();
    if (is_text(bytes_)) return read_text(Base::unknown);
    Result<Tensor> proto = decode_tensor(bytes_, path_, limits_);
    if (proto.ok() || proto.status().verdict == Verdict::internal || proto.status().limit != Limit::none)
      return {unwrap(std::move(proto)), true};
    if (has_raw_size()) usage_error("it is no .npy, text or TensorProto file: if it holds raw data, name it .bin");
    usage_error("it is no .npy, text or TensorProto file, and as raw data it has {}", raw_size_fault());
  }

  const std::string& path_;
  const ExpectedFile& expected_;
  const Limits& limits_;
  std::string_view bytes_;
};

}  // namespace

std::string_view name_of(FileForm form) { return std::ranges::find(kForms, form, &FormRow::form)->name; }

FileForm form_named(std::string_view name) {
  std::vector<std::string> names;
  for (const FormRow& row : kForms) {
    if (row.name == name) return row.form;
    names.emplace_back(row.name);
  }
  usage_error("the form is \"{}\", expected one of: {}", name, names);
}

std::optional<FileForm> form_by_extension(const std::string& file) {
  const std::string extension = extension_of(file);
  for (const FormRow& row : kForms) {
    if (std::ranges::count(split_words(row.extensions), extension) > 0) return row.form;
  }
  return std::nullopt;
}

FileContents decode_dump_file(std::string_view bytes, const std::string& path, const ExpectedFile& expected,
                              const Limits& limits) {
  return DumpFile(bytes, path, expected, limits).read();
}

std::string encode_dump_file(const Tensor& tensor, FileForm form) {
  switch (form) {
    case FileForm::npy: return encode_npy(tensor);
    case FileForm::raw: return tensor.size() == 0 ? "" : std::string(tensor.data<char>(), tensor.byte_size());
    case FileForm::hex: return encode_hex(tensor);
    case FileForm::decimal: return encode_decimal(tensor);
    case FileForm::tensor_proto: break;
  }
  usage_error("a dump is not written as TensorProto files: give the map another \"form\"");
}

}  // namespace qref
