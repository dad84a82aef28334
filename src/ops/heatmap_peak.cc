#include "ops/heatmap_peak.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tensor/array.h"
#include "tensor/error.h"

namespace qref::ops {
namespace {

constexpr float kLongestMove = 1.5F;

/// Keypoint k's map in image n of [N, S, S, K].
struct Heatmap {
  const Array<double, 4>& maps;
  Dim n;
  Dim k;

  Dim size() const { return maps.dim(1); }

  /// x and y may be one pixel outside the map.
  float at(Dim x, Dim y) const { return static_cast<float>(maps(n, mirrored(y), mirrored(x), k)); }
  Dim mirrored(Dim index) const { return index == size() ? size() - 2 : std::abs(index); }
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
  const Array<double, 4> maps(in[0]);
  Array<double, 2> scores(std::array{maps.dim(0), maps.dim(3)});
  Array<double, 3> positions(std::array{maps.dim(0), maps.dim(3), Dim{2}});
  for (Dim n = 0; n < maps.dim(0); ++n) {
    for (Dim k = 0; k < maps.dim(3); ++k) {
      const Heatmap map{maps, n, k};
      const Peak peak = refined(map, first_maximum(map), tolerance);
      scores(n, k) = peak.score;
      positions(n, k, 0) = (static_cast<float>(peak.x) + peak.dx + 0.5F) / static_cast<float>(map.size());
      positions(n, k, 1) = (static_cast<float>(peak.y) + peak.dy + 0.5F) / static_cast<float>(map.size());
    }
  }
  scores.store(out[0]);
  positions.store(out[1]);
}

}  // namespace qref::ops
