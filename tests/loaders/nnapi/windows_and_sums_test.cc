#include <cmath>

#include "models.h"
#include "ops/fixed_point_factor.h"
#include "support/catch.h"

namespace qref::test {
namespace {

constexpr int kSame = 1;
constexpr int kValid = 2;

TEST_CASE("NNAPI convolutions and matrix products") {
  const Numbers six{1, 2, 3, 4, 5, 6};
  const Arg image = f32({1, 2, 3, 1}, six);
  const Arg pair = f32({1, 1, 2, 1}, {1, 10});
  const Arg half = f32({1}, {0.5});
  const Arg zero = f32({1});
  check_examples({
      // SAME puts its one element of padding on the right.
      {CONV_2D, {image, pair, half, kSame, 1, 1, 0}, {f32({1, 2, 3, 1}, {21.5, 32.5, 3.5, 54.5, 65.5, 6.5})}},
      {CONV_2D, {image, pair, zero, 1, 0, 0, 0, 2, 1, 0}, {f32({1, 2, 2, 1}, {10, 32, 40, 65})}},
      {CONV_2D, {f32({1, 1, 2, 3}, six), pair, zero, kValid, 1, 1, 0, true, 2, 1}, {f32({1, 1, 2, 1}, {31, 64})}},
      // Padding adds nothing, whatever the zero point: 2 * 3 + 4 * 1 + 1 = 11 and 4 * 3 + 1 = 13, then halved.
      {CONV_2D,
       {u8({1, 1, 2, 1}, {12, 14}, 0.5, 10), u8({1, 1, 2, 1}, {8, 6}, 2, 5), i32({1}, {1}, 1), kSame, 1, 1, 0},
       {u8({1, 1, 2, 1}, {106, 107}, 2, 100)}},
      // 5 / 4 rounds twice, to 3 and then 2. 5 * 3 = 15.
      {CONV_2D,
       {i8({1, 1, 1, 1}, {5}), per_channel({2, 1, 1, 1}, {1, 1}, {0.25, 3}, 0), i32({2}), kValid, 1, 1, 0, true},
       {i8({1, 2, 1, 1}, {2, 15})}},
      {DEPTHWISE_CONV_2D,
       {f32({1, 1, 1, 2}, {1, 10}), f32({1, 1, 1, 4}, {1, 2, 3, 4}), f32({4}), kValid, 1, 1, 2, 0},
       {f32({1, 1, 1, 4}, {1, 2, 30, 40})}},
      {DEPTHWISE_CONV_2D,
       {u8({1, 1, 1, 2}, {4, 4}), per_channel({1, 1, 1, 2}, {1, -1}, {2, 1}, 3), i32({2}), 0, 0, 0, 0, 1, 1, 1, 1},
       {u8({1, 1, 1, 2}, {18, 10}, 1, 10)}},
      {GROUPED_CONV_2D,
       {f32({1, 1, 1, 4}, {1, 2, 3, 4}), f32({2, 1, 1, 2}, {1, 10, 100, 1000}), f32({2}), kValid, 1, 1, 2, 0, false},
       {f32({1, 1, 1, 2}, {21, 4300})}},
      // Each element spreads to itself and ten times itself: 1 10 2 20, of which the padding takes the first.
      {TRANSPOSE_CONV_2D,
       {f32({1, 1, 2, 1}, {1, 2}), pair, zero, 1, 0, 0, 0, 2, 1, 0, false},
       {f32({1, 1, 3, 1}, {10, 2, 20})}},
      {TRANSPOSE_CONV_2D,
       {f32({1, 1, 2, 1}, {1, 2}), pair, half, list({1, 1, 6, 1}), kSame, 3, 1, 0, false},
       {f32({1, 1, 6, 1}, {1.5, 10.5, 0.5, 2.5, 20.5, 0.5})}},
      {FULLY_CONNECTED, {image, f32({1, 2}, {1, 10}), half, 0}, {f32({3, 1}, {21.5, 43.5, 65.5})}},
      {BATCH_MATMUL, {i32({1, 2, 1}, {1, 10}), i32({1, 3, 2}, six), true, true}, {i32({1, 1, 3}, {21, 43, 65})}},
      {BATCH_MATMUL, {i8({1, 2}, {2, 3}, 1, 1), i8({2, 1}, {5, 7}, 1, -1), false, false}, {i8({1, 1}, {11}, 2)}},
  });
}

TEST_CASE("An NNAPI accumulator is kept in the model's layout") {
  const Args inputs{i8({1, 1, 1, 2}, {3, 5}).constant(),
                    i8({2, 1, 1, 1}, {1, 100}).constant(),
                    i32({2}, {}, 1).constant(),
                    kValid,
                    1,
                    1,
                    0,
                    true};
  const Result<Model> model = nnapi::load({.main = one_operation(CONV_2D, inputs, {i8({1, 2, 1, 2})})});
  REQUIRE(model.ok());
  Interpreter interpreter = *Interpreter::create(*model);
  REQUIRE(interpreter.keep("output0.accumulator").ok());
  REQUIRE(interpreter.run().ok());
  CHECK(integers_of(*interpreter.tensor("output0.accumulator")) == Dims{3, 5, 300, 500});
}

TEST_CASE("NNAPI pools and resizes") {
  const Arg row = f32({1, 1, 3, 1}, {3, 4, 12});
  const Arg two = f32({1, 1, 2, 1}, {0, 6});
  check_examples({
      {AVERAGE_POOL_2D, {row, kSame, 1, 1, 2, 1, 0}, {f32({1, 1, 3, 1}, {3.5, 8, 12})}},
      {MAX_POOL_2D, {row, 1, 0, 0, 0, 1, 1, 2, 1, 3}, {f32({1, 1, 3, 1}, {3, 4, 6})}},
      {L2_POOL_2D, {f32({1, 1, 1, 2}, {1, 7}), kValid, 1, 1, 2, 1, 0, true}, {f32({1, 1, 1, 1}, {5})}},
      // The stored values' means, -2.5 and 2.5, go away from zero.
      {AVERAGE_POOL_2D,
       {i8({1, 1, 4, 1}, {-2, -3, 2, 3}, 1, -9), kValid, 2, 1, 2, 1, 0},
       {i8({1, 1, 2, 1}, {-3, 3}, 1, -9)}},
      // The positions are 0, 1/2, 1, 3/2; with aligned corners 0, 1/3, 2/3, 1; with half pixels -1/4, 1/4, 3/4, 5/4.
      {RESIZE_BILINEAR, {two, 4, 1}, {f32({1, 1, 4, 1}, {0, 3, 6, 6})}},
      {RESIZE_BILINEAR, {two, 4, 1, false, true}, {f32({1, 1, 4, 1}, {0, 2, 4, 6})}},
      {RESIZE_BILINEAR, {two, 2.4, 1.0, false, false, true}, {f32({1, 1, 4, 1}, {0, 1.5, 4.5, 6})}},
      // A half is added and the fraction cut off, so -4 becomes -3.
      {RESIZE_BILINEAR, {i8({1, 2, 1, 1}, {-4, 9}), 1, 4}, {i8({1, 4, 1, 1}, {-3, 3, 9, 9})}},
      // The positions are 0, 3/2; with aligned corners 0, 2; with half pixels 3/4, 9/4.
      {RESIZE_NEAREST_NEIGHBOR, {row, 2, 1, false}, {f32({1, 1, 2, 1}, {3, 4})}},
      {RESIZE_NEAREST_NEIGHBOR, {row, 2, 1, false, true}, {f32({1, 1, 2, 1}, {3, 12})}},
      {RESIZE_NEAREST_NEIGHBOR, {row, 2, 1, false, false, true}, {f32({1, 1, 2, 1}, {3, 12})}},
  });
}

TEST_CASE("NNAPI reduces and normalizes") {
  const Arg x = f32({2, 2}, {3, 4, 0, -2});
  const Arg ties = u8({4}, {5, 1, 5, 1});
  const double ln3 = std::log(3.0);
  check_examples({
      {MEAN, {x, list({-1, 1}), 1}, {f32({2, 1}, {3.5, -1})}},
      {MEAN, {i8({2, 3}, {1, 2, 2, -1, -2, -2}), list({1}), 0}, {i8({2}, {1, -1})}},  // 5/3 is cut to 1.
      {REDUCE_SUM, {x, list({0, 1}), false}, {f32({1}, {5})}},
      {REDUCE_PROD, {x, list({0}), false}, {f32({2}, {0, -8})}},
      {REDUCE_MAX, {ties, list({0}), true}, {u8({1}, {5})}},
      {REDUCE_MIN, {x, list({0}), false}, {f32({2}, {0, -2})}},
      {REDUCE_ANY, {b8({2, 2}, {0, 0, 0, 1}), list({1}), false}, {b8({2}, {0, 1})}},
      {REDUCE_ALL, {b8({2, 2}, {1, 1, 0, 1}), list({1}), false}, {b8({2}, {1, 0})}},
      {ARGMAX, {ties, 0}, {i32({1}, {0})}},
      {ARGMIN, {ties, -1}, {i32({1}, {1})}},
      {TOPK_V2, {ties, 3}, {u8({3}, {5, 5, 1}), i32({3}, {2, 0, 3})}},
      {SOFTMAX, {f32({2, 1}, {0, 1}), ln3, 0}, {f32({2, 1}, {0.25, 0.75})}},
      {LOG_SOFTMAX, {f32({2}, {0, 1}), ln3, 0}, {f32({2}, {std::log(0.25), std::log(0.75)})}},
      // 1, 3 and 9 thirteenths of 256 are 19.7, 59.1 and 177.2. The last element is beyond the radius.
      {SOFTMAX, {u8({4}, {200, 201, 202, 0}), ln3}, {u8({4}, {20, 59, 177, 0}, 1.0 / 256)}},
      {SOFTMAX, {i8({2}, {9, -9}, 100), 1.0}, {i8({2}, {127, -128}, 1.0 / 256, -128)}},
      // 256 / 3000 rounds to 0, through a shift of more than 31.
      {SOFTMAX, {u8({3000}), 1.0}, {u8({3000}, {}, 1.0 / 256)}},
      {L2_NORMALIZATION, {f32({2, 2}, {3, 4, 0, 0})}, {f32({2, 2}, {0.6, 0.8, 0, 0})}},
      // 1 / sqrt(225) is (2 / 15) / 2. In two roundings 128 * 9 gives 154 and 77, and 128 * -12 gives -205 and -103.
      {L2_NORMALIZATION, {u8({2, 2}, {29, 20, 8, 20}, 1, 20), 0}, {u8({2, 2}, {205, 128, 25, 128}, 1.0 / 128, 128)}},
      // int8 along the last axis rounds 76.8 and -102.4 only once.
      {L2_NORMALIZATION, {i8({2}, {9, -12})}, {i8({2}, {77, -102}, 1.0 / 128)}},
      // The sums of squares are 5, 9 and 8.
      {LOCAL_RESPONSE_NORMALIZATION,
       {f32({3}, {1, 2, 2}), 1, 6.0, 2.0, 0.5},
       {f32({3}, {0.25, 2 / std::sqrt(24.0), 2 / std::sqrt(22.0)})}},
      // The mean is 4 and the variance 9.
      {INSTANCE_NORMALIZATION, {f32({1, 1, 1, 2}, {1, 7}), 10.0, 1.0, 16.0, true}, {f32({1, 1, 1, 2}, {-5, 7})}},
  });
}

TEST_CASE("A fixed-point reciprocal is within a few units of the real one") {
  const ops::Operator reciprocal(ops::FixedPointFactor{ops::FixedPointFactor::reciprocal, 3});
  const Dim x = GENERATE(1, 3, 1000, 1 << 20, INT32_MAX);
  const std::vector<Tensor> factor = reciprocal.evaluate(std::vector{integers(int32, {}, {x})});
  const double exact = std::ldexp(8.0 / static_cast<double>(x), static_cast<int>(integers_of(factor[1])[0]));
  CHECK(exact >= 0x1p30);
  CHECK(std::abs(floats_of(factor[0])[0] - exact) <= 16);
  check_failure(status_of([&] { reciprocal.evaluate(std::vector{integers(int32, {}, {1 - x})}); }),
                Verdict::unpredictable, {"reciprocal"});
}

TEST_CASE("NNAPI refuses windows and sums that break its rules") {
  const Arg x = f32({1, 2, 2, 2});
  const Arg w = f32({1, 1, 1, 2});
  const Arg bias = f32({1});
  const Arg y = x.shapeless();
  const Arg q = u8({1, 1, 1, 1});
  check_refusals({
      {CONV_2D, {x, w, bias, 0, 1, 1, 0}, {y}, "padding (input 3: operand 3) is 0, expected from 1 to 2"},
      {CONV_2D, {x, w, bias, kSame, 0, 1, 0}, {y}, "is 0, expected at least 1"},
      {CONV_2D, {x, w, bias, 1, 0, 0, 0, 1, 1, 0}, {y}, "left (input 3: operand 3) is 1"},
      {CONV_2D, {x, w, f32({2}), kSame, 1, 1, 0}, {y}, "has shape [2], expected [1]"},
      {CONV_2D, {x, w, bias, kSame, 1, 1, 0, false, 1}, {y}, "it has 9 inputs"},
      {CONV_2D, {x, w, bias, kSame, 1, 1, 0, false, 1, 1.0}, {y}, "dilation_height (input 9: operand 9) is FLOAT32"},
      {CONV_2D, {q, q, i32({1}, {}, 1.00001), kSame, 1, 1, 0}, {q}, "the input's scale times the weights'"},
      {CONV_2D, {q, per_channel({1, 1, 1, 1}, {}, {1}, 3), i32({1}), kSame, 1, 1, 0}, {q}, "channel_dim 3, expected 0"},
      {GROUPED_CONV_2D, {x, w, bias, kSame, 1, 1, 2, 0, false}, {y}, "does not divide both"},
      {DEPTHWISE_CONV_2D, {x, w, bias, kSame, 1, 1, 2, 0}, {y}, "has shape [1, 1, 1, 2]"},
      {TRANSPOSE_CONV_2D, {x, w, bias, list({1, 5, 4, 1}), kSame, 2, 2, 0, false}, {y}, "cannot give 5"},
      {TRANSPOSE_CONV_2D, {x, w, bias, 1, 1, 0, 0, 1, 1, 0, false}, {y}, "leave nothing"},
      {FULLY_CONNECTED, {x, f32({1, 3}), bias, 0}, {y}, "does not divide into rows"},
      {FULLY_CONNECTED, {f32({3}), f32({1, 3}), bias, 0}, {y}, "rank of at least 2"},
      {FULLY_CONNECTED,
       {u8({1, 1}, {1}), u8({1, 1}, {1}), i32({1}, {2147483647}, 1), 0},
       {u8({1, 1}, {}, 4)},
       "2147483648",
       Verdict::unpredictable},
      {BATCH_MATMUL, {f32({2, 1, 1}), f32({1, 1, 1}), false, false}, {y}, "the same batches"},
      {RESIZE_BILINEAR, {x, 0.1, 1.0}, {y}, "gives an extent of 0"},
      {RESIZE_BILINEAR, {x, 2, 100000000}, {x}, "declares 2"},
      {RESIZE_BILINEAR, {x, 1, 1, false, true, true}, {y}, "may not both be true"},
      {SOFTMAX, {x, 0.0}, {y}, "expected a positive number"},
      // 4096 equal elements sum to 2^31.
      {SOFTMAX, {u8({4096}), 1.0}, {u8({4096}, {}, 1.0 / 256)}, "2147483648", Verdict::unpredictable},
      {TOPK_V2, {x, 3}, {y, i32({})}, "is 3, expected from 1 to 2"},
  });
}

}  // namespace
}  // namespace qref::test
