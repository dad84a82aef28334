// Tests in the form of Arm's desc.json.
#include <filesystem>
#include <fstream>
#include <random>

#include "graphs.h"
#include "qref/files.h"
#include "qref/tosa_test.h"
#include "support/catch.h"
#include "tensor/error.h"

namespace qref::test::tosa {
namespace {

namespace fs = std::filesystem;

struct Folder {
  fs::path path = fs::temp_directory_path() / text("qref-tosa-{}", std::random_device()());

  Folder() { fs::create_directory(path); }
  ~Folder() { fs::remove_all(path); }

  std::string write(const std::string& name, const std::string& bytes) const {
    std::ofstream(path / name, std::ios::binary) << bytes;
    return path / name;
  }
};

Model identity(const std::string& version, const std::string& tensor) {
  return unwrap(Model::parse(Example{version, "IDENTITY", "", {tensor}, tensor}.text()));
}

TEST_CASE("a description names files beside it", "[tosa]") {
  const Folder folder;
  const std::string path =
      folder.write("any.name", R"({"tosa_file" : "m.tosa", "ifm_name": ["x"], "ifm_file": ["../x.npy"],
      "ofm_name": ["y", "z"], "ofm_file": ["out/y.npy", "a/../../z.npy"], "variable_name": "v", "variable_file": "/v.npy",
      "expected_failure": true, "expected_failure_desc": "WrongRank", "meta": {}})");
  CHECK(is_tosa_test(path));
  const TosaTest test = unwrap(read_tosa_test(path));
  CHECK(test.model == folder.path / "m.tosa");
  CHECK(test.inputs.at(0).path == folder.path / "../x.npy");
  CHECK(test.outputs.at(0).name == "out/y.npy");
  CHECK(test.outputs.at(1).name == "z.npy");
  CHECK(test.variables.at(0).name == "v.npy");
  CHECK(test.expected == Verdict::invalid);
  CHECK(test.expected_reason == "WrongRank");

  const std::string unpredictable = R"({"tosa_file": "m", "expected_return_code": 1, "expected_failure": true})";
  CHECK(unwrap(read_tosa_test(folder.write("desc.json", unpredictable))).expected == Verdict::unpredictable);
  CHECK_FALSE(is_tosa_test(testdata("rescale.tosa.json")));
  CHECK_FALSE(is_tosa_test(folder.write("model.json", R"({name: "tosa_file"})")));
  CHECK_FALSE(is_tosa_test(folder.path / "missing.json"));
}

TEST_CASE("a faulty description is a usage error", "[tosa]") {
  const Folder folder;
  for (const auto& [source, phrase] : std::map<std::string, std::string>{
           {"{\n\"tosa_file\": }", "line 2"},
           {"[]", "expected an object"},
           {"{}", "no \"tosa_file\""},
           {R"({"tosa_file": 3})", "expected a string"},
           {R"({"tosa_file": "m", "ifm_name": ["x"]})", "ifm_name has 1 entries, but ifm_file has 0"},
           {R"({"tosa_file": "m", "ofm_name": ["x"], "ofm_file": [".."]})", "expected the name of a file"},
       }) {
    check_failure(read_tosa_test(folder.write("desc.json", source)).status(), Verdict::usage, {"desc.json", phrase});
  }
}

TEST_CASE("from 1.0 a test's narrow floats are bit patterns", "[tosa]") {
  const Folder folder;
  // The codes are those in the files that Arm's model writes.
  const std::vector<std::vector<std::string>> rows{
      {"1.0", "BF16 [1] 1.5", "'<V2'", "\xC0\x3F"},
      {"1.0", "FP8E4M3 [1] 1.5", "'<V1'", "\n\x3C"},
      {"1.0", "FP8E5M2 [1] 1.5", "'|u1'", "\n\x3E"},
      {"0.80", "BF16 [1] 1.5", "'<f4'", "\xC0\x3F"},
  };
  for (const auto& row : rows) {
    CAPTURE(row);
    const Model loaded = identity(row[0], row[1]);
    const std::string bytes = unwrap(to_tosa_npy(tensor_from(row[1]), loaded));
    CHECK(bytes.find(row[2]) != std::string::npos);
    CHECK(bytes.ends_with(row[3]));
    CHECK(identical(unwrap(read_tosa_tensor({"x0", folder.write("x.npy", bytes)}, loaded)), tensor_from(row[1])));
  }
}

TEST_CASE("a test's tensor is read as the model declares it", "[tosa]") {
  const Folder folder;
  const Model loaded = identity("0.70", "INT8 []");
  const std::string wide = folder.write("x.npy", unwrap(to_npy(tensor_from("INT32 [1] -5"))));
  CHECK(identical(unwrap(read_tosa_tensor({"x0", wide}, loaded)), tensor_from("INT8 [] -5")));
  check_failure(read_tosa_tensor({"w", wide}, loaded).status(), Verdict::usage, {"\"w\", which the model lacks"});
  check_failure(read_tosa_tensor({"x0", folder.write("t.npy", "5")}, loaded).status(), Verdict::usage,
                {"t.npy", "no .npy"});
}

}  // namespace
}  // namespace qref::test::tosa
