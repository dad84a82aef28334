#include <Eigen/Core>

#include "ops/tuned/target.h"

namespace qref::tuned {

void portable_integer_product(const IntegerProduct& product) {
  // Unsigned, so that a sum may wrap.
  using Word = std::uint32_t;
  using Matrix = Eigen::Matrix<Word, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Bytes = Eigen::Matrix<std::uint8_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Panel = Eigen::Matrix<std::int8_t, Eigen::Dynamic, kPortablePanel, Eigen::RowMajor>;
  using Offsets = Eigen::Matrix<std::int32_t, 1, kPortablePanel>;
  using Stride = Eigen::OuterStride<>;

  const Dim rows = product.extent.rows;
  const Eigen::Map<const Bytes, 0, Stride> a(product.a.data, rows, product.depth, Stride(product.a.stride));
  const Matrix u = a.unaryExpr([&](std::uint8_t byte) -> Word { return byte ^ product.flip; });
  Matrix b;
  for (Dim c = 0; c < product.extent.columns; c += kPortablePanel) {
    b = Eigen::Map<const Panel>(product.b + c * product.depth, product.depth, kPortablePanel).cast<Word>();
    Eigen::Map<Matrix, 0, Stride> sums(reinterpret_cast<Word*>(product.sums.data + c), rows, kPortablePanel,
                                       Stride(product.sums.stride));
    sums.rowwise() = Eigen::Map<const Offsets>(product.offsets + c).cast<Word>();
    sums.noalias() += u * b;
  }
}

}  // namespace qref::tuned
