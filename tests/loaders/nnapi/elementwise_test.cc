#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "models.h"
#include "support/catch.h"

namespace qref::test {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

TEST_CASE("NNAPI float and int32 arithmetic") {
  const Arg a = f32({3}, {-2, 0.5, 9});
  const Arg two = f32({1}, {2});
  check_examples({
      {ADD, {a, two, 0}, {f32({3}, {0, 2.5, 11})}},
      {SUB, {a, two, 1}, {f32({3}, {0, 0, 7})}},
      {MUL, {a, two, 3}, {f32({3}, {0, 1, 6})}},
      {DIV, {a, two, 2}, {f32({3}, {-1, 0.25, 1})}},
      {ADD, {f16({2, 1}, {1, 2}), f16({2}, {10, 20}), 0}, {f16({2, 2}, {11, 21, 12, 22})}},
      {DIV, {i32({3}, {7, -7, -8}), i32({1}, {2}), 0}, {i32({3}, {3, -4, -4})}},  // It floors.
      {DIV, {i32({2}, {7, 7}), i32({2}, {0, 1}), 0}, {i32({2}, {0, 7})}},
      {POW, {a, two}, {f32({3}, {4, 0.25, 81})}},
      {MAXIMUM, {a, two}, {f32({3}, {2, 2, 9})}},
      {MINIMUM, {a, two}, {f32({3}, {-2, 0.5, 2})}},
      {PRELU, {a, two}, {f32({3}, {-4, 0.5, 9})}},
      {SELECT, {b8({2}, {1, 0}), i32({2}, {1, 2}), i32({2}, {3, 4})}, {i32({2}, {1, 4})}},
      {LOGICAL_AND, {b8({2, 1}, {0, 1}), b8({2}, {0, 1})}, {b8({2, 2}, {0, 0, 0, 1})}},
      {LOGICAL_OR, {b8({2, 1}, {0, 1}), b8({2}, {0, 1})}, {b8({2, 2}, {0, 1, 1, 1})}},
  });
}

TEST_CASE("NNAPI comparisons are of real values") {
  const Arg a = u8({3}, {11, 12, 13}, 0.5, 10);  // 0.5, 1, 1.5
  const Arg b = u8({1}, {4}, 0.25);              // 1
  check_examples({
      {EQUAL, {a, b}, {b8({3}, {0, 1, 0})}},
      {NOT_EQUAL, {a, b}, {b8({3}, {1, 0, 1})}},
      {LESS, {a, b}, {b8({3}, {1, 0, 0})}},
      {LESS_EQUAL, {a, b}, {b8({3}, {1, 1, 0})}},
      {GREATER, {a, b}, {b8({3}, {0, 0, 1})}},
      {GREATER_EQUAL, {b8({2}, {0, 1}), b8({1}, {1})}, {b8({2}, {0, 1})}},
  });
}

TEST_CASE("NNAPI quantized arithmetic") {
  const Arg a = u8({4}, {129, 127, 131, 255}, 0.5, 128);  // 0.5, -0.5, 1.5, 63.5
  check_examples({
      // Plus 2 is 2.5, 1.5, 3.5, 65.5. Halves go away from zero.
      {ADD, {a, u8({1}, {8}, 0.25), 0}, {u8({4}, {13, 12, 14, 76}, 1, 10)}},
      // Less 2 is -1.5, -2.5, -0.5, 61.5.
      {SUB, {a, u8({1}, {8}, 0.25), 0}, {u8({4}, {8, 7, 9, 72}, 1, 10)}},
      // RELU6 ends at round(6 / 0.8) = 8 steps, and the sums are 3.1, 1.9, 4.4 and 81.9 steps.
      {ADD, {a, u8({1}, {8}, 0.25), 3}, {u8({4}, {3, 2, 4, 8}, 0.8)}},
      // The inputs get 20 bits of headroom, so these sums are 2^18 - 2 and 2^18 - 1. They are halved with ties up, and
      // then divided by 2^18, so only the second reaches the tie.
      {ADD, {u8({1}, {0}, 1), u8({1}, {1}, 0.5 - 0x1p-18), 0}, {u8({1}, {0}, 1)}},
      {ADD, {u8({1}, {0}, 1), u8({1}, {1}, 0.5 - 0x1p-19), 0}, {u8({1}, {1}, 1)}},
      // The factor 1/4 is two halvings. The first sends ties up and the second away from zero:
      // 5 -> 3 -> 2 where one rounding gives 1; -5 -> -2 -> -1; -3 -> -1 -> -1; -1 -> 0 -> 0.
      {MUL, {i8({4}, {5, -5, -3, -1}), i8({1}, {1}), 0}, {i8({4}, {2, -1, -1, 0}, 4)}},
      // The zero point is added before the rounding: 0.5, -0.5 -> 10.5, 9.5 -> 11, 10.
      {MAXIMUM, {a, u8({1}, {0}, 1, 100)}, {u8({4}, {11, 10, 12, 74}, 1, 10)}},
      {SELECT, {b8({2}, {1, 0}), i8({2}, {6, 6}, 0.5), i8({2}, {100, 100}, 2)}, {i8({2}, {3, 127})}},
      // 6 * 1 / 2 = 3, and -6 * (3 * 0.5) / 2 = -4.5, whose tie the second rounding sends away from zero.
      {PRELU, {i8({2}, {6, -6}), i8({1}, {4}, 0.5, 1)}, {i8({2}, {3, -5}, 2)}},
  });
}

TEST_CASE("NNAPI functions of one tensor") {
  const Arg x = f32({3}, {-2, 0.25, 7});
  check_examples({
      {ABS, {i32({2}, {-3, 4})}, {i32({2}, {3, 4})}},
      {NEG, {x}, {f32({3}, {2, -0.25, -7})}},
      {FLOOR, {f16({2}, {-0.5, 1.5})}, {f16({2}, {-1, 1})}},
      {EXP, {f32({1}, {1})}, {f32({1}, {2.718281828})}},
      {LOG, {f32({1}, {2})}, {f32({1}, {0.693147181})}},
      {SIN, {f32({1}, {1})}, {f32({1}, {0.841470985})}},
      {SQRT, {f32({1}, {2.25})}, {f32({1}, {1.5})}},
      {RSQRT, {f32({1}, {0.25})}, {f32({1}, {2})}},
      {LOGISTIC, {f32({1}, {1})}, {f32({1}, {0.731058579})}},
      {TANH, {f32({1}, {1})}, {f32({1}, {0.761594156})}},
      {ELU, {x, 2.0}, {f32({3}, {-1.729329434, 0.25, 7})}},
      {HARD_SWISH, {x}, {f32({3}, {-2.0 / 6, 0.25 * 3.25 / 6, 7})}},
      {RELU, {x}, {f32({3}, {0, 0.25, 7})}},
      {RELU1, {i8({3}, {-100, 3, 100}, 0.25, 2)}, {i8({3}, {-2, 3, 6}, 0.25, 2)}},
      {RELU6, {x}, {f32({3}, {0, 0.25, 6})}},
      {LOGICAL_NOT, {b8({2}, {0, 1})}, {b8({2}, {1, 0})}},
      // -1, 0, 4 and 16 give NaN, infinity, 1/2 and 1/4.
      {RSQRT, {u8({4}, {0, 1, 5, 17}, 1, 1)}, {u8({4}, {255, 255, 11, 7}, 0.0625, 3)}},
      {QUANTIZE, {f32({5}, {1.25, -1.25, 1e9, -1e9, kNan})}, {i8({5}, {4, -2, 127, -128, 127}, 0.5, 1)}},
      {DEQUANTIZE, {u8({2}, {0, 255}, 0.5, 5)}, {f16({2}, {-2.5, 125})}},
      {DEQUANTIZE, {per_channel({2, 2}, {1, 2, 3, 4}, {0.5, 2}, 0)}, {f32({2, 2}, {0.5, 1, 6, 8})}},
      {CAST, {f32({3}, {-3, 2.9, 300})}, {u8({3}, {0, 2, 255}, 0.5, 9)}},
      {CAST, {f16({2}, {-2.75, 2.75})}, {i32({2}, {-2, 2})}},
      {CAST, {i8({1}, {-5})}, {i8({1}, {-5})}},
  });
}

TEST_CASE("NNAPI's 8-bit curves are the real functions, rounded") {
  struct Curve {
    nnapi::OperationType type;
    double (*real)(double);
    double scale;
    int unsigned_zero;
    double error;  // In steps. HARD_SWISH rounds several times in 16 bits.
  };
  const std::vector<Curve> curves{
      {LOGISTIC, [](double x) { return 1 / (1 + std::exp(-x)); }, 1.0 / 256, 0, 0.501},
      {TANH, [](double x) { return std::tanh(x); }, 1.0 / 128, 128, 0.501},
      {HARD_SWISH, [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; }, 0.1, 30, 0.6},
  };
  const int low = GENERATE(0, -128);
  const double scale = GENERATE(0.002, 0.03, 0.4);
  const auto quantized = low == 0 ? u8 : i8;
  Numbers all(256);
  std::iota(all.begin(), all.end(), low);
  for (const Curve& curve : curves) {
    const Numbers found = floats_of(result_of({curve.type,
                                               {quantized({256}, all, scale, low + 100)},
                                               {quantized({256}, {}, curve.scale, low + curve.unsigned_zero)}}));
    for (int i = 0; i < 256; ++i) {
      CAPTURE(curve.type, low, scale, i);
      const double real = std::clamp(curve.real((i - 100) * scale) / curve.scale + curve.unsigned_zero, 0.0, 255.0);
      REQUIRE(std::abs(found[i] - low - real) <= curve.error);
    }
  }
}

TEST_CASE("NNAPI refuses elementwise operations that break its rules") {
  check_refusals({
      {ADD, {i32({1}), i32({1}), 1}, {i32({1})}, "int32 tensors take no activation"},
      {ADD, {f32({1}), f32({1}), 4}, {f32({1})}, "activation (input 2: operand 2) is 4, expected from 0 to 3"},
      {ADD, {u8({1}), u8({1}), 0}, {u8({1}, {}, 0x1p-19)}, "must be below 1"},
      {ADD, {i32({1}, {2147483647}), i32({1}, {1}), 0}, {i32({1})}, "2147483648", Verdict::unpredictable},
      {DIV, {i32({1}, {-2147483648.0}), i32({1}, {-1}), 0}, {i32({1})}, "DIV", Verdict::unpredictable},
      {MUL, {u8({1}, {}, 2), u8({1}, {}, 2), 0}, {u8({1}, {}, 4)}, "expected more than 4"},
      {SELECT, {b8({2}), f32({1}), f32({2})}, {f32({2})}, "has shape [1], expected [2]"},
      {RELU, {u8({1})}, {u8({1}, {}, 1, 3)}, "zero point 3, expected 1 and 0 like x"},
      {LOGISTIC, {i8({1})}, {i8({1}, {}, 1.0 / 256)}, "expected 0.00390625 and -128"},
      {TANH, {u8({1}, {}, 0x1p-27)}, {u8({1}, {}, 1.0 / 128, 128)}, "expected one above 1"},
      {HARD_SWISH, {u8({1})}, {u8({1}, {}, 1.0 / 128)}, "must be below 1"},
      {CAST, {f32({1}, {3e9})}, {i32({1})}, "CAST", Verdict::unpredictable},
      {CAST, {f32({1}, {kNan})}, {u8({1})}, "CAST", Verdict::unpredictable},
      {CAST, {i8({1})}, {f32({1})}, "expected TENSOR_QUANT8_ASYMM_SIGNED"},
  });
}

}  // namespace
}  // namespace qref::test
