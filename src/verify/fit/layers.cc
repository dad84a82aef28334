#include "verify/fit/layers.h"

#include <algorithm>
#include <cmath>

#include "api/model_contents.h"
#include "qref/arithmetic.h"
#include "tensor/boundary.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "verify/pieces/slice.h"

namespace qref::fitting {
namespace {

constexpr const char* kIntegerGroups = "qdq=integer";

// What an element counts for if the arithmetic does not give it at all.
constexpr double kMissing = 0x1p62;

// A float result may be this share of the tensor's largest off, which is far less than a step of 16 bits. The final
// verdict is diff's, with an allowance for each element.
constexpr double kFloatNoise = 0x1p-20;

// A layer with this many results is first tried on a slice of about kSampleSize.
constexpr Dim kLeastToSample = 4096;
constexpr Dim kSampleSize = 1024;

Distance bits_of_error(double error) { return 1 + std::ilogb(error < kMissing ? std::max(error, 1.0) : kMissing); }

Distance sum_of_errors(const Tensor& shown, const Tensor& computed, bool is_inner, Distance (*weigh)(double)) {
  if (identical(shown, computed)) return 0;
  if (!computed || shown.size() != computed.size()) return std::max<Dim>(shown.size(), 1) * weigh(kMissing);
  const std::vector<double> a = widen<double>(shown);
  const std::vector<double> b = widen<double>(computed);
  double largest = 0;
  for (const double value : b) largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
  const double noise = is_float(shown.type()) && !is_inner ? largest * kFloatNoise : 0;
  Distance total = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i])) || std::abs(a[i] - b[i]) <= noise) continue;
    total += weigh(noise > 0 ? std::abs(a[i] - b[i]) / noise : std::abs(a[i] - b[i]));
  }
  return total;
}

// The entries that may change which operations form a group.
std::string grouping_in(const std::string& list) {
  std::string grouping;
  for (const std::string_view entry : entries_in(list)) {
    const EntryParts parts = split_entry(entry);
    if (parts.name == "qdq" || parts.value.empty()) grouping = joined(grouping, std::string(entry));
  }
  return grouping;
}

SiteKind kind_named(const std::string& name) {
  return parse_arithmetic(name + ".ties=up").rules.at(0).sites.kinds.at(0);
}

}  // namespace

/// What lowering the model tells of it.
struct Layers::Survey {
  std::map<std::int64_t, std::set<SiteKind>> kinds;  ///< By operation.
  std::map<std::string, Origin> inner_values;
};

std::vector<std::string> ways_of_reading(const Model& model) {
  const std::string groups = model.contents().program().regroup ? kIntegerGroups : "";
  return {"", joined(groups, "rounding=float32"), joined(groups, "rounding=single,bias=separate,average=scaled-sum"),
          joined(groups, "rounding=float32,add=each,bias=separate,curve=exact,softmax=exact")};
}

Layers::Layers(const Model& model, const RunOptions& options, const std::vector<DeviceRun>& runs,
               std::optional<TensorId> only)
    : model_(model),
      options_(options),
      device_(runs),
      runner_({.kernels = options.kernels}, model.contents().options.limits, [] {}) {
  options_.threads = 1;  // A replay is too short to pay for starting threads.
  options_.on_progress = nullptr;
  if (replay_for(kIntegerGroups).program().operations.size() != model.contents().program().operations.size())
    grouping_ = kIntegerGroups;
  const Survey found = survey();
  for (std::size_t index = 0; index < runs.size(); ++index) add_run(index, found);
  if (only) std::erase_if(layers_, [&](const Layer& layer) { return layer.output != *only; });
  std::ranges::stable_sort(layers_, {}, [](const Layer& layer) { return layer.operation.index; });
}

const Replay& Layers::replay_for(const std::string& list) {
  const std::string grouping = model_.contents().program().regroup ? grouping_in(list) : "";
  RunOptions options = options_;
  options.arithmetic = joined(options.arithmetic, grouping);
  return replays_.try_emplace(grouping, model_, options).first->second;
}

// A whole run that keeps everything is costly, so there is one only if the sites or the inner values need it.
Layers::Survey Layers::survey() const {
  Survey found;
  const ModelArithmetic seen =
      unwrap(inspect_arithmetic(model_, joined(options_.arithmetic, grouping_), options_.arithmetic_file));
  for (const SiteArithmetic& site : seen.sites) found.kinds[site.operation].insert(kind_named(site.kind));
  if (!seen.undecided.empty()) survey_run(grouping_, true, found);
  const auto has_unknown_names = [&](const DeviceRun& run) {
    return std::ranges::any_of(run.tensors, [&](const auto& named) {
      return !model_.contents().readable.contains(named.first) && !found.inner_values.contains(named.first);
    });
  };
  for (const std::string& list : ways_of_reading(model_)) {
    if (std::ranges::any_of(device_, has_unknown_names)) survey_run(list, false, found);
  }
  return found;
}

void Layers::survey_run(const std::string& list, bool takes_sites, Survey& found) const {
  RunOptions options = options_;
  options.arithmetic = joined(options.arithmetic, joined(list, "accumulator=wrap"));
  Interpreter interpreter = unwrap(Interpreter::create(model_, options));
  for (const auto& [name, value] : device_[0].inputs) unwrap(interpreter.set_input(name, value));
  interpreter.keep_all();
  if (const Status ran = interpreter.run(); ran.verdict == Verdict::internal) throw Error{ran};
  for (std::size_t k = 0; k < interpreter.kept().size(); ++k) {
    const Origin& origin = interpreter.kept_origins()[k];
    if (origin.role != InnerRole::none && origin.path.empty()) found.inner_values[interpreter.kept()[k].name] = origin;
  }
  for (const SiteArithmetic& site : takes_sites ? interpreter.sites() : std::vector<SiteArithmetic>())
    found.kinds[site.operation].insert(kind_named(site.kind));
}

void Layers::add_run(std::size_t index, const Survey& survey) {
  const Model::Contents& contents = model_.contents();
  const Replay& literal = replay_for("");
  const Replay& grouped = replay_for(grouping_);
  Run& run = runs_.emplace_back();
  for (const SourceTensor& tensor : contents.program().tensors) run.values.push_back(tensor.value);
  run.is_cut.resize(run.values.size());
  for (const auto& [name, value] : device_[index].inputs) run.values[contents.bindable.at(name)] = value;

  // What the device gave, by the operation that computes it once the groups are formed.
  std::map<const Operation*, std::vector<std::string>> given;
  std::map<const Operation*, std::vector<std::string>> inside_groups;  // By the operation as the file has it.
  for (const auto& [name, value] : device_[index].tensors) {
    const auto inner = survey.inner_values.find(name);
    const bool is_inner = inner != survey.inner_values.end();
    const auto tensor = contents.readable.find(is_inner ? inner->second.result : name);
    if (tensor == contents.readable.end()) continue;
    const TensorId id = tensor->second;
    if (grouped.writer_of(id) == nullptr) {
      inside_groups[literal.writer_of(id)].push_back(name);
      continue;
    }
    given[grouped.writer_of(id)].push_back(name);
    if (is_inner) continue;
    run.values[id] = value;
    run.is_cut[id] = true;
  }

  for (const auto& [last, names] : given) {
    const TensorId output = last->first_output();
    const Tensor& value = run.values[output];
    Layer layer{last->info, output, value ? value.type() : contents.tensors[output].type, {}, names};
    for (const std::string& name : names) {
      const auto inner = survey.inner_values.find(name);
      if (inner != survey.inner_values.end() && inner->second.label.empty()) layer.shown[inner->second.role] = name;
    }
    for (const Operation* operation : grouped.leading_to(*last, run.is_cut)) {
      const auto kinds = survey.kinds.find(operation->info.index);
      if (kinds == survey.kinds.end()) continue;
      layer.kinds.insert(kinds->second.begin(), kinds->second.end());
      layer.site_operations.push_back(operation->info.index);
    }
    for (const Operation* operation : literal.leading_to(*literal.writer_of(output), run.is_cut))
      std::ranges::copy(inside_groups[operation], std::back_inserter(layer.targets));
    if (!layer.kinds.empty()) add_layer(std::move(layer), index);
  }
}

// Two runs share a layer if they gave the same tensors around it.
void Layers::add_layer(Layer layer, std::size_t run) {
  const auto same = std::ranges::find_if(layers_, [&](const Layer& other) {
    return other.output == layer.output && other.targets == layer.targets &&
           other.site_operations == layer.site_operations;
  });
  (same == layers_.end() ? layers_.emplace_back(std::move(layer)) : *same).runs.push_back(run);
}

bool Layers::are_the_same(const std::string& list, const std::string& other) const {
  const auto inspect = [&](const std::string& each) {
    return inspect_arithmetic(model_, joined(options_.arithmetic, each), options_.arithmetic_file);
  };
  const Result<ModelArithmetic> a = inspect(list);
  const Result<ModelArithmetic> b = inspect(other);
  return a.ok() && b.ok() && a->undecided.empty() &&
         std::ranges::equal(a->sites, b->sites, {}, &SiteArithmetic::arithmetic, &SiteArithmetic::arithmetic);
}

const std::string& Layers::name_of(TensorId id) const { return model_.contents().tensors[id].name; }

const Tensor& Layers::device(std::size_t run, const std::string& name) const {
  static const Tensor absent;
  const auto found = device_[run].tensors.find(name);
  return found == device_[run].tensors.end() ? absent : found->second;
}

std::optional<TensorsByName> Layers::compute(const Layer& layer, std::size_t run, const std::string& list,
                                             const std::vector<std::string>& wanted) {
  if (on_replay) on_replay();
  const Replay& replay = replay_for(list);
  const Operation* last = replay.writer_of(layer.output);
  if (last == nullptr) return std::nullopt;
  Result<TensorsByName> computed =
      guarded([&] { return replay.run(replay.leading_to(*last, runs_[run].is_cut), runs_[run].values, list, wanted); });
  if (computed.status().verdict == Verdict::internal) throw Error{computed.status()};
  return computed.ok() ? std::optional(*std::move(computed)) : std::nullopt;
}

Distance Layers::sum_over_errors(const Layer& layer, std::size_t run, const std::string& list,
                                 Distance (*weigh)(double)) {
  TensorsByName computed = compute(layer, run, list, layer.targets).value_or(TensorsByName());
  Distance total = 0;
  for (const std::string& name : layer.targets)
    total += sum_of_errors(device(run, name), computed[name], !model_.contents().readable.contains(name), weigh);
  return total;
}

Distance Layers::distance(const Layer& layer, std::size_t run, const std::string& list) {
  return sum_over_errors(layer, run, list, bits_of_error);
}

Dims Layers::sample_of_errors(const Layer& layer, std::size_t run, const std::string& list) {
  const std::string& name = name_of(layer.output);
  const Tensor& shown = device(run, name);
  if (!shown || is_float(shown.type()) || shown.size() < kLeastToSample) return {};
  const Tensor computed = compute(layer, run, list, {name}).value_or(TensorsByName())[name];
  if (!computed || spec_of(computed) != spec_of(shown)) return {};
  const Dims a = widen<Dim>(shown);
  const Dims b = widen<Dim>(computed);
  Dims wrong;
  for (Dim i = 0; i < shown.size(); ++i) {
    if (a[i] != b[i]) wrong.push_back(i);
  }
  // The slice has each position's index on every axis.
  const auto slice_size = [&](Dim count) {
    Dim size = 1;
    for (const Dim extent : shown.shape()) size *= std::min(extent, count);
    return size;
  };
  Dim count = std::min<Dim>(std::ssize(wrong), kSampleSize);
  while (slice_size(count) > kSampleSize) --count;
  Dims sample;
  for (Dim k = 0; k < count; ++k) sample.push_back(wrong[k * std::ssize(wrong) / count]);
  return sample;
}

std::optional<Distance> Layers::distance_around(const Dims& positions, const Layer& layer, std::size_t run,
                                                const std::string& list) {
  if (on_replay) on_replay();
  const Replay& replay = replay_for(list);
  const Operation* last = replay.writer_of(layer.output);
  if (last == nullptr) return std::nullopt;
  const Result<std::optional<Distance>> found = guarded([&]() -> std::optional<Distance> {
    std::optional<LayerGraph> lowered =
        replay.lower(replay.leading_to(*last, runs_[run].is_cut), runs_[run].values, list);
    if (!lowered) return std::nullopt;
    const ValueId result = lowered->result_named(name_of(layer.output));
    Graph& graph = lowered->graph;
    graph.outputs = {result};
    const AxisLinks links(graph);
    const Slice slice(graph, links, result, positions);
    const Tensor shown = slice.of(device(run, name_of(layer.output)), result);
    if (shown.size() >= kLeastToSample) return std::nullopt;
    return sum_of_errors(shown, runner_.run(slice.of(graph))[0], false, bits_of_error);
  });
  if (found.status().verdict == Verdict::internal) throw Error{found.status()};
  return found.ok() ? *found : std::nullopt;
}

std::int64_t Layers::wrong_elements(const Layer& layer, const std::string& list) {
  std::int64_t count = 0;
  for (const std::size_t run : layer.runs)
    count += sum_over_errors(layer, run, list, [](double) -> Distance { return 1; });
  return count;
}

bool Layers::reproduces(const Layer& layer, const std::string& list) {
  return std::ranges::all_of(layer.runs, [&](std::size_t run) { return distance(layer, run, list) == 0; });
}

bool Layers::reproduces(const Group& group, const std::string& list) {
  return std::ranges::all_of(group, [&](const Layer* layer) { return reproduces(*layer, list); });
}

}  // namespace qref::fitting
