#include <filesystem>

#include "fuzz/targets.h"
#include "support/catch.h"
#include "support/helpers.h"
#include "tensor/error.h"
#include "tensor/random.h"

namespace qref::test {
namespace {

TEST_CASE("each kept case, in cases/<target>/, ends in a verdict", "[fuzz]") {
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(QREF_FUZZ_CASES)) {
    if (!entry.is_regular_file()) continue;
    CAPTURE(entry.path());
    const fuzz::Target target = fuzz::target_named(entry.path().parent_path().filename().string());
    CHECK_NOTHROW(target(contents_of(entry.path())));
    ++count;
  }
  CHECK(count > 0);
}

TEST_CASE("an internal error is a finding, and a verdict is none", "[fuzz]") {
  CHECK_THROWS_AS(fuzz::check_status(status_of([] { internal_error("a rule of qref's own is broken"); })),
                  fuzz::Finding);
  CHECK_NOTHROW(fuzz::check_status(status_of([] { invalid("a rule of the format is broken"); })));
}

TEST_CASE("a description reaches the networks that it is fuzzed on", "[fuzz]") {
  const std::size_t network = GENERATE(0, 1);
  const auto exact = fuzz::run_described({"exact", "qdq=integer"}, network, "plain");
  const auto coarse = fuzz::run_described({"coarse", "qdq=integer,rounding=single,multiplier=3-bit"}, network, "plain");
  REQUIRE(exact.status().message() == coarse.status().message());
  REQUIRE(exact.ok());
  CHECK_THROWS_AS(fuzz::check_same(exact, coarse), fuzz::Finding);
}

TEST_CASE("a flipped bit in any example model ends in a report", "[fuzz]") {
  for (const auto& entry : std::filesystem::directory_iterator(testdata(""))) {
    CAPTURE(entry.path());
    if (entry.is_regular_file()) CHECK_NOTHROW(fuzz::diff(contents_of(entry.path())));
  }
}

TEST_CASE("generated graphs give the same on plain and tuned kernels", "[fuzz]") {
  for (int seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    const Tensor choices = Random(seed).tensor({uint8, {100 + seed}});
    CHECK_NOTHROW(fuzz::graph({choices.data<char>(), choices.byte_size()}));
  }
}

}  // namespace
}  // namespace qref::test
