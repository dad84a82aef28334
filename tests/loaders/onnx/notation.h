// A short notation for ONNX models and their results.
//
// A tensor is its type, shape and elements: "f32[2,1] 0.5 -inf". f, i and u stand for float, int and uint.
// Attributes are name=value, where the value's form gives its type: axis=1 alpha=0.5 pads=[0,1] scales=[2.] mode=edge.
// A list of strings has quotes: activations=['Relu','Tanh'].
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/helpers.h"

namespace qref::test::onnx_notation {

Tensor tensor(std::string_view notation);

/// Pieces of a model's text. Lists of names are separated by spaces, and "_" is an omitted one.
std::string node(std::string_view type, std::string_view inputs, std::string_view outputs,
                 std::string_view attributes = "", std::string_view more_fields = "");
std::string input(std::string_view name, std::string_view type_and_shape = "");  ///< As "f32[2,batch]" or "f32".
std::string output(std::string_view name, std::string_view type_and_shape = "");
std::string initializer(std::string_view name, std::string_view type_and_shape, std::string_view data_fields);
std::string graph_attribute(std::string_view name, std::string_view graph_fields);
std::string model(int opset, std::string_view graph_fields, std::string_view more_fields = "");

/// Fails the test unless the run ends as `outcome` says. That is either the outputs, separated by ";", or a verdict
/// and a phrase of its message: "invalid: axis 2". A tensor after "~" may be off by 1e-6, times any larger element.
void check_outcome(const Result<std::vector<Tensor>>& result, std::string_view outcome);

/// Each case is a model of one node: "<type>@<opset> <attributes> | <inputs, separated by ;> -> <outcome>".
/// An input may be "_". A node that is to fail has one output, or the number that follows: "Split@13/2".
void check_nodes(const std::vector<std::string_view>& cases);

}  // namespace qref::test::onnx_notation
