// Einsum, as matrix products of its operands from left to right.
#include <algorithm>
#include <map>

#include "graph/expressions.h"
#include "loaders/onnx/operators/operators.h"
#include "loaders/onnx/operators/products.h"
#include "ops/products.h"
#include "tensor/error.h"

namespace qref::onnx {
namespace {

// The label of an axis is its letter. The axes of an ellipsis are ..., -2, -1, so that they align at the last.
using Labels = Dims;

struct Term {
  Value value;
  Labels labels;
};

bool has(const Labels& labels, Dim label) { return std::ranges::count(labels, label) != 0; }

Dim position_of(const Labels& labels, Dim label) { return std::ranges::find(labels, label) - labels.begin(); }

Labels joined(Labels first, const Labels& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

template <class Test>
Labels those(Labels labels, Test test) {
  std::erase_if(labels, [&](Dim label) { return !test(label); });
  return labels;
}

// The labels that one term of the equation spells, if an ellipsis stands for this many axes.
Labels parse_labels(std::string_view term, Dim ellipsis_rank) {
  Labels labels;
  const std::size_t ellipsis = term.find("...");
  for (std::size_t i = 0; i < term.size(); ++i) {
    if (i == ellipsis) {
      labels = joined(labels, iota(ellipsis_rank, -ellipsis_rank));
      i += 2;
      continue;
    }
    const char letter = term[i];
    if ((letter < 'a' || letter > 'z') && (letter < 'A' || letter > 'Z')) {
      invalid("the term \"{}\" has more than letters and one ellipsis", term);
    }
    labels.push_back(letter);
  }
  return labels;
}

std::vector<Term> parse_inputs(const Lowering& op, std::string_view terms) {
  const Dim count = std::ranges::count(terms, ',') + 1;
  require(count == op.input_count(), "the equation has {} terms, but there are {} inputs", count, op.input_count());
  std::vector<Term> result;
  for (Dim i = 0; i < count; ++i) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const Value x = op.input(i);
    const Labels labels = parse_labels(term, std::max<Dim>(x.rank() - std::ssize(parse_labels(term, 0)), 0));
    require(std::ssize(labels) == x.rank(), "the term \"{}\" does not fit the shape {}", term, x.shape());
    result.push_back({x, labels});
  }
  return result;
}

// Without "->" the result has the ellipsis, and then the letters that occur once, in alphabetical order.
Labels output_labels(const std::optional<std::string>& term, const std::map<Dim, Dim>& occurrences) {
  Labels implied;
  for (const auto& [label, count] : occurrences) {
    if (label < 0 || count == 1) implied.push_back(label);
  }
  if (!term) return implied;
  Labels labels = parse_labels(*term, std::ranges::count_if(implied, [](Dim label) { return label < 0; }));
  for (const Dim label : labels) {
    require(occurrences.contains(label) && std::ranges::count(labels, label) == 1,
            "the output term \"{}\" has a letter twice, or one that no input has", *term);
  }
  return labels;
}

// Where two axes have one label, keeps the elements whose indices agree.
Term diagonals(Term term) {
  for (Dim second = std::ssize(term.labels) - 1; second > 0; --second) {
    const Dim first = position_of(term.labels, term.labels[second]);
    if (first == second) continue;
    const Dim extent = term.value.dim(first);
    require(term.value.dim(second) == extent, "axes {} and {} of shape {} have one letter", first, second,
            term.value.shape());
    const Value adjacent = move_axis(term.value, second, first + 1);
    Shape shape = adjacent.shape();
    shape.erase(shape.begin() + first);
    shape[first] = checked_multiply(extent, extent);
    term.value = slice(reshape(adjacent, shape), first, 0, extent, extent + 1);
    term.labels.erase(term.labels.begin() + second);
  }
  return term;
}

Value in_order(const Term& term, const Labels& order) {
  Dims permutation;
  for (const Dim label : order) permutation.push_back(position_of(term.labels, label));
  return transpose(term.value, permutation);
}

class Contraction {
 public:
  Contraction(const std::vector<Term>& terms, ElementType sum_type) : sum_type_(sum_type) {
    for (const Term& term : terms) {
      for (Dim axis = 0; axis < term.value.rank(); ++axis) {
        Dim& extent = extents_.try_emplace(term.labels[axis], 1).first->second;
        const Dim own = term.value.dim(axis);
        require(own == extent || own == 1 || extent == 1, "axes with one label have extents {} and {}", extent, own);
        if (extent == 1) extent = own;
      }
    }
  }

  // Sums over the labels that are not kept.
  Term summed(const Term& term, const Labels& kept) const {
    const Value x = broadcast(term.value, shape_of(term.labels));
    Dims axes;
    for (Dim axis = 0; axis < x.rank(); ++axis) {
      if (!has(kept, term.labels[axis])) axes.push_back(axis);
    }
    if (axes.empty()) return {x, term.labels};
    return {remove_axes(reduce(ops::Binary::add, cast(x, sum_type_), axes, Overflow::wrap), axes),
            those(term.labels, [&](Dim label) { return has(kept, label); })};
  }

  // [batch, rows, inner] times [batch, inner, columns], where `inner` is the shared labels that are not kept.
  Term product(Lowering& op, const Term& first, const Term& second, const Labels& kept) const {
    const Term a = summed(first, joined(kept, second.labels));
    const Term b = summed(second, joined(kept, first.labels));
    const Labels batch = those(a.labels, [&](Dim label) { return has(b.labels, label) && has(kept, label); });
    const Labels inner = those(a.labels, [&](Dim label) { return !has(kept, label); });
    const Labels rows = those(a.labels, [&](Dim label) { return !has(b.labels, label); });
    const Labels columns = those(b.labels, [&](Dim label) { return !has(a.labels, label); });
    const Value y = emit(plain_product(op, sum_type_),
                         {matrices(a, batch, rows, inner), matrices(b, batch, inner, columns), {}, {}, {}});
    const Labels labels = joined(joined(batch, rows), columns);
    return {reshape(y, shape_of(labels)), labels};
  }

 private:
  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const Dim label : labels) shape.push_back(extents_.at(label));
    return shape;
  }

  Value matrices(const Term& term, const Labels& batch, const Labels& rows, const Labels& columns) const {
    return reshape(in_order(term, joined(joined(batch, rows), columns)),
                   {element_count(shape_of(batch)), element_count(shape_of(rows)), element_count(shape_of(columns))});
  }

  ElementType sum_type_;
  std::map<Dim, Dim> extents_;  // By label. An extent of 1 stretches.
};

void einsum(Lowering& op, const OnnxNode& node) {
  std::string equation = node.string("equation");
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  std::vector<Term> terms = parse_inputs(op, std::string_view(equation).substr(0, arrow));
  std::map<Dim, Dim> occurrences;
  std::map<Dim, std::size_t> last_term;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    for (const Dim label : terms[i].labels) {
      ++occurrences[label];
      last_term[label] = i;
    }
    terms[i] = diagonals(terms[i]);
  }
  const Labels output =
      output_labels(arrow == std::string::npos ? std::nullopt : std::optional(equation.substr(arrow + 2)), occurrences);

  const ElementType type = op.input(0).type();
  const Contraction contraction(terms, is_float(type) ? ElementType::float64 : type);
  Term result = terms[0];
  for (std::size_t i = 1; i < terms.size(); ++i) {
    Labels kept = output;
    for (const auto& [label, last] : last_term) {
      if (last > i) kept.push_back(label);
    }
    result = contraction.product(op, result, terms[i], kept);
  }
  op.set_output(0, cast(in_order(contraction.summed(result, output), output), type));
}

constexpr OperatorRow kRows[] = {
    {"Einsum@12", "Inputs:T* -> Output:T", "equation:string!", "T=numbers|bfloat16@28", einsum},
};

}  // namespace

OperatorRows einsum_operators() { return kRows; }

}  // namespace qref::onnx
