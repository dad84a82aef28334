#include "loaders/nnapi/loader.h"

#include <algorithm>

#include "loaders/nnapi/codes.h"
#include "loaders/nnapi/op.h"
#include "loaders/nnapi/operands.h"
#include "loaders/nnapi/quantization.h"
#include "loaders/nnapi/writer.h"
#include "tensor/nesting.h"

namespace qref::nnapi {
namespace {

// What the lowerings keep of a subgraph: its operands without their data, and its inputs and outputs.
std::shared_ptr<const Subgraph> declarations_of(const Subgraph& subgraph) {
  auto kept = std::make_shared<Subgraph>(subgraph);
  kept->operations = {};
  for (Operand& operand : kept->operands) operand.data = std::vector<std::uint8_t>();
  return kept;
}

std::vector<TensorId> tensor_ids(const Subgraph& subgraph, const std::vector<std::uint32_t>& indexes,
                                 std::string_view role) {
  std::vector<TensorId> ids;
  for (const std::uint32_t index : indexes) {
    require(index < subgraph.operands.size(), "{} {} is operand {}, but there are only {}", role, ids.size(), index,
            subgraph.operands.size());
    const Lifetime lifetime = subgraph.operands[index].lifetime;
    ids.push_back(lifetime == Lifetime::NO_VALUE || lifetime == Lifetime::SUBGRAPH ? kOmitted
                                                                                   : static_cast<TensorId>(index));
  }
  return ids;
}

void check_temporaries_are_written(const Subgraph& subgraph) {
  std::vector<bool> written(subgraph.operands.size());
  for (const Operation& operation : subgraph.operations) {
    for (const std::uint32_t index : operation.outputs) written[index] = true;
  }
  for (std::size_t index = 0; index < written.size(); ++index) {
    const Operand& operand = subgraph.operands[index];
    if (written[index] || operand.lifetime != Lifetime::TEMPORARY_VARIABLE) continue;
    fail(Verdict::invalid, text("operand {} is a temporary that no operation writes", index), operand.place);
  }
}

class Translator {
 public:
  Translator(const Model& model, const Limits& limits)
      : model_(model), limits_(limits), referenced_(model.referenced.size()) {}

  std::shared_ptr<const Program> run() {
    for (std::size_t index = 0; index < referenced_.size(); ++index) visit(index, 1);
    visit_callees(model_.main, 0);
    return translate(model_.main, "").program;
  }

 private:
  struct Referenced {
    Callee callee;
    bool entered = false;
    Dim height = 0;  // Of the longest chain of calls that starts here.
  };

  // Translates a referenced subgraph, after all that it refers to.
  const Referenced& visit(std::size_t index, Dim depth) {
    Referenced& entry = referenced_[index];
    if (entry.callee.program) return entry;
    require(!entry.entered, "subgraph {} refers to itself, perhaps through others", index);
    check_nesting("subgraphs", depth, limits_);
    entry.entered = true;
    entry.height = 1 + visit_callees(model_.referenced[index], depth);
    check_nesting("subgraphs", entry.height, limits_);
    entry.callee = translate(model_.referenced[index], text("subgraph{}", index));
    return entry;
  }

  // Gives the greatest of their heights.
  Dim visit_callees(const Subgraph& subgraph, Dim depth) {
    Dim height = 0;
    for (const Operand& operand : subgraph.operands) {
      if (operand.type != OperandType::SUBGRAPH) continue;
      at_place(operand.place, [&] {
        require(operand.subgraph < referenced_.size(), "an operand refers to subgraph {}, but there are only {}",
                operand.subgraph, referenced_.size());
        height = std::max(height, visit(operand.subgraph, depth + 1).height);
      });
    }
    return height;
  }

  Callee translate(const Subgraph& subgraph, const std::string& name) const {
    const std::string title = name.empty() ? "the main subgraph" : name;
    require(!subgraph.operations.empty(), "{} has no operations", title);
    auto program = std::make_shared<Program>(
        Program{.name = name, .tensors = source_tensors(subgraph, limits_), .arithmetic = &format_arithmetic()});
    program->inputs = tensor_ids(subgraph, subgraph.input_indexes, "input");
    program->outputs = tensor_ids(subgraph, subgraph.output_indexes, "output");
    const std::shared_ptr<const Subgraph> declarations = declarations_of(subgraph);
    for (const Operation& operation : subgraph.operations) {
      const OperationInfo info{.index = std::ssize(program->operations),
                               .type = std::string(at_place(operation.place, [&] { return name_of(operation.type); })),
                               .place = operation.place};
      program->operations.push_back(within(info, [&] { return translate(declarations, operation, info); }));
    }
    check_dataflow(*program, OperationOrder::any);
    check_temporaries_are_written(subgraph);
    require(!subgraph.output_indexes.empty(), "{} has no outputs", title);
    return {declarations, program};
  }

  qref::Operation translate(const std::shared_ptr<const Subgraph>& subgraph, const Operation& operation,
                            const OperationInfo& info) const {
    qref::Operation result{.info = info,
                           .inputs = tensor_ids(*subgraph, operation.inputs, "input"),
                           .outputs = tensor_ids(*subgraph, operation.outputs, "output")};
    if (rows_of(operation.type).empty()) return result;
    std::vector<Callee> callees;
    for (const std::uint32_t index : operation.inputs) {
      const Operand& operand = subgraph->operands[index];
      if (operand.type != OperandType::SUBGRAPH) continue;
      callees.push_back(referenced_[operand.subgraph].callee);
      result.subprograms.push_back(callees.back().program);
    }
    Declaration declaration(subgraph, operation, std::move(callees));
    if (declaration.row().lower == nullptr) return result;
    result.lower = [declaration = std::move(declaration)](Lowering& lowering) {
      Op op(declaration, lowering);
      declaration.row().lower(op);
    };
    return result;
  }

  const Model& model_;
  const Limits& limits_;
  std::vector<Referenced> referenced_;
};

}  // namespace

LoadedModel translate(const Model& model, const LoadOptions& options) {
  const auto outline = std::make_shared<Model>(model);
  for (Operand& operand : outline->main.operands) operand.data = std::vector<std::uint8_t>();
  return {.program = Translator(model, options.limits).run(),
          .format = "NNAPI",
          .write_excerpt = [outline](const Excerpt& excerpt) { return write_excerpt(*outline, excerpt); },
          .is_relaxed = model.is_relaxed};
}

}  // namespace qref::nnapi
