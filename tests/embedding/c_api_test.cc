#include "qref/c_api.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <utility>

#include "support/catch.h"
#include "support/helpers.h"

namespace qref::test {
namespace {

// Frees a handle, and stands for it or for the place to put it.
template <class T, void (*kFree)(T*)>
struct Handle {
  Handle() = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { kFree(pointer); }
  operator T*() const { return pointer; }
  T** place() { return &pointer; }

  T* pointer = nullptr;
};
using TensorHandle = Handle<qref_tensor, qref_tensor_free>;
using ModelHandle = Handle<qref_model, qref_model_free>;
using InterpreterHandle = Handle<qref_interpreter, qref_interpreter_free>;

struct Context {
  Context() { *context.place() = qref_context_create(); }

  void ok(int status) const {
    INFO(qref_message(context));
    REQUIRE(status == QREF_OK);
  }

  void fails(int status, int expected, const std::string& phrase) const {
    const std::string message = qref_message(context);
    CAPTURE(message, phrase);
    CHECK(status == expected);
    CHECK(message.find(phrase) != std::string::npos);
  }

  Handle<qref_context, qref_context_free> context;
};

constexpr long long kPair[] = {2};

TEST_CASE_METHOD(Context, "C: a tensor is made, read and compared") {
  const std::int16_t values[] = {5, -6};
  TensorHandle tensor;
  ok(qref_tensor_create(context, "int16", 1, kPair, values, 4, tensor.place()));
  CHECK(std::string(qref_tensor_type(tensor)) == "int16");
  CHECK(Dims{qref_tensor_rank(tensor), qref_tensor_extent(tensor, 0), qref_tensor_extent(tensor, 1),
             qref_tensor_size(tensor), qref_tensor_byte_size(tensor)} == Dims{1, 2, -1, 2, 4});
  CHECK(static_cast<const std::int16_t*>(qref_tensor_data(tensor))[1] == -6);

  std::int16_t device[2] = {};
  fails(qref_tensor_copy(context, tensor, device, 2), QREF_USAGE, "2 bytes, expected 4");
  ok(qref_tensor_copy(context, tensor, device, 4));
  ok(qref_compare(context, device, 4, tensor));
  ++device[1];
  fails(qref_compare(context, device, 4, tensor), QREF_MISMATCH, "at [1]: -5, expected -6");
  for (const auto& [name, value] : {std::pair{"steps", "1"}, std::pair{"mismatch_share", "0.5"}}) {
    ok(qref_set_option(context, name, value));
    ok(qref_compare(context, device, 4, tensor));
    ok(qref_set_option(context, name, ""));
    CHECK(qref_compare(context, device, 4, tensor) == QREF_MISMATCH);
  }
}

TEST_CASE_METHOD(Context, "C: mistakes are statuses") {
  TensorHandle tensor;
  ModelHandle model;
  InterpreterHandle interpreter;
  fails(qref_tensor_create(context, "int9", 0, nullptr, "x", 1, tensor.place()), QREF_USAGE, "\"int9\"");
  fails(qref_tensor_create(context, "int8", -1, nullptr, "x", 1, tensor.place()), QREF_USAGE, "rank is -1");
  fails(qref_tensor_create(context, "int8", 1, nullptr, "x", 1, tensor.place()), QREF_USAGE, "shape is null");
  fails(qref_tensor_create(context, "int8", 1, kPair, "x", -2, tensor.place()), QREF_USAGE, "-2 bytes");
  fails(qref_tensor_create(context, "int8", 0, nullptr, "x", 1, nullptr), QREF_USAGE, "handle is null");
  fails(qref_tensor_read(context, "no-such.npy", tensor.place()), QREF_USAGE, "no-such.npy");
  fails(qref_model_parse(context, nullptr, 0, model.place()), QREF_INVALID, "empty");
  fails(qref_interpreter_create(context, model, interpreter.place()), QREF_USAGE, "model is null");
  fails(qref_run(context, interpreter), QREF_USAGE, "interpreter is null");
  fails(qref_set_option(context, "thread", "2"), QREF_USAGE, "threads");
  fails(qref_set_option(context, "threads", "2x"), QREF_USAGE, "\"2x\"");
  fails(qref_set_option(context, "absolute", "nan"), QREF_USAGE, "\"nan\"");
  fails(qref_set_option(context, "webnn_layout", "chwn"), QREF_USAGE, "nhwc or nchw");
  ok(qref_set_option(context, "webnn_layout", "nchw"));
  CHECK(std::string(qref_message(context)).empty());
  CHECK(qref_run(nullptr, interpreter) == QREF_USAGE);
  CHECK(Dims{qref_tensor_rank(tensor), qref_model_input_count(model), qref_model_tensor_rank(model, "x")} ==
        Dims(3, -1));
}

TEST_CASE_METHOD(Context, "C: multipliers") {
  int multiplier = 0;
  int shift = 0;
  long long y = 0;
  ok(qref_derive_multiplier(context, 0.5, 1, 2, QREF_BINARY64, &multiplier, &shift));
  CHECK(Dims{multiplier, shift} == Dims{1 << 30, 32});
  ok(qref_apply_multiplier(context, 5, multiplier, shift, QREF_TWICE, &y));
  CHECK(y == 2);  // 2.5 -> 3, and 1.5 -> 2
  fails(qref_apply_multiplier(context, 5, 1, 64, QREF_UP, &y), QREF_USAGE, "shift is 64");
  fails(qref_apply_multiplier(context, 5, 1, 1, 9, &y), QREF_USAGE, "qref_rounding");
  fails(qref_derive_multiplier(context, 1, 1, 1, 3, &multiplier, &shift), QREF_USAGE, "qref_derivation");
}

TEST_CASE_METHOD(Context, "C: a model is described and run", "[protobuf]") {
  ModelHandle model;
  ok(qref_model_load(context, testdata("tile.nnapi.textproto").c_str(), model.place()));
  using Words = std::vector<std::string>;
  CHECK(Words{qref_model_format(model), qref_model_input_name(model, 1), qref_model_input_name(model, 2),
              qref_model_output_name(model, 0), qref_model_tensor_type(model, "input0"),
              qref_model_tensor_type(model, "x")} == Words{"NNAPI", "input1", "", "output0", "uint8", ""});
  CHECK(Dims{qref_model_input_count(model), qref_model_output_count(model), qref_model_tensor_rank(model, "input0"),
             qref_model_tensor_extent(model, "input0", 1),
             qref_model_tensor_rank(model, "output0")} == Dims{2, 1, 2, 2, -1});

  InterpreterHandle interpreter;
  ok(qref_set_option(context, "kernels", "none"));
  fails(qref_interpreter_create(context, model, interpreter.place()), QREF_USAGE, "\"none\"");
  ok(qref_set_option(context, "kernels", "plain"));
  ok(qref_set_option(context, "arithmetic", "accumulator=wrap"));
  ok(qref_interpreter_create(context, model, interpreter.place()));
  qref_model_free(std::exchange(model.pointer, nullptr));

  const std::int32_t twice_across[] = {1, 2};
  TensorHandle multiples;
  ok(qref_tensor_create(context, "int32", 1, kPair, twice_across, 8, multiples.place()));
  ok(qref_set_input(context, interpreter, "input1", multiples));
  fails(qref_run(context, interpreter), QREF_USAGE, "\"input0\"");
  ok(qref_set_constant(context, interpreter, "input1", multiples));
  ok(qref_set_random_inputs(context, interpreter, 1));
  CHECK(qref_note_count(interpreter) == 0);
  ok(qref_run(context, interpreter));
  CHECK(qref_note_count(interpreter) == 1);
  CHECK_THAT(qref_note(interpreter, 0), Catch::Contains("\"accumulator=wrap\" has no effect"));
  CHECK(std::string(qref_note(interpreter, 1)).empty());

  const std::uint8_t x[] = {10, 20, 30, 40};
  fails(qref_set_input_bytes(context, interpreter, "input_0", x, 4), QREF_USAGE, "did you mean \"input0\"");
  fails(qref_set_input_bytes(context, interpreter, "input0", x, 3), QREF_USAGE, "3 bytes, expected 4");
  ok(qref_set_input_bytes(context, interpreter, "input0", x, 4));
  ok(qref_keep(context, interpreter, "operand3"));
  ok(qref_run(context, interpreter));
  TensorHandle sum;
  TensorHandle y;
  ok(qref_get_tensor(context, interpreter, "operand3", sum.place()));
  ok(qref_get_tensor(context, interpreter, "output0", y.place()));
  qref_interpreter_free(std::exchange(interpreter.pointer, nullptr));

  const std::uint8_t expected[] = {11, 22, 11, 22, 33, 44, 33, 44};  // The model adds 1, 2, 3 and 4.
  ok(qref_compare(context, expected, 8, y));
  CHECK(qref_tensor_size(sum) == 4);
}

// Runs wake_word.tflite with a function in place of its last operation, and gives the status.
int run_replacing_softmax(Context& c, qref_function function, void* user_data, Dims* scores = nullptr) {
  ModelHandle model;
  InterpreterHandle interpreter;
  c.ok(qref_model_load(c.context, testdata("wake_word.tflite").c_str(), model.place()));
  c.ok(qref_replace(c.context, "SOFTMAX", function, user_data));
  c.ok(qref_interpreter_create(c.context, model, interpreter.place()));
  c.ok(qref_set_random_inputs(c.context, interpreter, 1));
  if (const int status = qref_run(c.context, interpreter); status != QREF_OK) return status;
  TensorHandle y;
  c.ok(qref_get_tensor(c.context, interpreter, "scores", y.place()));
  const auto* elements = static_cast<const std::int8_t*>(qref_tensor_data(y));
  if (scores != nullptr) scores->assign(elements, elements + 3);
  return QREF_OK;
}

TEST_CASE_METHOD(Context, "C: a function sees an operation, and patches its result or keeps it", "[tflite]") {
  Dims own;
  Dims patched;
  Dims kept;
  ok(run_replacing_softmax(*this, nullptr, nullptr, &own));
  const auto patch = [](qref_call* call, void* user_data) -> int {
    const qref_operand* y = qref_call_output(call, 0);
    CHECK(std::string(qref_call_type(call)) + qref_call_name(call) == "SOFTMAX");
    CHECK(std::string(qref_operand_name(qref_call_input(call, 0))) + " " + qref_operand_type(y) == "logits int8");
    CHECK(Dims{qref_call_index(call), qref_call_input_count(call), qref_call_output_count(call)} == Dims{9, 1, 1});
    CHECK(Dims{qref_operand_rank(y), qref_operand_extent(y, 1), qref_operand_extent(y, 2), qref_operand_size(y)} ==
          Dims{2, 3, -1, 3});
    CHECK(Dims{qref_operand_scale_count(y), qref_operand_zero_point(y, 0), qref_operand_zero_point(y, 1),
               qref_operand_axis(y), qref_operand_block_size(y)} == Dims{1, -128, 0, 0, 0});
    CHECK(qref_operand_scale(y, 0) == 1.0 / 256);
    CHECK(qref_call_input(call, 1) == nullptr);
    CHECK(qref_operand_data(qref_call_input(call, -1)) == nullptr);
    static_cast<std::int8_t*>(qref_call_result(call, 0))[1] = *static_cast<std::int8_t*>(user_data);
    return QREF_OK;
  };
  auto other = static_cast<std::int8_t>(own[1] ^ 1);
  ok(run_replacing_softmax(*this, patch, &other, &patched));
  CHECK(patched == Dims{own[0], other, own[2]});
  ok(run_replacing_softmax(
      *this, [](qref_call*, void*) { return 0; }, nullptr, &kept));
  CHECK(kept == own);
}

TEST_CASE_METHOD(Context, "C: a function's failure is a usage error that names the operation", "[tflite]") {
  const auto refused = [&](qref_function function, const std::string& phrase) {
    fails(run_replacing_softmax(*this, function, nullptr), QREF_USAGE,
          "operation 9 (SOFTMAX): the function that replaces SOFTMAX " + phrase);
  };
  refused([](qref_call*, void*) -> int { return QREF_UNSUPPORTED; }, "failed: it returned 4");
  refused([](qref_call* call, void*) { return qref_call_fail(call, "no table {}"); }, "failed: no table {}");
  refused([](qref_call* call, void*) { return qref_call_result(call, 1) == nullptr ? 0 : 1; },
          "failed: it asked for the result of output 1");
  refused([](qref_call*, void*) -> int { throw 1; }, "threw an exception");
  fails(qref_replace(context, nullptr, nullptr, nullptr), QREF_USAGE, "the type is null");
  CHECK(qref_call_result(nullptr, 0) == nullptr);
}

TEST_CASE_METHOD(Context, "C: a part of a model with a lapse runs on files", "[protobuf]") {
  const std::string source =
      "<ir_version: 10, opset_import: [\"\" : 21]> g (int8[2] x) => (int8[2] z) { y = Neg(t) t = Abs(x) z = Abs(y) }";
  const std::filesystem::path folder = std::filesystem::temp_directory_path() / ("qref-c-" + std::to_string(getpid()));
  std::filesystem::create_directory(folder);
  std::ofstream(folder / "t.hex") << "05\nfa\n";
  ModelHandle model;
  ok(qref_set_option(context, "strict", "true"));
  fails(qref_model_parse(context, source.data(), std::ssize(source), model.place()), QREF_INVALID, "order");
  ok(qref_set_option(context, "strict", "false"));
  ok(qref_set_option(context, "part_inputs", "t"));
  ok(qref_set_option(context, "part_outputs", "y"));
  ok(qref_model_parse(context, source.data(), std::ssize(source), model.place()));
  CHECK(std::string(qref_model_output_name(model, 0)) == "y");
  CHECK(qref_model_note_count(model) == 1);

  InterpreterHandle interpreter;
  TensorHandle t;
  TensorHandle y;
  ok(qref_interpreter_create(context, model, interpreter.place()));
  ok(qref_tensor_read_for(context, (folder / "t.hex").c_str(), model, "t", t.place()));
  std::ofstream(folder / "misspelt.hex") << "00\n";
  ok(qref_set_inputs_from(context, interpreter, folder.c_str()));
  std::filesystem::remove_all(folder);
  ok(qref_run(context, interpreter));
  ok(qref_get_tensor(context, interpreter, "y", y.place()));
  const std::int8_t given[] = {5, -6};
  const std::int8_t negated[] = {-5, 6};
  ok(qref_compare(context, given, 2, t));
  ok(qref_compare(context, negated, 2, y));
  CHECK(std::string(qref_note(interpreter, 0)) == qref_model_note(model, 0));
  CHECK_THAT(qref_note(interpreter, 1), Catch::EndsWith("misspelt.hex, which gave no input"));
  ok(qref_run(context, interpreter));
  CHECK(qref_note_count(interpreter) == 1);
}

}  // namespace
}  // namespace qref::test
