#include "qref/generate.h"

#include <algorithm>

#include "api/model_contents.h"
#include "tensor/boundary.h"
#include "tensor/elements.h"
#include "tensor/error.h"
#include "tensor/random.h"
#include "verify/cases/coverage.h"
#include "verify/cases/short_loops.h"
#include "verify/cases/single_changes.h"
#include "verify/cases/tie_search.h"

namespace qref {
namespace {

constexpr int kAttempts = 40;  // At one case that the model accepts.

// The search for ties ends when the reference has computed this many elements, or after these many rounds. The measure
// is not time, so that a seed gives the same cases on every host.
constexpr Dim kElementBudget = Dim{1} << 24;
constexpr Dim kElementsPerTensor = 64;  // What a tensor costs however small it is.
constexpr Dim kFewestRounds = 3;
constexpr Dim kMostRounds = 400;

constexpr Dim kPatience = Dim{1} << 25;  // See Contest.

// An input may be a shape or a count. This refuses one that makes the run far larger than a `sample` run's tensors.
Model with_room_for(const Model& model, const std::vector<NamedTensor>& sample) {
  Dim bytes = Dim{1} << 18;
  for (const NamedTensor& tensor : sample) bytes += static_cast<Dim>(tensor.value.byte_size());
  for (const SourceTensor& tensor : model.contents().program().tensors)
    bytes += tensor.value ? static_cast<Dim>(tensor.value.byte_size()) : 0;
  auto contents = std::make_shared<Model::Contents>(model.contents());
  contents->options.limits.memory_bytes = std::min(contents->options.limits.memory_bytes, 64 * bytes);
  return Model(contents);
}

// From a drawn integer to one of a wider type. A uint64 is given as its bits.
constexpr int kDrawnBits = 16;
using Stretch = Dim (*)(Dim drawn, ElementType type, Random& random);

Dim spread_over_type(Dim drawn, ElementType type, Random& random) {
  const int added = bit_width(type) - kDrawnBits;
  return drawn << added | static_cast<Dim>(random.next() >> (64 - added));
}

Dim move_ends_to_type(Dim drawn, ElementType type, Random& /*random*/) {
  const ValueRange range = range_of({.type = type});
  if (drawn == static_cast<Dim>(range.high)) return type == ElementType::uint64 ? -1 : highest(type);
  return drawn == static_cast<Dim>(range.low) ? lowest(type) : drawn;
}

class Generator {
 public:
  Generator(const Model& model, const GenerateOptions& options)
      : model_(model),
        options_(options),
        draws_(model, options.fixed, options.seed),
        varied_(draws_.varied()),
        reference_(interpreter_for(model)) {
    reference_.keep_all();
  }

  GeneratedCases run() && {
    std::vector<Tensor> inputs = first_accepted();
    result_.notes = reference_.notes();
    for (const Replacement& replacement : options_.run.replacements) {
      result_.notes.push_back(
          text("the outputs depend on the function that replaces {}, which a case cannot hold: "
               "write the cases with case_flags(), so that they refuse to run without it",
               replacement.type));
    }
    SingleChanges changes = single_changes(model_, options_.run, reference_.sites());
    const std::vector<Tensor> ordinary = inputs;
    const Model roomy = with_room_for(model_, reference_.kept());
    probe_ = interpreter_for(roomy);
    for (int k = 0; k < options_.random_cases; ++k) {
      if (k > 0) inputs = accepted([&](int attempt) { return draws_.draw(attempt < 2 && k % 2 == 0); });
      if (inputs.size() != varied_.size()) continue;
      if (k % 2 == 0) inputs = as_many_as_accepted(inputs, stretched(inputs, spread_over_type));
      add_case("random", inputs);
    }
    for (int kind = 0; kind < 4 && !varied_.empty(); ++kind) add_extreme_case(kind, ordinary);

    const Contest contest{
        .run = options_.run, .fixed = options_.fixed, .patience = kPatience, .on_run = [this] { tick(); }};
    RivalSearch search(roomy, contest, draws_, ordinary, std::move(changes.rivals));
    search.try_on(inputs_of_cases_);
    search_ties(search);
    for (const Inputs& found : search.try_large_sums()) add_case("extreme", found);
    for (const Inputs& found : search.search()) add_case("random", found);
    for (std::size_t k = 0; k < search.rivals().size(); ++k) {
      const std::size_t tried = changes.same_as.contains(k) ? changes.same_as[k] : k;
      (search.rivals()[tried].is_told_apart ? result_.told_apart : result_.not_told_apart)
          .push_back(search.rivals()[k].list);
    }
    result_.coverage = coverage_of(model_, quiet_options(), result_.cases);
    return std::move(result_);
  }

 private:
  RunOptions quiet_options() const {
    RunOptions run = options_.run;
    run.on_progress = nullptr;
    return run;
  }

  Interpreter interpreter_for(const Model& model) const {
    Interpreter interpreter = unwrap(Interpreter::create(model, quiet_options()));
    for (const auto& [name, value] : options_.fixed) unwrap(interpreter.set_constant(name, value));
    return interpreter;
  }

  void tick() {
    const auto& on_progress = options_.run.on_progress;
    if (on_progress && !on_progress(++runs_, 0)) usage_error("the search for cases was cancelled");
  }

  bool succeeds(Interpreter& interpreter, const std::vector<Tensor>& inputs) {
    tick();
    for (std::size_t k = 0; k < inputs.size(); ++k) unwrap(interpreter.set_input(varied_[k].name, inputs[k]));
    interpreter.reset_variables();  // Each case is a first run.
    last_ = interpreter.run();
    if (last_.verdict == Verdict::usage || last_.verdict == Verdict::internal) throw Error{last_};
    for (const NamedTensor& tensor : interpreter.kept()) spent_ += tensor.value.size() + kElementsPerTensor;
    if (last_.verdict == Verdict::unsupported) spent_ += kElementBudget / 256;
    return last_.ok();
  }

  // Empty if the model refuses every draw. Otherwise the reference has just run on them.
  template <class Draw>
  std::vector<Tensor> accepted(Draw&& make) {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      if (std::vector<Tensor> inputs = make(attempt); succeeds(reference_, inputs)) return inputs;
    }
    return {};
  }

  std::vector<Tensor> first_accepted() {
    std::vector<Tensor> inputs = accepted([&](int attempt) { return draws_.draw(attempt == 0); });
    if (!last_.ok()) {
      last_.reason +=
          ". The model refuses every random input. Fix those that are shapes, axes or scales, with --input.";
      throw Error{last_};
    }
    return inputs;
  }

  // If the model refuses some inputs at their extremes, as it would indices, those keep their `ordinary` values.
  void add_extreme_case(int kind, const std::vector<Tensor>& ordinary) {
    const std::vector<Tensor> drawn = accepted([&](int /*attempt*/) { return draws_.draw_extreme(kind); });
    const std::vector<Tensor> extreme = drawn.empty() ? draws_.draw_extreme(kind) : drawn;
    std::vector<Tensor> inputs = drawn.empty() ? as_many_as_accepted(ordinary, extreme) : drawn;
    inputs = as_many_as_accepted(inputs, stretched(extreme, move_ends_to_type));
    if (!drawn.empty() || !std::ranges::equal(inputs, ordinary, identical)) add_case("extreme", inputs);
  }

  // Draws keep integers to 16 bits, which most models accept. This takes each wider input to its type's whole range.
  std::vector<Tensor> stretched(std::vector<Tensor> inputs, Stretch stretch) {
    for (Tensor& input : inputs) {
      if (is_float(input.type()) || bit_width(input.type()) <= kDrawnBits) continue;
      Dims values = widen<Dim>(input);
      for (Dim& value : values) value = stretch(value, input.type(), low_bits_);
      input = tensor_of_integers(input.type(), input.shape(), values);
    }
    return inputs;
  }

  // `bolder`, if the model accepts it. Otherwise `safe`, with each input in turn replaced if the model accepts that.
  std::vector<Tensor> as_many_as_accepted(std::vector<Tensor> safe, const std::vector<Tensor>& bolder) {
    if (std::ranges::equal(safe, bolder, identical) || succeeds(*probe_, bolder)) return bolder;
    for (std::size_t k = 0, tries = 0; k < safe.size() && tries < kAttempts; ++k) {
      if (identical(safe[k], bolder[k])) continue;
      ++tries;
      const Tensor before = std::exchange(safe[k], bolder[k]);
      if (!succeeds(*probe_, safe)) safe[k] = before;
    }
    return safe;
  }

  // The first input that was brought near a tie is a case, and so is each that tells a new rival apart.
  void search_ties(RivalSearch& search) {
    if (varied_.empty()) return;
    const RunOnce run = [&](const std::vector<Tensor>& inputs) {
      return succeeds(reference_, inputs) ? &reference_ : nullptr;
    };
    std::vector<Inputs> batch;
    std::vector<bool> is_aimed;
    for (Dim round = 0; round < kMostRounds && (round < kFewestRounds || spent_ < kElementBudget); ++round) {
      Inputs inputs = draws_.draw(false);
      const bool aimed = aim_at_tie(inputs, varied_, run, draws_.random());
      if (!succeeds(reference_, inputs)) continue;
      batch.push_back(std::move(inputs));
      is_aimed.push_back(aimed);
    }
    const std::vector<std::size_t> telling = search.try_on(batch);
    const std::size_t first_aimed = std::ranges::find(is_aimed, true) - is_aimed.begin();
    for (std::size_t k = 0; k < batch.size(); ++k) {
      if (k == first_aimed || std::ranges::count(telling, k) > 0) add_case(is_aimed[k] ? "ties" : "random", batch[k]);
    }
  }

  // Does nothing if the model refuses the inputs.
  void add_case(const std::string& kind, const Inputs& inputs) {
    if (!succeeds(reference_, inputs)) return;
    inputs_of_cases_.push_back(inputs);
    GeneratedCase& made =
        result_.cases.emplace_back(GeneratedCase{text("{}-{}", kind, counts_[kind]++), options_.fixed});
    for (std::size_t k = 0; k < inputs.size(); ++k) made.inputs.push_back({varied_[k].name, inputs[k]});
    for (std::size_t k = 0; k < reference_.outputs().size(); ++k)
      made.outputs.push_back({model_.outputs()[k].name, cloned(reference_.outputs()[k])});
  }

  const Model& model_;
  const GenerateOptions& options_;
  InputDraws draws_;
  const std::vector<TensorInfo>& varied_;
  Random low_bits_{options_.seed};  // Its own sequence, so that a wide input changes no other draw.
  Interpreter reference_;
  std::optional<Interpreter> probe_;  // Tries bolder inputs.
  std::vector<Inputs> inputs_of_cases_;
  std::map<std::string, int> counts_;
  Status last_;
  Dim spent_ = 0;
  std::int64_t runs_ = 0;
  GeneratedCases result_;
};

}  // namespace

Result<GeneratedCases> generate_cases(const Model& model, const GenerateOptions& options) noexcept {
  return guarded([&] {
    if (options.random_cases < 1)
      usage_error("{} random cases were asked for, expected at least 1", options.random_cases);
    return preferring_short_loops(model, [&](const Model& bounded) { return Generator(bounded, options).run(); });
  });
}

}  // namespace qref
