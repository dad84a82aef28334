#include <cmath>

#include "models.h"
#include "support/catch.h"

namespace qref::test {
namespace {

Args joined(std::initializer_list<Args> lists) {
  Args all;
  for (const Args& part : lists) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Args with(Args inputs, const std::vector<std::pair<int, Arg>>& changes) {
  for (const auto& [position, input] : changes) inputs.at(position) = input;
  return inputs;
}

Arg none() { return f32({1}).omitted(); }
Arg one(double value) { return f32({1, 1}, {value}); }
Arg two_steps(double first, double second) { return f32({1, 2, 1}, {first, second}); }

TEST_CASE("NNAPI RNN and SVDF apply each activation") {
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  const std::vector<std::pair<int, Numbers>> of_minus_two_and_seven{{0, {-2, 7}},
                                                                    {1, {0, 7}},
                                                                    {2, {-1, 1}},
                                                                    {3, {0, 6}},
                                                                    {4, {std::tanh(-2), std::tanh(7)}},
                                                                    {6, {sigmoid(-2), sigmoid(7)}}};
  for (const auto& [code, expected] : of_minus_two_and_seven) {
    const Arg y = f32({1, 2}, expected);
    const Arg x = f32({1, 2}, {1, 2});
    // 1 - 2 - 1.5 + 0.5, and 0.5 + 0.5 + 5 + 1.
    const Args rnn{
        x,   f32({2, 2}, {1, -1, 0.5, 0.25}), f32({2, 2}, {1, 0, 0, 2}), f32({2}, {0.5, 1}), f32({1, 2}, {-1.5, 2.5}),
        code};
    // The responses are 3 and -1: 1 + 2 * 10 + 3 * 100 - 323, and 4 + 5 - 1 - 1.
    const Args svdf{x,
                    f32({2, 2}, {1, 1, 1, -1}),
                    f32({2, 3}, {1, 10, 100, 1, 1, 1}),
                    f32({2}, {-323, -1}),
                    f32({1, 6}, {1, 2, 9, 4, 5, 9}),
                    1,
                    code};
    const Arg next_state = f32({1, 6}, {2, 3, 0, 5, -1, 0});
    check_examples({{RNN, rnn, {y, y}},
                    {SVDF, svdf, {next_state, y}},
                    {SVDF, with(svdf, {{3, none()}, {5, 2}, {6, 0}}), {next_state, one(321 + 8)}}});
    check_refusals({{RNN, with(rnn, {{5, 5}}), {y, y}, "expected 0 to 4, or 6"},
                    {RNN, with(rnn, {{4, one(0)}}), {y, y}, "expected [1, 2]"},
                    {SVDF, with(svdf, {{5, 3}}), {next_state, y}, "a divisor of the 2 filters"}});
  }
}

TEST_CASE("NNAPI sequence RNNs") {
  const Args layer{one(1), one(2), f32({1}), one(1)};  // h' = x + 2 h, from h = 1
  const Arg x = two_steps(1, 3);
  const Arg auxiliary = two_steps(2, 4);
  const auto both = [&](const Args& rest) { return joined({{x}, layer, layer, rest}); };
  check_examples({
      {UNIDIRECTIONAL_SEQUENCE_RNN, joined({{x}, layer, {0, 0}}), {two_steps(3, 9), one(9)}},
      {UNIDIRECTIONAL_SEQUENCE_RNN, joined({{f32({2, 1, 1}, {1, 3})}, layer, {0, 1}}), {f32({2, 1, 1}, {3, 9})}},
      {BIDIRECTIONAL_SEQUENCE_RNN,
       both({none(), none(), none(), 0, false, true}),
       {f32({1, 2, 2}, {3, 11, 9, 5}), one(9), one(11)}},
      {BIDIRECTIONAL_SEQUENCE_RNN,
       both({auxiliary, none(), none(), 0, false, false}),
       {two_steps(3, 9), two_steps(14, 6)}},
      {BIDIRECTIONAL_SEQUENCE_RNN,
       both({auxiliary, one(10), one(10), 0, false, false}),
       {two_steps(23, 89), two_steps(111, 45)}},
  });
  check_refusals({
      {UNIDIRECTIONAL_SEQUENCE_RNN, joined({{x}, layer, {0, 2}}), {x}, "expected from 0 to 1"},
      {BIDIRECTIONAL_SEQUENCE_RNN,
       both({none(), none(), none(), 0, false, true}),
       {x, x},
       "expected 1, or 3 with the last states"},
      {BIDIRECTIONAL_SEQUENCE_RNN, both({auxiliary, one(1), none(), 0, false, false}), {x, x}, "in both directions"},
      {BIDIRECTIONAL_SEQUENCE_RNN, both({none(), one(1), one(1), 0, false, false}), {x, x}, "with an auxiliary input"},
  });
}

/// Inputs 1 to 17. They give i = f = o = 1/2 and g = 2 x, so that with no activation c' = c / 2 + x and h' = c' / 2.
Args lstm_weights(Dim units = 1, Dim outputs = 1) {
  const Arg zeros = f32({units, 1});
  return joined({{zeros, zeros, f32({units, 1}, Numbers(units, 2)), zeros},
                 Args(4, f32({units, outputs})),
                 Args(3, none()),
                 Args(4, f32({units})),
                 Args(2, none())});
}

Args lstm(Dim units = 1, Dim outputs = 1) {
  return joined(
      {{one(1)}, lstm_weights(units, outputs), {f32({1, outputs}), f32({1, units}, Numbers(units, 4)), 0, 0.0, 0.0}});
}

Args lstm_outputs(const Numbers& gates, const Numbers& cell, const Numbers& output) {
  const auto row = [](const Numbers& values) { return f32({1, std::ssize(values)}, values); };
  return {row(gates), row(output), row(cell), row(output)};
}

TEST_CASE("NNAPI LSTM") {
  const double three_to_one = std::log(3);  // Whose sigmoid is 3/4.
  const Numbers gates{0.5, 0.5, 2, 0.5};
  const Args cifg = with(lstm(), {{1, none()}, {5, none()}, {12, none()}, {13, f32({1}, {three_to_one})}});
  const Args peephole = with(lstm(), {{9, f32({1})}, {10, f32({1})}, {11, f32({1}, {three_to_one / 3})}});
  const Args projected = with(lstm(1, 2), {{16, f32({2, 1}, {2, -4})}, {17, f32({2}, {1, 0})}, {21, 2.5}, {22, 4.0}});
  // The cell gate's sums, 2 and 6, normalize to -1 and 1. The other gates' sums are 0 and stay so.
  const Args normalized =
      joined({with(lstm(2, 2), {{3, f32({2, 1}, {2, 6})}, {14, f32({2}, {1, 1})}}), Args(4, f32({2}, {3, 5}))});
  check_examples({
      {LSTM, lstm(), lstm_outputs(gates, {3}, {1.5})},
      {LSTM, with(lstm(), {{20, 2}}), lstm_outputs({0.5, 0.5, 1, 0.5}, {2.5}, {0.5})},
      {LSTM, cifg, lstm_outputs({0.75, 2, 0.5}, {3.5}, {1.75})},
      {LSTM, peephole, lstm_outputs({0.5, 0.5, 2, 0.75}, {3}, {2.25})},
      {LSTM, projected, lstm_outputs(gates, {2.5}, {3.5, -4})},
      {LSTM, normalized, lstm_outputs({0.5, 0.5, 0.5, 0.5, -2, 6, 0.5, 0.5}, {1, 5}, {0.5, 2.5})},
  });
  const Args outputs = lstm_outputs(gates, {0}, {0});
  check_refusals({
      {LSTM, with(lstm(), {{21, -1.0}}), outputs, "expected at least 0"},
      {LSTM, with(lstm(), {{17, f32({1})}}), outputs, "no projection weights"},
      {LSTM, with(cifg, {{9, f32({1})}}), outputs, "expected both or neither"},
  });
}

TEST_CASE("NNAPI sequence LSTMs") {
  const Arg x = two_steps(1, 3);
  const Args state{one(0), one(4)};
  const auto both = [&](const Arg& auxiliary, const Args& auxiliary_weights, bool merge) {
    return joined({{x},
                   lstm_weights(),
                   lstm_weights(),
                   state,
                   state,
                   {auxiliary},
                   auxiliary_weights,
                   auxiliary_weights,
                   {0, 0.0, 0.0, merge, false},
                   Args(8, none())});
  };
  // Forward the cell state is 3 and then 4.5. Backward it is 5 and then 3.5.
  check_examples({
      {UNIDIRECTIONAL_SEQUENCE_LSTM,
       joined({with(lstm(), {{0, x}}), {false}, Args(4, none())}),
       {two_steps(1.5, 2.25), one(2.25), one(4.5)}},
      {BIDIRECTIONAL_SEQUENCE_LSTM,
       both(none(), Args(4, none()), true),
       {f32({1, 2, 2}, {1.5, 1.75, 2.25, 2.5}), one(2.25), one(4.5), one(1.75), one(3.5)}},
      {BIDIRECTIONAL_SEQUENCE_LSTM,
       both(two_steps(2, 4), Args(4, none()), false),
       {two_steps(1.5, 2.25), two_steps(2.5, 3)}},
      {BIDIRECTIONAL_SEQUENCE_LSTM,
       both(two_steps(2, 4), {one(0), one(0), one(1), one(0)}, false),
       {two_steps(2, 3.5), two_steps(2.75, 3.5)}},
  });
}

}  // namespace
}  // namespace qref::test
