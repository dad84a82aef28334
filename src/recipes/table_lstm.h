// TFLite Micro's integer LSTM. ops/table_lstm.h has the steps.
#pragma once

#include "recipes/quantized_lstm.h"

namespace qref {

/// x is [T, B, I]: int8 with int32 biases, or int16 with int64 ones. Each gate has input weights, recurrent weights and
/// a bias, and nothing else. The hidden state has the output's units. Exposes the working of every step.
LstmSteps table_lstm(Lowering& op, const QuantizedLstmParameters& parameters, Value x, const LstmState& initial,
                     const SourceLayout& to_source_layout);

}  // namespace qref
