#include "workloads.h"

namespace qref::same_bits {
namespace {

using enum nnapi::OperandType;
using enum nnapi::OperationType;

/// An operand, with its value as seeded() describes one. A number alone is an INT32.
struct Arg {
  Arg(int number) : type(INT32), value("int32[]=" + std::to_string(number)) {}
  Arg(nnapi::OperandType of, std::string description, float step = 0, int zero = 0)
      : type(of), value(std::move(description)), scale(step), zero_point(zero) {}

  nnapi::OperandType type;
  std::string value;
  float scale = 0;
  int zero_point = 0;
};

// The first operand is the model's input, and the rest are constants. The outputs' shapes are left open.
Workload operation(const std::string& name, nnapi::OperationType type, const std::vector<Arg>& inputs,
                   const std::vector<Arg>& outputs) {
  return {"nnapi/" + name, [=](const RunOptions& options) {
            nnapi::Subgraph graph{.operations = {{.type = type}}, .input_indexes = {0}};
            const auto add = [&](const Arg& arg, nnapi::Lifetime lifetime) {
              const Tensor value = seeded(arg.value, graph.operands.size());
              const auto* bytes = value.data<std::uint8_t>();
              graph.operands.push_back({.type = arg.type,
                                        .dimensions = {value.shape().begin(), value.shape().end()},
                                        .scale = arg.scale,
                                        .zero_point = arg.zero_point,
                                        .lifetime = lifetime,
                                        .data = {bytes, bytes + value.byte_size()}});
              return static_cast<std::uint32_t>(graph.operands.size() - 1);
            };
            using enum nnapi::Lifetime;
            for (const Arg& arg : inputs) {
              graph.operations[0].inputs.push_back(add(arg, graph.operands.empty() ? SUBGRAPH_INPUT : CONSTANT_COPY));
            }
            for (const Arg& arg : outputs) graph.output_indexes.push_back(add(arg, SUBGRAPH_OUTPUT));
            graph.operations[0].outputs = graph.output_indexes;
            return run(nnapi::load({graph}), {}, options);
          }};
}

/// One of the tensor types that most operations take.
struct Family {
  std::string name;
  nnapi::OperandType type;
  int middle = 0;  ///< The zero point that centres a quantized type.

  bool is_float() const { return type == TENSOR_FLOAT32 || type == TENSOR_FLOAT16; }

  Arg tensor(const std::string& shape, float scale, int zero_from_middle) const {
    const std::string value = shape.empty() ? "" : name + shape;
    return is_float() ? Arg(type, value) : Arg(type, value, scale, middle + zero_from_middle);
  }
  Arg result(float scale, int zero_from_middle) const { return tensor("", scale, zero_from_middle); }
  Arg bias(const std::string& shape, float scale) const {
    return is_float() ? Arg(type, name + shape) : Arg(TENSOR_INT32, "int32" + shape, scale);
  }
  Arg real(const std::string& number) const {
    return type == TENSOR_FLOAT16 ? Arg(FLOAT16, "float16[]=" + number) : Arg(FLOAT32, "float32[]=" + number);
  }
};

void add_common(const Family& t, Workloads& models) {
  const auto add = [&](const std::string& name, nnapi::OperationType type, const std::vector<Arg>& in, const Arg& out) {
    models.push_back(operation(name + "-" + t.name, type, in, {out}));
  };
  constexpr float kInput = 0.031F;
  constexpr float kWeights = 0.0047F;
  constexpr float kProduct = kInput * kWeights;
  constexpr int kSame = 1;
  constexpr int kRelu6 = 3;
  const Arg x = t.tensor("[2,9,7,19]", kInput, 5);
  const Arg other = t.tensor("[7,19]", 0.013F, -11);
  const Arg like_x = t.result(kInput, 5);
  const Arg y = t.result(0.11F, -3);
  const Arg bias = t.bias("[19]", kProduct);
  const Arg filter = t.tensor("[19,3,3,19]", kWeights, 2);
  const Arg axes(TENSOR_INT32, "int32[2]=[1,2]");
  const Arg nhwc(BOOL, "bool[]=0");
  add("add", ADD, {x, other, 0}, y);
  add("sub", SUB, {x, other, 0}, y);
  add("mul", MUL, {x, other, 0}, y);
  add("maximum", MAXIMUM, {x, other}, y);
  add("prelu", PRELU, {x, other}, y);
  add("conv", CONV_2D, {x, filter, bias, kSame, 1, 2, 0}, y);
  add("depthwise", DEPTHWISE_CONV_2D, {x, t.tensor("[1,3,3,19]", kWeights, 0), bias, kSame, 1, 1, 1, kRelu6}, y);
  add("transpose-conv", TRANSPOSE_CONV_2D, {x, filter, bias, 1, 0, 0, 1, 2, 2, 0, nhwc}, y);
  add("fully-connected", FULLY_CONNECTED, {x, t.tensor("[19,133]", kWeights, -4), bias, 0}, y);
  add("average-pool", AVERAGE_POOL_2D, {x, kSame, 2, 2, 3, 3, 0}, like_x);
  add("max-pool", MAX_POOL_2D, {x, kSame, 1, 1, 2, 3, 0}, like_x);
  add("mean", MEAN, {x, axes, 0}, like_x);
  add("resize", RESIZE_BILINEAR, {x, 11, 13}, like_x);
  add("softmax", SOFTMAX, {x, t.real("0.7")}, t.result(0x1p-8F, -128));
  add("logistic", LOGISTIC, {x}, t.result(0x1p-8F, -128));
  add("tanh", TANH, {x}, t.result(0x1p-7F, 0));
  add("l2-normalization", L2_NORMALIZATION, {x}, t.result(0x1p-7F, 0));
  add("hard-swish", HARD_SWISH, {x}, y);
  if (!t.is_float()) return add("dequantize", DEQUANTIZE, {x}, Arg(TENSOR_FLOAT32, ""));

  const Arg any(t.type, "!" + t.name + "[2003]");
  add("quantize", QUANTIZE, {x}, Arg(TENSOR_QUANT8_ASYMM, "", kInput, 120));
  add("div", DIV, {any, any, 0}, y);
  add("minimum", MINIMUM, {any, any}, y);
  add("pow", POW, {any, any}, y);
  add("exp", EXP, {any}, y);
  add("log", LOG, {any}, y);
  add("sin", SIN, {any}, y);
  add("rsqrt", RSQRT, {any}, y);
  add("relu6", RELU6, {any}, y);
  add("elu", ELU, {x, t.real("0.3")}, y);
  add("log-softmax", LOG_SOFTMAX, {x, t.real("1.1"), -1}, y);
  add("l2-pool", L2_POOL_2D, {x, kSame, 1, 1, 3, 3, 0}, y);
  add("instance-normalization", INSTANCE_NORMALIZATION, {x, t.real("1.5"), t.real("0.1"), t.real("0.001"), nhwc}, y);
  add("response-normalization", LOCAL_RESPONSE_NORMALIZATION, {x, 2, t.real("1"), t.real("0.3"), t.real("0.75")}, y);
}

}  // namespace

Workloads nnapi_models() {
  Workloads models;
  add_common({"uint8", TENSOR_QUANT8_ASYMM, 128}, models);
  add_common({"int8", TENSOR_QUANT8_ASYMM_SIGNED}, models);
  add_common({"float16", TENSOR_FLOAT16}, models);
  add_common({"float32", TENSOR_FLOAT32}, models);
  return models;
}

}  // namespace qref::same_bits
