#include "loaders/webnn/schema.h"

#include "tensor/words.h"

#include <algorithm>

namespace qref::webnn {
namespace {

// A member is written "TYPE NAME". TYPE may end in [] or [SIZE] for an array, and then in ? if it may be null.
// The types `in` and `out` are the OperandId of an operand that the operation reads or writes.
struct Declaration {
  std::string_view name;
  std::string_view members;
};

// Values are numbered from 0.
constexpr Declaration kEnums[] = {
    {"Device", "kCpu kGpu kNpu"},
    {"DataType", "kFloat32 kFloat16 kInt32 kUint32 kInt64 kUint64 kInt8 kUint8 kInt4 kUint4"},
    {"Operand_Kind", "kInput kConstant kOutput"},
    {"ArgMinMax_Kind", "kMin kMax"},
    {"Conv2d_Kind", "kDirect kTransposed"},
    {"ElementWiseBinary_Kind",
     "kAdd kSub kMul kDiv kMax kMin kPow kEqual kGreater kGreaterOrEqual kLesser kLesserOrEqual kNotEqual "
     "kLogicalAnd kLogicalOr kLogicalXor"},
    {"ElementWiseUnary_Kind",
     "kAbs kCeil kCos kExp kFloor kLog kNeg kSign kRoundEven kSin kTan kIsNaN kIsInfinite kLogicalNot kIdentity "
     "kSqrt kErf kReciprocal kCast"},
    {"Pool2d_Kind", "kAveragePool2d kL2Pool2d kMaxPool2d"},
    {"Reduce_Kind", "kL1 kL2 kLogSum kLogSumExp kMax kMean kMin kProduct kSum kSumSquare"},
    {"Resample2d_InterpolationMode", "kNearestNeighbor kLinear"},
    {"RecurrentNetworkActivation", "kRelu kSigmoid kTanh"},
    {"RecurrentNetworkDirection", "kForward kBackward kBoth"},
    {"GruWeightLayout", "kZrn kRzn"},
    {"LstmWeightLayout", "kIofg kIfgo"},
};

constexpr Declaration kStructs[] = {
    {"GraphInfo",
     "Operand[] operands, OperandId[] input_operands, OperandId[] output_operands, Operation[] operations, "
     "map constant_operand_ids_to_handles, map id_to_constant_tensor_operand_map"},
    {"Operand", "Operand_Kind kind, OperandDescriptor descriptor, string? name"},
    {"OperandDescriptor", "DataType data_type, uint32[] shape, uint32[] pending_permutation"},
    {"OperandId", "uint32 id"},
    {"Token", "UnguessableToken value"},
    {"UnguessableToken", "uint64 high, uint64 low"},
    {"Size2d", "uint32 height, uint32 width"},
    {"Padding2d", "Size2d beginning, Size2d ending"},
    {"Range", "uint32 start, uint32 size, uint32 stride"},
    {"ConstantPadding", "Number value"},
    {"EdgePadding", ""},
    {"ReflectionPadding", ""},
};

constexpr Declaration kUnions[] = {
    {"Number", "double floating_point, int64 signed_integer, uint64 unsigned_integer"},
    {"PaddingMode", "ConstantPadding constant, EdgePadding edge, ReflectionPadding reflection"},
};

// The alternatives of the union Operation. Each is a struct of these members and "string label".
constexpr Declaration kOperations[] = {
    {"arg_min_max", "ArgMinMax_Kind kind, in input, out output, uint32 axis, bool keep_dimensions"},
    {"batch_normalization",
     "in input, in mean, in variance, in? scale, in? bias, out output, uint32 axis, float epsilon"},
    {"clamp", "in input, out output, Number min_value, Number max_value"},
    {"concat", "in[] input, out output, uint32 axis"},
    {"conv2d",
     "Conv2d_Kind kind, in input, in filter, in? bias, out output, Padding2d padding, Size2d strides, "
     "Size2d dilations, uint32 groups"},
    {"cumulative_sum", "in input, out output, uint32 axis, bool exclusive, bool reversed"},
    {"dequantize_linear", "in input, in scale, in zero_point, out output"},
    {"element_wise_binary", "ElementWiseBinary_Kind kind, in lhs, in rhs, out output"},
    {"element_wise_unary", "ElementWiseUnary_Kind kind, in input, out output"},
    {"elu", "in input, out output, float alpha"},
    {"expand", "in input, out output"},
    {"gather", "in input, in indices, out output, uint32 axis"},
    {"gather_elements", "in input, in indices, out output, uint32 axis"},
    {"gather_nd", "in input, in indices, out output"},
    {"gelu", "in input, out output"},
    {"gemm", "in a, in b, in? c, out output, float alpha, float beta, bool a_transpose, bool b_transpose"},
    {"gru",
     "in input, in weight, in recurrent_weight, in? bias, in? recurrent_bias, in? initial_hidden_state, "
     "out[] output, uint32 steps, uint32 hidden_size, bool reset_after, bool return_sequence, "
     "RecurrentNetworkDirection direction, GruWeightLayout layout, RecurrentNetworkActivation[2] activations"},
    {"gru_cell",
     "in input, in weight, in recurrent_weight, in hidden_state, in? bias, in? recurrent_bias, out output, "
     "uint32 hidden_size, bool reset_after, GruWeightLayout layout, RecurrentNetworkActivation[2] activations"},
    {"hard_sigmoid", "in input, out output, float alpha, float beta"},
    {"hard_swish", "in input, out output"},
    {"instance_normalization", "in input, in? scale, in? bias, out output, float epsilon"},
    {"layer_normalization", "in input, in? scale, in? bias, out output, uint32[] axes, float epsilon"},
    {"leaky_relu", "in input, out output, float alpha"},
    {"linear", "in input, out output, float alpha, float beta"},
    {"lstm",
     "in input, in weight, in recurrent_weight, in? bias, in? recurrent_bias, in? peephole_weight, "
     "in? initial_hidden_state, in? initial_cell_state, out[] output, uint32 steps, uint32 hidden_size, "
     "bool return_sequence, RecurrentNetworkDirection direction, LstmWeightLayout layout, "
     "RecurrentNetworkActivation[3] activations"},
    {"lstm_cell",
     "in input, in weight, in recurrent_weight, in hidden_state, in cell_state, in? bias, in? recurrent_bias, "
     "in? peephole_weight, out[2] output, uint32 hidden_size, LstmWeightLayout layout, "
     "RecurrentNetworkActivation[3] activations"},
    {"matmul", "in a, in b, out output"},
    {"pad", "in input, out output, uint32[] beginning_padding, uint32[] ending_padding, PaddingMode mode"},
    {"pool2d",
     "Pool2d_Kind kind, in input, out output, Size2d window_dimensions, Padding2d padding, Size2d strides, "
     "Size2d dilations"},
    {"prelu", "in input, in slope, out output"},
    {"quantize_linear", "in input, in scale, in zero_point, out output"},
    {"reduce", "Reduce_Kind kind, in input, out output, uint32[] axes, bool keep_dimensions"},
    {"relu", "in input, out output"},
    {"resample2d", "in input, out output, Resample2d_InterpolationMode mode, float[2]? scales, uint32[2] axes"},
    {"reshape", "in input, out output"},
    {"reverse", "in input, out output, uint32[] axes"},
    {"scatter_elements", "in input, in indices, in updates, out output, uint32 axis"},
    {"scatter_nd", "in input, in indices, in updates, out output"},
    {"sigmoid", "in input, out output"},
    {"slice", "in input, out output, Range[] ranges"},
    {"softmax", "in input, out output, uint32 axis"},
    {"softplus", "in input, out output"},
    {"softsign", "in input, out output"},
    {"split", "in input, out[] output, uint32 axis"},
    {"tanh", "in input, out output"},
    {"tile", "in input, out output, uint32[] repetitions"},
    {"transpose", "in input, out output, uint32[] permutation"},
    {"triangular", "in input, out output, bool upper, int32 diagonal"},
    {"where", "in condition, in true_value, in false_value, out output"},
};

std::vector<Member> enum_values(std::string_view words) {
  std::vector<Member> values;
  for (const std::string_view word : split_words(words)) values.push_back({.name = word});
  return values;
}

std::vector<Member> typed_members(std::string_view words) {
  std::vector<Member> members;
  for (const std::string_view declaration : split_words(words, ',')) {
    const std::vector<std::string_view> parts = split_words(declaration);
    const std::string_view type = parts.at(0);
    Member member{.name = parts.at(1), .type = type.substr(0, type.find_first_of("[?"))};
    member.nullable = type.ends_with('?');
    if (const std::size_t bracket = type.find('['); bracket != std::string_view::npos) {
      member.is_array = true;
      if (type[bracket + 1] != ']') member.fixed_size = type[bracket + 1] - '0';
    }
    if (member.type == "in" || member.type == "out") {
      member.role = member.type == "in" ? Role::input : Role::output;
      member.type = "OperandId";
    }
    members.push_back(member);
  }
  return members;
}

}  // namespace

std::string Member::spelling() const {
  const char* suffix = is_array ? "_operand_ids" : "_operand_id";
  return "m_" + std::string(name) + (role == Role::none ? "" : suffix);
}

Schema mojom_schema() {
  Schema schema;
  for (const auto& [name, words] : kEnums) schema[name] = {Definition::enumeration, enum_values(words)};
  for (const auto& [name, words] : kStructs) schema[name] = {Definition::structure, typed_members(words)};
  for (const auto& [name, words] : kUnions) schema[name] = {Definition::choice, typed_members(words)};
  Definition& operation = schema["Operation"] = {Definition::choice};
  for (const auto& [name, words] : kOperations) {
    operation.members.push_back({.name = name, .type = name});
    schema[name] = {Definition::structure, typed_members(words)};
    schema[name].members.push_back({.name = "label", .type = "string"});
  }
  return schema;
}

}  // namespace qref::webnn
