#include <algorithm>
#include <cmath>
#include <limits>

#include "models.h"
#include "ops/multinomial.h"
#include "support/catch.h"

namespace qref::test {
namespace {

TEST_CASE("NNAPI moves elements") {
  const Numbers six{1, 2, 3, 4, 5, 6};
  const Arg x = f32({2, 3}, six);
  const Arg row = f32({3}, {1, 2, 3});
  check_examples({
      {RESHAPE, {x, list({3, -1})}, {f32({3, 2}, six).shapeless()}},
      {RESHAPE, {x, list({1, 1, 1, 3, 2})}, {f32({1, 1, 1, 3, 2}, six)}},
      {SQUEEZE, {f32({1, 3, 1}, {1, 2, 3}), list({-1, 2})}, {f32({1, 3}, {1, 2, 3})}},
      {SQUEEZE, {f32({1, 1}, {7}), i32({1}).omitted()}, {f32({1}, {7})}},
      {EXPAND_DIMS, {x, -1}, {f32({2, 3, 1}, six)}},
      {TRANSPOSE, {x, i32({2}).omitted()}, {f32({3, 2}, {1, 4, 2, 5, 3, 6})}},
      {TRANSPOSE, {f32({1, 2, 3}, six), list({2, 0, 1})}, {f32({3, 1, 2}, {1, 4, 2, 5, 3, 6})}},
      {REVERSE, {x, list({1})}, {f32({2, 3}, {3, 2, 1, 6, 5, 4})}},
      {CHANNEL_SHUFFLE, {f32({6}, six), 2, 0}, {f32({6}, {1, 4, 2, 5, 3, 6})}},
      {TILE, {u8({2, 1}, {1, 2}), i32({2}, {2, 2})}, {u8({4, 2}, {1, 1, 2, 2, 1, 1, 2, 2}).shapeless()}},
      {FILL, {list({1, 2}), 7}, {i32({1, 2}, {7, 7})}},
      {RANK, {x.shapeless()}, {2}},
      {SLICE, {x, list({1, 1}), list({1, -1})}, {f32({1, 2}, {5, 6})}},
      {STRIDED_SLICE, {x, list({0, -1}), list({9, -9}), list({1, -2}), 0, 0, 0}, {f32({2, 2}, {3, 1, 6, 4})}},
      {STRIDED_SLICE, {x, list({1, 1}), list({2, 1}), list({1, -1}), 2, 2, 1}, {f32({3}, {6, 5, 4})}},
      {STRIDED_SLICE, {row, list({2}), list({1}), list({1}), 0, 0, 0}, {f32({0})}},
      {SPLIT, {x, -2, 2}, {f32({1, 3}, {1, 2, 3}), f32({1, 3}, {4, 5, 6})}},
      {CONCATENATION, {x, f32({2, 1}, {7, 8}), 1}, {f32({2, 4}, {1, 2, 3, 7, 4, 5, 6, 8})}},
      // The second input is 1.5 and -1.5, whose halves go away from zero before the zero point is added.
      {CONCATENATION, {i8({1}, {9}, 1, 5), i8({2}, {4, -2}, 0.5, 1), 0}, {i8({3}, {9, 7, 3}, 1, 5)}},
      {PACK, {1, u8({2}, {1, 2}), u8({2}, {3, 4})}, {u8({2, 2}, {1, 3, 2, 4})}},
      {PAD, {u8({1}, {1}, 1, 9), i32({1, 2}, {1, 2})}, {u8({4}, {9, 1, 9, 9}, 1, 9)}},
      {PAD_V2, {i8({1}, {1}, 1, 9), i32({1, 2}, {1, 0}), -4}, {i8({2}, {-4, 1}, 1, 9)}},
      {MIRROR_PAD, {row, i32({1, 2}, {0, 2}), 0}, {f32({5}, {1, 2, 3, 2, 1})}},
      {MIRROR_PAD, {row, i32({1, 2}, {0, 2}), 1}, {f32({5}, {1, 2, 3, 3, 2})}},
      {DEPTH_TO_SPACE,
       {f32({1, 4, 1, 2}, {1, 2, 3, 4, 5, 6, 7, 8}), 2, true},
       {f32({1, 1, 2, 4}, {1, 3, 2, 4, 5, 7, 6, 8})}},
      {SPACE_TO_DEPTH, {f32({1, 2, 4, 1}, {1, 3, 2, 4, 5, 7, 6, 8}), 2}, {f32({1, 1, 2, 4}, {1, 3, 5, 7, 2, 4, 6, 8})}},
      // The padded rows are 1 2 3 9 and 4 5 6 9.
      {SPACE_TO_BATCH_ND,
       {u8({1, 2, 3, 1}, six, 1, 9), list({2, 2}), i32({2, 2}, {0, 0, 0, 1})},
       {u8({4, 1, 2, 1}, {1, 3, 2, 9, 4, 6, 5, 9}, 1, 9)}},
      {BATCH_TO_SPACE_ND,
       {f32({4, 1, 2, 1}, {1, 3, 2, 9, 4, 6, 5, 9}), list({2, 2})},
       {f32({1, 2, 4, 1}, {1, 2, 3, 9, 4, 5, 6, 9})}},
      {GATHER, {x, -1, i32({2, 1}, {2, 0})}, {f32({2, 2, 1}, {3, 1, 6, 4})}},
      {EMBEDDING_LOOKUP, {i32({1}, {1}), x}, {f32({1, 3}, {4, 5, 6})}},
      {HASHTABLE_LOOKUP,
       {i32({3}, {8, 0, -5}), list({-5, 8}), u8({2, 1}, {3, 4}, 1, 9)},
       {u8({3, 1}, {4, 0, 3}, 1, 9), u8({3}, {1, 0, 1})}},
  });
}

TEST_CASE("NNAPI refuses movements that break its rules") {
  const Arg x = f32({2, 3});
  const Arg y = x.shapeless();
  const Arg image = f32({1, 2, 3, 1});
  check_refusals({
      {RESHAPE, {x, list({-1, -1})}, {y}, "only one entry may be negative"},
      {RESHAPE, {x, list({4, -1})}, {y}, "does not fit the 6 elements"},
      {RESHAPE, {x, list({0, -1})}, {y}, "does not fit the 6 elements"},
      {SQUEEZE, {x, list({0})}, {y}, "whose extent is not 1"},
      {SQUEEZE, {x, list({2})}, {y}, "has 2, expected from -2 to 1"},
      {TRANSPOSE, {x, list({1, 1})}, {y}, "expected each of [0, 1] once"},
      {CHANNEL_SHUFFLE, {x, 2, 1}, {y}, "does not divide 3 channels"},
      {TILE, {x, list({2})}, {y}, "has shape [1], expected [2]"},
      {TILE, {x, i32({2}, {2, -7})}, {y}, "is [2, -7], but none may be negative"},
      {TILE, {x, i32({2}, {2000000000, 1})}, {x}, "is [2000000000, 1], which gives shape [4000000000, 3]"},
      {FILL, {list({-1}), 0.0}, {y}, "no extent may be negative"},
      {RANK, {1}, {1}, "is a scalar"},
      {SLICE, {x, list({0, 2}), list({1, 2})}, {y}, "leave axis 1 of [2, 3]"},
      {STRIDED_SLICE, {x, list({0, 0}), list({1, 1}), list({1, 0}), 0, 0, 0}, {y}, "none may be 0"},
      {STRIDED_SLICE, {x, list({0, 0}), list({2, 1}), list({1, 1}), 0, 0, 1}, {y}, "must have one element"},
      {STRIDED_SLICE, {x, list({1, 0}), list({0, 1}), list({-1, 1}), 0, 0, 1}, {y}, "stride must be positive"},
      {SPLIT, {x, 1, 3}, {y, y}, "there are 2 outputs"},
      {SPLIT, {x, 1, 2}, {y, y}, "does not divide axis 1"},
      {CONCATENATION, {x, f32({3, 3}), 1}, {y}, "has shape [3, 3]"},
      {CONCATENATION, {0}, {y}, "expected at least 2"},
      {CONCATENATION, {u8({1}, {}, 1e30), 0}, {u8({1}, {}, 1e-30)}, "float32", Verdict::unpredictable},
      {PACK, {0, u8({1}), u8({1}, {}, 2)}, {u8({2, 1})}, "has scale 2"},
      {PAD, {x, i32({2, 2}, {0, 0, -1, 0})}, {y}, "none may be negative"},
      {MIRROR_PAD, {x, i32({2, 2}, {2, 0, 0, 0}), 0}, {y}, "only 1 elements to mirror"},
      {SPACE_TO_BATCH_ND, {image, list({2, 2}), i32({2, 2})}, {y}, "do not fill"},
      {BATCH_TO_SPACE_ND, {image, list({2, 1})}, {y}, "do not divide"},
      {BATCH_TO_SPACE_ND, {image, list({0, 1})}, {y}, "expected positive extents"},
      {GATHER, {x, 0, i32({1}, {-1})}, {y}, "-1"},
      {EMBEDDING_LOOKUP, {i32({1}), f32({2})}, {y}, "rank of at least 2"},
      {HASHTABLE_LOOKUP, {i32({1}), list({3, 1}), x}, {y, u8({1})}, "has 1 after 3"},
      {HASHTABLE_LOOKUP, {i32({1}), list({0, 0}), x}, {y, u8({1})}, "more than once", Verdict::unpredictable},
  });
}

TEST_CASE("LSH_PROJECTION takes its bits from Fingerprint64") {
  const Arg seeds = f32({2, 3}, {1, 2, 3, 4, 5, 6});
  const Arg x = i32({1, 2}, {7, 8});
  const Arg none = f32({1}).omitted();
  const nnapi::Model model{.main = one_operation(LSH_PROJECTION, {seeds, x, none, 2}, {i32({6})})};
  if (const Status status = nnapi::load(model).status(); !status.ok()) {  // This build has no FarmHash.
    return check_failure(status, Verdict::unsupported, {"LSH_PROJECTION"});
  }
  // With one row, a bit is 1 where the hash of (seed, 7, 8) is positive. Called directly, FarmHash gives hashes that
  // begin 0x5C, 0xA4, 0x7C, 0x3B, 0xAA, 0x04.
  check_examples({
      {LSH_PROJECTION, {seeds, x, none, 2}, {i32({6}, {1, 0, 1, 1, 0, 1})}},
      {LSH_PROJECTION, {seeds, x, f32({1}, {-1}), 2}, {i32({6}, {0, 1, 0, 0, 1, 0})}},
      {LSH_PROJECTION, {seeds, x, none, 1}, {i32({2}, {0b101, 0b101})}},
      {LSH_PROJECTION, {seeds, x, none, 3}, {i32({2}, {0b101, 8 + 0b101})}},
  });
  check_refusals({{LSH_PROJECTION, {f32({2, 32}), x, none, 3}, {i32({2})}, "from 1 to 32 bits"}});
}

TEST_CASE("Philox gives the known answers of its authors' Random123 library") {
  using Words = std::array<std::uint32_t, 4>;
  CHECK(ops::philox({0, 0, 0, 0}, {0, 0}) == Words{0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8});
  CHECK(ops::philox({0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344}, {0xA4093822, 0x299F31D0}) ==
        Words{0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1});
}

TEST_CASE("RANDOM_MULTINOMIAL draws each class with its probability") {
  constexpr double kNever = -std::numeric_limits<double>::infinity();
  constexpr int kSamples = 20000;
  const Numbers probabilities{0.1, 0, 0.6, 0.3};
  const Arg logits = f32({1, 4}, {50 + std::log(0.1), kNever, 50 + std::log(0.6), 50 + std::log(0.3)});
  const auto draw = [&](const Numbers& seeds) {
    return integers_of(result_of({RANDOM_MULTINOMIAL, {logits, kSamples, list(seeds)}, {i32({1, kSamples})}}));
  };
  const Dims drawn = draw({3, -4});
  for (int c = 0; c < 4; ++c) {
    const double p = probabilities[c];
    const auto count = static_cast<double>(std::count(drawn.begin(), drawn.end(), c));
    CHECK(std::abs(count - kSamples * p) <= 4 * std::sqrt(kSamples * p * (1 - p)));
  }
  CHECK(drawn != draw({4, -4}));
  CHECK(drawn != draw({3, 4}));

  // From the first known answer above, u is 0x7E8D5... / 2^52 = 0.494, and then 0x7AC4C... / 2^52 = 0.480.
  check_examples({{RANDOM_MULTINOMIAL, {f32({1, 100}), 2, list({0, 0})}, {i32({1, 2}, {49, 47})}}});
  check_refusals({{RANDOM_MULTINOMIAL,
                   {f32({1, 1}, {kNever}), 1, list({1, 1})},
                   {i32({1, 1})},
                   "no finite logit",
                   Verdict::unpredictable}});
}

}  // namespace
}  // namespace qref::test
