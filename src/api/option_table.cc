#include "qref/option_table.h"

#include <algorithm>
#include <charconv>
#include <variant>

#include "qref/arithmetic.h"
#include "qref/interpreter.h"
#include "tensor/boundary.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref {
namespace {

struct ByteCount {
  std::int64_t* bytes;
};

struct DescriptionFile {
  ArithmeticFile* file;
  const Limits* limits;
};

struct Row {
  OptionInfo info;
  std::variant<bool*, std::vector<std::string>*, int*, std::int64_t*, ByteCount, std::string*, ImageLayout*,
               DescriptionFile>
      member;
};

// A new option is a member of its struct, and a row here.
std::vector<Row> rows_for(LoadOptions& load, RunOptions& run) {
  using enum OptionGroup;
  using enum CaseUse;
  Limits& limits = load.limits;
  std::vector<std::string> kernels = kernel_targets();
  kernels.insert(kernels.begin(), {"plain", "tuned"});
  return {
      {{"graph", "--graph", "N", "One graph, from 0, of a file that holds several", graph, allowed}, &load.graph},
      {{"part_inputs", "--from", "NAMES", "Make these inner tensors inputs, and leave out what computes them", graph,
        recorded, /*is_list=*/true},
       &load.part.inputs},
      {{"part_outputs", "--to", "NAMES", "Make these tensors the outputs, and run only what they need", graph, recorded,
        /*is_list=*/true},
       &load.part.outputs},

      {{"webnn_layout", "--webnn-layout", "LAYOUT", "How a WebNN graph's images are laid out: nhwc or nchw", format,
        recorded},
       &load.webnn_layout},
      {{"tosa_level", "--tosa-level", "LEVEL", "Check a TOSA level's limits: 8k or none", format, recorded},
       &load.tosa_level},
      {{"tosa_profile", "--tosa-profile", "PROFILE", "Refuse TOSA 1.x operations outside a profile, as INT+int16+int4",
        format, recorded},
       &load.tosa_profile},
      {{"strict", "--strict", "", "Refuse an ONNX model that breaks ONNX's rules although its meaning is plain", format,
        allowed},
       &load.strict},

      {{"file_bytes", "--max-file-size", "SIZE", "Bytes in a model or tensor file; takes units, as 4GiB", limit},
       ByteCount{&limits.file_bytes}},
      {{"json_bytes", "--max-json-size", "SIZE", "Bytes in a JSON file", limit}, ByteCount{&limits.json_bytes}},
      {{"memory_bytes", "--max-memory", "SIZE", "Bytes of tensors that a run holds at once", limit},
       ByteCount{&limits.memory_bytes}},
      {{"work", "--max-work", "N", "Elements computed and terms summed in a run", limit}, &limits.work},
      {{"rank", "--max-rank", "N", "Axes of a tensor", limit}, &limits.rank},
      {{"nesting", "--max-nesting", "N", "Depth of messages in a file, and of subgraphs", limit}, &limits.nesting},
      {{"loop_iterations", "--max-iterations", "N", "Loop iterations and subgraph calls in a run", limit},
       &limits.loop_iterations},

      {{"kernels", "--kernels", "NAME", text("{}: all give the same bits", kernels), running, allowed}, &run.kernels},
      {{"threads", "--threads", "N", "Threads to share the work; they change no bit", running, allowed}, &run.threads},
      {{"arithmetic", "--arithmetic", "LIST",
        "Departures from the format's arithmetic: presets, such as xnnpack, and SWITCH=VALUE[@OPERATION]", running,
        recorded, /*is_list=*/true},
       &run.arithmetic},
      {{"arithmetic_file", "--arithmetic-file", "FILE", "A description of a chip, which --arithmetic is laid over",
        running, allowed},
       DescriptionFile{&run.arithmetic_file, &limits}},
  };
}

Row row_named(std::string_view option, LoadOptions& load, RunOptions& run) {
  std::vector<std::string> names;
  for (const Row& row : rows_for(load, run)) {
    if (option == row.info.name || option == row.info.flag) return row;
    names.push_back(row.info.name);
  }
  usage_error("there is no option \"{}\", expected one of: {}", option, names);
}

// Each read() sets the member to what `word` says, or else gives what was expected.
using Expectation = std::optional<std::string>;

template <std::integral Integer>
Expectation read(std::string_view word, Integer* member) {
  if (word.starts_with('+')) word.remove_prefix(1);
  Integer number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc() || end != word.data() + word.size() || number < 0)
    return text("a whole number, 0 or more and below 2^{}", std::numeric_limits<Integer>::digits);
  *member = number;
  return std::nullopt;
}

Expectation read(std::string_view word, bool* member) {
  if (word != "true" && word != "false") return "true or false";
  *member = word == "true";
  return std::nullopt;
}

// Commas part the names, and a backslash makes the next character a part of one.
Expectation read(std::string_view word, std::vector<std::string>* member) {
  std::vector<std::string> names(word.empty() ? 0 : 1);
  for (std::size_t at = 0; at < word.size(); ++at) {
    if (word[at] == ',') {
      names.emplace_back();
    } else {
      names.back() += word[word[at] == '\\' && at + 1 < word.size() ? ++at : at];
    }
  }
  if (std::ranges::count(names, "") > 0) return "names of tensors, with commas between";
  *member = std::move(names);
  return std::nullopt;
}

constexpr std::string_view kUnitLetters = "KMGTPE";  // Each is 1,024 of the one before.

Expectation read(std::string_view word, ByteCount member) {
  const std::string_view digits = word.substr(0, word.find_first_not_of("+0123456789"));
  std::string unit = lower_case(word.substr(digits.size()));
  std::erase(unit, ' ');
  if (unit.ends_with('b')) unit.pop_back();
  if (unit.size() == 2 && unit[1] == 'i') unit.pop_back();
  const std::size_t letter = unit.size() == 1 ? lower_case(kUnitLetters).find(unit) : std::string::npos;
  const int shift = letter == std::string::npos ? 0 : 10 * static_cast<int>(letter + 1);
  std::int64_t count = 0;
  if ((shift == 0 && !unit.empty()) || read(digits, &count) || count > INT64_MAX >> shift)
    return "a whole number of bytes, 0 or more and below 2^63, as 1000000 or 4GiB";
  *member.bytes = count << shift;
  return std::nullopt;
}

Expectation read(std::string_view word, std::string* member) {
  *member = word;
  return std::nullopt;
}

Expectation read(std::string_view word, ImageLayout* member) {
  if (word != "nhwc" && word != "nchw") return "nhwc or nchw";
  *member = word == "nchw" ? ImageLayout::nchw : ImageLayout::nhwc;
  return std::nullopt;
}

Expectation read(std::string_view word, DescriptionFile member) {
  *member.file = word.empty() ? ArithmeticFile() : unwrap(read_arithmetic_file(std::string(word), *member.limits));
  return std::nullopt;
}

std::string spelled(DescriptionFile member) { return member.file->path; }
std::string spelled(const std::integral auto* member) { return std::to_string(*member); }
std::string spelled(const bool* member) { return *member ? "true" : "false"; }
std::string spelled(const std::string* member) { return *member; }
std::string spelled(const ImageLayout* member) { return *member == ImageLayout::nchw ? "nchw" : "nhwc"; }

std::string spelled(const std::vector<std::string>* member) {
  std::string word;
  for (const std::string& name : *member) {
    if (!word.empty()) word += ',';
    for (const char c : name) word.append(c == ',' || c == '\\' ? 1 : 0, '\\') += c;
  }
  return word;
}

std::string spelled(ByteCount member) {
  std::int64_t count = *member.bytes;
  std::size_t letters = 0;
  for (; count > 0 && count % 1024 == 0; count /= 1024) ++letters;
  return letters == 0 ? std::to_string(count) : text("{}{}iB", count, kUnitLetters[letters - 1]);
}

}  // namespace

std::vector<OptionInfo> option_table() {
  LoadOptions load;
  RunOptions run;
  std::vector<OptionInfo> table;
  for (Row& row : rows_for(load, run)) table.push_back(std::move(row.info));
  return table;
}

Status set_option(std::string_view option, std::string_view value, LoadOptions& load, RunOptions& run) noexcept {
  return guarded([&] {
    const Expectation expected =
        std::visit([&](auto member) { return read(value, member); }, row_named(option, load, run).member);
    if (expected) usage_error("the option {} is given \"{}\", expected {}", option, value, *expected);
  });
}

Result<std::string> get_option(std::string_view option, const LoadOptions& load, const RunOptions& run) noexcept {
  return guarded([&] {
    LoadOptions load_copy = load;
    RunOptions run_copy = run;
    return std::visit([](auto member) { return spelled(member); }, row_named(option, load_copy, run_copy).member);
  });
}

}  // namespace qref
