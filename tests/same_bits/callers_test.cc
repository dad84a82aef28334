// Nothing that a caller sets in its thread or its process may change a bit.
#include <cfenv>
#include <clocale>
#include <cstdlib>
#include <future>
#include <locale>

#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include "support/catch.h"
#include "workloads/workloads.h"

// glibc's newlocale() never frees its copy of LOCPATH.
extern "C" [[gnu::visibility("default")]] const char* __lsan_default_suppressions() { return "leak:argz_add_sep"; }

namespace qref::same_bits {
namespace {

using Names = std::vector<std::string>;

Names unlike_their_pins(const RunOptions& options = {}) {
  std::map<std::string, std::string> pinned = pinned_hashes();
  Names names;
  for (const auto& [name, run] : all_workloads()) {
    if (hash_of(run(options)) != pinned[name]) names.push_back(name);
  }
  return names;
}

// Catch2 itself is not to run in a strange environment, so each gets a thread.
template <class Work>
auto on_a_thread(Work work) {
  return std::async(std::launch::async, work);
}

void flush_subnormals() {
#if defined(__SSE__)
  _mm_setcsr(_mm_getcsr() | 0x8040);  // Results and operands.
#elif defined(__aarch64__)
  asm volatile("msr fpcr, %0" : : "r"(std::uint64_t{3} << 24));  // And the default NaN.
#elif defined(__arm__)
  asm volatile("vmsr fpscr, %0" : : "r"(3 << 24));
#endif
}

bool flushes_subnormals() {
  volatile float least_normal = 0x1p-126F;
  volatile float half = least_normal / 2;
  return half * 0x1p100F == 0;
}

TEST_CASE("flush-to-zero changes no bit, and stays on") {
  const auto [names, still_on] = on_a_thread([] {
                                   flush_subnormals();
                                   Names unlike = unlike_their_pins({.threads = 2});
                                   return std::pair(unlike, flushes_subnormals());
                                 }).get();
  CHECK_THAT(names, Catch::Matchers::Equals(Names{}));
  CHECK(still_on);
}

TEST_CASE("a rounding mode changes no bit, and stays set") {
  const int mode = GENERATE(FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO);
  const auto [names, mode_after] = on_a_thread([&] {
                                     std::fesetround(mode);
                                     Names unlike = unlike_their_pins({.threads = 2});
                                     return std::pair(unlike, std::fegetround());
                                   }).get();
  CHECK_THAT(names, Catch::Matchers::Equals(Names{}));
  CHECK(mode_after == mode);
}

TEST_CASE("no floating-point trap fires, and no flag is left raised") {
  const auto [names, flags] = on_a_thread([] {
                                std::feclearexcept(FE_ALL_EXCEPT);
                                feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
                                Names unlike = unlike_their_pins();
                                return std::pair(unlike, std::fetestexcept(FE_ALL_EXCEPT));
                              }).get();
  CHECK_THAT(names, Catch::Matchers::Equals(Names{}));
  CHECK(flags == 0);
}

TEST_CASE("a locale with a decimal comma and grouped digits changes no bit and no text") {
  setenv("LOCPATH", QREF_LOCALES, 1);
  const std::locale before = std::locale::global(std::locale("de_DE"));  // This sets C's locale too.
  const std::string point = std::localeconv()->decimal_point;
  const Names names = unlike_their_pins();
  const Tensor x = seeded("float32[2]=[1234.5,0.25]");
  const std::string literal = to_literal(x);
  const std::string report = compare(std::vector<float>{1234.5, 0.75}, x).report();
  std::locale::global(before);

  REQUIRE(point == ",");
  CHECK_THAT(names, Catch::Matchers::Equals(Names{}));
  CHECK(literal == "[1234.5, 0.25]");
  CHECK(report.find("largest error 0.5, bias +0.25") != std::string::npos);
}

TEST_CASE("threads load and run models at once") {
  auto first = on_a_thread([] { return unlike_their_pins(); });
  auto second = on_a_thread([] { return unlike_their_pins({.threads = 3}); });
  CHECK_THAT(first.get(), Catch::Matchers::Equals(Names{}));
  CHECK_THAT(second.get(), Catch::Matchers::Equals(Names{}));
}

// output0 = TILE(input0, input1), whose plan depends on the second input's value.
nnapi::Model tiling() {
  constexpr auto kType = nnapi::OperandType::TENSOR_INT32;
  using enum nnapi::Lifetime;
  return {.main = {.operands = {{.type = kType, .dimensions = {1}, .lifetime = SUBGRAPH_INPUT},
                                {.type = kType, .dimensions = {1}, .lifetime = SUBGRAPH_INPUT},
                                {.type = kType, .lifetime = SUBGRAPH_OUTPUT}},
                   .operations = {{.type = nnapi::OperationType::TILE, .inputs = {0, 1}, .outputs = {2}}},
                   .input_indexes = {0, 1},
                   .output_indexes = {2}}};
}

int count_right_tilings(const Model& model, std::int32_t value, int rounds) {
  Result<Interpreter> interpreter = Interpreter::create(model);
  int right = 0;
  for (std::int32_t times = 1; interpreter.ok() && times <= rounds; ++times) {
    const bool ran = interpreter->set_input("input0", &value, 1).ok() &&
                     interpreter->set_input("input1", &times, 1).ok() && interpreter->run().ok();
    if (ran && compare(std::vector<std::int32_t>(times, value), interpreter->outputs()[0])) ++right;
  }
  return right;
}

TEST_CASE("one model serves many threads at once") {
  constexpr int kRounds = 200;
  const Result<Model> model = nnapi::load(tiling());
  REQUIRE(model.ok());
  std::vector<std::future<int>> counts(8);
  for (std::int32_t k = 0; k < std::ssize(counts); ++k) {
    counts[k] = on_a_thread([&model, k] { return count_right_tilings(*model, k, kRounds); });
  }
  for (std::future<int>& count : counts) CHECK(count.get() == kRounds);
}

}  // namespace
}  // namespace qref::same_bits
