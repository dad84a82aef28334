// Checks a driver against qref, on NNAPI models that are built in memory: a quantized convolution, and an LSTM that
// is stepped 100 times. It succeeds if a correct stand-in matches in every bit, and one that rounds wrongly is caught.
#include <qref/interpreter.h>
#include <qref/nnapi.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>

#include "driver.h"

namespace {

using driver::Bytes;
using driver::Convolution;
using driver::Lstm;
using qref::nnapi::Lifetime;
using qref::nnapi::Operand;
using Type = qref::nnapi::OperandType;

void expect_ok(const qref::Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", status.message().c_str());
  std::exit(static_cast<int>(status.verdict));
}

// Whole numbers in [-limit, limit].
template <class T>
std::vector<T> draw(std::mt19937& random, int count, int limit) {
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(static_cast<int>(random() % (2 * limit + 1)) - limit);
  return values;
}

template <class T>
Operand constant(Operand operand, const std::vector<T>& values) {
  operand.lifetime = Lifetime::CONSTANT_COPY;
  operand.data.resize(values.size() * sizeof(T));
  std::memcpy(operand.data.data(), values.data(), operand.data.size());
  return operand;
}

Operand scalar(std::int32_t value) { return constant({Type::INT32}, std::vector{value}); }
Operand scalar(float value) { return constant({Type::FLOAT32}, std::vector{value}); }

Operand with(Lifetime lifetime, Operand operand) {
  operand.lifetime = lifetime;
  return operand;
}

// Loads a model of one operation, whose outputs follow its inputs in `operands`.
qref::Interpreter reference_for(qref::nnapi::OperationType type, const std::vector<Operand>& operands) {
  qref::nnapi::Model model;
  qref::nnapi::Operation operation{type};
  for (std::uint32_t index = 0; index < operands.size(); ++index) {
    const Lifetime lifetime = operands[index].lifetime;
    (lifetime == Lifetime::SUBGRAPH_OUTPUT ? operation.outputs : operation.inputs).push_back(index);
    if (lifetime == Lifetime::SUBGRAPH_INPUT) model.main.input_indexes.push_back(index);
  }
  model.main.operands = operands;
  model.main.operations = {operation};
  model.main.output_indexes = operation.outputs;

  const qref::Result<qref::Model> loaded = qref::nnapi::load(model);
  expect_ok(loaded.status());
  qref::Result<qref::Interpreter> interpreter = qref::Interpreter::create(*loaded);
  expect_ok(interpreter.status());
  return *std::move(interpreter);
}

template <class T>
int count_differences(const qref::Tensor& reference, const std::vector<T>& device) {
  int count = 0;
  for (std::size_t i = 0; i < device.size(); ++i) count += reference.data<T>()[i] != device[i] ? 1 : 0;
  return count;
}

int convolution_differences(const driver::Device& device) {
  using C = Convolution;
  constexpr std::uint32_t kSide = C::kSide;
  constexpr std::uint32_t kChannels = C::kChannels;
  std::mt19937 random(1);
  Convolution layer{
      draw<std::int8_t>(random, 9 * kChannels * kChannels, 3), {}, draw<std::int32_t>(random, kChannels, 500)};
  for (int channel = 0; channel < C::kChannels; ++channel)
    layer.weight_scales.push_back(0.1F + 0.013F * static_cast<float>(channel));

  Operand weights = constant({Type::TENSOR_QUANT8_SYMM_PER_CHANNEL, {kChannels, 3, 3, kChannels}}, layer.weights);
  weights.channel_scales = layer.weight_scales;
  const Operand input{Type::TENSOR_QUANT8_ASYMM_SIGNED,
                      {1, kSide, kSide, kChannels},
                      C::kInputScale,
                      C::kInputZero,
                      Lifetime::SUBGRAPH_INPUT};
  const Operand output{Type::TENSOR_QUANT8_ASYMM_SIGNED,
                       {1, kSide - 2, kSide - 2, kChannels},
                       C::kOutputScale,
                       C::kOutputZero,
                       Lifetime::SUBGRAPH_OUTPUT};
  // The scalars say: no padding, strides of 1, no activation.
  qref::Interpreter reference = reference_for(qref::nnapi::OperationType::CONV_2D,
                                              {input, weights, constant({Type::TENSOR_INT32, {kChannels}}, layer.bias),
                                               scalar(2), scalar(1), scalar(1), scalar(0), output});

  const Bytes image = draw<std::int8_t>(random, kSide * kSide * kChannels, 127);
  expect_ok(reference.set_input("input0", image.data(), image.size()));
  expect_ok(reference.run());
  return count_differences(reference.outputs()[0], device.convolve(layer, image));
}

std::vector<Operand> lstm_operands(const Lstm& cell) {
  constexpr std::uint32_t kUnits = Lstm::kUnits;
  const Operand matrix{Type::TENSOR_QUANT8_SYMM, {kUnits, kUnits}, Lstm::kWeightScale};
  const Operand bias{Type::TENSOR_INT32, {kUnits}};
  const Operand output{Type::TENSOR_QUANT8_ASYMM_SIGNED, {1, kUnits}, Lstm::kOutputScale};
  const Operand cell_state{Type::TENSOR_QUANT16_SYMM, {1, kUnits}, Lstm::kCellScale};

  // What stays as it is filled here is the omitted peephole and layer norm weights.
  std::vector<Operand> operands(35, {Type::TENSOR_QUANT16_SYMM, {}, 1, 0, Lifetime::NO_VALUE});
  operands[0] = {Type::TENSOR_QUANT8_ASYMM_SIGNED, {1, kUnits}, Lstm::kInputScale, 0, Lifetime::SUBGRAPH_INPUT};
  for (int gate = 0; gate < 4; ++gate) {
    operands[1 + gate] = constant(matrix, cell.gates[gate].input_weights);
    operands[5 + gate] = constant(matrix, cell.gates[gate].recurrent_weights);
    operands[12 + gate] = constant(bias, cell.gates[gate].bias);
    operands[26 + gate] = scalar(Lstm::kGateScale);
  }
  operands[16] = with(Lifetime::NO_VALUE, matrix);  // No projection.
  operands[17] = with(Lifetime::NO_VALUE, bias);
  operands[18] = with(Lifetime::SUBGRAPH_INPUT, output);
  operands[19] = with(Lifetime::SUBGRAPH_INPUT, cell_state);
  operands[24] = operands[25] = scalar(0.0F);  // No clipping.
  operands[30] = scalar(0);                    // The hidden state's zero point and scale.
  operands[31] = scalar(Lstm::kOutputScale);
  operands[32] = operands[34] = with(Lifetime::SUBGRAPH_OUTPUT, output);
  operands[33] = with(Lifetime::SUBGRAPH_OUTPUT, cell_state);
  return operands;
}

int lstm_differences(const driver::Device& device) {
  constexpr int kUnits = Lstm::kUnits;
  std::mt19937 random(2);
  Lstm cell;
  for (int gate = 0; gate < 4; ++gate) {
    cell.gates.push_back({draw<std::int8_t>(random, kUnits * kUnits, 127),
                          draw<std::int8_t>(random, kUnits * kUnits, 127), draw<std::int32_t>(random, kUnits, 10000)});
  }
  qref::Interpreter reference = reference_for(qref::nnapi::OperationType::QUANTIZED_LSTM, lstm_operands(cell));

  // Both start from zeros, and then each carries its own state.
  const driver::LstmState zeros;
  expect_ok(reference.set_input("input1", zeros.output.data(), zeros.output.size()));
  expect_ok(reference.set_input("input2", zeros.cell.data(), zeros.cell.size()));
  driver::LstmState state;
  int differences = 0;
  for (int step = 0; step < 100; ++step) {
    const Bytes input = draw<std::int8_t>(random, kUnits, 127);
    expect_ok(reference.set_input("input0", input.data(), input.size()));
    expect_ok(reference.run());
    const std::vector<qref::Tensor> expected = reference.outputs();
    state = device.step(cell, input, state);
    differences += count_differences(expected[0], state.output) + count_differences(expected[1], state.cell);
    expect_ok(reference.set_input("input1", expected[0]));
    expect_ok(reference.set_input("input2", expected[1]));
  }
  return differences;
}

}  // namespace

int main() {
  bool as_expected = true;
  for (const bool rounds_once : {false, true}) {
    const driver::Device device(rounds_once);
    const int convolution = convolution_differences(device);
    const int lstm = lstm_differences(device);
    std::printf("A device that rounds %s: %d wrong values in the convolution, %d in 100 LSTM steps\n",
                rounds_once ? "once" : "twice", convolution, lstm);
    as_expected = as_expected && (convolution > 0) == rounds_once && (lstm > 0) == rounds_once;
  }
  return as_expected ? EXIT_SUCCESS : EXIT_FAILURE;
}
