#include "workloads.h"

namespace qref::same_bits {
namespace {

using enum ElementType;

// `call` takes a place for its result, which has this type, and the options.
template <class Call>
Workload direct(const std::string& name, ElementType type, Call call) {
  return {"direct/" + name, [=](const RunOptions& options) -> Outputs {
            Tensor y;
            const Status status = call(kernels::Output(type, y),
                                       kernels::Options{.kernels = options.kernels, .threads = options.threads});
            return status.ok() ? Outputs(std::vector{y}) : status;
          }};
}

// Each ratio is inexact at every step, so another rounding mode would show.
kernels::Rescaling per_channel(int channels, Derivation derivation, Rounding rounding = Rounding::twice) {
  kernels::Rescaling how{.rounding = rounding, .output_zero = -5};
  for (int channel = 0; channel < channels; ++channel) {
    how.multipliers.push_back(*derive_multiplier({0.017, 0.3, static_cast<double>(channel + 3)}, derivation));
  }
  return how;
}

Status lstm(const kernels::Output& output, const kernels::Output& cell, const kernels::Options& options) {
  std::vector<Tensor> held;
  const auto weights = [&](std::string_view description) {
    return held.emplace_back(seeded(description, held.size()));
  };
  const auto gate = [&](bool has_peephole) {
    return kernels::QuantizedLstm::Gate{.input_weights = weights("int8[37,29]"),
                                        .recurrent_weights = weights("int8[37,21]"),
                                        .bias = weights("int32[37]"),
                                        .peephole_weights = weights(has_peephole ? "int16[37]" : ""),
                                        .layer_norm_weights = weights("int16[37]"),
                                        .input_multiplier = {1234567890, 34},
                                        .recurrent_multiplier = {1987654321, 35},
                                        .peephole_multiplier = {1111111111, 48},
                                        .layer_norm_multiplier = {1500000000, 33}};
  };
  const kernels::QuantizedLstm layer{.input_gate = gate(true),
                                     .forget_gate = gate(true),
                                     .cell_gate = gate(false),
                                     .output_gate = gate(true),
                                     .hidden_multiplier = {2000000000, 54},
                                     .projection_weights = weights("int8[21,37]"),
                                     .projection_multiplier = {1300000000, 39},
                                     .input_zero = 3,
                                     .hidden_zero = -2,
                                     .output_zero = 7,
                                     .cell_integer_bits = 2,
                                     .cell_clip = 20000};
  return kernels::quantized_lstm(seeded("int8[3,29]"), seeded("int8[3,21]"), seeded("int16[3,37]"), layer, output, cell,
                                 options);
}

}  // namespace

Workloads direct_calls() {
  using Y = const kernels::Output&;
  using With = const kernels::Options&;
  Workloads calls{
      direct("tile", int16,
             [](Y y, With with) {
               return kernels::tile(seeded("int16[3,1,7]"), {2, 5, 3}, y, with);
             }),
      direct("lstm-output", int8, [](Y y, With with) { return lstm(y, {}, with); }),
      direct("lstm-cell", int16, [](Y y, With with) { return lstm({}, y, with); }),
      direct("matrix-product", int32,
             [](Y y, With with) {
               return kernels::matrix_product(seeded("uint8[2,19,67]"), seeded("int8[67,35]"),
                                              {.input_zero = 131, .weight_zero = -3}, y, with);
             }),
      direct("convolution", int8,
             [](Y y, With with) {
               return kernels::convolution(
                   seeded("int8[2,11,9,13]"), seeded("int8[21,3,3,13]"),
                   {.strides = {2, 1}, .dilations = {1, 2}, .pads_before = {1, 2}, .pads_after = {1, 0}},
                   {.input_zero = -9, .bias = seeded("int32[21]"), .rescaling = per_channel(21, Derivation::float32)},
                   y, with);
             }),
      direct("depthwise", int8,
             [](Y y, With with) {
               return kernels::convolution(seeded("int8[1,9,9,35]"), seeded("int8[35,3,3,1]"), {.groups = 35},
                                           {.rescaling = per_channel(35, Derivation::float32_product)}, y, with);
             }),
  };
  for (int mode = 0; mode <= static_cast<int>(Rounding::twice); ++mode) {
    calls.push_back(direct("rescale-" + std::to_string(mode), int32, [mode](Y y, With with) {
      kernels::Rescaling how = per_channel(19, Derivation::binary64, static_cast<Rounding>(mode));
      how.multipliers[0] = {1 << 30, 32};  // A quarter, for ties.
      return kernels::rescale(seeded("!int32[53,19]"), how, y, with);
    }));
  }
  for (const ElementType type : {bfloat16, float16, float32, float64}) {
    const std::string name = to_string(type);
    const auto add = [&](const std::string& call, auto work) { calls.push_back(direct(call + name, type, work)); };
    add("gelu-", [name](Y y, With with) { return kernels::gelu(seeded(name + "[2003]"), y, with); });
    add("gelu-any-", [name](Y y, With with) { return kernels::gelu(seeded("!" + name + "[4001]"), y, with); });
    add("gelu-tanh-", [name](Y y, With with) { return kernels::gelu_tanh(seeded("!" + name + "[4001]"), y, with); });
    add("rnn-", [name](Y y, With with) {
      return kernels::rnn(seeded(name + "[7,3,11]"), seeded(name + "[3,19]"),
                          {seeded(name + "[19,11]"), seeded(name + "[19,19]"), seeded(name + "[19]")}, y, {}, with);
    });
  }
  return calls;
}

}  // namespace qref::same_bits
