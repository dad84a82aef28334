// What calls the reader of text-proto directly, and so links only with protobuf.
#include "loaders/nnapi/loader.h"
#include "models.h"
#include "support/catch.h"
#include "tensor/error.h"

namespace qref::test {
namespace {

TEST_CASE("The text form numbers every NNAPI operation as the structs do") {
  const std::vector<std::string> names = nnapi::supported_operators();
  CHECK(names.size() >= 105);  // LSH_PROJECTION needs FarmHash.
  for (const std::string& name : names) {
    const std::string source = text("model {{ main {{ operations {{ operation {{ type: {} }} }} }} }}", name);
    check_failure(status_of([&] { nnapi::load(ModelFile{.bytes = source, .is_text = true}, {}); }), Verdict::invalid,
                  {"(" + name + ")", "it has 0 inputs and 0 outputs"});
  }
}

}  // namespace
}  // namespace qref::test
