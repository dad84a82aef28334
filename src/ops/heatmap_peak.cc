#include "ops/heatmap_peak.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tensor/elements.h"
#include "tensor/error.h"

namespace qref::ops {
namespace {

constexpr float kLongestMove = 1.5F;

/// One of the maps of [N, S, S, K].
class Heatmap {
 public:
  Heatmap(const Tensor& maps, Dim n, Dim k)
      : size_(maps.dim(1)), stride_(maps.dim(3)), first_(maps.data<float>() + n * size_ * size_ * stride_ + k) {}

  Dim size() const { return size_; }

  /// x and y may be one pixel outside.
  float at(Dim x, Dim y) const { return first_[(mirrored(y) * size_ + mirrored(x)) * stride_]; }

 private:
  Dim mirrored(Dim index) const { return index == size_ ? size_ - 2 : std::abs(index); }

  Dim size_;
  Dim stride_;
  const float* first_;
};

struct Peak {
  Dim x = 0;
  Dim y = 0;
  float score = std::numeric_limits<float>::lowest();
  float dx = 0;
  float dy = 0;
};

Peak first_maximum(const Heatmap& map) {
  Peak peak;
  for (Dim y = 0; y < map.size(); ++y) {
    for (Dim x = 0; x < map.size(); ++x) {
      if (map.at(x, y) > peak.score) peak = {x, y, map.at(x, y)};
    }
  }
  return peak;
}

/// One step of Newton's method, with central differences for the gradient g and the Hessian H: H d = -g.
Peak refined(const Heatmap& map, const Peak& peak, float tolerance) {
  const auto f = [&](Dim dx, Dim dy) { return map.at(peak.x + dx, peak.y + dy); };
  const float gx = (f(1, 0) - f(-1, 0)) / 2;
  const float gy = (f(0, 1) - f(0, -1)) / 2;
  const float xx = f(-1, 0) - 2 * f(0, 0) + f(1, 0);
  const float yy = f(0, -1) - 2 * f(0, 0) + f(0, 1);
  const float xy = (f(1, 1) - f(-1, 1) - f(1, -1) + f(-1, -1)) / 4;
  const float determinant = xx * yy - xy * xy;
  if (std::abs(determinant) < tolerance + tolerance * (xx * yy)) return peak;

  float dx = (xy * gy - yy * gx) / determinant;
  float dy = (xy * gx - xx * gy) / determinant;
  if (const float longest = std::max(std::abs(dx), std::abs(dy)); longest > kLongestMove) {
    dx *= kLongestMove / longest;
    dy *= kLongestMove / longest;
  }
  const float score = f(0, 0) + gx * dx + gy * dy + ((xx * dx + xy * dy) * dx + (xy * dx + yy * dy) * dy) / 2;
  return {peak.x, peak.y, score, dx, dy};
}

}  // namespace

Specs HeatmapPeak::infer(InputSpecs in) const {
  const Spec& maps = in[0];
  require(maps.type == ElementType::float32 && maps.rank() == 4 && maps.dim(1) == maps.dim(2) && maps.dim(1) >= 2,
          "the heatmaps are {}, expected square ones of at least 2 x 2", maps);
  return {{maps.type, {maps.dim(0), maps.dim(3)}}, {maps.type, {maps.dim(0), maps.dim(3), 2}}};
}

void HeatmapPeak::run(Inputs in, Outputs out) const {
  const Dim keypoints = in[0].dim(3);
  std::vector<double> scores;
  std::vector<double> positions;
  for (Dim i = 0; i < out[0].size(); ++i) {
    const Heatmap map(in[0], i / keypoints, i % keypoints);
    const Peak peak = refined(map, first_maximum(map), tolerance);
    scores.push_back(peak.score);
    positions.push_back((static_cast<float>(peak.x) + peak.dx + 0.5F) / static_cast<float>(map.size()));
    positions.push_back((static_cast<float>(peak.y) + peak.dy + 0.5F) / static_cast<float>(map.size()));
  }
  narrow(scores, out[0]);
  narrow(positions, out[1]);
}

}  // namespace qref::ops
