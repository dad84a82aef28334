// Writing one operation as a model in the text form.
#pragma once

#include "loaders/common/excerpt.h"
#include "qref/nnapi.h"

namespace qref::nnapi {

/// Unsupported if a constant has more bytes than the text form can spell.
std::string write_text(const Model& model);

/// `model` is the one that the excerpt's program came from. Its main subgraph's operands need no data.
WrittenModel write_excerpt(const Model& model, const Excerpt& excerpt);

}  // namespace qref::nnapi
