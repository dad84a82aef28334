#include "loaders/nnapi/declaration.h"

#include <algorithm>
#include <optional>
#include <set>
#include <stdexcept>

#include "loaders/nnapi/codes.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref::nnapi {
namespace {

using enum OperandType;
using Parameters = std::vector<Declaration::Parameter>;

// The inputs or the outputs of a row.
struct Side {
  Parameters parameters;
  std::set<Dim> counts;  // At which the list may end.
  Dim repeated = -1;     // The position of a word with "*".

  Side(const Row& row, bool outputs) {
    const std::size_t arrow = row.operands.find("->");
    for (const std::string_view word :
         split_words(outputs ? row.operands.substr(arrow + 2) : row.operands.substr(0, arrow))) {
      if (word == "|") {
        counts.insert(std::ssize(parameters));
        continue;
      }
      const std::size_t colon = word.find(':');
      const std::string_view name = word.substr(0, colon);
      if (name.ends_with('*')) repeated = std::ssize(parameters);
      parameters.push_back({.name = name.substr(0, name.find_first_of("?*")),
                            .type = colon == std::string_view::npos ? "INT32" : word.substr(colon + 1),
                            .omissible = name.find('?') != std::string_view::npos});
    }
    counts.insert(std::ssize(parameters));
  }

  // One parameter for each of `count` operands, if the side allows that many.
  std::optional<Parameters> spread_over(Dim count) const {
    if (repeated < 0) {
      if (!counts.contains(count)) return std::nullopt;
      return Parameters(parameters.begin(), parameters.begin() + count);
    }
    const Dim repeats = count - (std::ssize(parameters) - 1);
    if (repeats < 0) return std::nullopt;
    Parameters spread = parameters;
    spread.insert(spread.erase(spread.begin() + repeated), repeats, parameters[repeated]);
    return spread;
  }

  std::string counts_in_words() const {
    if (repeated >= 0) return text("at least {}", parameters.size() - 1);
    std::string words;
    for (const Dim count : counts) words += text("{}{}", words.empty() ? "" : " or ", count);
    return words;
  }
};

Types types_meant(std::string_view word, OperandType t) {
  const OperandType f = t == TENSOR_FLOAT16 ? FLOAT16 : FLOAT32;
  if (word == "T") return t;
  if (word == "F") return f;
  if (word == "ELEMENT") return kFloats.has(t) ? f : INT32;
  if (word == "BIAS") return kFloats.has(t) ? t : TENSOR_INT32;
  if (word == "BOX") return kFloats.has(t) ? t : TENSOR_QUANT16_ASYMM;
  if (word == "ANCHOR") return kFloats.has(t) ? t : TENSOR_QUANT16_SYMM;
  if (word == "FILTER") return kFloats.has(t) ? t : Types(t) | TENSOR_QUANT8_SYMM_PER_CHANNEL;
  Types types;
  if (word == "ANY") {
    for (int code = 0; code < static_cast<int>(SUBGRAPH); ++code) types = types | static_cast<OperandType>(code);
    return types;
  }
  const std::optional<OperandType> named = operand_type_named(word);
  if (!named) throw std::logic_error(text("the table names an unknown type, {}", word));
  return *named;
}

std::string in_words(Types types) {
  std::string words;
  for (int code = 0; code <= static_cast<int>(SUBGRAPH); ++code) {
    const auto type = static_cast<OperandType>(code);
    if (types.has(type)) words += text("{}{}", words.empty() ? "" : " or ", name_of(type));
  }
  return words;
}

}  // namespace

Declaration::Declaration(std::shared_ptr<const Subgraph> subgraph, Operation operation, std::vector<Callee> callees)
    : subgraph_(std::move(subgraph)), operation_(std::move(operation)), callees_(std::move(callees)) {
  choose_row();
  for (const Key key : keys()) {
    const Operand& declared = operand(key);
    if (declared.lifetime == Lifetime::NO_VALUE) {
      if (key.is_output || !parameter(key).omissible) invalid("{} may not be omitted", describe(key));
    } else if (!key.is_output && row_->max_rank > 0 && parameter(key).type == "T" &&
               std::ssize(declared.dimensions) > row_->max_rank) {
      invalid("{} has rank {}, expected at most {}", describe(key), declared.dimensions.size(), row_->max_rank);
    }
  }
  if (row_->check != nullptr) row_->check(*this);
}

bool Declaration::fit_counts(const Row& row) {
  std::optional<Parameters> inputs = Side(row, false).spread_over(input_count());
  std::optional<Parameters> outputs = Side(row, true).spread_over(output_count());
  if (!inputs || !outputs) return false;
  row_ = &row;
  inputs_ = std::move(*inputs);
  outputs_ = std::move(*outputs);
  return true;
}

std::vector<Key> Declaration::keys() const {
  std::vector<Key> all;
  all.reserve(input_count() + output_count());
  for (Dim i = 0; i < input_count(); ++i) all.emplace_back(i);
  for (Dim i = 0; i < output_count(); ++i) all.push_back(Key::output(i));
  return all;
}

// The position, among keys(), of the first operand whose type does not fit the current row. It is -1 if all do.
Dim Declaration::first_misfit(std::string& reason) const {
  const std::vector<Key> all = keys();
  const auto misfits = [&](Key key, Types expected) {
    if (expected.has(operand(key).type)) return false;
    reason = text("{} is {}, expected {}", describe(key), name_of(operand(key).type), in_words(expected));
    return true;
  };
  const auto first_t = std::ranges::find_if(all, [&](Key key) { return parameter(key).type == "T"; });
  if (first_t != all.end() && misfits(*first_t, row_->types)) return 0;
  const OperandType t = first_t == all.end() ? TENSOR_FLOAT32 : operand(*first_t).type;
  for (Dim i = 0; i < std::ssize(all); ++i) {
    Types expected;
    for (const std::string_view word : split_words(parameter(all[i]).type, '/'))
      expected = expected | types_meant(word, t);
    if (misfits(all[i], expected)) return i;
  }
  return -1;
}

// If no row fits, the message is about the row whose first mismatch comes latest in the list of operands.
void Declaration::choose_row() {
  const Rows& rows = rows_of(operation_.type);
  Dim furthest = -1;
  std::string best_reason;
  for (const Row& row : rows) {
    if (!fit_counts(row)) continue;
    std::string reason;
    const Dim misfit = first_misfit(reason);
    if (misfit < 0) return;
    if (misfit > furthest) best_reason = reason;
    furthest = std::max(furthest, misfit);
  }
  require(furthest < 0, "{}", best_reason);
  std::string expected;
  for (const Row& row : rows) {
    const std::string counts = text("{} and {}", Side(row, false).counts_in_words(), Side(row, true).counts_in_words());
    if (!expected.ends_with(counts)) expected += (expected.empty() ? "" : ", or ") + counts;
  }
  invalid("it has {} inputs and {} outputs, expected {}", input_count(), output_count(), expected);
}

Key Declaration::locate(Key key) const {
  if (key.name.empty()) return key.position < (key.is_output ? output_count() : input_count()) ? key : Key(-1);
  if (const auto at = std::ranges::find(inputs_, key.name, &Parameter::name); at != inputs_.end()) {
    return at - inputs_.begin();
  }
  const auto at = std::ranges::find(outputs_, key.name, &Parameter::name);
  return at == outputs_.end() ? Key(-1) : Key::output(at - outputs_.begin());
}

const Declaration::Parameter& Declaration::parameter(Key key) const {
  const Key at = locate(key);
  if (at.position < 0)
    invalid("it lacks the operand {}", key.name.empty() ? text("{}", key.position) : std::string(key.name));
  return (at.is_output ? outputs_ : inputs_)[at.position];
}

const Operand& Declaration::operand(Key key) const {
  const Key at = locate(key);
  if (at.position < 0) parameter(key);  // Which says what is lacking.
  return subgraph_->operands[(at.is_output ? operation_.outputs : operation_.inputs)[at.position]];
}

ElementType Declaration::element_type(Key key) const { return facts(operand(key).type).element; }

bool Declaration::is_quantized(Key key) const { return facts(operand(key).type).is_quantized(); }

const Callee& Declaration::callee(Key key) const {
  std::size_t earlier = 0;
  for (Dim i = 0; i < locate(key).position; ++i) earlier += operand(i).type == SUBGRAPH ? 1 : 0;
  return callees_.at(earlier);
}

std::string Declaration::describe(Key key) const {
  const Operand& declared = operand(key);
  const Key at = locate(key);
  return text("{} ({} {}: operand {}{})", parameter(key).name, at.is_output ? "output" : "input", at.position,
              &declared - subgraph_->operands.data(),
              declared.place.line > 0 ? text(", line {}", declared.place.line) : "");
}

void Declaration::require_quantization(Key key, float scale, std::int32_t zero_point) const {
  const Operand& found = operand(key);
  if (found.scale == scale && found.zero_point == zero_point) return;
  invalid("{} has scale {} and zero point {}, expected {} and {}", describe(key), found.scale, found.zero_point, scale,
          zero_point);
}

void Declaration::require_same_quantization(Key key, Key model) const {
  if (scale(key) == scale(model) && zero_point(key) == zero_point(model)) return;
  invalid("{} has scale {} and zero point {}, expected {} and {} like {}", describe(key), scale(key), zero_point(key),
          scale(model), zero_point(model), describe(model));
}

}  // namespace qref::nnapi
