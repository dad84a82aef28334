#include "ops/regions.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "quant/rounding.h"
#include "tensor/array.h"
#include "tensor/error.h"

namespace qref::ops {
namespace {

using enum ElementType;

Shape pooled_shape(InputSpecs in, Dim height, Dim width) {
  const Spec& image = in[0];
  const Spec& regions = in[1];
  const Spec& batches = in[2];
  require(image.rank() == 4 && image.dim(1) > 0 && image.dim(2) > 0,
          "the image has shape {}, expected rank 4 and at least one pixel", image.shape);
  require(is_one_of(regions.type, {float32, float64}) && regions.rank() == 2 && regions.dim(1) == 4,
          "the regions are {}, expected floats of shape [regions, 4]", regions);
  require(is_integer(batches.type) && batches.shape == Shape{regions.dim(0)},
          "the batch indices are {}, expected integers of shape [{}]", batches, regions.dim(0));
  require(height > 0 && width > 0, "the output size is {} x {}, expected at least 1 x 1", height, width);
  return {regions.dim(0), height, width, image.dim(3)};
}

template <class Real>
std::array<Real, 4> corners_of(const Tensor& regions, Dim r) {
  std::array<Real, 4> corners{};
  std::copy_n(regions.data<Real>() + 4 * r, 4, corners.begin());
  if (!std::ranges::all_of(corners, [](Real corner) { return std::isfinite(corner); })) {
    unpredictable("region {} has a corner that is not finite", r);
  }
  return corners;
}

/// The images in binary64, which holds every element of the types that are pooled.
class Images {
 public:
  Images(const Tensor& images, const Tensor& batches) : images_(images), batches_(widen<Dim>(batches)) {
    for (Dim r = 0; r < std::ssize(batches_); ++r) {
      require(0 <= batches_[r] && batches_[r] < images_.dim(0), "region {} has batch index {}, expected 0 to {}", r,
              batches_[r], images_.dim(0) - 1);
    }
  }

  Dim height() const { return images_.dim(1); }
  Dim width() const { return images_.dim(2); }

  /// Pixel (y, x) and channel c of the image that region r belongs to.
  double at(Dim r, Dim y, Dim x, Dim c) const { return images_(batches_[r], y, x, c); }

 private:
  Array<double, 4> images_;
  Dims batches_;
};

/// Fills `out`, [R, height, width, C], with value_of(r, i, j, c).
template <class ValueOf>
void fill_bins(const Tensor& out, ValueOf value_of) {
  std::vector<double> values(out.size());
  Dims index(4);
  for (double& value : values) {
    value = value_of(index[0], index[1], index[2], index[3]);
    advance(index, out.shape());
  }
  if (is_float(out.type())) {
    narrow(values, out);
  } else {
    narrow(Dims(values.begin(), values.end()), out);
  }
}

/// Where a region's samples lie along one axis.
template <class Real>
class SampleAxis {
 public:
  struct Neighbour {
    Dim index;
    Real weight;
  };

  SampleAxis(const RoiAlign& op, Real start, Real end, Dim bins, Dim samples)
      : zero_outside_(op.zero_outside),
        start_(start),
        bin_size_((op.at_least_one_pixel ? std::max<Real>(end - start, 1) : end - start) / static_cast<Real>(bins)),
        count_(static_cast<Dim>(std::clamp<double>(samples > 0 ? static_cast<double>(samples) : std::ceil(bin_size_), 0,
                                                   RoiAlign::kMaxSamples + 1))) {}

  /// The number of samples in each bin. One above kMaxSamples may not be exact.
  Dim count() const { return count_; }

  /// The two pixels around a sample, on an axis of this extent.
  std::array<Neighbour, 2> neighbours(Dim bin, Dim sample, Dim extent) const {
    const Real spacing = bin_size_ / static_cast<Real>(count_);
    const Real position =
        bin_size_ * static_cast<Real>(bin) + start_ + spacing / 2 + spacing * static_cast<Real>(sample);
    if (zero_outside_ && (position < -1 || position > static_cast<Real>(extent))) return {};
    if (!(position < static_cast<double>(extent - 1))) return {{{extent - 1, 1}, {extent - 1, 0}}};
    const Real inside = std::max<Real>(position, 0);
    const auto below = static_cast<Dim>(inside);
    const Real fraction = inside - static_cast<Real>(below);
    return {{{below, 1 - fraction}, {std::min(below + 1, extent - 1), fraction}}};
  }

 private:
  bool zero_outside_;
  Real start_;
  Real bin_size_;
  Dim count_;
};

template <class Real>
struct SampleGrid {
  SampleGrid(const RoiAlign& op, const std::array<Real, 4>& corners)
      : y(op, corners[1], corners[3], op.height, op.samples_y), x(op, corners[0], corners[2], op.width, op.samples_x) {
    if (std::max({y.count(), x.count(), count()}) > RoiAlign::kMaxSamples) {
      unsupported("a bin has more than {} samples", RoiAlign::kMaxSamples);
    }
  }

  Dim count() const { return y.count() * x.count(); }

  /// Calls visit(row, column, weight) for the four neighbours of each sample of bin (i, j), all in row-major order.
  template <class Visit>
  void for_each_term(Dim i, Dim j, const Images& images, Visit visit) const {
    for (Dim sample = 0; sample < count(); ++sample) {
      for (const auto& row : y.neighbours(i, sample / x.count(), images.height())) {
        for (const auto& column : x.neighbours(j, sample % x.count(), images.width())) {
          visit(row.index, column.index, column.weight * row.weight);
        }
      }
    }
  }

  SampleAxis<Real> y;
  SampleAxis<Real> x;
};

template <class Real>
void align(const RoiAlign& op, Inputs in, const Tensor& out) {
  const Images images(in[0], in[2]);
  if (out.size() == 0) return;
  Dim samples = 0;
  for (Dim r = 0; r < out.dim(0); ++r) samples += SampleGrid<Real>(op, corners_of<Real>(in[1], r)).count();
  if (samples > op.most_terms / 4 / element_count(out.shape(), 1, 4)) {
    past_limit(Limit::work, "the regions have so many samples that they are past the work limit of {}", op.most_terms);
  }
  fill_bins(out, [&](Dim r, Dim i, Dim j, Dim c) {
    const SampleGrid<Real> grid(op, corners_of<Real>(in[1], r));
    if (out.type() == int32) {
      std::int64_t integer_sum = 0;
      grid.for_each_term(i, j, images, [&](Dim y, Dim x, Real weight) {
        integer_sum += std::llround(weight / RoiAlign::kWeightScale) *
                       (static_cast<std::int64_t>(images.at(r, y, x, c)) - op.input_zero);
      });
      if (!fits(integer_sum, int32)) {
        unpredictable("the accumulator of element {} comes to {}, outside int32", Dims{r, i, j, c}, integer_sum);
      }
      return static_cast<double>(integer_sum);
    }
    double sum = 0;
    double largest = -HUGE_VAL;
    grid.for_each_term(i, j, images, [&](Dim y, Dim x, Real weight) {
      const double term = weight * images.at(r, y, x, c);
      sum += term;
      largest = std::max(largest, term);
    });
    if (grid.count() == 0) return 0.0;
    return op.largest_term ? largest : sum / static_cast<double>(grid.count());
  });
}

struct PixelRange {
  Dim begin;
  Dim end;
};

PixelRange pixels_of_bin(const RoiMaxPool& op, float first, float last, Dim bin, Dim bins, Dim extent) {
  const float step = std::max(last - first + 1, 1.0F) / static_cast<float>(bins);
  const float inside = op.start_inside_rounding ? first : 0;
  const auto pixel = [&](float rounded) {
    const double bound = static_cast<double>(rounded) + (first - inside);
    return bound > 0 ? static_cast<Dim>(std::min(bound, static_cast<double>(extent))) : 0;
  };
  return {pixel(std::floor(step * static_cast<float>(bin) + inside)),
          pixel(std::ceil(step * static_cast<float>(bin + 1) + inside))};
}

/// The most pixels along one axis of a bin, if its region is the whole image.
double pixels_in_bin(const Spec& image, const Spec& pooled, Dim axis) {
  return std::ceil(counted_extent(image, axis) / counted_extent(pooled, axis)) + 1;
}

}  // namespace

Specs RoiAlign::infer(InputSpecs in) const {
  require(samples_y >= 0 && samples_x >= 0, "the sampling ratios are {} and {}, expected at least 0", samples_y,
          samples_x);
  return {{is_float(in[0].type) ? in[0].type : int32, pooled_shape(in, height, width)}};
}

// Each sample has four neighbours.
double RoiAlign::work(InputSpecs in, InputSpecs out) const {
  const double rows = samples_y > 0 ? static_cast<double>(samples_y) : pixels_in_bin(in[0], out[0], 1);
  const double columns = samples_x > 0 ? static_cast<double>(samples_x) : pixels_in_bin(in[0], out[0], 2);
  return linear_work(in, out) + counted_elements(out[0]) * 4 * rows * columns;
}

void RoiAlign::run(Inputs in, Outputs out) const {
  if (in[1].type() == float32) {
    align<float>(*this, in, out[0]);
  } else {
    align<double>(*this, in, out[0]);
  }
}

Dims RoiAlign::sample_counts(const Tensor& regions) const {
  Dims counts;
  for (Dim r = 0; r < regions.dim(0); ++r) counts.push_back(SampleGrid(*this, corners_of<float>(regions, r)).count());
  return counts;
}

Specs RoiMaxPool::infer(InputSpecs in) const {
  require(in[1].type == float32, "the regions are {}, expected float32", in[1].type);
  return {{in[0].type, pooled_shape(in, height, width)}};
}

double RoiMaxPool::work(InputSpecs in, InputSpecs out) const {
  return linear_work(in, out) +
         counted_elements(out[0]) * pixels_in_bin(in[0], out[0], 1) * pixels_in_bin(in[0], out[0], 2);
}

void RoiMaxPool::run(Inputs in, Outputs out) const {
  const Images images(in[0], in[2]);
  fill_bins(out[0], [&](Dim r, Dim i, Dim j, Dim c) {
    const auto [x1, y1, x2, y2] = corners_of<float>(in[1], r);
    const PixelRange rows = pixels_of_bin(*this, y1, y2, i, height, images.height());
    const PixelRange columns = pixels_of_bin(*this, x1, x2, j, width, images.width());
    std::optional<double> largest;
    for (Dim y = rows.begin; y < rows.end; ++y) {
      for (Dim x = columns.begin; x < columns.end; ++x) {
        if (!largest || images.at(r, y, x, c) > *largest) largest = images.at(r, y, x, c);
      }
    }
    return largest.value_or(empty_value);
  });
}

}  // namespace qref::ops
