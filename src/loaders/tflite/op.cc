#include "loaders/tflite/op.h"

#include <flatbuffers/flexbuffers.h>

#include <algorithm>
#include <cmath>

#include "tensor/elements.h"

namespace qref::tflite {

const Field& Statement::option(std::string_view name) const {
  static const Field zero;
  if (row->options.empty()) internal_error("the row of {} names no table of options", row->name);
  if (op->options_table != row->options || op->options.empty()) return zero;
  const auto found = std::ranges::find(op->options, name, &Field::name);
  if (found == op->options.end()) internal_error("{} has no field {}", row->options, name);
  return *found;
}

Value Op::input_of_rank(Dim index, Dim rank) const {
  const Value x = input(index);
  require(x.rank() == rank, "\"{}\" has shape {}, expected rank {}", input_tensor(index).name, x.shape(), rank);
  return x;
}

Value Op::input_of_shape(Dim index, const Shape& shape) const {
  const Value x = input(index);
  if (!matches(x.shape(), shape)) {
    invalid("\"{}\" is {}, expected {}", input_tensor(index).name, x.spec(),
            describe({.type = x.type(), .shape = shape}));
  }
  return x;
}

Value Op::input_of_type(Dim index, Types allowed) const {
  const Value x = input(index);
  if (is_one_of(x.type(), allowed)) return x;
  std::vector<std::string> names;
  for (const ElementType type : allowed) names.emplace_back(to_string(type));
  invalid("\"{}\" has type {}, expected {}{}", input_tensor(index).name, x.type(), names.size() > 1 ? "one of " : "",
          names);
}

Value Op::input_like_output(Dim index) const {
  const FileTensor& tensor = input_tensor(index);
  require(tensor.type_name == output_tensor().type_name, "\"{}\" has type {}, expected {} like the output", tensor.name,
          tensor.type_name, output_tensor().type_name);
  return input(index);
}

Dims Op::input_integers(Dim index) const {
  using enum ElementType;
  return known_integers(input_of_type(index, {int8, int16, int32, int64}));
}

Dim Op::input_integer(Dim index) const {
  require(input(index).size() == 1, "\"{}\" has shape {}, expected one element", input_tensor(index).name,
          input(index).shape());
  return input_integers(index)[0];
}

Shape Op::input_extents(Dim index) const {
  input_of_rank(index, 1);
  Shape shape = input_integers(index);
  require(std::ranges::all_of(shape, [](Dim extent) { return extent >= 0; }),
          "\"{}\" holds {}, expected no negative extent", input_tensor(index).name, shape);
  return shape;
}

Dims Op::input_axes(Dim index, Dim rank) const {
  Dims axes = input_integers(index);
  if (rank == 0) return {};  // LiteRT does not look at the axes of a scalar.
  for (Dim& axis : axes) axis = resolve_axis(axis, rank);
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

const FileTensor& Op::input_tensor(Dim index) const {
  input(index);  // Refuses an omitted one.
  return statement_.graph->tensors[statement_.op->inputs[index]];
}

const FileTensor& Op::output_tensor(Dim index) const {
  require(index < output_count(), "there are {} outputs, expected at least {}", output_count(), index + 1);
  return statement_.graph->tensors[statement_.op->outputs[index]];
}

const FileTensor& Op::intermediate(Dim index) const {
  require(index < intermediate_count(), "there are {} intermediates, expected at least {}", intermediate_count(),
          index + 1);
  return statement_.graph->tensors[statement_.op->intermediates[index]];
}

Quantized Op::quantized(Dim index) const {
  const FileTensor& tensor = input_tensor(index);
  const float scale = tensor.scale();
  return with_encoding(input(index), scale, tensor.zero_point());
}

Encoding Op::output_encoding(Dim index) const {
  const FileTensor& tensor = output_tensor(index);
  const float scale = tensor.scale();
  return constant_encoding(input(0), tensor.type, scale, tensor.zero_point());
}

Quantized Op::channel_quantized(Dim index, Dim axis) const {
  const FileTensor& tensor = input_tensor(index);
  if (!tensor.is_per_channel()) return quantized(index);
  const Value x = input(index);
  require(tensor.channel_axis == axis, "\"{}\" is quantized along axis {}, expected axis {}", tensor.name,
          tensor.channel_axis, axis);
  require(std::ssize(tensor.scales) == x.dim(axis), "\"{}\" has {} scales, expected {}", tensor.name,
          tensor.scales.size(), x.dim(axis));
  const Dim zero = tensor.zero_points[0];
  require(is_integer(x.type()) && lowest(x.type()) <= zero && zero <= highest(x.type()) &&
              std::ranges::count(tensor.zero_points, zero) == x.dim(axis),
          "\"{}\" is {}, expected an integer type that holds one zero point for all channels", tensor.name, x.type());
  for (const float scale : tensor.scales) {
    require(std::isfinite(scale) && scale >= 0, "\"{}\" has the scale {}, expected 0 or more", tensor.name, scale);
  }
  const Tensor scales =
      tensor_of_floats(ElementType::float32, {x.dim(axis)}, {tensor.scales.begin(), tensor.scales.end()});
  return {x, constant(x, scales), constant(x, tensor_of_integers(x.type(), {}, {zero}))};
}

void Op::check_quantized_like_output(Dim index) const {
  const FileTensor& x = input_tensor(index);
  const FileTensor& y = output_tensor();
  const auto in_words = [](const FileTensor& tensor) {
    if (!tensor.is_quantized()) return std::string("no scale");
    return text("scale {} and zero point {}", tensor.scales[0], tensor.zero_points[0]);
  };
  if (x.scales != y.scales || x.zero_points != y.zero_points) {
    invalid("\"{}\" has {}, expected {} like the output", x.name, in_words(x), in_words(y));
  }
}

Dim Op::integer(std::string_view name) const { return integers(name).empty() ? 0 : integers(name)[0]; }

Dim Op::integer_from(std::string_view name, Dim least) const {
  require(integer(name) >= least, "{} is {}, expected {} or more", name, integer(name), least);
  return integer(name);
}

float Op::real(std::string_view name) const { return reals(name).empty() ? 0 : reals(name)[0]; }

FusedActivation Op::activation() const {
  const Dim code = integer("fused_activation_function");
  if (code < 0 || code > static_cast<Dim>(FusedActivation::relu6)) {
    unsupported("the fused activation is {}, and only NONE, RELU, RELU_N1_TO_1 and RELU6 are supported here",
                statement_.option("fused_activation_function").text);
  }
  return static_cast<FusedActivation>(code);
}

std::optional<double> Op::custom_option(const std::string& key) const {
  const std::string& stored = statement_.op->custom_options;
  const std::vector<std::uint8_t> bytes(stored.begin(), stored.end());
  std::vector<std::uint8_t> visited;  // Without it, parts that are shared could take exponential time to verify.
  require(flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &visited) && flexbuffers::GetRoot(bytes).IsMap(),
          "its custom_options are missing or corrupt, expected a FlexBuffer map");
  const flexbuffers::Reference value = flexbuffers::GetRoot(bytes).AsMap()[key];
  if (value.IsNull()) return std::nullopt;
  require(value.IsNumeric() || value.IsBool(), "the custom option {} is not a number", key);
  return value.AsDouble();
}

void Op::set_output(Value value, Dim index) const {
  const FileTensor& declared = output_tensor(index);
  require(value.type() == declared.type, "output \"{}\" has type {}, but the operation gives {}", declared.name,
          declared.type, value.type());
  lowering_.set_output(index, value);
}

void Op::set_state(Dim input_index, Value value) const {
  const FileTensor& tensor = input_tensor(input_index);
  require(tensor.is_variable, "the state \"{}\" is not a variable", tensor.name);
  const auto found = std::ranges::find(statement_.updated, input_index);
  if (found == statement_.updated.end())
    internal_error("the row of {} does not list the state {}", name(), input_index);
  const Value before = input(input_index);
  require(value.type() == before.type() && value.size() == before.size(), "the state \"{}\" is {}, expected {}",
          tensor.name, before.spec(), value.spec());
  lowering_.set_output(output_count() + (found - statement_.updated.begin()), reshape(value, before.shape()));
}

}  // namespace qref::tflite
