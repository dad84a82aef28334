// Seeded sequences of frames, for a model with a state.
#include <algorithm>
#include <map>

#include "arithmetic/settings.h"
#include "qref/frames.h"
#include "tensor/boundary.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "verify/cases/short_loops.h"
#include "verify/cases/single_changes.h"
#include "verify/runs/runner.h"

namespace qref {
namespace {

constexpr int kAttempts = 40;  // At one frame that the model accepts.
constexpr Dim kMostFrames = 100'000;

// Further random sequences, each of which becomes a case only if it tells a new rival apart.
constexpr int kFurtherSequences = 8;

std::vector<NamedTensor> with_fed(std::vector<NamedTensor> fixed, const std::vector<Feed>& feeds) {
  for (const Feed& feed : feeds) fixed.push_back({feed.input, {}});
  return fixed;
}

class SequenceGenerator {
 public:
  SequenceGenerator(const Model& model, Dim frames, const std::vector<Feed>& feeds, const GenerateOptions& options)
      : model_(model),
        frames_(frames),
        feeds_(unwrap(resolve_feeds(model, feeds))),
        options_(options),
        draws_(model, with_fed(options.fixed, feeds_), options.seed) {}

  GeneratedSequences run() && {
    for (int k = 0; k < (draws_.varied().empty() ? 1 : options_.random_cases); ++k) add("random", random_sequence(k));
    if (result_.sequences.empty()) {
      refusal_.reason += ". The model refuses every random sequence. Fix the inputs that are shapes, axes or scales.";
      throw Error{refusal_};
    }
    // An input that is held at an end drives the state there too.
    for (int kind = 0; kind < 4 && !draws_.varied().empty(); ++kind)
      add("extreme", sequence([&](int /*attempt*/) { return draws_.draw_extreme(kind); }));

    changes_ = single_changes(model_, quiet_options(""), sites());
    for (const Sequence& made : result_.sequences) tells_a_new_rival_apart(made);
    for (int k = 0; k < kFurtherSequences && !draws_.varied().empty(); ++k) {
      if (const auto further = random_sequence(1); further && tells_a_new_rival_apart(*further)) add("random", further);
    }
    GeneratedCases& summary = result_.summary;
    for (std::size_t k = 0; k < changes_.rivals.size(); ++k) {
      const Rival& tried = changes_.rivals[changes_.same_as.contains(k) ? changes_.same_as[k] : k];
      (tried.is_told_apart ? summary.told_apart : summary.not_told_apart).push_back(changes_.rivals[k].list);
    }
    return std::move(result_);
  }

 private:
  RunOptions quiet_options(const std::string& switches) const {
    RunOptions run = options_.run;
    run.on_progress = nullptr;
    run.arithmetic = joined(run.arithmetic, switches);
    return run;
  }

  Result<Stream> stream_with(const std::string& switches) const {
    return Stream::create(model_, {.run = quiet_options(switches), .inputs = options_.fixed}, feeds_);
  }

  // Those that the first frame comes to.
  std::vector<SiteArithmetic> sites() const {
    RunSetup setup{.run = quiet_options(""), .inputs = options_.fixed, .keep_all = true};
    const std::vector<NamedTensor> state = take_first_state(model_, feeds_, setup.inputs);
    RepeatedRun runner(model_, setup);
    runner.run(with_state(model_, result_.sequences[0].frames[0].inputs, state));
    return runner.interpreter().sites();
  }

  RunResult run_frame(Stream& stream, const std::vector<NamedTensor>& inputs) {
    const auto& on_progress = options_.run.on_progress;
    if (on_progress && !on_progress(++runs_, 0)) usage_error("the search for cases was cancelled");
    RunResult result = stream.run(inputs);
    if (result.status.verdict == Verdict::internal) throw Error{result.status};
    return result;
  }

  std::optional<Sequence> random_sequence(int k) {
    return sequence([&](int attempt) { return draws_.draw(attempt < 2 && k % 2 == 0); });
  }

  // Nothing if the model refuses every draw for some frame.
  std::optional<Sequence> sequence(const std::function<Inputs(int attempt)>& draw) {
    Stream stream = unwrap(stream_with(""));
    Sequence made{feeds_};
    for (int attempt = 0; std::ssize(made.frames) < frames_; ++attempt) {
      if (attempt == kAttempts) return std::nullopt;
      std::vector<NamedTensor> inputs;
      for (const Tensor& value : draw(attempt)) inputs.push_back({draws_.varied()[inputs.size()].name, value});
      RunResult result = run_frame(stream, inputs);
      if (result.status.verdict == Verdict::usage) throw Error{result.status};
      if (!result.status.ok()) {
        refusal_ = result.status;
        continue;
      }
      result_.summary.notes = std::move(result.notes);
      made.frames.push_back({std::move(inputs), std::move(result.outputs)});
      attempt = -1;
    }
    return made;
  }

  // A rival that gives no result is not told apart by that, as a device would give some.
  bool differs_on(const Sequence& made, const std::string& switches) {
    Result<Stream> stream = stream_with(switches);
    for (std::size_t k = 0; stream.ok() && k < made.frames.size(); ++k) {
      const RunResult result = run_frame(*stream, made.frames[k].inputs);
      if (!result.status.ok()) return false;
      if (!std::ranges::equal(result.outputs, made.frames[k].outputs, identical, &NamedTensor::value,
                              &NamedTensor::value))
        return true;
    }
    return false;
  }

  bool tells_a_new_rival_apart(const Sequence& made) {
    bool is_telling = false;
    for (Rival& rival : changes_.rivals) {
      if (rival.is_idle || rival.is_told_apart || (rival.after && !changes_.rivals[*rival.after].is_told_apart))
        continue;
      rival.is_told_apart = differs_on(made, rival.list);
      is_telling = is_telling || rival.is_told_apart;
    }
    return is_telling;
  }

  void add(const std::string& kind, const std::optional<Sequence>& made) {
    if (!made) return;
    result_.summary.cases.push_back({text("{}-{}", kind, counts_[kind]++), options_.fixed});
    result_.sequences.push_back(*made);
  }

  const Model& model_;
  Dim frames_;
  std::vector<Feed> feeds_;
  const GenerateOptions& options_;
  InputDraws draws_;
  SingleChanges changes_;
  std::map<std::string, int> counts_;
  Status refusal_;
  std::int64_t runs_ = 0;
  GeneratedSequences result_;
};

}  // namespace

Result<GeneratedSequences> generate_sequences(const Model& model, std::int64_t frames, const std::vector<Feed>& feeds,
                                              const GenerateOptions& options) noexcept {
  return guarded([&] {
    if (options.random_cases < 1)
      usage_error("{} random cases were asked for, expected at least 1", options.random_cases);
    if (frames < 1 || frames > kMostFrames)
      usage_error("{} frames were asked for, expected 1 to {}", frames, kMostFrames);
    return preferring_short_loops(
        model, [&](const Model& bounded) { return SequenceGenerator(bounded, frames, feeds, options).run(); });
  });
}

}  // namespace qref
