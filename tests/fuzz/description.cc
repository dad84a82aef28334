// Descriptions of chips, laid over a network that has each kind of site.
#include "api/arithmetic_file.h"
#include "fuzz/targets.h"
#include "qref/arithmetic.h"
#include "qref/interpreter.h"
#include "tensor/boundary.h"
#include "tensor/error.h"

namespace qref::fuzz {
namespace {

// {0} is the type of the activations. Each layer is an output, so that none hides a difference in the one before.
constexpr std::string_view kNetwork = R"(<ir_version: 10, opset_import: ["" : 21]>
sites (float[1, 2, 4, 4] x) => ({0} c, {0} sum, {0} gate, {0} gated, {0} pooled, {0} mean, {0} large, {0} m, {0} y) <
  float s = {{{1}}}, float t = {{{2}}}, {0} z = {{-3}}, int8[2, 2, 2, 1] kernel = {{127, -128, 5, 64, -77, 127, 0, 3}},
  float[2] ws = {{0.011, 0.004}}, int32[2] bias = {{1000, -70000}}, float[2] bs = {{0.0006875, 0.00025}},
  int8[2, 2] matrix = {{100, -90, 127, 1}}, float[4] twice = {{1, 1, 2, 2}}
> {{
  q = QuantizeLinear(x, s, z)  qr = DequantizeLinear(q, s, z)
  wr = DequantizeLinear<axis = 0>(kernel, ws)  br = DequantizeLinear<axis = 0>(bias, bs)
  cf = Conv<pads = [1, 0, 0, 0]>(qr, wr, br)  c = QuantizeLinear(cf, t, z)  cr = DequantizeLinear(c, t, z)
  sf = Add(cr, qr)  sum = QuantizeLinear(sf, s, z)  sr = DequantizeLinear(sum, s, z)
  gf = Sigmoid(sr)  gate = QuantizeLinear(gf, t, z)  gr = DequantizeLinear(gate, t, z)
  hf = Mul(sr, gr)  gated = QuantizeLinear(hf, s, z)  hr = DequantizeLinear(gated, s, z)
  pf = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(hr)
  pooled = QuantizeLinear(pf, s, z)  pr = DequantizeLinear(pooled, s, z)
  af = GlobalAveragePool(hr)  mean = QuantizeLinear(af, t, z)
  lf = Resize<mode = "linear">(pr, "", twice)  large = QuantizeLinear(lf, s, z)
  kr = DequantizeLinear(matrix, t)  mf = MatMul(pr, kr)  m = QuantizeLinear(mf, s, z)  mr = DequantizeLinear(m, s, z)
  yf = Softmax(mr)  y = QuantizeLinear(yf, t, z)
}})";

const std::vector<Model>& networks() {
  static const std::vector<Model> kModels{
      unwrap(Model::parse(fmt::format(kNetwork, "int8", "0.0625", "0.0039"))),
      unwrap(Model::parse(fmt::format(kNetwork, "int16", "0.000244140625", "0.000031")))};
  return kModels;
}

// What `qref describe` prints of a file must read as a file, and print the same again.
void check_returns(const std::string& list) {
  const Result<std::string> printed = describe_arithmetic(list);
  if (!printed.ok()) throw Finding("a description that was read cannot be printed: " + printed.status().message());
  const Result<std::string> again =
      guarded([&] { return unwrap(describe_arithmetic(parse_arithmetic_file(*printed, "printed"))); });
  if (!again.ok() || *again != *printed)
    throw Finding(text("this description does not come back: {}\n{}", again.status().message(), *printed));
}

}  // namespace

Result<std::vector<Tensor>> run_described(const ArithmeticFile& chip, std::size_t network, const std::string& kernels) {
  return guarded([&]() -> std::vector<Tensor> {
    const Model& model = networks()[network % networks().size()];
    Interpreter interpreter = unwrap(Interpreter::create(model, {.kernels = kernels, .arithmetic_file = chip}));
    unwrap(interpreter.set_random_inputs(1));
    unwrap(interpreter.run());
    return interpreter.outputs();
  });
}

void description(std::string_view bytes) {
  const Result<std::string> list = guarded([&] { return parse_arithmetic_file(std::string(bytes), "chip.json"); });
  check_status(list.status());
  if (!list.ok()) return;
  check_returns(*list);
  const ArithmeticFile chip{"chip.json", *list};
  check_same(run_described(chip, bytes.size(), "plain"), run_described(chip, bytes.size(), "tuned"));
}

}  // namespace qref::fuzz
