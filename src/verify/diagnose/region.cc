#include "verify/diagnose/region.h"

#include <algorithm>
#include <cmath>

#include "io/literal.h"
#include "quant/elementary.h"
#include "tensor/error.h"

namespace qref::diagnose {
namespace {

using Flags = std::vector<bool>;

constexpr std::size_t kMostRuns = 4;

// How rarely random errors may look as confined as a region that is reported. One value throughout is evidence too.
constexpr double kMostChance = 1e-5;
constexpr double kMostChanceIfFilled = 1e-2;

// The least share of a region that must be wrong. A ReLU hides many errors; and another rounding can move half of the
// elements by a step in just those channels that are not saturated.
constexpr double kLeastDensity = 0.4;
constexpr double kLeastDensityIfSlight = 0.9;

constexpr Dim kLeastErrors = 3;
constexpr Dim kLeastForWholeTensor = 8;

std::vector<IndexRange> runs_of(const Flags& indices, Dim axis) {
  std::vector<IndexRange> runs;
  for (Dim i = 0; i < std::ssize(indices); ++i) {
    if (!indices[i]) continue;
    if (runs.empty() || runs.back().last != i - 1) runs.push_back({axis, i, i});
    runs.back().last = i;
  }
  return runs;
}

// The distance between runs that are all alike and evenly spaced, or 0.
Dim period_of(const std::vector<IndexRange>& runs) {
  const Dim period = runs.size() > 1 ? runs[1].first - runs[0].first : 0;
  for (std::size_t k = 1; k < runs.size(); ++k) {
    if (runs[k].first - runs[k - 1].first != period || runs[k].last - runs[k - 1].last != period) return 0;
  }
  return period;
}

Flags hull_of(Flags indices) {
  const auto first = std::ranges::find(indices, true);
  std::fill(first, std::find(indices.rbegin(), indices.rend(), true).base(), true);
  return indices;
}

// log(n! / (k! (n - k)!)), by its upper bound n H(k / n), where H is the entropy.
double log_choose(Dim n, Dim k) {
  if (k == 0 || k == n) return 0;
  const double share = static_cast<double>(k) / static_cast<double>(n);
  return -static_cast<double>(n) * (share * elementary::log(share) + (1 - share) * elementary::log1p(-share));
}

// The logarithm of how many regions are as simple as this one. A range at either end of its axis is the simplest.
double log_rivals(const Region& region, const Shape& shape) {
  double total = 0;
  for (const Dim axis : region.axes()) {
    std::vector<IndexRange> runs = region.ranges();
    std::erase_if(runs, [&](const IndexRange& run) { return run.axis != axis; });
    const bool is_at_end = runs.size() == 1 && (runs[0].first == 0 || runs[0].last == shape[axis] - 1);
    const auto numbers = static_cast<double>(period_of(runs) > 0 ? 3 : 2 * runs.size() - 1);
    total += is_at_end ? elementary::log(2) : numbers * elementary::log(static_cast<double>(shape[axis]));
  }
  return total;
}

class Finder {
 public:
  Finder(const Symptom& symptom, const Dims& errors) : symptom_(symptom), errors_(errors), shape_(symptom.shape()) {}

  std::optional<Confinement> find() const {
    std::optional<Confinement> best;
    double best_score = 0;
    for (const Region& region : candidates()) {
      const Dim inside = region.count_among(errors_);
      const double density = static_cast<double>(inside) / static_cast<double>(region.size());
      const Confinement found{region,
                              {static_cast<double>(inside) / static_cast<double>(errors_.size()),
                               inside == std::ssize(errors_), errors_.size() < symptom_.wrong.size()},
                              is_filled(region)};
      if (found.match.covers < kLeastCover || !is_telling(found, inside, density)) continue;
      // A further axis must earn its place. Of filled regions, the first that fits is the simplest.
      const double score = found.is_filled ? 1 + found.match.covers
                                           : density * found.match.covers /
                                                 elementary::pow(1.5, static_cast<double>(region.axes().size()));
      if (score <= best_score) continue;
      best = found;
      best_score = score;
    }
    return best;
  }

 private:
  // For each index of the axis, whether it has more than this share of the errors that the worst one has.
  static Flags above(const Dims& counts, double share) {
    const double least = share * static_cast<double>(*std::ranges::max_element(counts));
    Flags flags;
    for (const Dim count : counts) flags.push_back(static_cast<double>(count) > least);
    return flags;
  }

  Dims counts_on(Dim axis) const {
    const Dim stride = strides_of(shape_)[axis];
    Dims counts(shape_[axis]);
    for (const Dim position : errors_) ++counts[position / stride % shape_[axis]];
    return counts;
  }

  // The simplest come first.
  std::vector<Region> candidates() const {
    const Region whole(shape_);
    std::vector<Region> all{whole};
    std::vector<std::pair<Dim, Flags>> hulls;
    for (Dim axis = std::ssize(shape_); axis-- > 0;) {
      if (shape_[axis] == 1) continue;
      const Dims counts = counts_on(axis);
      std::vector<Flags> sets{hull_of(above(counts, 0)), above(counts, 0), hull_of(above(counts, 0.2)),
                              above(counts, 0.2)};
      const auto is_whole = [](const Flags& set) { return std::ranges::count(set, false) == 0; };
      if (!is_whole(sets[0])) hulls.emplace_back(axis, sets[0]);
      for (auto set = sets.begin(); set != sets.end(); ++set) {
        if (!is_whole(*set) && std::find(sets.begin(), set, *set) == set) all.push_back(whole.limited(axis, *set));
      }
    }
    Region box = whole;
    for (std::size_t a = 0; a < hulls.size(); ++a) {
      const Region one = whole.limited(hulls[a].first, hulls[a].second);
      for (std::size_t b = 0; b < a; ++b) all.push_back(one.limited(hulls[b].first, hulls[b].second));
      box = box.limited(hulls[a].first, hulls[a].second);
    }
    if (hulls.size() > 2) all.push_back(box);
    std::erase_if(all, [](const Region& region) { return !region.is_regular(); });
    return all;
  }

  bool is_filled(const Region& region) const {
    std::optional<std::uint64_t> fill;
    for (Dim position = 0; position < symptom_.device.size(); ++position) {
      if (!region.holds(position)) continue;
      if (!fill) fill = bits_at(symptom_.device, position);
      if (fill != bits_at(symptom_.device, position)) return false;
    }
    return true;
  }

  bool is_telling(const Confinement& found, Dim inside, double density) const {
    const Region& region = found.region;
    const Dim size = symptom_.device.size();
    const double least_density = symptom_.is_slight() ? kLeastDensityIfSlight : kLeastDensity;
    if (region.axes().empty()) return found.is_filled && inside >= kLeastForWholeTensor && density >= least_density;
    if (!found.is_filled && (density < least_density || region.axes().size() > 2 || 8 * region.size() > 7 * size))
      return false;
    if (inside < kLeastErrors || density < least_density / 12) return false;
    return log_chance(size, region.size(), std::ssize(errors_), inside) + log_rivals(region, shape_) <
           elementary::log(found.is_filled && density >= least_density ? kMostChanceIfFilled : kMostChance);
  }

  const Symptom& symptom_;
  const Dims& errors_;
  const Shape& shape_;
};

}  // namespace

Region Region::limited(Dim axis, std::vector<bool> indices) const {
  Region region = *this;
  region.indices_[axis] = std::move(indices);
  return region;
}

bool Region::holds(Dim position) const {
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    if (!indices_[axis].empty() && !indices_[axis][position / strides_[axis] % shape_[axis]]) return false;
  }
  return true;
}

Dim Region::size() const {
  Dim size = 1;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis)
    size *= indices_[axis].empty() ? shape_[axis] : std::ranges::count(indices_[axis], true);
  return size;
}

Dim Region::count_among(const Dims& positions) const {
  if (axes().empty()) return std::ssize(positions);
  return std::ranges::count_if(positions, [&](Dim position) { return holds(position); });
}

Dims Region::axes() const {
  Dims axes = iota(std::ssize(shape_));
  std::erase_if(axes, [&](Dim axis) { return indices_[axis].empty(); });
  return axes;
}

std::vector<IndexRange> Region::ranges() const {
  std::vector<IndexRange> all;
  for (const Dim axis : axes()) std::ranges::copy(runs_of(indices_[axis], axis), std::back_inserter(all));
  return all;
}

bool Region::is_regular() const {
  return std::ranges::all_of(axes(), [&](Dim axis) {
    const std::vector<IndexRange> runs = runs_of(indices_[axis], axis);
    return runs.size() <= kMostRuns || period_of(runs) > 0;
  });
}

std::string Region::words(const Symptom& symptom) const {
  std::string out;
  for (const Dim axis : axes()) {
    const std::vector<IndexRange> runs = runs_of(indices_[axis], axis);
    std::vector<std::string> listed;
    for (std::size_t k = 0; k < (runs.size() > kMostRuns ? 2 : runs.size()); ++k)
      listed.push_back(runs[k].first == runs[k].last ? text("{}", runs[k].first)
                                                     : text("{} to {}", runs[k].first, runs[k].last));
    if (runs.size() > kMostRuns) listed.push_back(text("and so on, {} apart", period_of(runs)));
    const bool is_one = std::ranges::count(indices_[axis], true) == 1;
    const std::string noun = symptom.noun_for(axis);
    if (!out.empty()) out += " of ";
    out += noun.empty() ? text("{} {} of axis {}", is_one ? "index" : "indices", listed, axis)
                        : text("{}{} {} (axis {})", noun, is_one ? "" : "s", listed, axis);
  }
  return out;
}

// Each error that lands inside leaves one place fewer there.
double log_chance(Dim size, Dim part, Dim errors, Dim inside) {
  constexpr Dim kMostTerms = 256;
  const auto ratio = [&](Dim taken) {
    return elementary::log(static_cast<double>(part - taken) / static_cast<double>(size - taken));
  };
  double total = log_choose(errors, errors - inside);
  for (Dim taken = 0; taken < std::min(inside, kMostTerms); ++taken) total += ratio(taken);
  return inside > kMostTerms ? total + static_cast<double>(inside - kMostTerms) * ratio(kMostTerms) : total;
}

std::optional<Confinement> find_confinement(const Symptom& symptom) {
  std::optional<Confinement> found = Finder(symptom, symptom.wrong).find();
  const Dims& telling = symptom.telling();
  if ((found && found->match.is_whole) || telling.size() == symptom.wrong.size()) return found;
  const std::optional<Confinement> rough = Finder(symptom, telling).find();
  return rough && (!found || rough->match.merit() > found->match.merit()) ? rough : found;
}

Lead describe_confinement(const Symptom& symptom, const Confinement& found) {
  const auto& [region, match, is_filled] = found;
  const std::string where = region.words(symptom);
  const Dims axes = region.axes();
  const std::vector<IndexRange> ranges = region.ranges();
  const bool is_one =
      !axes.empty() && ranges[0].first == ranges[0].last && (ranges.size() == 1 || ranges[1].axis != axes[0]);
  const char* size = match.ignores_rounding ? " by more than one step" : "";
  std::string words = match.is_whole ? text("only {} {} wrong{}", where, is_one ? "is" : "are", size)
                                     : text("{}% of the elements that are wrong{} lie in {}",
                                            std::floor(100 * match.covers), size, where);
  if (is_filled) {
    const Dim at = *std::ranges::find_if(symptom.wrong, [&](Dim position) { return found.region.holds(position); });
    const std::string value = element_text(symptom.device, at);
    words = axes.empty() ? text("every element is {}, as if the layer had not written its result", value)
                         : text("{}, and {} all {}", words, is_one ? "it is" : "they are", value);
  }
  // An accumulator that overflows can saturate whole channels, but hardly a range of them and no others.
  const bool is_tile =
      is_filled && ranges.size() == axes.size() && !axes.empty() && !(is_one && axes[0] == symptom.channel_axis);
  return {{"channels", words, is_filled && match.is_whole && !match.ignores_rounding, match.covers, ranges},
          is_filled ? "a range of channels, rows or columns holds one value"
                    : "errors that keep to some channels, rows or columns",
          {match.covers, is_filled && match.is_whole, match.ignores_rounding},
          nullptr,
          !is_tile};
}

}  // namespace qref::diagnose
