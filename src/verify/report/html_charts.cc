#include "verify/report/html_charts.h"

#include <algorithm>
#include <array>

#include "tensor/element_type.h"
#include "tensor/error.h"

namespace qref {
namespace {

constexpr std::size_t kMostAxes = 4;
constexpr Dim kMostCells = 32;  // Along one side of a map.
constexpr Dim kMapPixels = 160;
constexpr Dim kLargestCellPixels = 20;
constexpr Dim kShades = 4;

// An axis as one side of a map. Each cell but perhaps the last covers `span` indices.
struct Side {
  Dim axis = -1;  // None, for a map of one row.
  Dim extent = 1;
  Dim stride = 1;

  Dim span() const { return (extent + kMostCells - 1) / kMostCells; }
  Dim cells() const { return (extent + span() - 1) / span(); }
  Dim cell_of(Dim position) const { return position / stride % extent / span(); }
  std::string label(const char* arrow) const {
    return axis < 0 ? "" : text("<span>{} axis {}: 0–{}</span> ", arrow, axis, extent - 1);
  }
};

// A run of cells of one shade is one stroke. The fullest cell has the darkest shade, and only an empty one has none.
std::string strokes(const Dims& counts, Dim columns) {
  const Dim fullest = std::max<Dim>(*std::ranges::max_element(counts), 1);
  const auto shade = [&](Dim cell) { return (counts[cell] * kShades + fullest - 1) / fullest; };
  std::array<std::string, kShades + 1> paths;
  for (Dim start = 0, end = 1; start < std::ssize(counts); start = end++) {
    while (end % columns != 0 && shade(end) == shade(start)) ++end;
    paths[shade(start)] += text("M{} {}h{}", start % columns, start / columns, end - start);
  }
  std::string out;
  for (Dim k = 1; k <= kShades; ++k) {
    if (!paths[k].empty())
      out += text(R"(<path opacity="{}" d="{}"/>)", static_cast<double>(k + 1) / (kShades + 1), paths[k]);
  }
  return out;
}

std::string error_map(const Side& down, const Side& across, const Dims& positions) {
  const Dim rows = down.cells();
  const Dim columns = across.cells();
  Dims counts(rows * columns);
  for (const Dim position : positions) ++counts[down.cell_of(position) * columns + across.cell_of(position)];
  const Dim pixels = std::min(kMapPixels / std::max(rows, columns), kLargestCellPixels);
  return text(R"(<figure><figcaption>{}{}</figcaption><svg class="map" role="img" aria-label="Where the errors lie" )"
              R"(width="{}" height="{}" viewBox="0 -0.5 {} {}">{}</svg></figure>)",
              down.label("↓"), across.label("→"), columns * pixels, rows * pixels, columns, rows,
              strokes(counts, columns));
}

}  // namespace

std::string histogram_chart(const Comparison& comparison) {
  if (comparison.histogram.empty()) return "";
  const Dim fullest = std::max<Dim>(std::ranges::max(comparison.histogram, {}, &HistogramBin::count).count, 1);
  std::string bars;
  for (const auto& [low, high, count] : comparison.histogram) {
    const std::string range = low == 0 ? "0" : low == high ? text("{:+}", low) : text("{:+}…{:+}", low, high);
    bars += text(R"(<span>{}</span><i class="{}" style="width:{}%"></i><span>{}</span>)", range,
                 low == 0 ? "absent" : "error", 100 * count / fullest, count);
  }
  return text(R"(<figure><figcaption>Differences in {}</figcaption><div class="histogram">{}</div></figure>)",
              is_float(comparison.type) ? "ULP" : "steps", bars);
}

std::string error_maps(const Shape& shape, const Dims& positions) {
  if (positions.empty()) return "";
  const Dims strides = strides_of(shape);
  std::vector<Side> sides;
  for (Dim axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] > 1) sides.push_back({axis, shape[axis], strides[axis]});
  }
  if (sides.size() > kMostAxes) sides.erase(sides.begin(), sides.end() - kMostAxes);
  if (sides.size() == 1) sides.insert(sides.begin(), Side());
  std::string maps;
  for (std::size_t k = 1; k < sides.size(); ++k) maps += error_map(sides[k - 1], sides[k], positions);
  return maps;
}

}  // namespace qref
