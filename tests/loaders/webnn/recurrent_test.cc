// One unit, mostly with relu for every activation, so that each case can be worked by hand.
#include "loaders/webnn/graph_text.h"
#include "support/catch.h"

namespace qref::test::webnn {
namespace {

constexpr Dim kRelu = 0;
constexpr Dim kSigmoid = 1;
constexpr Dim kTanh = 2;

Tensor f(const Shape& shape, const std::vector<double>& values) { return floats(float32, shape, values); }
Tensor one(double value) { return f({1, 1}, {value}); }
Tensor zeros(const Shape& shape) { return f(shape, std::vector<double>(element_count(shape))); }

std::string options(const Dims& activations, const std::string& others) {
  return list("activations", activations) + " m_hidden_size: 1 " + others + " ";
}

TEST_CASE("WebNN gru_cell") {
  const auto check = [](const std::string& others, double expected) {
    Single{"gru_cell",
           {{"input", one(1)},
            {"weight", f({3, 1}, {0.25, 0.5, 1})},
            {"recurrent_weight", f({3, 1}, {0, 0, 3})},
            {"hidden_state", one(2)},
            {"bias", f({3}, {0, 0, 1})},
            {"recurrent_bias", f({3}, {0, 0, 4})}},
           options({kRelu, kRelu}, others),
           {one(expected)}}
        .check();
  };
  check("", 7.25);                     // z = 1/4, r = 1/2, n = 1 + 3 * 2r + 1 + 4 = 9
  check("m_reset_after: true", 5.75);  // n = 1 + r * (3 * 2 + 4) + 1 = 7
  check("m_layout: 1", 4.75);          // z = 1/2, r = 1/4, n = 7.5
}

TEST_CASE("WebNN lstm_cell") {
  const auto check = [](const std::string& others, const std::vector<double>& peepholes, double hidden, double cell) {
    Single{"lstm_cell",
           {{"input", one(1)},
            {"weight", f({4, 1}, {1, 2, 3, 4})},
            {"recurrent_weight", zeros({4, 1})},
            {"hidden_state", one(0)},
            {"cell_state", one(2)},
            {"peephole_weight", f({3}, peepholes)}},
           options({kRelu, kRelu, kRelu}, others),
           {one(hidden), one(cell)}}
        .check();
  };
  check("", {0, 0, 0}, 20, 10);            // i, o, f, g = 1, 2, 3, 4
  check("m_layout: 1", {0, 0, 0}, 28, 7);  // i, f, g, o = 1, 2, 3, 4
  check("", {0.5, 1, 2}, 88, 22);          // i, o, f = 2, 4, 7: the output gate's peephole reads the old cell state too
}

TEST_CASE("WebNN gru and lstm keep the input's order of steps") {
  const Tensor x = f({2, 1, 1}, {1, 2});
  // With no weights z = 1/2 and n = 0, so each step halves the state.
  Single gru{"gru",
             {{"input", x},
              {"weight", zeros({1, 3, 1})},
              {"recurrent_weight", zeros({1, 3, 1})},
              {"initial_hidden_state", f({1, 1, 1}, {8})}},
             options({kSigmoid, kTanh}, "m_steps: 2 m_direction: 1 m_return_sequence: true"),
             {f({1, 1, 1}, {2}), f({2, 1, 1, 1}, {2, 4})}};
  gru.check();

  // Every gate is x, so c' = x c + x^2 and h' = x c'.
  Single{"lstm",
         {{"input", x}, {"weight", f({2, 4, 1}, std::vector<double>(8, 1))}, {"recurrent_weight", zeros({2, 4, 1})}},
         options({kRelu, kRelu, kRelu}, "m_steps: 2 m_direction: 2 m_return_sequence: true"),
         {f({2, 1, 1}, {12, 5}), f({2, 1, 1}, {6, 5}), f({2, 2, 1, 1}, {1, 5, 12, 8})}}
      .check();

  const auto [others, phrase] = GENERATE(table<std::string, std::string>({
      {"m_steps: 3", "steps is 3, expected the input's first extent, 2"},
      {"m_steps: 2 m_direction: 2", "[2, 3, 1]"},
      {"m_steps: 2", "it has 2 outputs, expected 1"},
  }));
  gru.options = options({kSigmoid, kTanh}, others);
  check_failure(gru.run().status(), Verdict::invalid, {phrase});
}

}  // namespace
}  // namespace qref::test::webnn
