#include "loaders/common/flatbuffer_json.h"

#include <flatbuffers/idl.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <map>

#include "loaders/common/flatbuffer_types.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref {
namespace {

namespace fb = flatbuffers;

class Tokens {
 public:
  explicit Tokens(std::string_view json) : json_(json) { rewind(0); }

  /// Empty at the end.
  std::string_view peek() const { return json_.substr(at_, length_); }
  std::size_t position() const { return at_; }

  /// Goes to the first token from `position` on.
  void rewind(std::size_t position) {
    for (at_ = position; at_ < json_.size(); at_ += length_) {
      length_ = token_length(json_.substr(at_));
      const char first = json_[at_];
      const bool is_comment = first == '/' && length_ > 1;
      if (!is_comment && first != ' ' && first != '\n' && first != '\r' && first != '\t') return;
    }
    length_ = 0;
  }

  void advance() { rewind(at_ + length_); }

  bool accept(std::string_view token) {
    if (peek() != token) return false;
    advance();
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) unexpected(text("\"{}\"", token));
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    refuse(at_, text("found {}, expected {}", peek().empty() ? "the end of the text" : peek().substr(0, 40), wanted));
  }

  [[noreturn]] void refuse(std::size_t position, std::string reason) const {
    const bool is_last_token = at_ + length_ == json_.size() && peek() != "}";
    if (open_lists_ > 0 && is_last_token) reason = kEndsTooSoon;
    const std::string_view before = json_.substr(0, position);
    const auto line = static_cast<int>(std::ranges::count(before, '\n') + 1);
    fail(Verdict::invalid, std::move(reason), {line, static_cast<int>(position - (before.rfind('\n') + 1) + 1)});
  }

  /// The contents of a string in either kind of quotes.
  std::string string() {
    if (!at_string()) unexpected("a string");
    const char quote = peek()[0];
    std::string_view rest = peek().substr(1);
    std::string contents;
    while (!rest.starts_with(quote)) {
      if (rest.empty() || static_cast<unsigned char>(rest[0]) < ' ') refuse(at_, "a string is not closed on its line");
      const char c = rest[0];
      rest.remove_prefix(1);
      c == '\\' ? unescape(rest, contents) : contents.push_back(c);
    }
    advance();
    return contents;
  }

  /// A key, number or enumerator, which may stand in quotes.
  std::string word(std::string_view wanted) {
    if (at_string()) return string();
    const std::size_t start = at_;
    if (peek() == "-" || peek() == "+") advance();
    if (peek().empty() || !is_word_character(peek()[0])) unexpected(wanted);
    std::string bare(json_.substr(start, at_ + length_ - start));
    advance();
    return bare;
  }

  /// The float32 that is nearest to a decimal number.
  float real() {
    float value = 0;
    const auto [end, error] = std::from_chars(json_.data() + at_, json_.data() + json_.size(), value);
    if (error != std::errc()) unexpected("a float32");
    rewind(static_cast<std::size_t>(end - json_.data()));
    return value;
  }

  /// Calls `entry` at each of a list's entries. A comma may follow the last.
  template <class Entry>
  void list(std::string_view open, std::string_view close, Entry entry) {
    expect(open);
    ++open_lists_;
    while (!accept(close)) {
      entry();
      if (peek() != close) expect(",");
    }
    --open_lists_;
  }

  void skip_value() {
    std::size_t depth = 0;
    do {
      const bool opens = peek() == "{" || peek() == "[";
      if (depth == 0 && !opens) return static_cast<void>(word("a value"));
      if (peek().empty()) unexpected("a closing bracket");
      if (opens) ++depth;
      if (peek() == "}" || peek() == "]") --depth;
      advance();
    } while (depth > 0);
  }

 private:
  bool at_string() const { return peek().starts_with('"') || peek().starts_with('\''); }

  std::uint32_t hexadecimal(std::string_view& rest, std::string_view marker, std::size_t count) const {
    std::uint32_t value = 0;
    const std::size_t length = marker.size() + count;
    if (!rest.starts_with(marker) || rest.size() < length ||
        std::from_chars(&rest[marker.size()], rest.data() + length, value, 16).ptr != rest.data() + length) {
      refuse(at_, "a string has a bad escape");
    }
    rest.remove_prefix(length);
    return value;
  }

  // `rest` starts after the backslash.
  void unescape(std::string_view& rest, std::string& contents) const {
    constexpr std::string_view kLetters = "bfnrt\"'\\/";
    constexpr std::string_view kMeanings = "\b\f\n\r\t\"'\\/";
    if (const std::size_t found = rest.empty() ? kLetters.size() : kLetters.find(rest[0]); found < kLetters.size()) {
      rest.remove_prefix(1);
      return contents.push_back(kMeanings[found]);
    }
    if (rest.starts_with('x')) return contents.push_back(static_cast<char>(hexadecimal(rest, "x", 2)));
    std::uint32_t code = hexadecimal(rest, "u", 4);
    if (0xD800 <= code && code < 0xE000) {
      const std::uint32_t low = hexadecimal(rest, "\\u", 4);
      if (code >= 0xDC00 || low < 0xDC00 || low >= 0xE000) refuse(at_, "a string has an unpaired surrogate");
      code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
    }
    fb::ToUTF8(code, &contents);
  }

  std::string_view json_;
  std::size_t at_ = 0;
  std::size_t length_ = 0;
  int open_lists_ = 0;
};

class Translator {
 public:
  Translator(fb::Parser& parser, std::string_view json) : tokens_(json), builder_(parser.builder_) {}

  void root(const fb::StructDef& type, const std::string& identifier) {
    builder_.DedupVtables(false);  // That search is quadratic.
    builder_.Finish(fb::Offset<fb::Table>(table(type)), identifier.empty() ? nullptr : identifier.c_str());
    if (!tokens_.peek().empty()) tokens_.unexpected("the end of the text");
  }

 private:
  /// A scalar's bits, or an offset in the buffer.
  using Slot = std::uint64_t;

  template <class T>
  T scalar(const fb::Type& type) {
    const std::size_t start = tokens_.position();
    const std::string word = tokens_.word("a number");
    if (type.base_type == fb::BASE_TYPE_BOOL && (word == "true" || word == "false")) return word == "true";
    std::string_view digits = word;
    const bool negative = digits.starts_with('-');
    if (negative || digits.starts_with('+')) digits.remove_prefix(1);
    const bool is_hex = digits.starts_with("0x") || digits.starts_with("0X");
    if (is_hex) digits.remove_prefix(2);
    std::uint64_t magnitude = 0;
    const char* last = digits.data() + digits.size();
    const auto [end, error] = std::from_chars(digits.data(), last, magnitude, is_hex ? 16 : 10);
    if (error == std::errc::invalid_argument && type.enum_def != nullptr) {
      if (const fb::EnumVal* known = type.enum_def->Lookup(word)) return static_cast<T>(known->GetAsInt64());
      tokens_.refuse(start, text("unknown enum value: {}", word));
    }
    using Range = std::numeric_limits<T>;
    const std::uint64_t most = negative ? 0 - static_cast<std::uint64_t>(Range::min()) : Range::max();
    if (error != std::errc() || end != last || magnitude > most) {
      tokens_.refuse(start, text("found {}, expected an integer from {} to {}", word, +Range::min(), +Range::max()));
    }
    return static_cast<T>(negative ? 0 - magnitude : magnitude);
  }

  void make_room(std::size_t bytes) const {
    constexpr std::uint64_t kMostBytes = INT32_MAX - 4096;  // The rest is for a table and its padding.
    if (std::uint64_t{builder_.GetSize()} + bytes > kMostBytes) unsupported("the model is too large for a FlatBuffer");
  }

  template <class T, class Read>
  fb::uoffset_t vector_of(Read read, std::size_t alignment = 1) {
    std::vector<T> elements;
    tokens_.list("[", "]", [&] { elements.push_back(read()); });
    make_room(elements.size() * sizeof(T));
    builder_.ForceVectorAlignment(elements.size(), sizeof(T), alignment);
    return builder_.CreateVector(elements).o;
  }

  fb::uoffset_t vector(const fb::Type& element) {
    if (!fb::IsScalar(element.base_type)) {
      return vector_of<fb::Offset<void>>([&] { return static_cast<fb::uoffset_t>(value(element)); });
    }
    if (element.base_type == fb::BASE_TYPE_FLOAT) return vector_of<float>([&] { return tokens_.real(); });
    // Readers use a vector of bytes in place, as elements of any type.
    const std::size_t alignment = element.base_type == fb::BASE_TYPE_UCHAR ? 16 : 1;
    return with_integer_type(element.base_type,
                             [&]<class T>(T) { return vector_of<T>([&] { return scalar<T>(element); }, alignment); });
  }

  Slot value(const fb::Type& type) {
    if (type.base_type == fb::BASE_TYPE_VECTOR) return vector(type.VectorType());
    if (type.base_type == fb::BASE_TYPE_STRUCT) return table(*type.struct_def);
    if (type.base_type == fb::BASE_TYPE_FLOAT) return std::bit_cast<std::uint32_t>(tokens_.real());
    if (type.base_type != fb::BASE_TYPE_STRING) {
      return with_integer_type(type.base_type, [&]<class T>(T) { return static_cast<Slot>(scalar<T>(type)); });
    }
    const std::string contents = tokens_.string();
    make_room(contents.size());
    return builder_.CreateString(contents).o;
  }

  /// By their places in the table.
  using Slots = std::map<fb::voffset_t, Slot>;

  // A union's type may follow it, so it is read last. Until then its slot holds its position in the text.
  void read_union(const fb::FieldDef& field, Slots& slots) {
    Slot& slot = slots.at(field.value.offset);
    const auto start = static_cast<std::size_t>(slot);
    const auto tag = slots.find(field.value.offset - sizeof(fb::voffset_t));
    const fb::EnumVal* member =
        tag == slots.end() ? nullptr : field.value.type.enum_def->ReverseLookup(static_cast<Dim>(tag->second), true);
    if (member == nullptr) tokens_.refuse(start, text("{0} has no known {0}_type beside it", field.name));
    const std::size_t resume = tokens_.position();
    tokens_.rewind(start);
    slot = table(*member->union_type.struct_def);
    tokens_.rewind(resume);
  }

  void read_field(const fb::StructDef& type, Slots& slots) {
    const std::size_t start = tokens_.position();
    const std::string name = tokens_.word("a field's name");
    tokens_.expect(":");
    const fb::FieldDef* field = type.fields.Lookup(name);
    if (field == nullptr) {
      if (type.attributes.Lookup("partial") != nullptr || name == "$schema") return tokens_.skip_value();
      tokens_.refuse(start, text("unknown field: {}", name));
    }
    if (tokens_.accept("null")) return;
    const bool is_union = field->value.type.base_type == fb::BASE_TYPE_UNION;
    if (!slots.emplace(field->value.offset, is_union ? tokens_.position() : value(field->value.type)).second) {
      tokens_.refuse(start, text("the field {} is given twice", name));
    }
    if (is_union) tokens_.skip_value();
  }

  fb::uoffset_t table(const fb::StructDef& type) {
    const std::size_t start = tokens_.position();
    Slots slots;
    tokens_.list("{", "}", [&] { read_field(type, slots); });
    for (const fb::FieldDef* field : type.fields.vec) {
      if (!slots.contains(field->value.offset)) {
        if (field->IsRequired()) tokens_.refuse(start, text("the required field {} is missing", field->name));
      } else if (field->value.type.base_type == fb::BASE_TYPE_UNION) {
        read_union(*field, slots);
      }
    }
    make_room(0);
    const fb::uoffset_t first = builder_.StartTable();
    for (const fb::FieldDef* field : type.fields.vec) {
      const auto slot = slots.find(field->value.offset);
      if (slot == slots.end()) continue;
      if (const fb::BaseType kind = field->value.type.base_type; kind == fb::BASE_TYPE_FLOAT) {
        builder_.AddElement(slot->first, static_cast<std::uint32_t>(slot->second));
      } else if (fb::IsScalar(kind)) {
        with_integer_type(kind, [&]<class T>(T) { builder_.AddElement(slot->first, static_cast<T>(slot->second)); });
      } else {
        builder_.AddOffset(slot->first, fb::Offset<void>(static_cast<fb::uoffset_t>(slot->second)));
      }
    }
    return builder_.EndTable(first);
  }

  Tokens tokens_;
  fb::FlatBufferBuilder& builder_;
};

}  // namespace

bool is_word_character(char c) { return is_alphanumeric(c) || c == '_'; }

std::size_t token_length(std::string_view rest) {
  std::size_t end = 1;
  if (rest[0] == '/') {
    if (rest.starts_with("//")) end = rest.find('\n');
    if (rest.starts_with("/*")) end = std::min(rest.find("*/", 2), rest.size()) + 2;
  } else if (rest[0] == '"' || rest[0] == '\'') {
    while (end < rest.size() && rest[end] != rest[0]) end += rest[end] == '\\' ? 2 : 1;
    ++end;
  } else if (is_word_character(rest[0])) {
    while (end < rest.size() && is_word_character(rest[end])) ++end;
  }
  return std::min(end, rest.size());
}

std::string_view json_to_binary(fb::Parser& parser, std::string_view json) {
  Translator(parser, json).root(*parser.root_struct_def_, parser.file_identifier_);
  return {reinterpret_cast<const char*>(parser.builder_.GetBufferPointer()), parser.builder_.GetSize()};
}

}  // namespace qref
