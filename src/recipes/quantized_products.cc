#include "recipes/quantized_products.h"

#include "recipes/requantize.h"

namespace qref {

Site site_of(const QuantizedProduct& layer) {
  return {.kind = layer.kind,
          .type = layer.x.stored.type(),
          .wide_sum = std::visit([](const auto& product) { return product.type == ElementType::int64; }, layer.product),
          .per_channel = layer.weights.scale && layer.weights.scale.size() > 1,
          .own = layer.own};
}

Value sum_of_products(Lowering& op, const QuantizedProduct& layer) {
  const auto emit_sums = [&](auto product) {
    product.accumulation = accumulation(op, site_of(layer), product.type);
    return emit(std::move(product),
                {layer.x.stored, layer.weights.stored, layer.bias, layer.x.zero, layer.weights.zero});
  };
  const Value sums = std::visit(emit_sums, layer.product);
  op.expose(InnerRole::accumulator, layer.to_source_layout(sums));
  return sums;
}

Value quantized_product(Lowering& op, const QuantizedProduct& layer, const Encoding& y) {
  return requantize(op, site_of(layer), sum_of_products(op, layer), Scales{layer.x.scale, layer.weights.scale, y.scale},
                    y.zero);
}

}  // namespace qref
