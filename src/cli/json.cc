#include "json.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "console.h"

namespace qref::cli {
namespace {

using Json = nlohmann::ordered_json;

// A model's names need not be UTF-8.
void print(const Json& object) { print_line(object.dump(-1, ' ', true, Json::error_handler_t::replace)); }

template <class Items>
Json array_of(const Items& items);

Json json_of(const OperationInfo& operation) {
  return {
      {"index", operation.index}, {"type", operation.type}, {"name", operation.name}, {"line", operation.place.line}};
}

Json json_of(const OperationSummary& operation) {
  Json object = json_of(operation.info);
  object["inputs"] = operation.inputs;
  object["outputs"] = operation.outputs;
  return object;
}

Json json_of(const OpenChoice& choice) { return {{"text", choice.text}, {"alternatives", choice.alternatives}}; }

Json json_of(const Unexplained& entry) {
  return {{"operation", entry.operation.type.empty() ? Json() : json_of(entry.operation)},
          {"tensor", entry.tensor},
          {"elements", entry.elements},
          {"wrong", entry.wrong},
          {"largest_error", entry.largest_error},
          {"problem", entry.problem}};
}

Json json_of(const LayerCoverage& layer) {
  return {{"operation", json_of(layer.operation)},
          {"elements", layer.elements},
          {"positive_ties", layer.positive_ties},
          {"negative_ties", layer.negative_ties},
          {"at_lowest", layer.at_lowest},
          {"at_highest", layer.at_highest},
          {"entries", layer.entries},
          {"entries_reached", layer.entries_reached}};
}

Json json_of(const OperationTime& time) {
  Json object = json_of(time.operation);
  object["kernels"] = time.kernels;
  object["ms"] = time.seconds * 1000;
  return object;
}

Json json_of(const TensorInfo& info) {
  Json object = {{"name", info.name},
                 {"type", to_string(info.type)},
                 {"shape", info.shape ? Json(*info.shape) : Json()},
                 {"has_default", info.has_default}};
  if (info.quantization) {
    object["scales"] = info.quantization->scales;
    object["zero_point"] = info.quantization->zero_point;
    object["axis"] = info.quantization->axis;
  }
  return object;
}

// The values are flat. JSON has no infinity or NaN, so those are the strings "inf", "-inf" and "nan".
Json json_of(const NamedTensor& named) {
  const Tensor& tensor = named.value;
  Json values = Json::array();
  for (std::int64_t i = 0; i < tensor.size(); ++i) {
    const Tensor element(tensor.type(), {}, {tensor.storage(), tensor.data<char>() + i * element_size(tensor.type())});
    const std::string word = to_literal(element);
    const Json number = Json::parse(word == "-0" ? "-0.0" : word, nullptr, false);
    values.push_back(number.is_discarded() ? Json(word) : number);
  }
  return {{"name", named.name}, {"type", to_string(tensor.type())}, {"shape", tensor.shape()}, {"values", values}};
}

Json json_of(const DerivedConstant& derived) {
  Json object = json_of(NamedTensor{derived.name, derived.value});
  object["operation"] = derived.operation;
  return object;
}

Json json_of(const FloatGroup& group) {
  return {{"operation", group.operation}, {"path", group.path}, {"type", group.type}, {"reason", group.reason}};
}

Json json_of(const SiteArithmetic& site) {
  return {{"operation", site.operation},
          {"path", site.path},
          {"kind", site.kind},
          {"label", site.label},
          {"arithmetic", site.arithmetic},
          {"switchable", site.switchable}};
}

Json json_of(const Mismatch& mismatch) {
  return {{"coordinates", mismatch.coordinates}, {"actual", mismatch.actual}, {"expected", mismatch.expected}};
}

Json json_of(const HistogramBin& bin) { return {{"low", bin.low}, {"high", bin.high}, {"count", bin.count}}; }

Json json_of(const Comparison& comparison) {
  return {{"passed", comparison.passed},
          {"problem", comparison.problem},
          {"beyond", comparison.beyond},
          {"elements", comparison.elements},
          {"different", comparison.different},
          {"mismatches", comparison.mismatches},
          {"bias", comparison.bias},
          {"largest_error", comparison.largest_error},
          {"first", array_of(comparison.first)},
          {"histogram", array_of(comparison.histogram)}};
}

Json json_of(const Expectation& expectation) {
  return {{"name", expectation.name}, {"comparison", json_of(expectation.comparison)}};
}

Json json_of(const JudgedOutput& output) { return json_of(Expectation{output.name, output.comparison}); }

Json json_of(const CaseResult& result) {
  return {{"path", result.path},
          {"outcome", to_string(result.outcome)},
          {"message", result.message},
          {"seconds", result.seconds},
          {"outputs", array_of(result.outputs)}};
}

Json json_of(const LayerLoss& layer) {
  const auto figure = [](double value) {
    return std::isfinite(value) ? Json(value) : Json(std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
  };
  return {{"tensor", layer.tensor},
          {"quantized_tensor", layer.quantized_tensor},
          {"type", to_string(layer.type)},
          {"is_output", layer.is_output},
          {"operations", array_of(layer.operations)},
          {"elements", layer.elements},
          {"snr_db", figure(layer.snr_db)},
          {"own_snr_db", figure(layer.own_snr_db)},
          {"inherited_snr_db", figure(layer.inherited_snr_db)},
          {"cosine", figure(layer.cosine)},
          {"saturated", layer.saturated ? Json(*layer.saturated) : Json()}};
}

Json json_of(const UncomparedTensor& tensor) {
  return {{"tensor", tensor.tensor},
          {"in_float_model", tensor.in_float_model},
          {"is_output", tensor.is_output},
          {"reason", tensor.reason}};
}

Json json_of(const GraphRun& run) {
  return {{"graph", run.graph}, {"outputs", array_of(run.shown)}, {"expectations", array_of(run.expectations)}};
}

Json json_of(const NotableRun& run) {
  return {{"index", run.index},
          {"name", run.name},
          {"verdict", run.mismatches.empty() ? to_string(run.status.verdict) : "mismatch"},
          {"message", run.status.ok() ? "" : run.status.message()},
          {"outputs", array_of(run.shown)},
          {"expectations", array_of(run.mismatches)}};
}

Json json_of(const TensorDiff& tensor) {
  return {{"name", tensor.name},
          {"own", json_of(tensor.own)},
          {"inherited", json_of(tensor.inherited)},
          {"total", json_of(tensor.total)},
          {"is_float_noise", tensor.is_float_noise}};
}

Json json_of(const OperationDiff& row) {
  Json object = json_of(row.operation);
  object["tensors"] = array_of(row.tensors);
  object["is_isolated"] = row.is_isolated;
  object["layer"] = row.layer;
  return object;
}

Json json_of(const IndexRange& range) { return {{"axis", range.axis}, {"first", range.first}, {"last", range.last}}; }

Json json_of(const Diagnosis& diagnosis) {
  return {{"kind", diagnosis.kind},
          {"text", diagnosis.text},
          {"reproduces", diagnosis.reproduces},
          {"covers", diagnosis.covers},
          {"region", array_of(diagnosis.region)}};
}

Json json_of(const FaultyLayer& layer) {
  return {{"operation", json_of(layer.operation)},
          {"is_isolated", layer.is_isolated},
          {"tensor", layer.tensor},
          {"wrong", layer.wrong},
          {"elements", layer.elements},
          {"largest_error", layer.largest_error},
          {"diagnoses", array_of(layer.diagnoses)}};
}

Json json_of(const Fault& fault) {
  return {{"kind", fault.kind},
          {"text", fault.text},
          {"layers", array_of(fault.layers)},
          {"output_share", fault.output_share ? Json(*fault.output_share) : Json()}};
}

Json json_of(const Drift& drift) {
  return {
      {"name", drift.name},           {"is_given", drift.is_given},           {"elements", drift.elements},
      {"different", drift.different}, {"largest_error", drift.largest_error}, {"largest_value", drift.largest_value}};
}

Json json_of(const Finding& finding) {
  return {{"operation", finding.operation.index},
          {"type", finding.operation.type},
          {"name", finding.operation.name},
          {"line", finding.operation.place.line},
          {"tensor", finding.tensor},
          {"explained_by", finding.explained_by},
          {"partly_explained_by", finding.partly_explained_by},
          {"diagnoses", array_of(finding.diagnoses)},
          {"patterns", finding.patterns},
          {"layer", finding.layer ? json_of(*finding.layer) : Json()},
          {"suspects", array_of(finding.suspects)},
          {"working", finding.working},
          {"comparison", json_of(finding.comparison)}};
}

Json json_of(const DiffReport& report) {
  return {{"verdict", report.first ? "mismatch" : "ok"},
          {"first", report.first ? json_of(*report.first) : Json()},
          {"faults", array_of(report.faults)},
          {"compared", report.compared},
          {"unmatched", report.unmatched},
          {"notes", report.notes},
          {"drift", array_of(report.drift)},
          {"operations", array_of(report.operations)}};
}

Json json_of(const GeneratedCase& made) { return made.name; }

template <class Items>
Json array_of(const Items& items) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(json_of(item));
  return array;
}

}  // namespace

void print_json(const Status& failure) {
  print({{"verdict", to_string(failure.verdict)},
         {"message", failure.message()},
         {"file", failure.file},
         {"line", failure.place.line},
         {"column", failure.place.column},
         {"operation", failure.operation ? json_of(*failure.operation) : Json()},
         {"limit", failure.limit == Limit::none ? Json() : Json(to_string(failure.limit))}});
}

void print_json(const std::vector<GraphRun>& runs) {
  bool passed = true;
  for (const GraphRun& run : runs) {
    for (const Expectation& expectation : run.expectations) passed = passed && expectation.comparison.passed;
  }
  print({{"verdict", passed ? "ok" : "mismatch"}, {"graphs", array_of(runs)}});
}

void print_json(const std::vector<Model>& graphs, const std::vector<ModelArithmetic>& arithmetic,
                std::int64_t first_graph) {
  Json list = Json::array();
  for (const Model& model : graphs) {
    const ModelArithmetic& found = arithmetic.at(list.size());
    Json aliases = Json::array();
    for (const auto& [name, tensor, is_input] : model.aliases())
      aliases.push_back({{"name", name}, {"tensor", tensor}, {"is_input", is_input}});
    list.push_back({{"graph", first_graph++},
                    {"inputs", array_of(model.inputs())},
                    {"replaceable_constants", array_of(model.replaceable_constants())},
                    {"outputs", array_of(model.outputs())},
                    {"aliases", aliases},
                    {"tensors", array_of(model.tensors())},
                    {"operations", array_of(model.operations())},
                    {"derived", array_of(found.derived_constants)},
                    {"sites", array_of(found.sites)},
                    {"float_groups", array_of(found.float_groups)},
                    {"undecided", found.undecided},
                    {"notes", found.notes}});
  }
  print({{"verdict", "ok"}, {"format", graphs.at(0).format()}, {"graphs", list}});
}

void print_json(const DiffReport& report) { print(json_of(report)); }

void print_json(const FramesDiff& found, const std::string& frame_name, std::int64_t frames) {
  Json object = json_of(found.report);
  object.update({{"frame", found.frame}, {"frame_name", frame_name}, {"frames", frames}});
  print(object);
}

void print_json(const ManyRuns& runs) {
  print({{"verdict", runs.verdict}, {"count", runs.count}, {"ok", runs.ok}, {"runs", array_of(runs.notable)}});
}

void print_json(const FitReport& report) {
  print({{"verdict", report.unexplained.empty() ? "ok" : "mismatch"},
         {"arithmetic", report.arithmetic},
         {"dumps", report.dumps},
         {"device_runs", report.device_runs},
         {"compared", report.compared},
         {"open", array_of(report.open)},
         {"unexplained", array_of(report.unexplained)},
         {"unmatched", report.unmatched},
         {"notes", report.notes}});
}

void print_json(const GeneratedCases& generated) {
  print({{"verdict", "ok"},
         {"cases", array_of(generated.cases)},
         {"told_apart", generated.told_apart},
         {"not_told_apart", generated.not_told_apart},
         {"coverage", array_of(generated.coverage)}});
}

void print_json(const std::vector<CaseResult>& results, const std::string& verdict, const std::string& shard) {
  Json counts;
  for (const Outcome outcome : {Outcome::passed, Outcome::failed, Outcome::error, Outcome::unsupported,
                                Outcome::unchecked, Outcome::internal}) {
    counts[to_string(outcome)] = std::ranges::count(results, outcome, &CaseResult::outcome);
  }
  Json object = {{"verdict", verdict}, {"counts", counts}, {"cases", array_of(results)}};
  if (!shard.empty()) object["shard"] = Json::parse(shard);
  print(object);
}

void print_json(const LossReport& report) {
  print({{"verdict", "ok"},
         {"samples", report.samples},
         {"layers", array_of(report.layers)},
         {"uncompared", array_of(report.uncompared)},
         {"notes", report.notes}});
}

void print_json(const Timing& timing) {
  print({{"verdict", "ok"},
         {"load_ms", timing.load_ms},
         {"min_ms", timing.min_ms},
         {"median_ms", timing.median_ms},
         {"min_cpu_ms", timing.min_cpu_ms},
         {"runs", timing.runs},
         {"operations", array_of(timing.operations)}});
}

void print_json(const std::vector<FormatSupport>& formats) {
  Json object;
  for (const FormatSupport& support : formats) object[support.format] = support.operators;
  print(object);
}

}  // namespace qref::cli
