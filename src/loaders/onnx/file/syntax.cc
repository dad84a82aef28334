// A recursive descent, with each rule of the grammar above its function. In those, x,* is a list with commas between.
#include "loaders/onnx/file/syntax.h"

#include <algorithm>
#include <climits>

#include "loaders/onnx/file/scanner.h"
#include "qref/onnx.pb.h"
#include "tensor/error.h"
#include "tensor/nesting.h"
#include "tensor/words.h"

namespace qref::onnx {
namespace {

using Kind = proto::Attribute::Kind;
template <class Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

// In the order of TensorProto.DataType.
constexpr std::string_view kElementTypes[] = {
    "undefined",  "float",        "uint8",          "int8",       "uint16",         "int16",  "int32",     "int64",
    "string",     "bool",         "float16",        "double",     "uint32",         "uint64", "complex64", "complex128",
    "bfloat16",   "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",  "int4",      "float4e2m1",
    "float8e8m0", "uint2",        "int2",           "float6e2m3", "float6e3m2"};

constexpr std::string_view kContainers[] = {"seq", "optional", "map", "sparse_tensor"};

// Each kind of attribute, with the kind of a list of such.
constexpr std::pair<Kind, Kind> kListKinds[] = {{proto::Attribute::FLOAT, proto::Attribute::FLOATS},
                                                {proto::Attribute::INT, proto::Attribute::INTS},
                                                {proto::Attribute::STRING, proto::Attribute::STRINGS},
                                                {proto::Attribute::TENSOR, proto::Attribute::TENSORS},
                                                {proto::Attribute::GRAPH, proto::Attribute::GRAPHS},
                                                {proto::Attribute::TYPE_PROTO, proto::Attribute::TYPE_PROTOS}};

bool is_type_word(std::string_view word) {
  return std::ranges::count(kElementTypes, word) + std::ranges::count(kContainers, word) > 0;
}

class Parser {
 public:
  Parser(std::string_view source, const Limits& limits) : in_(source), limits_(limits) {}

  // model: < (key : value),* > graph function*
  SyntaxPlaces parse(proto::Model& model) && {
    list("<", ">", [&] { model_field(model); });
    graph(*model.mutable_graph());
    while (!in_.at_end()) function(*model.add_functions());
    return std::move(places_);
  }

 private:
  template <class Item>
  void list(std::string_view open, std::string_view close, const Item& item) {
    in_.expect(open);
    while (!in_.accept(close)) {
      item();
      if (!in_.accept(",") && !in_.next_is(close)) in_.fail_expecting(text("\",\" or \"{}\"", close));
    }
  }

  template <class Item>
  void optional_list(std::string_view open, std::string_view close, const Item& item) {
    if (in_.next_is(open)) list(open, close, item);
  }

  void mark(const google::protobuf::MessageLite& message) { places_[&message] = in_.place(); }

  // `messages` is how deep protobuf would nest the construct, so that the limit is the same in every form of a file.
  template <class Work>
  void nested(Dim messages, const Work& work) {
    at_place(in_.place(), [&] { check_nesting("messages", depth_ += messages, limits_); });
    work();
    depth_ -= messages;
  }

  bool accept_key(std::string_view key) {
    if (in_.peek_word() != key) return false;
    in_.expect(key);
    in_.expect(":");
    return true;
  }

  void model_field(proto::Model& model) {
    if (accept_key("ir_version")) return model.set_ir_version(in_.number<std::int64_t>());
    if (accept_key("model_version")) return model.set_model_version(in_.number<std::int64_t>());
    if (accept_key("producer_name")) return model.set_producer_name(in_.quoted());
    if (accept_key("producer_version")) return model.set_producer_version(in_.quoted());
    shared_field(model);
  }

  // One that both a model and a function have.
  template <class Message>
  void shared_field(Message& message) {
    if (accept_key("domain")) return message.set_domain(in_.quoted());
    if (accept_key("doc_string")) return message.set_doc_string(in_.quoted());
    if (accept_key("metadata_props")) return pairs(*message.mutable_metadata_props());
    if (!accept_key("opset_import")) in_.fail_expecting("a key such as opset_import");
    list("[", "]", [&] {
      proto::Import& import = *message.add_opset_import();
      import.set_domain(in_.quoted());
      in_.expect(":");
      import.set_version(in_.number<std::int64_t>());
    });
  }

  // pairs: [ (string : string),* ]
  void pairs(Repeated<proto::KeyValue>& entries) {
    list("[", "]", [&] {
      proto::KeyValue& entry = *entries.Add();
      entry.set_key(in_.quoted());
      in_.expect(":");
      entry.set_value(in_.quoted());
    });
  }

  // graph: name ( input,* ) => ( value,* ) < input,* >? nodes
  // input: value (= data)?
  void graph(proto::Graph& message) {
    mark(message);
    message.set_name(in_.name());
    optional_list("(", ")", [&] {
      value(*message.add_input());
      if (in_.accept("=")) initializer(*message.input().rbegin(), *message.add_initializer());
    });
    in_.expect("=>");
    list("(", ")", [&] { value(*message.add_output()); });
    optional_list("<", ">", [&] {
      proto::Value& declared = *message.add_value_info();  // An initializer's agrees with it, so it may stay.
      value(declared);
      if (in_.accept("=")) initializer(declared, *message.add_initializer());
    });
    nodes(*message.mutable_node());
  }

  // function: < (key : value),* >? name < (name | attribute),* >? ( value,* ) => ( value,* ) < value,* >? nodes
  void function(proto::Function& message) {
    mark(message);
    optional_list("<", ">",
                  [&] { accept_key("overload") ? message.set_overload(in_.quoted()) : shared_field(message); });
    message.set_name(in_.name());
    optional_list("<", ">", [&] {
      Scanner ahead = in_;
      ahead.name();
      ahead.next_is(":") || ahead.next_is("=") ? attribute(*message.add_attribute_proto())
                                               : message.add_attribute(in_.name());
    });
    const auto value_name = [&] {
      value(*message.add_value_info());
      return message.value_info().rbegin()->name();
    };
    list("(", ")", [&] { message.add_input(value_name()); });
    in_.expect("=>");
    list("(", ")", [&] { message.add_output(value_name()); });
    optional_list("<", ">", value_name);
    nodes(*message.mutable_node());
  }

  // value: type? name
  void value(proto::Value& message) {
    mark(message);
    Scanner ahead = in_;
    ahead.name();
    // A value with no type may be named like one.
    const bool ends = ahead.next_is(",") || ahead.next_is(")") || ahead.next_is(">");
    if (!ends && !in_.next_is("\"")) type(*message.mutable_type());
    message.set_name(in_.name());
  }

  // type: array | seq ( type ) | optional ( type ) | map ( element , type ) | sparse_tensor ( array )
  void type(proto::Type& message) {
    const std::string_view word = in_.peek_word();
    if (std::ranges::count(kContainers, word) == 0) return array(*message.mutable_tensor_type());
    in_.expect(word);
    in_.expect("(");
    nested(2, [&] {
      if (word == "seq") return type(*message.mutable_sequence_type()->mutable_elem_type());
      if (word == "optional") return type(*message.mutable_optional_type()->mutable_elem_type());
      if (word == "sparse_tensor") return array(*message.mutable_sparse_tensor_type());
      message.mutable_map_type()->set_key_type(element_type());
      in_.expect(",");
      type(*message.mutable_map_type()->mutable_value_type());
    });
    in_.expect(")");
  }

  int element_type() {
    const auto* const found = std::ranges::find(kElementTypes, in_.peek_word());
    if (found == std::end(kElementTypes)) in_.fail_expecting("an element type, such as float or int8");
    in_.expect(*found);
    return static_cast<int>(found - std::begin(kElementTypes));
  }

  // array: element [ (? | integer | symbol),* ]?
  // With no brackets it is a scalar, and with empty ones its rank is unknown.
  void array(proto::Type::Array& message) {
    message.set_elem_type(element_type());
    if (!in_.next_is("[")) message.mutable_shape();
    optional_list("[", "]", [&] {
      proto::Shape::Extent& extent = *message.mutable_shape()->add_dim();
      if (in_.next_is("\"")) return extent.set_dim_param(in_.quoted());
      Scanner start = in_;
      const std::string_view words = in_.extent();
      // Digits with only blanks between are no symbol, but a list that lacks a comma.
      if (words.empty() || words.find_first_not_of("-0123456789 \t.;") != std::string_view::npos) {
        if (words != "?") extent.set_dim_param(std::string(words));
      } else {
        extent.set_dim_value(start.number<std::int64_t>());
        in_ = start;
      }
    });
  }

  void initializer(const proto::Value& declared, proto::Tensor& message) {
    places_[&message] = places_.at(&declared);
    message.set_name(declared.name());
    data(declared.type(), message);
  }

  // data: { literal,* } | pairs
  // The literals are the entries of the TensorProto's field for the type, and the pairs say where external data is.
  void data(const proto::Type& declared, proto::Tensor& message) {
    const proto::Type::Array& array = declared.tensor_type();
    const auto is_known = [](const proto::Shape::Extent& extent) { return extent.has_dim_value(); };
    if (!array.has_shape() || !std::ranges::all_of(array.shape().dim(), is_known))
      fail(Verdict::invalid, "a constant needs a tensor type with a number for each extent", in_.place());
    message.set_data_type(array.elem_type());
    for (const proto::Shape::Extent& extent : array.shape().dim()) message.add_dims(extent.dim_value());
    if (in_.next_is("...")) {
      fail(Verdict::invalid,
           "onnx wrote \"...\" in place of this tensor's values: give the binary model, or save it with a newer onnx",
           in_.place());
    }
    if (in_.next_is("[")) {
      message.set_data_location(proto::Tensor::EXTERNAL);
      return pairs(*message.mutable_external_data());
    }
    const std::string_view element = kElementTypes[array.elem_type()];
    optional_list("{", "}", [&] {
      if (element == "float" || element == "complex64") return message.add_float_data(in_.number<float>());
      if (element == "double" || element == "complex128") return message.add_double_data(in_.number<double>());
      if (element == "uint32" || element == "uint64") return message.add_uint64_data(in_.number<std::uint64_t>());
      if (element == "int64") return message.add_int64_data(in_.number<std::int64_t>());
      if (element == "string") return message.add_string_data(in_.quoted());
      message.add_int32_data(in_.number<std::int32_t>());
    });
  }

  // nodes: { node* }
  void nodes(Repeated<proto::Node>& messages) {
    in_.expect("{");
    while (!in_.accept("}")) node(*messages.Add());
  }

  // node: [ name ]? names = (domain .)? operator (: overload)? < attribute,* >? ( names ) < attribute,* >?
  void node(proto::Node& message) {
    mark(message);
    if (in_.accept("[")) {
      if (in_.next_is_name()) message.set_name(in_.name());
      in_.expect("]");
    }
    names(*message.mutable_output());
    in_.expect("=");
    if (in_.peek_word().empty()) in_.fail_expecting("an operator");
    const std::string_view qualified = in_.until("(<:#");
    const std::size_t dot = qualified.rfind('.');
    if (dot != std::string_view::npos) message.set_domain(std::string(qualified.substr(0, dot)));
    message.set_op_type(std::string(qualified.substr(dot + 1)));
    if (in_.accept(":")) message.set_overload(std::string(in_.until("(<#")));
    const auto add_attribute = [&] { attribute(*message.add_attribute()); };
    optional_list("<", ">", add_attribute);
    in_.expect("(");
    names(*message.mutable_input());
    in_.expect(")");
    optional_list("<", ">", add_attribute);
  }

  // names: name?,*
  // An omitted operand is "", or nothing before a comma.
  void names(Repeated<std::string>& list) {
    while (in_.next_is_name() || in_.next_is(",")) {
      list.Add(in_.next_is(",") ? "" : in_.name());
      if (!in_.accept(",")) return;
    }
  }

  // attribute: name (: kind)? = (@ name | item | [ item,* ])
  void attribute(proto::Attribute& message) {
    mark(message);
    message.set_name(in_.name());
    if (in_.accept(":")) message.set_type(annotated_kind());
    in_.expect("=");
    if (in_.accept("@")) return message.set_ref_attr_name(in_.name());
    const bool is_list = in_.next_is("[");
    if (!message.has_type()) {
      Scanner ahead = in_;
      if (is_list) ahead.expect("[");
      const Kind kind = kind_at(ahead);
      message.set_type(is_list ? std::ranges::find(kListKinds, kind, &std::pair<Kind, Kind>::first)->second : kind);
    }
    if (std::ranges::count(kListKinds, message.type(), &std::pair<Kind, Kind>::second) == 0) return item(message);
    list("[", "]", [&] { item(message); });
  }

  Kind annotated_kind() {
    for (int kind = 1; kind <= proto::Attribute::Kind_MAX; ++kind) {
      if (lower_case(proto::Attribute::Kind_Name(static_cast<Kind>(kind))) != in_.peek_word()) continue;
      in_.name();
      return static_cast<Kind>(kind);
    }
    in_.fail_expecting("an attribute's type, such as int or floats");
  }

  // That of the item which comes next, for an attribute that does not say.
  static Kind kind_at(Scanner ahead) {
    if (ahead.next_is_integer()) return proto::Attribute::INT;
    if (ahead.next_is_number()) return proto::Attribute::FLOAT;
    if (!ahead.next_is_name()) ahead.fail_expecting("a value; an empty list needs a type, as in \"axes: ints = []\"");
    const std::string_view word = ahead.peek_word();
    ahead.name();
    if (word.empty()) return ahead.next_is("(") ? proto::Attribute::GRAPH : proto::Attribute::STRING;
    if (!is_type_word(word)) return proto::Attribute::GRAPH;
    if (ahead.accept("[")) {
      do ahead.extent();
      while (ahead.accept(","));
      ahead.expect("]");
    }
    const bool has_data = ahead.next_is("{") || ahead.next_is("=") || ahead.next_is("[") || ahead.next_is_name();
    return has_data ? proto::Attribute::TENSOR : proto::Attribute::TYPE_PROTO;
  }

  // item: number | string | tensor | graph | type
  void item(proto::Attribute& message) {
    switch (message.type()) {
      case proto::Attribute::FLOAT: return message.set_f(in_.number<float>());
      case proto::Attribute::FLOATS: return message.add_floats(in_.number<float>());
      case proto::Attribute::INT: return message.set_i(in_.number<std::int64_t>());
      case proto::Attribute::INTS: return message.add_ints(in_.number<std::int64_t>());
      case proto::Attribute::STRING: return message.set_s(in_.quoted());
      case proto::Attribute::STRINGS: return message.add_strings(in_.quoted());
      case proto::Attribute::TENSOR: return tensor(*message.mutable_t());
      case proto::Attribute::TENSORS: return tensor(*message.add_tensors());
      case proto::Attribute::GRAPH: return nested(3, [&] { graph(*message.mutable_g()); });
      case proto::Attribute::GRAPHS: return nested(3, [&] { graph(*message.add_graphs()); });
      case proto::Attribute::TYPE_PROTO: return type(*message.mutable_tp());
      case proto::Attribute::TYPE_PROTOS: return type(*message.add_type_protos());
      case proto::Attribute::UNDEFINED:
      case proto::Attribute::SPARSE_TENSOR:
      case proto::Attribute::SPARSE_TENSORS: break;
    }
    fail(Verdict::invalid, "the textual syntax cannot hold a sparse tensor: give the binary model", in_.place());
  }

  // tensor: type name? =? data
  void tensor(proto::Tensor& message) {
    proto::Type declared;
    type(declared);
    if (in_.next_is_name()) message.set_name(in_.name());
    in_.accept("=");
    data(declared, message);
  }

  Scanner in_;
  const Limits& limits_;
  SyntaxPlaces places_;
  Dim depth_ = 0;
};

}  // namespace

SyntaxPlaces parse_syntax(std::string_view source, const Limits& limits, proto::Model& model) {
  if (source.size() > INT_MAX) unsupported("the text has {} bytes, more than protobuf holds", source.size());
  return Parser(source, limits).parse(model);
}

}  // namespace qref::onnx
