// Joins what the shards of `qref test` printed, if they are all the shards of one run.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "console.h"
#include "setup.h"
#include "test_results.h"

namespace qref::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr Outcome kOutcomes[] = {Outcome::passed,      Outcome::failed,    Outcome::error,
                                 Outcome::unsupported, Outcome::unchecked, Outcome::internal};

struct ShardReport {
  std::string file;
  std::int64_t index = 0;
  std::int64_t count = 0;
  std::int64_t total_cases = 0;
  std::string device_command;
  bool skip_unsupported = false;
  Json run;
  Json cases;
  std::vector<CaseResult> results;  ///< As much of `cases` as the text and JUnit need.
  std::vector<std::string> notes;
  std::optional<std::vector<std::string>> case_notes;  ///< Empty if it compared no case.
};

[[noreturn]] void refuse(const std::string& file, std::string reason) {
  throw Failure{{Verdict::usage, std::move(reason), file}};
}

Json parse(const std::string& file, Limits limits) {
  constexpr int kMostDepth = 16;  // Copying and printing recurse.
  limits.file_bytes = limits.json_bytes;
  const Result<std::string> bytes = read_bytes(file, limits);
  Status status = bytes.status();
  if (status.limit == Limit::file_bytes) status.limit = Limit::json_bytes;
  check(status);
  const auto watch = [&](int depth, Json::parse_event_t, const Json&) {
    if (depth > kMostDepth) refuse(file, "it is nested more deeply than a report of qref test");
    return true;
  };
  return Json::parse(*bytes, watch, /*allow_exceptions=*/true, /*ignore_comments=*/true);
}

CaseResult result_of(const Json& entry, const std::string& file) {
  const auto word = entry.at("outcome").get<std::string>();
  const auto* outcome = std::ranges::find_if(kOutcomes, [&](Outcome each) { return word == to_string(each); });
  if (outcome == std::end(kOutcomes)) refuse(file, fmt::format("\"{}\" is no outcome of a case", word));
  return {.path = entry.at("path").get<std::string>(),
          .outcome = *outcome,
          .message = entry.at("message").get<std::string>(),
          .seconds = entry.at("seconds").get<double>()};
}

ShardReport report_of(const Json& json, const std::string& file) {
  if (!json.contains("cases") && json.contains("message"))
    refuse(file, "this shard ended with no results: " + json.at("message").get<std::string>());
  if (!json.contains("shard")) refuse(file, "it names no shard, expected what qref test --shard I/N --json prints");
  const Json& label = json.at("shard");
  const auto number = [&](const char* key) {
    const Json& value = label.at(key);
    if (!value.is_number_unsigned() || value < 1 || value > INT32_MAX)
      refuse(file, fmt::format("the shard's {} is {}, expected a count from 1", key, value.dump()));
    return value.get<std::int64_t>();
  };
  ShardReport report{file,
                     number("index"),
                     number("count"),
                     number("total_cases"),
                     label.at("device_command").get<std::string>(),
                     label.at("run").at("skip_unsupported").get<bool>()};
  report.run = label.at("run");
  label.at("notes").get_to(report.notes);
  if (const Json& notes = label.at("case_notes"); !notes.is_null())
    report.case_notes = notes.get<std::vector<std::string>>();
  report.cases = json.at("cases").get<Json::array_t>();
  for (const Json& entry : report.cases) report.results.push_back(result_of(entry, file));
  if (report.index > report.count || report.index > report.total_cases) {
    refuse(file,
           fmt::format("there is no shard {} of {}, with {} cases", report.index, report.count, report.total_cases));
  }
  const std::int64_t wanted = (report.total_cases - report.index) / report.count + 1;
  if (std::ssize(report.results) != wanted) {
    refuse(file, fmt::format("it has {} cases, expected {} in shard {} of {}", report.results.size(), wanted,
                             report.index, report.count));
  }
  return report;
}

ShardReport read_report(const std::string& file, const Limits& limits) {
  try {
    return report_of(parse(file, limits), file);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();  // It starts with the library's code, in brackets.
    refuse(file, fmt::format("it is not a whole report of qref test: {}", what.substr(what.find(' ') + 1)));
  }
}

void check_same_run(const ShardReport& report, const ShardReport& first) {
  const auto compare = [&](const std::string& what, const Json& own, const Json& wanted) {
    if (own == wanted) return;
    refuse(report.file, fmt::format("it is a shard of another run: its {} is {}, and that of {} is {}", what,
                                    own.dump(), first.file, wanted.dump()));
  };
  compare("number of shards", report.count, first.count);
  compare("number of cases", report.total_cases, first.total_cases);
  for (const Json* run : {&first.run, &report.run}) {
    for (const auto& item : run->items()) {
      compare(item.key() == "suite" ? "fingerprint of the cases" : item.key(), report.run.value(item.key(), Json()),
              first.run.value(item.key(), Json()));
    }
  }
}

// In the order of their indices.
std::vector<ShardReport> read_all(const Arguments& arguments) {
  std::vector<ShardReport> reports;
  std::map<std::int64_t, std::string> files;
  for (const std::string& file : arguments.testing.paths) {
    const ShardReport& report = reports.emplace_back(read_report(file, arguments.load.limits));
    check_same_run(report, reports[0]);
    if (const auto [earlier, is_new] = files.emplace(report.index, file); !is_new)
      refuse(file, fmt::format("shard {} is given twice, here and in {}", report.index, earlier->second));
  }
  constexpr int kMostListed = 10;
  const std::int64_t count = reports[0].count;
  const std::int64_t missing = count - std::ssize(files);
  std::string listed;
  for (std::int64_t index = 1, found = 0; found < std::min<std::int64_t>(missing, kMostListed); ++index) {
    if (!files.contains(index)) listed += fmt::format("{}{}/{}", found++ == 0 ? "" : ", ", index, count);
  }
  if (missing > kMostListed) listed += fmt::format(" and {} more", missing - kMostListed);
  if (missing > 0) usage_failure(fmt::format("{} missing: {}", missing == 1 ? "a shard is" : "shards are", listed));
  std::ranges::sort(reports, {}, &ShardReport::index);
  return reports;
}

// Each machine may have a device of its own, so this is no error.
void note_other_devices(const std::vector<ShardReport>& reports) {
  for (const ShardReport& report : reports) {
    if (report.device_command == reports[0].device_command) continue;
    print_notes({fmt::format(R"({} ran on "{}", and {} on "{}")", report.file, report.device_command, reports[0].file,
                             reports[0].device_command)});
  }
}

// Those that one run of all the cases would give.
void print_shared_notes(const std::vector<ShardReport>& reports) {
  std::optional<std::vector<std::string>> shared;
  for (const ShardReport& report : reports) {
    if (report.case_notes) keep_shared(shared, *report.case_notes);
  }
  if (shared) print_notes(*shared);
  print_notes(reports[0].notes);
}

}  // namespace

int merge_command(const Arguments& arguments) {
  const std::vector<ShardReport> reports = read_all(arguments);
  note_other_devices(reports);
  std::vector<CaseResult> results;
  Json cases = Json::array();
  for (std::size_t k = 0; std::cmp_less(k, reports[0].total_cases); ++k) {
    const ShardReport& report = reports[k % reports.size()];
    results.push_back(report.results[k / reports.size()]);
    cases.push_back(report.cases[k / reports.size()]);
  }
  const bool skip_unsupported = reports[0].skip_unsupported;
  if (!arguments.json) print_text(results);
  print_shared_notes(reports);
  if (!arguments.testing.junit.empty()) {
    Writing writing(arguments);
    for (const ShardReport& report : reports) writing.files().protect(report.file);
    check(writing.files().add(arguments.testing.junit, value_of(to_junit(results, skip_unsupported))));
    writing.commit();
  }
  const int status = exit_status(results, skip_unsupported);
  if (!arguments.json) return status;
  Json counts;
  for (const Outcome each : kOutcomes)
    counts[to_string(each)] = std::ranges::count(results, each, &CaseResult::outcome);
  print_line(Json{{"verdict", verdict_of(status)}, {"counts", counts}, {"cases", cases}}.dump(-1, ' ', true));
  return status;
}

}  // namespace qref::cli
