# The faults that scripts/plant-faults tries: what is wrong, the test that must fail, the file, and the right and the
# wrong text. No test here compares with a pinned hash, which would notice any change and prove nothing.

# Scalar arithmetic and plain kernels.
plant "a float tie goes away from zero, not to even" ops src/quant/rounding.cc \
  'return std::nearbyint(x);' 'return std::round(x);'
plant "a multiplier is cut, not rounded" tensor src/quant/multiplier.cc \
  'std::round(std::frexp' 'std::trunc(std::frexp'
plant "a multiplier's shift is one short" tensor src/quant/multiplier.cc \
  '.shift = 31 - exponent' '.shift = 30 - exponent'
plant "the inverse square root stops early" quant src/quant/fixed_point.cc \
  'step < 5' 'step < 3'
plant "the first of two roundings sends ties away from zero" ops src/ops/rescale.cc \
  'shift_right(product, first.bit, first.rule)' 'shift_right(product, first.bit, Rounding::half_away)'
plant "Dequantize adds its zero point" ops src/ops/quantize.cc \
  'x[i] - zero[i]' 'x[i] + zero[i]'

# Recipes.
plant "a separate bias is subtracted" test_descriptions.py src/recipes/requantize.cc \
  'binary(ops::Binary::add, scaled, offset' 'binary(ops::Binary::subtract, scaled, offset'
plant "a fused bias is added after the product is rounded" test_descriptions.py src/recipes/requantize.cc \
  'emit(ops::MultiplyAdd{}, {cast(sums, precision), multiplier, offset})' 'cast(sums, precision) * multiplier + offset'
plant "run-time scales keep their product in binary64" test_every_switch.py src/recipes/requantize.cc \
  'if (derivation != Derivation::binary64) ratio = in_float32(ratio);' ''
plant "a cut multiplier loses its carry" test_every_switch.py src/recipes/requantize.cc \
  'shifts[i] += cut.shift;' ''
plant "a layer forgets its weights' zero point" nnapi src/recipes/quantized_products.cc \
  'layer.x.zero, layer.weights.zero}' 'layer.x.zero, Value()}'
plant "a sum has one bit less of headroom" nnapi src/recipes/quantized_elementwise.cc \
  '? 15 : 20;' '? 15 : 19;'
plant "a sum with one shift cuts its multipliers" test_every_switch.py src/recipes/quantized_elementwise.cc \
  'std::ldexp(ratio, shift), Rounding::half_even' 'std::ldexp(ratio, shift), Rounding::toward_zero'
plant "a sum in powers of two sends ties up" tflite src/recipes/quantized_elementwise.cc \
  '{.scaling = Scaling::single_rounding, .rounding = Rounding::half_away}' \
  '{.scaling = Scaling::single_rounding, .rounding = Rounding::half_up}'
plant "QLinearAdd never exchanges its operands" onnx src/recipes/quantized_elementwise.cc \
  'return a.empty() || a.back() == 1;' 'return false;'
plant "a folded average has one bit less" test_every_switch.py src/recipes/described_average.cc \
  'static_cast<std::uint64_t>(n))) - 1, 32' 'static_cast<std::uint64_t>(n))) - 2, 32'
plant "an average of stored values sends negative ties up" nnapi src/recipes/described_average.cc \
  'sum + unary(ops::Unary::sign, sum) * (n / 2)' 'sum + n / 2'
plant "a mean forgets all but one zero point" tflite src/recipes/quantized_reductions.cc \
  'known_integer(x.zero) * cell_count(x.stored, axes)' 'known_integer(x.zero)'
plant "an interpolated curve sends ties to even" test_descriptions.py src/recipes/described_curve.cc \
  'asked.interpolation.value_or(Rounding::half_up)' 'asked.interpolation.value_or(Rounding::half_even)'
plant "a centred table is moved the wrong way" test_descriptions.py src/recipes/described_curve.cc \
  'entry -= static_cast<Dim>' 'entry += static_cast<Dim>'
plant "QLinearSoftmax does not round its count of steps down" onnx src/recipes/described_softmax.cc \
  'unary(ops::Unary::floor, 1 / y.scale)' 'unary(ops::Unary::ceil, 1 / y.scale)'
plant "a 16-bit softmax cuts its sum" tflite src/recipes/quantized_curves.cc \
  '(normalized + 0x1p13) / 0x1p14' 'normalized / 0x1p14'
plant "a 16-bit sigmoid's multiplier has a bit less" tflite src/recipes/quantized_curves.cc \
  'multiplier <= 16383.5' 'multiplier <= 8191.5'
plant "an 8-bit softmax cuts the terms of its sum" nnapi src/recipes/quantized_functions.cc \
  'exp_of(argument), 12, Rounding::half_away' 'exp_of(argument), 12, Rounding::down'
plant "an activation's bound is cut" tflite src/recipes/quantized_activations.cc \
  'std::round(bound / known_scale' 'std::trunc(bound / known_scale'
plant "a 10-bit resize cuts its step" tflite src/recipes/images.cc \
  '(1024 * n + d / 2) / d' '1024 * n / d'
plant "a dynamic range cuts its zero point" tflite src/recipes/dynamic_range.cc \
  'ops::Unary::round_half_away, unless_flat' 'ops::Unary::floor, unless_flat'
plant "the LSTM rounds its clip to the nearest step" nnapi src/recipes/quantized_lstm.cc \
  'std::min(clip / scale, most)' 'std::min(clip / scale + 0.5F, most)'
plant "the table LSTM clips one step lower" tflite src/recipes/table_lstm.cc \
  'lstm.cell_low = -steps;' 'lstm.cell_low = -steps - 1;'
plant "a block's scale leaves out the last half step" tosa src/recipes/microscaling.cc \
  '-fraction_bits(element) - 1)' '-fraction_bits(element) - 30)'
plant "MatMulNBits sends its activations' ties away from zero" onnx src/recipes/block_product.cc \
  'Rounding::half_even) : Rounding::half_even;' 'Rounding::half_even) : Rounding::half_away;'
plant "a LogSumExp does not take out its maximum" onnx src/recipes/statistics.cc \
  'most + unary(Unary::log, sum(unary(Unary::exp, x - most), axes))' \
  '0 * most + unary(Unary::log, sum(unary(Unary::exp, x), axes))'

# Twins.
plant "the vector rescale sends negative ties up" tuned src/ops/tuned/vector/requantize.inc \
  '(t + (hn::BroadcastSignBit(v) & twice)) >> right' 't >> right'
plant "the vector rescale adds its input's zero point" tuned src/ops/tuned/vector/requantize.inc \
  'stored - input_zero;' 'stored + input_zero;'
plant "an estimate forgets the roundings of the terms" tuned src/ops/tuned/estimate.cc \
  '2.001 * kUnit' '0 * kUnit'
plant "an estimate forgets the roundings after the sum" tuned src/ops/tuned/estimate.cc \
  '8 * kUnit' '0 * kUnit'
plant "the tuned product has the wrong sign on the weights' zero point" tuned src/ops/tuned/matrices.cc \
  'sums_[column] - layout_.depth * b_zero' 'sums_[column] + layout_.depth * b_zero'
plant "the tuned depthwise convolution has one zero point for all channels" tuned src/ops/tuned/depthwise.cc \
  'zero[c % zero.size()]' 'zero[0]'
plant "a first rounding treats negative values as positive ones" tuned src/ops/tuned/any_rounding.cc \
  'nudge(-2, first.bit, first.rule)' 'nudge(0, first.bit, first.rule)'
plant "a saturating accumulator ends one step too high" tuned src/ops/tuned/accumulator.cc \
  'const Dim low = -high - 1;' 'const Dim low = -high;'
plant "a pair that saturates downward is overlooked" tuned src/ops/tuned/accumulator.cc \
  '2 * least < INT16_MIN ||' 'least < INT16_MIN ||'
plant "a pair of weights of the same sign is taken to cancel" tuned src/ops/tuned/stepped_matrices.cc \
  'ordered[k] * ordered[k + 1] < 0' 'ordered[k] * ordered[k + 1] != 0'
plant "a 16-bit sum saturates one step too high" tuned src/ops/tuned/wide_sums.cc \
  'high : -high - 1;' 'high : -high;'
plant "a 16-bit product does not look at its partial sums" tuned src/ops/tuned/wide_matrices.cc \
  'kMargin = 1.001' 'kMargin = 0.25'
plant "an estimate takes every product of scales to be exact" tuned src/ops/tuned/estimate.cc \
  'is_power_of_two(x_scale_) && is_power' 'is_power_of_two(x_scale_) || is_power'
plant "coded weights lose their sign" tuned src/ops/tuned/coded_matrices.cc \
  'flip_ = flip_to_unsigned(in[kW].type());' 'flip_ = 0;'
plant "a Softmax on codes dequantizes in binary64" tuned src/ops/tuned/softmax_on_codes.cc \
  'double{static_cast<float>(code - flip_ - zero_) * scale_}' '(code - flip_ - zero_) * double{scale_}'
plant "a Softmax on an inner axis forgets beta" tuned src/ops/tuned/softmax.cc \
  'value = beta * (value - largest[c]);' 'value = (value - largest[c]) + 0 * beta;'
plant "a transposed convolution's phase keeps the whole dilation" tuned src/ops/tuned/phases.cc \
  '.dilation = axis.dilation / common' '.dilation = axis.dilation'
plant "a float max pool pads with zeros" tuned src/ops/tuned/float_pools.cc \
  'padded, -HUGE_VALF)' 'padded, 0.0F)'
plant "a float extreme misses a NaN at one end" tuned src/ops/tuned/reductions.cc \
  'std::isnan(both.least) || std::isnan(both.most)' 'std::isnan(both.most)'
plant "a normalization reads a scale for each channel only once" tuned src/ops/tuned/float_sums.cc \
  'if (first == std::exchange(first_, first))' 'if (first >= 0 && std::exchange(first_, first) >= 0)'
plant "a chain rounds a half to even" tuned src/ops/tuned/chain.cc \
  'return &RealLoops::round_half_away;' 'return &RealLoops::round_half_even;'
plant "a recurrent cell keeps its state in binary64" tuned src/ops/tuned/recurrence.cc \
  'round_to_float32(state.cell);' ''
plant "a rotation goes the other way" tuned src/ops/tuned/rotate.cc \
  'b * cos[i] + a * sin[i]' 'b * cos[i] - a * sin[i]'
plant "attention leaves its sink out of the sum" tuned src/ops/tuned/attention.cc \
  'sums[r] + sink_powers[r]' 'sums[r]'
plant "a block's weight is rounded to bfloat16 with ties up" tuned src/ops/tuned/blocks.cc \
  '0x7fffU + (bits >> 16 & 1U)' '0x8000U'
plant "a division multiplies by the reciprocal" tuned src/ops/tuned/integers.cc \
  'static_cast<int>(each / n)' 'static_cast<int>(each * (1 / n))'
plant "a Gather wraps an index that it must refuse" tuned src/ops/tuned/gather.cc \
  'if (from_end && index < 0)' 'if (index < 0 || (from_end && index < 0))'
plant "4-bit codes with no zero point are centred on 4" tuned src/ops/tuned/vector/nibble_product.inc \
  'hn::ShiftLeft<3>(a_sum)' 'hn::ShiftLeft<2>(a_sum)'
plant "the vector exp is trusted up to its overflow" tuned src/ops/tuned/vector/exact_curves.inc \
  'x < set(709)' 'x < set(710)'

# Rewrites of a plan.
plant "a max pool moves onto integers whose scale is negative" tuned src/runtime/stored_integers.cc \
  '0x1p-100 <= number(id) &&' '0x1p-100 <= std::abs(number(id)) &&'
plant "two transposes are joined in the wrong order" tuned src/runtime/transposes.cc \
  'permuted(earlier->permutation, transpose->permutation)' 'permuted(transpose->permutation, earlier->permutation)'
plant "a joined product takes a minimum for a lower bound" tuned src/runtime/joined_quantizers.cc \
  '!is_binary(node, ops::Binary::maximum)' '!is_binary(node, ops::Binary::maximum) && !is_binary(node, ops::Binary::minimum)'
plant "a Gather takes codes along the blocks' axis" tuned src/runtime/packed_weights.cc \
  'if (rows.axis != 1) return false;' ''
