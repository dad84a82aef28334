// qref for C, SystemVerilog DPI and Python's ctypes. Every argument and result is an int, a long long, a double, a
// string or a pointer, so each function has a direct DPI import: a handle is a chandle.
//
// A function that takes a context returns a qref_status, and leaves the reason for any other than QREF_OK in
// qref_message(). On failure a handle that it was to give is null. Each handle is freed by its own function, in any
// order; freeing null does nothing. Threads may share models and tensors, but not a context or an interpreter.
#ifndef QREF_C_API_H_
#define QREF_C_API_H_

#include "qref/export.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct qref_context qref_context;
typedef struct qref_tensor qref_tensor;
typedef struct qref_model qref_model;
typedef struct qref_interpreter qref_interpreter;

/// The command's exit statuses, and the numbers of qref::Verdict.
enum qref_status {
  QREF_OK = 0,
  QREF_MISMATCH = 1,       ///< Only from qref_compare().
  QREF_USAGE = 2,          ///< The caller's mistake, or a file that cannot be read.
  QREF_INVALID = 3,        ///< The model or its data break the format's rules.
  QREF_UNSUPPORTED = 4,    ///< Legal, but not implemented or past a limit.
  QREF_UNPREDICTABLE = 5,  ///< The format leaves this result undefined.
  QREF_INTERNAL = 6        ///< A fault in qref itself. It says nothing about the model or a device.
};

/// As "0.2.0".
QREF_API const char* qref_version(void);

// Contexts hold options and the last message.

/// Null if there is no memory.
QREF_API qref_context* qref_context_create(void);
QREF_API void qref_context_free(qref_context* context);

/// Of the last call that took this context. Valid until the next.
QREF_API const char* qref_message(const qref_context* context);

/// Sets, for later calls, a member of one of these C++ structs by its name. `value` is its text, as "2" or "1e-5".
///   LoadOptions  graph, webnn_layout, tosa_level, tosa_profile, strict ("true" or "false")
///   Part         part_inputs, part_outputs: names with commas between. A backslash goes before a comma or backslash.
///   Limits       file_bytes, json_bytes, memory_bytes, work, rank, nesting, loop_iterations
///   RunOptions   kernels, threads, arithmetic
///   Tolerance    steps, ulp, absolute, relative, mismatch_share, different_share, bias. "" resets one.
QREF_API int qref_set_option(qref_context* context, const char* name, const char* value);

// Tensors are dense, row-major and unchanging. A type is named as in qref::ElementType: "int8", "float32".

/// Copies `data`. `shape` has `rank` extents.
QREF_API int qref_tensor_create(qref_context* context, const char* type, int rank, const long long* shape,
                                const void* data, long long byte_size, qref_tensor** tensor);

/// From a .npy file or a binary ONNX TensorProto.
QREF_API int qref_tensor_read(qref_context* context, const char* path, qref_tensor** tensor);

/// From any file that qref::read_tensor_for() reads, as the model's tensor `name`.
QREF_API int qref_tensor_read_for(qref_context* context, const char* path, const qref_model* model, const char* name,
                                  qref_tensor** tensor);
QREF_API void qref_tensor_free(qref_tensor* tensor);

/// For a null tensor or an axis that it lacks, these give "", -1 or null.
QREF_API const char* qref_tensor_type(const qref_tensor* tensor);
QREF_API int qref_tensor_rank(const qref_tensor* tensor);
QREF_API long long qref_tensor_extent(const qref_tensor* tensor, int axis);
QREF_API long long qref_tensor_size(const qref_tensor* tensor);
QREF_API long long qref_tensor_byte_size(const qref_tensor* tensor);
QREF_API const void* qref_tensor_data(const qref_tensor* tensor);

/// Copies out the elements. `byte_size` must be the tensor's.
QREF_API int qref_tensor_copy(qref_context* context, const qref_tensor* tensor, void* data, long long byte_size);

/// Judges a device's buffer, which holds `expected`'s type and shape, within the context's tolerance.
/// Whether that gives QREF_OK or QREF_MISMATCH, qref_message() is the report.
QREF_API int qref_compare(qref_context* context, const void* actual, long long byte_size, const qref_tensor* expected);

// Models. The format is recognized from the content.

QREF_API int qref_model_load(qref_context* context, const char* path, qref_model** model);
QREF_API int qref_model_parse(qref_context* context, const void* bytes, long long byte_size, qref_model** model);
QREF_API void qref_model_free(qref_model* model);

/// The strings last as long as the model. For a null model or an index that it lacks, these give "" or -1.
QREF_API const char* qref_model_format(const qref_model* model);
QREF_API int qref_model_input_count(const qref_model* model);
QREF_API int qref_model_output_count(const qref_model* model);
QREF_API const char* qref_model_input_name(const qref_model* model, int index);
QREF_API const char* qref_model_output_name(const qref_model* model, int index);
QREF_API int qref_model_note_count(const qref_model* model);
QREF_API const char* qref_model_note(const qref_model* model, int index);

/// What the model declares of a named tensor. What it leaves open, or lacks, is "" or -1.
QREF_API const char* qref_model_tensor_type(const qref_model* model, const char* name);
QREF_API int qref_model_tensor_rank(const qref_model* model, const char* name);
QREF_API long long qref_model_tensor_extent(const qref_model* model, const char* name, int axis);

// Interpreters. Each function does what the member of qref::Interpreter with its name does.

QREF_API int qref_interpreter_create(qref_context* context, const qref_model* model, qref_interpreter** interpreter);
QREF_API void qref_interpreter_free(qref_interpreter* interpreter);

QREF_API int qref_set_input(qref_context* context, qref_interpreter* interpreter, const char* name,
                            const qref_tensor* value);
QREF_API int qref_set_constant(qref_context* context, qref_interpreter* interpreter, const char* name,
                               const qref_tensor* value);

/// Binds a copy of `data` to an input whose type and shape the model declares.
QREF_API int qref_set_input_bytes(qref_context* context, qref_interpreter* interpreter, const char* name,
                                  const void* data, long long byte_size);

/// Binds all that qref::read_inputs() finds in a folder or an archive.
QREF_API int qref_set_inputs_from(qref_context* context, qref_interpreter* interpreter, const char* path);
QREF_API int qref_set_random_inputs(qref_context* context, qref_interpreter* interpreter, unsigned long long seed);
QREF_API int qref_keep(qref_context* context, qref_interpreter* interpreter, const char* name);
QREF_API int qref_run(qref_context* context, qref_interpreter* interpreter);
QREF_API int qref_reset_variables(qref_context* context, qref_interpreter* interpreter);

/// The last run's notes, as qref::Interpreter::notes() gives them. A string lasts until the next run.
/// For a null interpreter or an index that it lacks, these give -1 or "".
QREF_API int qref_note_count(const qref_interpreter* interpreter);
QREF_API const char* qref_note(const qref_interpreter* interpreter, int index);

/// An input, output, constant or kept tensor of the last run. It outlives later runs and the interpreter.
QREF_API int qref_get_tensor(qref_context* context, const qref_interpreter* interpreter, const char* name,
                             qref_tensor** tensor);

// Replacing one type of operation by a function. qref/replacement.h says what the function sees. These are for C only:
// DPI cannot pass a function.

typedef struct qref_call qref_call;
typedef struct qref_operand qref_operand;

/// Returns QREF_OK. Any other number ends the run with QREF_USAGE. The call, its operands, their strings and their
/// elements last until it returns.
typedef int (*qref_function)(qref_call* call, void* user_data);

/// For interpreters that are created later. It takes the place of any earlier function for `type`, which a null
/// `function` only removes. `user_data` must last as long as they run.
QREF_API int qref_replace(qref_context* context, const char* type, qref_function function, void* user_data);

/// For a null call or an index that it lacks, these give -1, "" or null. So does an omitted operand: it is null.
QREF_API long long qref_call_index(const qref_call* call);
QREF_API const char* qref_call_type(const qref_call* call);
QREF_API const char* qref_call_name(const qref_call* call);
QREF_API int qref_call_input_count(const qref_call* call);
QREF_API int qref_call_output_count(const qref_call* call);
QREF_API const qref_operand* qref_call_input(const qref_call* call, int index);
QREF_API const qref_operand* qref_call_output(const qref_call* call, int index);

/// Where to write an output's elements. It starts as qref's own result, or as zeros if there is none. An output whose
/// buffer is never asked for keeps qref's own result. Null if there is no such output or no memory, and the run then
/// fails.
QREF_API void* qref_call_result(qref_call* call, int index);

/// Ends the run, once the function returns, with `reason` in its message. Gives QREF_USAGE.
QREF_API int qref_call_fail(qref_call* call, const char* reason);

/// For a null operand, or an axis or index that it lacks, these give "", -1, null, or a scale and a zero point of 0.
QREF_API const char* qref_operand_name(const qref_operand* operand);
QREF_API const char* qref_operand_type(const qref_operand* operand);
QREF_API int qref_operand_rank(const qref_operand* operand);
QREF_API long long qref_operand_extent(const qref_operand* operand, int axis);
QREF_API long long qref_operand_size(const qref_operand* operand);
QREF_API const void* qref_operand_data(const qref_operand* operand);  ///< Of an output, qref's own result, or null.
QREF_API long long qref_operand_scale_count(const qref_operand* operand);
QREF_API double qref_operand_scale(const qref_operand* operand, long long index);
QREF_API long long qref_operand_zero_point(const qref_operand* operand, long long index);
QREF_API int qref_operand_axis(const qref_operand* operand);
QREF_API long long qref_operand_block_size(const qref_operand* operand);

// Requantization, one value at a time. See qref/rounding.h and qref/multiplier.h.

enum qref_rounding {
  QREF_HALF_UP,
  QREF_HALF_DOWN,
  QREF_HALF_AWAY,
  QREF_HALF_TOWARD_ZERO,
  QREF_HALF_EVEN,
  QREF_DOWN,
  QREF_UP,
  QREF_TOWARD_ZERO,
  QREF_TWICE
};

enum qref_derivation { QREF_BINARY64, QREF_FLOAT32_PRODUCT, QREF_FLOAT32 };

/// first * second / divisor as multiplier / 2^shift.
QREF_API int qref_derive_multiplier(qref_context* context, double first, double second, double divisor, int derivation,
                                    int* multiplier, int* shift);

/// x * multiplier / 2^shift, rounded. 0 <= shift <= 63.
QREF_API int qref_apply_multiplier(qref_context* context, int x, int multiplier, int shift, int rounding,
                                   long long* result);

#ifdef __cplusplus
}
#endif

#endif  // QREF_C_API_H_
